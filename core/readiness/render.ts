import { oneLine, plural } from "../text.ts";
import type { Detail, ItemId, Status } from "./status.ts";

const BAR: Record<ItemId, [icon: string, text: string]> = {
  no_pull_request: ["❔", "No PR"],
  status_ambiguous: ["❔", "Unknown"],
  merge_conflicts: ["⚠️", "Conflicts"],
  branch_out_of_date: ["🔄", "Out of date"],
  merge_blocked: ["⛔", "Merge blocked"],
  draft: ["📝", "Draft"],
  ci_failing: ["❌", "Checks failing"],
  changes_requested: ["🔁", "Changes requested"],
  unresolved_conversations: ["❌", ""],
  ci_running: ["⏳", "Checks running"],
  review_pending: ["👀", "Review pending"],
};
const DETAILS_SHOWN = 15;
const TOOL_BYTES = 8000;

function iconOf({ openItems: [first], pr }: Status): string {
  return first ? BAR[first.id][0] : { open: "✅", merged: "🟣", closed: "🚫" }[pr?.lifecycle ?? "open"];
}

export function barText(status: Status): string {
  const [first] = status.openItems;
  const open = status.signals?.unresolvedConversations;
  const threads = `💬 ${open} unresolved`;
  const ended = { open: open ? `Mergeable · ${threads}` : "Ready", merged: "Merged", closed: "Closed" };
  return `${iconOf(status)} ${first ? BAR[first.id][1] || threads : ended[status.pr?.lifecycle ?? "open"]}`;
}

function detailLines(details: Detail[] = []): string[] {
  const lines = details.slice(0, DETAILS_SHOWN).map(({ label, url }) => `  - ${label}${url ? ` ${url}` : ""}`);
  return details.length > lines.length ? [...lines, `  - and ${details.length - lines.length} more`] : lines;
}

function targetLine({ target }: Status): string {
  if (target.mode === "url") return target.url;
  const repo = target.owner ? ` (${target.owner}/${target.repo})` : "";
  return `current branch${target.branch ? ` ${oneLine(target.branch)}` : ""}${repo}`;
}

function contextLines({ signals, openItems }: Status): string[] {
  if (!signals) return [];
  const {
    optionalChecks,
    unresolvedConversations: threads,
    conversationsRequired,
    autoMerge,
    ejectedFromQueue,
  } = signals;
  const optional = optionalChecks?.map((check) => ({ ...check, label: `${check.label}: ${check.status}` }));
  const lines = [
    ...(threads && !conversationsRequired ? [`- ${plural(threads, "unresolved conversation")}, not required`] : []),
    ...(optional ? ["- Optional checks", ...detailLines(optional)] : []),
    ...(ejectedFromQueue && !openItems.length ? [`- Taken out of the merge queue: ${ejectedFromQueue}`] : []),
    ...(autoMerge ? ["- Auto-merge is on"] : []),
  ];
  return lines.length ? ["Not blocking:", ...lines] : [];
}

export function renderStatus(status: Status): string {
  const { pr, openItems } = status;
  return [
    `${iconOf(status)} ${status.summary}`,
    `Target: ${targetLine(status)}`,
    ...(pr ? [`PR: #${pr.number} — ${pr.title}`] : []),
    `State: ${status.state}`,
    openItems.length ? "Open items:" : "Open items: none",
    ...openItems.flatMap((item) => [`- ${item.summary}`, ...detailLines(item.details)]),
    ...contextLines(status),
  ].join("\n");
}

/** The first few labels, in one line. */
export function listOf(details: Detail[]): string {
  const labels = details.slice(0, 3).map((detail) => detail.label);
  return labels.join(", ") + (details.length > 3 ? `, and ${details.length - 3} more` : "");
}

/** The top open item and its first details, in one line. */
export function headline({ summary, openItems: [first] }: Status): string {
  return first?.details ? `${first.summary}: ${listOf(first.details)}` : (first?.summary ?? summary);
}

// Keeps `room` details: the first of every open item, then the second of each, and so on. Optional checks come last.
function trimmed(status: Status, room: number): Status {
  const lengths = status.openItems.map((item) => item.details?.length ?? 0);
  const kept = lengths.map(() => 0);
  let left = room;
  for (let round = 0; left > 0 && lengths.some((length) => length > round); round++) {
    for (const [index, length] of lengths.entries()) if (length > round && left-- > 0) kept[index] = round + 1;
  }
  const optional = status.signals?.optionalChecks ?? [];
  const optionalKept = optional.slice(0, Math.max(0, left));
  return {
    ...status,
    openItems: status.openItems.map((item, index) => {
      const details = item.details?.slice(0, kept[index]);
      return { ...item, details, omittedDetails: (item.details?.length ?? 0) - (details?.length ?? 0) || undefined };
    }),
    signals: status.signals && {
      ...status.signals,
      optionalChecks: optionalKept.length ? optionalKept : undefined,
      omittedOptionalChecks: optional.length - optionalKept.length || undefined,
    },
  };
}

/** The status as JSON of under 8 KB. Details are left out only when it would be larger, and it says how many. */
export function boundedJson(status: Status): string {
  const fits = (json: string) => Buffer.byteLength(json) < TOOL_BYTES;
  const whole = JSON.stringify(status);
  if (fits(whole)) return whole;
  let [low, high] = [0, TOOL_BYTES / 8];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (fits(JSON.stringify(trimmed(status, middle)))) low = middle;
    else high = middle - 1;
  }
  return JSON.stringify(trimmed(status, low));
}
