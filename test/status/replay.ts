import { readFileSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { vi } from "vitest";
import { GitHub } from "../../core/github/client.ts";
import { parsePrUrl } from "../../core/pr.ts";
import { readStatus } from "../../core/status/read.ts";
import { Recording } from "../../core/status/recording.ts";

/**
 * The status that this version makes of a file from `merge-ready status --record`, at the time it was recorded.
 * A request whose text has changed since gets the next unused reply from its address.
 */
export async function replay(file: string) {
  const recording = Recording.parse(JSON.parse(readFileSync(file, "utf8")));
  const unused = [...recording.exchanges];
  const fetch = async (url: string, init: RequestInit) => {
    const body = init.body ? JSON.parse(String(init.body)) : undefined;
    const isSame = ({ request }) => request.url === url && isDeepStrictEqual(request.body, body);
    // A read that is retried more often than it was then gets its last reply again.
    const exchange =
      unused.find(isSame) ?? recording.exchanges.findLast(isSame) ?? unused.find(({ request }) => request.url === url);
    if (unused.includes(exchange)) unused.splice(unused.indexOf(exchange), 1);
    if (!exchange?.reply) throw new Error("The recording has no reply");
    const { body: reply, ...head } = exchange.reply;
    return new Response(typeof reply === "string" ? reply : JSON.stringify(reply), head);
  };
  const ref = parsePrUrl(recording.url);
  const env = { GH_HOST: ref.host, GH_TOKEN: "replayed", GH_ENTERPRISE_TOKEN: "replayed" };
  vi.useFakeTimers({ toFake: ["Date"], now: new Date(recording.at), shouldAdvanceTime: true });
  const reading = await readStatus(new GitHub({ env, fetch }), ref).finally(() => vi.useRealTimers());
  return { status: reading.status, recorded: recording.verdict };
}
