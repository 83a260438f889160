import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { expectNoMore, parseFlags } from "../../core/args.ts";
import { listWatches, renderList } from "../../core/watch/report.ts";
import { damagedRecords } from "../../core/watch/store.ts";
import type { App } from "../app.ts";
import { say } from "../say.ts";
import { LIST } from "../usage.ts";

export async function run(args: string[], ctx: ExtensionContext, { agentDir }: App): Promise<void> {
  const usage = `Usage: ${LIST.usage}`;
  const { values, positionals } = parseFlags(args, { json: { type: "boolean" } }, usage);
  expectNoMore(positionals, usage);
  const listed = listWatches(agentDir);
  for (const problem of damagedRecords(agentDir, listed)) say(ctx, problem, "warning");
  say(ctx, values.json ? JSON.stringify(listed, null, 2) : renderList(listed, "/merge-ready watch-ui"));
}
