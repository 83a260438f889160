// The groups of the inbox. The page imports this file, so it must need nothing of Node.
import type { WatchRecord } from "./record.ts";

/** Whose turn it is, in the order of the list. */
export const GROUPS = ["needs_you", "working", "waiting", "ready", "stale", "stopped", "done"] as const;
export type Group = (typeof GROUPS)[number];

export const HEADINGS: Record<Group, string> = {
  needs_you: "Needs you",
  working: "Agent working",
  waiting: "Waiting",
  ready: "Ready",
  stale: "Stale",
  stopped: "Stopped",
  done: "Done",
};

/** Where a watch that does not run stands. */
export function restingOf({ state, ended, blocker }: WatchRecord): { group: Group; text: string } {
  const withBlocker = (text: string) => (blocker ? `${text} · ${blocker}` : text);
  if (state === "done") return { group: "done", text: ended?.text || "Closed or merged" };
  if (state === "active") return { group: "stale", text: "Not watched since the supervisor last stopped" };
  if (state === "removed") return { group: "stopped", text: "Removed, with work left in its worktree" };
  return { group: "stopped", text: withBlocker(ended ? "Reopened, and not watched" : "Stopped") };
}
