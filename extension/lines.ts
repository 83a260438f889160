import type { ExtensionAPI, ExtensionContext } from "@mariozechner/pi-coding-agent";

// Where Pi 0.73 ("old") and Pi 1.x ("new") differ. The types are the old line's, which both resolve.
type NewContext = ExtensionContext & { mode?: string; isProjectTrusted?(): boolean };

export function lineOf(ctx: NewContext): "old" | "new" {
  return ctx.mode ? "new" : "old";
}

/** Old Pi has no notion of trust, and loads every project's settings. */
export function isProjectTrusted(ctx: NewContext): boolean {
  return ctx.isProjectTrusted?.() ?? true;
}

export function isPrintMode(ctx: NewContext): boolean {
  if (ctx.mode) return ctx.mode === "print";
  return !ctx.hasUI && process.argv[process.argv.indexOf("--mode") + 1] !== "json";
}

/** The true end of a run, after its retries. Only new Pi has the event. */
export function onSettled(pi: ExtensionAPI, handler: (aborted: boolean) => void): void {
  const on = pi.on as unknown as (name: string, handler: (event: { aborted: boolean }) => void) => void;
  on("agent_settled", ({ aborted }) => handler(aborted));
}

/** Old Pi calls itself idle while it waits to retry, and tells extensions nothing of it. */
export function hidesRetries(ctx: NewContext): boolean {
  return lineOf(ctx) === "old";
}

/** New Pi's TUI shows an error when it is asked to compact no more than it would keep. */
export function wouldRefuseCompaction(pi: ExtensionAPI, ctx: NewContext): boolean {
  if (ctx.mode !== "tui") return false;
  const { getSettings } = pi as { getSettings?(): { compaction?: { keepRecentTokens?: number } } };
  return (ctx.getContextUsage()?.tokens ?? Number.NaN) <= (getSettings?.().compaction?.keepRecentTokens ?? 20_000);
}
