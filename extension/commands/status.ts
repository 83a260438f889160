import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { parseFlags, urlArgument } from "../../core/args.ts";
import { renderStatus } from "../../core/readiness/render.ts";
import type { App } from "../app.ts";
import { say } from "../say.ts";
import { help } from "../usage.ts";

const REPAIRING = "🔧 The supervisor is repairing this branch now. Pull before you push to it.";

export async function run(args: string[], ctx: ExtensionContext, app: App): Promise<void> {
  const { values, positionals } = parseFlags(args, { url: { type: "string" }, json: { type: "boolean" } }, help());
  const { status, ref } = await app.read(urlArgument(values.url, positionals, help()), ctx);
  app.reportSettings(ctx);
  const repair = ref && app.supervision(ref).isRepairing ? [REPAIRING] : [];
  say(ctx, values.json ? JSON.stringify(status, null, 2) : [renderStatus(status), ...repair].join("\n"));
}
