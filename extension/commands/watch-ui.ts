import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { openPage } from "../../core/launch/client.ts";
import { runUiCommand, whereIs } from "../../core/launch/commands.ts";
import { type Launched, launchSupervisor } from "../../core/launch/start.ts";
import { prUrl } from "../../core/pr.ts";
import type { App } from "../app.ts";
import { snapshot } from "../launcher.ts";
import { say } from "../say.ts";
import { WATCH_UI } from "../usage.ts";

/** The supervisor, set to repair as this Pi would. Throws the reason if it could not. */
export async function launchFromPi(ctx: ExtensionContext, app: App): Promise<Launched> {
  await app.rememberCheckout(ctx);
  const { launcher, model } = snapshot(ctx, app.pi);
  const progress = (text: string) => say(ctx, text);
  return launchSupervisor({ agentDir: app.agentDir, env: launcher.env, launcher, model, progress });
}

export async function run(args: string[], ctx: ExtensionContext, app: App): Promise<void> {
  app.reportSettings(ctx);
  const { lines, level, launched } = await runUiCommand(args, {
    agentDir: app.agentDir,
    command: "/merge-ready watch-ui",
    usage: `Usage: ${WATCH_UI.usage}`,
    launch: () => launchFromPi(ctx, app),
    urlOf: async (word) => prUrl(await app.ref(word, ctx)),
  });
  const { urls = [], news = [] } = launched ? whereIs(app.agentDir, launched) : {};
  say(ctx, [...lines, ...urls.map((url) => `Watch UI: ${url}`), ...news].join("\n"), level);
  if (!launched || args.length) return;
  const opening = openPage(launched, process.env);
  // Print mode exits as soon as the command returns.
  if (!ctx.hasUI) await opening;
}
