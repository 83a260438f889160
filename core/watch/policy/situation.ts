// What the policy is given, and the steps that it can answer with.
import type { Diagnosis, Failure } from "../../checks/diagnose.ts";
import type { MergeContext } from "../../gate/context.ts";
import type { Check } from "../../readiness/checks.ts";
import type { Facts } from "../../readiness/facts.ts";
import type { ItemId, Reading } from "../../readiness/status.ts";
import type { Blocker, Refusal, RepairJob } from "../../repair/repairer.ts";
import type { Feedback } from "../../reviews/feedback.ts";
import type { ReviewThread } from "../../reviews/threads.ts";
import type { Settings } from "../../settings.ts";
import { needsYou, type Phase, waiting } from "../phase.ts";
import type { Options, Update, WatchRecord } from "../record.ts";
import type { Rerun } from "../rerun.ts";

export const MINUTE = 60_000;
/** How long GitHub gets to show what it has accepted: an update, a re-run, a merge. */
export const ACCEPTED_MS: number = 2 * MINUTE;

export interface Cause extends Diagnosis {
  isKnownFlake: boolean;
  /** In the merge queue: the commit that the merge group was built on fails in the same way. */
  isAnothers: boolean;
}

/** What costs a request or a process to find out. The policy asks only when the answer decides something. */
export interface Answers {
  /** The author may have code run with the user's credentials. */
  trusted: boolean;
  /** Why the head is a branch that others rely on. */
  sharedBranch: string | null;
  /** The user's recent work on the branch in their own checkout. */
  userWork: string | null;
  context: MergeContext;
  feedback: Feedback;
  threads: ReviewThread[];
  /** The optional checks that fail here and not on the base's tip. */
  optionalFailures: Failure[];
  cause: Cause;
}

type AboutChecks = "cause" | "optionalFailures";
export type Question = { what: Exclude<keyof Answers, AboutChecks> } | { what: AboutChecks; failing: Check[] };

/** How long things have lasted, as this process saw them. */
export interface Clocks {
  /** Spent without a verdict, not counting sleep or a rate limit. */
  unclearMs: number;
  /** When checks were last seen running. */
  runningAt?: number;
  /** Since when this head has had no check or review request outstanding. */
  quietSince?: number;
}

/** Another watch of the same repository in this process. */
export interface Peer {
  readonly reading?: Reading;
  readonly phase?: Phase;
  readonly record: WatchRecord;
  readonly options: Options;
}

/** The last step that was turned down before it was counted. */
export interface Setback extends Refusal {
  kind: Action["kind"];
  head: string;
  at: number;
  times: number;
}

export interface Situation {
  reading: Reading;
  record: WatchRecord;
  options: Options;
  /** The user started this watch in Pi, and is there. */
  isForeground: boolean;
  settings: Settings;
  /** Why the settings cannot be relied on. */
  unreadable?: string;
  now: number;
  clocks: Clocks;
  answers: Partial<Answers>;
  /** Those of this head, oldest first. */
  reruns: Rerun[];
  peers: Peer[];
  /** Set while no repair may start. */
  pause?: Phase;
  setback?: Setback;
}

export type Known = Situation & { facts: Facts };

export interface RepairStep extends Pick<RepairJob, "failing" | "feedback"> {
  kind: "repair";
  blocker: Blocker;
  signature?: string;
  /** The ids in `feedback` that count as handed over. */
  handed: string[];
}

export type Action =
  | RepairStep
  | ({ kind: "update" } & Pick<Update, "why" | "wasQuiet">)
  | { kind: "rerun"; failing: Check[] }
  /** `again` puts a head that the merge queue dropped back in. */
  | { kind: "merge"; again?: boolean }
  | { kind: "retarget"; base: string; parent: number }
  | { kind: "request_review"; logins: string[] }
  | { kind: "restack" }
  | { kind: "arm" | "disarm" };

export type Step = { kind: "rest"; phase: Phase } | ({ kind: "ask" } & Question) | Action;

export function ask(what: Exclude<keyof Answers, AboutChecks>): Step {
  return { kind: "ask", what };
}

export function wait(...args: Parameters<typeof waiting>): Step {
  return { kind: "rest", phase: waiting(...args) };
}

export function tell(...args: Parameters<typeof needsYou>): Step {
  return { kind: "rest", phase: needsYou(...args) };
}

export function has({ status }: Reading, id: ItemId): boolean {
  return status.openItems.some((item) => item.id === id);
}

/** Whether the PR has no open item but these. */
export function hasOnly({ status }: Reading, ...ids: ItemId[]): boolean {
  return status.openItems.every(({ id }) => ids.includes(id));
}

export function isAllowed({ allowed }: WatchRecord, head: string): boolean {
  return allowed.some((oid) => oid.length >= 7 && head.startsWith(oid));
}

/** An Allow says nothing about what a turn did after it, which can leave the head as it was. */
export function isRepairAccepted(record: WatchRecord, head: string): boolean {
  const last = record.counts.attempts.at(-1);
  const wasOnThisHead = last && (last.head === head || last.origin === originOf(record, head));
  return isAllowed(record, head) && !(wasOnThisHead && (last.endedAt ?? last.at) > (record.allowedAt ?? 0));
}

export function isChangeable(record: WatchRecord, head: string): boolean {
  return isAllowed(record, head) || record.changeable.includes(head);
}

/** By `--merge`, or by GitHub's auto-merge, even while the watch has that disarmed. */
export function isSetToMerge({ options, record }: Pick<Peer, "options" | "record">): boolean {
  return options.merge || record.autoMerge !== undefined;
}

/** The head that the present one comes from by our own updates alone. */
export function originOf({ seen }: WatchRecord, head: string): string {
  return (seen?.head === head && seen.origin) || head;
}

export function howToAllow({ isForeground, facts }: Known): string {
  const flag = `pass --allow ${facts.head.oid.slice(0, 12)} to \`/merge-ready watch\``;
  return isForeground ? flag : `press Allow on the page, or run \`merge-ready allow ${facts.url}\``;
}
