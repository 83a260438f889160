import type { ExtensionAPI } from "@mariozechner/pi-coding-agent";

export const REPAIR_MESSAGE = "merge-ready-repair";

/** Shows a repair's prompt as its first line, which is plain ASCII, until the user expands it. */
export function registerFold(pi: ExtensionAPI): void {
  pi.registerMessageRenderer(REPAIR_MESSAGE, ({ content }, { expanded }, theme) => {
    if (expanded || typeof content !== "string") return undefined;
    const line = ` > ${content.split("\n", 1)[0]} (prompt folded)`;
    return { render: (width) => [theme.fg("accent", line.slice(0, width))], invalidate() {} };
  });
}
