import * as z from "zod";
import { parseJson, readText, writePrivate } from "../files.ts";
import { GitHub } from "../github/client.ts";
import { proxiedFetch } from "../github/transport.ts";
import type { Env } from "../paths.ts";
import { type PrRef, prUrl } from "../pr.ts";
import type { Reading } from "../readiness/status.ts";
import { messageOf } from "../text.ts";
import { readStatus } from "./read.ts";

const FORMAT = "pi-merge-ready recording 1";
const KEPT_HEADERS = /^(content-type|retry-after|x-ratelimit-.*|x-github-request-id|x-github-enterprise-version)$/;

const Exchange = z.object({
  request: z.object({ method: z.string(), url: z.string(), body: z.unknown().optional() }),
  /** Absent where no reply came. `body` is JSON, or else the text. */
  reply: z.object({ status: z.int(), headers: z.record(z.string(), z.string()), body: z.unknown() }).optional(),
});
type Exchange = z.infer<typeof Exchange>;

/** What GitHub answered during one status, with the verdict that came of it. */
export const Recording = z.object({
  format: z.literal(FORMAT),
  url: z.string(),
  at: z.iso.datetime(),
  verdict: z.object({ state: z.string(), openItems: z.array(z.string()) }),
  exchanges: z.array(Exchange),
});
export type Recording = z.infer<typeof Recording>;

function recorded(send: typeof fetch, exchanges: Exchange[]): typeof fetch {
  return async (url, init = {}) => {
    const body = typeof init.body === "string" ? parseJson(init.body) : undefined;
    const exchange: Exchange = { request: { method: init.method ?? "GET", url: String(url), body } };
    exchanges.push(exchange);
    const response = await send(url, init);
    // A proxy's error page can quote the request's headers.
    const token = (init.headers as Record<string, string>).authorization?.split(" ")[1] ?? "";
    const text = (await response.clone().text()).replaceAll(token, "***");
    const headers = Object.fromEntries([...response.headers].filter(([name]) => KEPT_HEADERS.test(name)));
    exchange.reply = { status: response.status, headers, body: parseJson(text) ?? text };
    return response;
  };
}

function checkReplaceable(file: string): void {
  const text = readText(file);
  if (text && !text.includes(FORMAT)) throw new Error("It exists, and is not a recording");
}

/** Reads a status as usual, and saves GitHub's replies to `file`, without the token. */
export async function recordStatus(ref: PrRef, file: string, env: Env, send = proxiedFetch(env)): Promise<Reading> {
  const exchanges: Exchange[] = [];
  const reading = await readStatus(new GitHub({ env, fetch: recorded(send, exchanges) }), ref);
  const { state, openItems, generatedAt: at } = reading.status;
  const verdict = { state, openItems: openItems.map(({ id }) => id) };
  const recording: Recording = { format: FORMAT, url: prUrl(ref), at, verdict, exchanges };
  try {
    checkReplaceable(file);
    writePrivate(file, `${JSON.stringify(recording, null, 2)}\n`);
  } catch (error) {
    throw new Error(`The recording was not saved to ${file}. ${messageOf(error)}. Name another file.`);
  }
  return reading;
}
