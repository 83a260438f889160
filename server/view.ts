// What the page shows. Every time is in epoch ms, and every text may come from outside: render it as text.
import type { Hold } from "../core/gate/holds.ts";
import type { Check } from "../core/readiness/checks.ts";
import type { Status } from "../core/readiness/status.ts";
import type { ModelChoice } from "../core/repair/repairer.ts";
import type { Group } from "../core/watch/groups.ts";
import type { NeedReason, WaitReason } from "../core/watch/phase.ts";
import type { Options, WatchEvent } from "../core/watch/record.ts";
import type { Scope } from "../core/watch/scope.ts";

export { GROUPS, type Group } from "../core/watch/groups.ts";

export interface Row {
  /** One spelling for each PR, safe in a URL. */
  id: string;
  url: string;
  host: string;
  /** "owner/name" */
  repository: string;
  number: number;
  /** Absent until the PR has been read once. */
  title?: string;
  group: Group;
  /** The top blocker, or what the watch is doing about it, in words. */
  text: string;
  /** `text` without what to do about it. */
  brief: string;
  reason?: NeedReason | WaitReason;
  /** The agent's last words, while they await an answer. */
  question?: string;
  /** What keeps `--merge` back. */
  holds: Hold[];
  /** It is set to merge, and nothing but the quiet minutes stands in its way. */
  willMerge?: boolean;
  /** Switching `--merge` on could merge it without further ado. */
  mergesAtOnce?: boolean;
  /** The last reading found it merged. */
  merged?: boolean;
  /** The commit that was last read, which Merge is pinned to. */
  head?: string;
  /** Of the checks that count. */
  checks?: { passing: number; failing: number; running: number };
  openThreads?: number;
  /** Changes when the open threads or the reviews do. */
  threadsStamp?: string;
  repairs: { used: number; allowed: number; usedUp: boolean };
  /** When GitHub last confirmed what this row says. Absent if it has not since the supervisor started. */
  readAt?: number;
  /** Why the latest read failed. Checks and threads then date from `readAt`. */
  unreadable?: string;
  /** The last change worth telling of. It outlasts a passing fault, so that nothing is told twice. */
  told?: string;
  options: Options;
  /** What to send for Allow, where that would let the watch change the head or release its holds. */
  allow?: { head: string; grant: string };
  /** Work in the worktree that GitHub does not have, in words. A removed watch stays listed until it is discarded. */
  heldWork?: string;
  addedAt: number;
  /** Changes whenever the detail does. */
  revision: number;
}

export interface Header {
  version: string;
  /** GitHub and the model are the demo's stand-ins. */
  simulated: boolean;
  /** The last 24 hours, with the cost in US dollars. */
  today: { repairs: number; allowed: number; cost: number; maxCost?: number };
  /** Of the host with the least left. */
  rateLimit?: { host: string; remaining: number; limit: number; resetAt: number };
  /** Why GitHub cannot be read now, with the remedy. A rate limit says `until` when. */
  faults: { host: string; kind: "login" | "rate_limit" | "outage" | "slow"; text: string; until?: number }[];
  /** Why repairs are paused. */
  paused?: { text: string; until?: number };
  /** What new watches repair with. */
  model?: ModelChoice;
  /** Why nothing can be repaired, with the remedy. Watching goes on. */
  noModel?: string;
  /** Damaged records, ignored settings and failed writes, each with its remedy. */
  problems: string[];
  /** Set while the user's new PRs are added by themselves, with the options that they get. */
  following?: Following;
  /** Whether Merge checks the review threads. */
  mergeGate: boolean;
  /** What shows this page's address again. */
  startCommand: string;
}

export type Following = Options & { scope: Scope };

export interface List {
  header: Header;
  rows: Row[];
}

/** One for each URL, in the order given. */
export type Added =
  | { input: string; outcome: "added" | "restarted" | "watched"; id: string; merge: boolean }
  /** `next` is what its watch would do first. */
  | { input: string; outcome: "dry_run"; next: string }
  | { input: string; outcome: "refused"; error: string };

/** An action on several watches does what it can. */
export interface Acted {
  done: string[];
  failed: { id: string; error: string }[];
}

export interface MyPr {
  id: string;
  url: string;
  repository: string;
  number: number;
  title: string;
  isDraft: boolean;
  updatedAt: number;
  /** It is on the list. */
  watched: boolean;
}

export interface MyPrs {
  prs: MyPr[];
  /** How many more there are than the supervisor can hold. */
  omitted: number;
}

export interface Moment extends Omit<WatchEvent, "kind"> {
  kind: WatchEvent["kind"] | "gate";
}

export interface Detail {
  row: Row;
  /** Absent if the PR has not been read since the supervisor started. Refresh reads it, also when stopped. */
  status?: Status;
  author?: string;
  /** `counts` tells those that decide the verdict from optional ones. */
  checks: Check[];
  /** The base requires some checks. If it requires none, every check counts. */
  checksRequired: boolean;
  /** Oldest first. A moment with `repair` has a diff under that repair's id if it pushed. */
  timeline: Moment[];
  /** Older moments left out, and lines of the log that could not be read. */
  omittedMoments: number;
  damagedMoments: number;
  session?: { id: string; path: string };
  worktree?: string;
  model?: ModelChoice;
  /** Waiting for the next repair prompt. */
  note?: string;
}

export interface Thread {
  id: string;
  path: string;
  line?: number;
  url?: string;
  severity: "critical" | "major" | "minor" | "nitpick" | "untagged";
  isResolved: boolean;
  isOutdated: boolean;
  author?: string;
  /** The opening comment, as Markdown. */
  body: string;
  replies: number;
}

export interface Merged {
  /** "blocked" is the gate's refusal, and "refused" is GitHub's. */
  outcome: "merged" | "queued" | "blocked" | "refused";
  text: string;
}

/** Each text is of bounded size, and says where characters were left out. */
export type Entry = {
  /** Unique in the transcript, and the same in a page and in the stream. */
  key: string;
  at?: number;
} & (
  | { kind: "prompt" | "reply" | "thinking"; body: string }
  /** `summary` is one line, such as the command or the path. `input` is the command, or the arguments by name. */
  | { kind: "call"; callId: string; tool: string; summary: string; input: string }
  /** Its call may be on an earlier page. Each line of `diff` starts with "+", "-" or a space. */
  | { kind: "result"; callId: string; tool: string; isError: boolean; output: string; diff?: string }
  /** A compaction, a change of model, a provider's error, or a line that could not be shown. */
  | { kind: "note"; text: string; isError: boolean; body?: string }
);

/** The entries of the session file's whole lines from byte `start` to byte `end`. */
export interface Transcript {
  entries: Entry[];
  /** Ask for the page `before` this. At 0 there is none. */
  start: number;
  /** Subscribe `from` this. */
  end: number;
}

export type Update =
  /** First on each connection, and replaces what the tab had. */
  | ({ type: "list" } & List)
  /** New and changed rows, whole. */
  | { type: "delta"; header?: Header; rows: Row[]; removed: string[] }
  /** `start` is the `end` of the one before, or 0 if the file was replaced by a shorter one. */
  | ({ type: "transcript"; id: string } & Transcript);
