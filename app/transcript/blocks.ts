import type { Entry } from "../../server/view.ts";

type Of<Kind> = Entry & { kind: Kind };

/** A result whose call is on an earlier page stands alone. */
export type Tool = { kind: "tool"; key: string; call?: Of<"call">; result?: Of<"result"> };
export type Block = Exclude<Entry, { kind: "call" | "result" }> | Tool;

/** Puts each tool's result with its call. */
export function blocksOf(entries: Entry[]): Block[] {
  const blocks: Block[] = [];
  const waiting = new Map<string, Tool>();
  for (const entry of entries) {
    if (entry.kind === "call") {
      const tool: Tool = { kind: "tool", key: entry.key, call: entry };
      waiting.set(entry.callId, tool);
      blocks.push(tool);
    } else if (entry.kind === "result") {
      const tool = waiting.get(entry.callId);
      if (tool) tool.result = entry;
      else blocks.push({ kind: "tool", key: entry.key, result: entry });
      waiting.delete(entry.callId);
    } else blocks.push(entry);
  }
  return blocks;
}

const SHORT_DIFF = 2000;

/** An edit is what the reader came for, unless it would fill the screen. */
export function startsOpen(block: Block): boolean {
  const diff = block.kind === "tool" ? block.result?.diff : undefined;
  return diff !== undefined && diff.length <= SHORT_DIFF;
}
