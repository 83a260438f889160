import { writeFileSync } from "node:fs";
import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { isPrintMode } from "./lines.ts";

/** One report to the user. The TUI shows only the last of two info messages in a row, so keep a report in one. */
export function say(ctx: ExtensionContext, text: string, level: "info" | "warning" | "error" = "info"): void {
  if (ctx.hasUI) {
    ctx.ui.notify(text, level);
    return;
  }
  // Without a UI, notify is silent and Pi sends process.stdout to stderr. Only print mode's stdout is ours to use.
  const isPrint = isPrintMode(ctx);
  writeFileSync(isPrint && level === "info" ? 1 : 2, `${text}\n`);
  if (isPrint && level === "error") process.exitCode = 1;
}
