import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { showChecks } from "../../core/checks/show.ts";
import { parsePrUrl, prKey } from "../../core/pr.ts";
import { oneLine } from "../../core/text.ts";
import { rerunFailed } from "../../core/watch/rerun.ts";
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
  const names = await rerunFailed(app.github, app.agentDir, facts, signal);
  return `Re-running ${oneLine(names.join(", "), 1000)}. This commit gets no second re-run. Do not wait for the result.`;
}
