import { plural } from "../../core/text.ts";
import type { Added } from "../../server/view.ts";

/** The addresses in pasted text, such as a list from a chat. A line with none is kept whole, to get its own error. */
export function urlsIn(text: string): string[] {
  const lines = text.split("\n").map((line) => line.trim());
  return [...new Set(lines.filter(Boolean).flatMap((line) => line.match(/https?:\/\/[^\s,<>()|]+/gi) ?? line))];
}

export function refusalsOf(added: Added[]): Extract<Added, { outcome: "refused" }>[] {
  return added.filter((one) => one.outcome === "refused");
}

export function summaryOf(added: Added[]): string {
  const count = (outcome: Added["outcome"]) => added.filter((one) => one.outcome === outcome).length;
  const parts = [
    count("added") && `Added ${plural(count("added"), "PR")}.`,
    count("restarted") && `Restarted ${plural(count("restarted"), "PR")}.`,
    count("watched") && `Already watching ${plural(count("watched"), "PR")}.`,
  ];
  return parts.filter(Boolean).join(" ");
}
