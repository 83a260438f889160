import type { Facts } from "../../readiness/facts.ts";
import type { ItemId, Reading } from "../../readiness/status.ts";
import type { Blocker } from "../../repair/repairer.ts";
import type { Settings } from "../../settings.ts";
import type { WatchRecord } from "../record.ts";
import type { Rerun } from "../rerun.ts";

export const MINUTE = 60_000;

/** Where a watch stands, and whose turn it is. */
export interface Phase {
  turn: "needs_you" | "working" | "waiting" | "ready" | "done";
  text: string;
  /** Names the cause without its details, so that the user is told of it once. */
  reason?: string;
  /** It can change with nothing new on GitHub, so the PR is read again about once a minute. */
  timed?: boolean;
  /** Something was just pushed or asked for, so the PR is read at the quick pace. */
  eager?: boolean;
  /** The head that waits for the user's Allow. */
  allow?: string;
  /** It waits for a restart. */
  usedUp?: boolean;
  paused?: boolean;
  /** The user aborted the repair turn. */
  aborted?: boolean;
}

/** What costs a request to find out. The policy asks only when the answer decides something. */
export interface Answers {
  /** The author may have code run with the user's credentials. */
  trusted?: boolean;
  /** Ids of the threads that `--reviews` may hand to the agent. */
  threads?: string[];
  /** How the base's tip does on the checks that fail here. */
  base?: "same" | "running" | "fixed" | "differs";
}

/** How long things have lasted, as this process saw them. */
export interface Clocks {
  /** Spent without a verdict, not counting sleep or a rate limit. */
  unclearMs: number;
  /** When checks were last seen running. */
  runningAt?: number;
  /** Since when this head has had no check or review request outstanding. */
  quietSince?: number;
}

export interface Situation {
  reading: Reading;
  record: WatchRecord;
  settings: Settings;
  now: number;
  clocks: Clocks;
  answers: Answers;
  /** The one re-run of this head, if it was used. */
  rerun?: Rerun;
  /** The number of a watched PR below this one in a stack, while that one is being mended. */
  parent?: number;
}

export type Known = Situation & { facts: Facts };

export type Action = { kind: "update" | "rerun" | "merge" } | { kind: "repair"; blocker: Blocker };
export type Step = { kind: "rest"; phase: Phase } | { kind: "ask"; what: keyof Answers } | Action;

export function wait(text: string, more: Partial<Phase> = {}): Step {
  return { kind: "rest", phase: { turn: "waiting", text, ...more } };
}

export function person(reason: string, text: string, more: Partial<Phase> = {}): Step {
  return { kind: "rest", phase: { turn: "needs_you", text, reason, ...more } };
}

export function has({ status }: Reading, id: ItemId): boolean {
  return status.openItems.some((item) => item.id === id);
}

/** It has one of the three blockers that a watch mends by default. */
export function isBroken(reading: Reading): boolean {
  return has(reading, "merge_conflicts") || has(reading, "branch_out_of_date") || has(reading, "ci_failing");
}

export function isAllowed({ allowed }: WatchRecord, head: string): boolean {
  return allowed.some((oid) => oid.length >= 7 && head.startsWith(oid));
}
