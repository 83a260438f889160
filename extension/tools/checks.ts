import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { showChecks } from "../../core/checks/show.ts";
import { parsePrUrl, prKey } from "../../core/pr.ts";
import { judgeChecks } from "../../core/readiness/checks.ts";
import { oneLine } from "../../core/text.ts";
import { rerunFailed } from "../../core/watch/rerun.ts";
import { pathsOf } from "../../core/watch/store.ts";
import type { App } from "../app.ts";
import type { ChecksParams } from "../tools.ts";

export async function run(
  params: ChecksParams,
  ctx: ExtensionContext,
  app: App,
  signal?: AbortSignal,
): Promise<string> {
  const { facts, gaps, status } = await app.read(params.url, ctx, signal);
  if (!facts?.checks) throw new Error(gaps[0]?.message ?? status.summary);
  if (!params.rerun) return showChecks(app.github, facts, params, signal);

  const repairing = process.env.MERGE_READY_REPAIR;
  if (repairing && prKey(parsePrUrl(repairing)) !== prKey(facts.ref)) {
    throw new Error(`This repair is of ${repairing}, and may re-run only its jobs.`);
  }
  const { checks } = judgeChecks(facts);
  const all = checks.filter(({ state }) => state === "failing");
  // Optional jobs are re-run only where nothing else fails.
  const failing = all.some(({ counts }) => counts) ? all.filter(({ counts }) => counts) : all;
  const names = await rerunFailed(app.github, pathsOf(app.agentDir, facts), { facts, failing, most: 1 }, signal);
  if (failing.some(({ inQueue }) => inQueue)) {
    return "A merge group cannot be re-run. A watch that is set to merge this PR queues it again, once. Do not wait for that.";
  }
  return `Re-running ${oneLine(names.join(", "), 1000)}. This commit gets no second re-run. Do not wait for the result.`;
}
