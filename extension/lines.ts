import type { ExtensionContext } from "@mariozechner/pi-coding-agent";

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
