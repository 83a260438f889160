import { existsSync } from "node:fs";
import { join } from "node:path";
import type { ExtensionAPI, ExtensionContext } from "@mariozechner/pi-coding-agent";
import { agentDirOf, stateDir } from "../core/paths.ts";
import type { App } from "./app.ts";

const FIRST_MS = 500;
const EVERY_MS = 3000;

async function footerText(app: () => Promise<App>): Promise<string | undefined> {
  // Someone who has never used the watch UI loads nothing for this.
  if (!existsSync(join(stateDir(agentDirOf(process.env)), "supervisor"))) return undefined;
  const { needsYou, stale, isRepairing } = (await app()).supervision();
  const parts = [needsYou && `${needsYou} ${needsYou === 1 ? "needs" : "need"} you`, stale && `${stale} stale`];
  const counts = (needsYou || stale) && `🔔 Watches: ${parts.filter(Boolean).join(" · ")}`;
  return [isRepairing && "🔧 The supervisor is repairing this branch", counts].filter(Boolean).join(" ") || undefined;
}

/** Shows in Pi's footer a repair of this branch, and the watches that need the user. It reads a file, and no socket. */
export function registerFooter(pi: ExtensionAPI, app: () => Promise<App>): void {
  let timer: NodeJS.Timeout | undefined;
  const update = async (ctx: ExtensionContext, shown?: string) => {
    const mine = timer;
    try {
      const text = await footerText(app);
      if (timer !== mine) return;
      if (text !== shown) ctx.ui.setStatus("merge-ready-watches", text);
      timer = setTimeout(update, EVERY_MS, ctx, text).unref();
    } catch {
      // The session was disposed, or the package lacks its dependencies, which a command explains.
    }
  };
  const stop = () => {
    clearTimeout(timer);
    timer = undefined;
  };
  pi.on("session_shutdown", stop);
  pi.on("session_start", (_event, ctx) => {
    stop();
    if (ctx.hasUI) timer = setTimeout(update, FIRST_MS, ctx).unref();
  });
}
