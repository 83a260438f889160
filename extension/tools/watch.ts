import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { prName, prUrl } from "../../core/pr.ts";
import { headline } from "../../core/readiness/render.ts";
import type { App } from "../app.ts";
import { launchFromPi } from "../commands/watch-ui.ts";
import type { StatusParams } from "../tools.ts";

export async function run(
  { url }: StatusParams,
  ctx: ExtensionContext,
  app: App,
  signal?: AbortSignal,
): Promise<string> {
  if (process.env.MERGE_READY_REPAIR) throw new Error("A repair cannot start a watch. Finish the repair.");
  // Reading it first keeps a mistyped number off the user's list.
  const { facts, status } = await app.read(url, ctx, signal);
  if (facts?.state !== "OPEN") throw new Error(`Not watched. ${headline(status)}`);
  const { api } = await launchFromPi(ctx, app);
  const [added] = await api.watches.handOver.mutate({ urls: [prUrl(facts.ref)] });
  if (!added || !("id" in added)) throw new Error(`Not watched. ${added?.outcome === "refused" ? added.error : ""}`);
  const merging = added.merge ? "The user has set it to merge when it is ready." : "It is not merged for you.";
  return `${prName(facts.ref)} is ${added.outcome === "watched" ? "already" : "now"} watched in the background. Failing checks, conflicts and an out-of-date branch are repaired there, so do not poll it. ${merging} The user can follow it with /merge-ready watch-ui.`;
}
