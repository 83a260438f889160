import type { ExtensionCommandContext } from "@mariozechner/pi-coding-agent";
import { parseFlags, urlArgument } from "../../core/args.ts";
import { mergeDeliberately } from "../../core/gate/deliberate.ts";
import { MERGE_METHODS } from "../../core/github/merge.ts";
import type { App } from "../app.ts";
import { say } from "../say.ts";
import { MERGE } from "../usage.ts";

const flag = { type: "boolean" } as const;
const FLAGS = { url: { type: "string" }, squash: flag, merge: flag, rebase: flag, admin: flag } as const;

export async function run(args: string[], ctx: ExtensionCommandContext, app: App): Promise<void> {
  const { values, positionals } = parseFlags(args, FLAGS, MERGE.usage);
  const [method, another] = MERGE_METHODS.filter((name) => values[name]);
  if (another) throw new Error(`Choose one of --${method} and --${another}.\n${MERGE.usage}`);
  const ref = await app.ref(urlArgument(values.url, positionals, MERGE.usage), ctx);
  const request = { agentDir: app.agentDir, ref, method, admin: values.admin };
  const { outcome, text } = await mergeDeliberately(app.github, request);
  app.refreshBar();
  say(ctx, text, outcome === "merged" || outcome === "queued" ? "info" : "error");
}
