// Which PRs of one host to ask about next. Pure.
import type { Change } from "../github/probe.ts";
import { isTemporary } from "../readiness/facts.ts";
import type { Reading } from "../readiness/status.ts";
import type { Tier } from "./budget.ts";

const FAST_MS = 15_000;
const SLOW_MS = 60_000;
/** A round of the sweep, with room for delays before any reading is `OLDEST_MS` old. */
const SWEEP_MS = 12 * 60_000;
export const OLDEST_MS: number = 15 * 60_000;
const REJECTED_MS = 10 * 60_000;
const SIZES = { read: 10, probe: 25 };

export interface Polled {
  reading?: Reading;
  /** Why a full read is owed: a probe's finding, its watch's own action, or a person who waits for it. */
  want?: Change | "acted" | "asked";
  /** When it was last read in full, and last read or probed. */
  readAt: number;
  seenAt: number;
  /** Requests in a row that failed or left a gap. */
  misses: number;
  /** When its last request failed. */
  failedAt: number;
  /** How often the batches that it goes in are halved, after requests that failed. */
  halvings: number;
  /** What its watch says of it now. */
  hints(): Hints;
}

export interface Hints {
  /** Read it in full each minute, since what it waits for does not show in a probe. */
  timed?: boolean;
  /** Probe it at the quick pace. */
  eager?: boolean;
  /** Read it in full at this time. */
  until?: number;
  /** Seconds between full reads, in place of probes at the default pace. */
  interval?: number;
  /** Its watch does not run, and wants only to hear if the PR merges, closes or reopens. */
  isResting?: boolean;
}

export interface Job<T> {
  kind: keyof typeof SIZES;
  tier: Tier;
  due: number;
  members: T[];
  /** Which kind of routine request it is. */
  stream?: "sweep" | "changes" | "probes";
}

export interface LastSent {
  /** When each kind of routine request was last sent. */
  sweep: number;
  changes: number;
  probes: number;
  /** When the host last rejected a probe, as one does whose schema lacks the fields. */
  rejected: number;
}

export function backOff(misses: number, most: number = SLOW_MS): number {
  return Math.min(1000 * 2 ** misses, most);
}

/** When a PR is next to be probed, and next to be read in full though no probe has seen a change. */
function duesOf(pr: Polled, canProbe: boolean): { probe?: number; read?: number } {
  const { timed, eager, interval, isResting } = pr.hints();
  if (isResting) return { read: pr.readAt + OLDEST_MS };
  const { facts, gaps = [], status } = pr.reading ?? {};
  const fixed = interval && interval * 1000;
  const isRunning = status?.signals?.checks?.running || status?.openItems.some(({ id }) => id === "ci_running");
  const pace = fixed || (eager || isRunning ? FAST_MS : SLOW_MS);
  if (gaps.some(isTemporary)) return { read: pr.readAt + backOff(pr.misses, pace) };
  if (fixed || !canProbe || !facts || gaps.length) return { read: pr.readAt + pace };
  return { probe: pr.seenAt + pace, read: pr.readAt + (timed ? SLOW_MS : OLDEST_MS) };
}

type Due<T> = { pr: T; due: number };

/** A request for the PR that is due first. A fuller request costs no more, so those due next are added to it. */
function batch<T extends Polled>(kind: Job<T>["kind"], tier: Tier, dues: Due<T>[], fill: T[] = []): Job<T>[] {
  const queue = dues
    .map(({ pr, due }) => ({ pr, due: Math.max(due, pr.failedAt + backOff(pr.misses > 5 ? pr.misses : 0)) }))
    .sort((a, b) => a.due - b.due);
  const [first] = queue;
  if (!first) return [];
  const { halvings } = first.pr;
  const candidates = [...queue.map(({ pr }) => pr), ...fill].filter((pr) => pr.halvings === halvings);
  const members = [...new Set(candidates)].slice(0, Math.ceil(SIZES[kind] / 2 ** halvings));
  return [{ kind, tier, due: first.due, members }];
}

/** Every request that is or will be due, the most pressing first. */
export function plan<T extends Polled>(prs: T[], lastSent: LastSent, now: number): Job<T>[] {
  // For a lone PR a probe costs as much as a read.
  const active = prs.filter((pr) => !pr.hints().isResting).length;
  const canProbe = active > 1 && now - lastSent.rejected > REJECTED_MS;
  const dues = prs.map((pr) => ({ pr, ...duesOf(pr, canProbe) }));
  const wanting = (want: Polled["want"]) => prs.filter((pr) => pr.want === want).sort((a, b) => a.readAt - b.readAt);
  const owed = (want: Polled["want"]) => wanting(want).map((pr) => ({ pr, due: pr.seenAt }));
  const reads = dues.flatMap(({ pr, read }) => (read ? [{ pr, due: read }] : []));
  const probes = dues.flatMap(({ pr, probe }) => (probe && pr.want !== "failure" ? [{ pr, due: probe }] : []));
  const timers = prs.flatMap((pr) => {
    const { until = 0 } = pr.hints();
    return until > pr.readAt ? [{ pr, due: until }] : [];
  });
  const firstTimer = Math.min(...timers.map(({ due }) => due));
  const oldest = probes.map(({ pr }) => pr).sort((a, b) => a.readAt - b.readAt);

  const sweepGap = SWEEP_MS / Math.ceil(oldest.length / SIZES.read);
  const sweep = oldest.map((pr) => ({ pr, due: Math.max(pr.readAt, lastSent.sweep) + sweepGap }));

  // With many PRs, reads of changed ones are gathered for a while, which leaves budget for the probes that find failures.
  const soon = [...owed("changed"), ...reads.filter(({ due }) => due <= now)];
  const waits = active > SIZES.probe && new Set(soon.map(({ pr }) => pr)).size < SIZES.read;
  const next = Math.min(...reads.map(({ due }) => due));
  const near = reads.filter(({ pr, due }) => due <= Math.max(next, now) + (pr.hints().interval ? 1000 : FAST_MS));
  const changes = batch("read", "routine", [...owed("changed"), ...near], wanting("progress")).map(
    (job): Job<T> => ({ ...job, stream: "changes", due: Math.max(job.due, waits ? lastSent.changes + FAST_MS : 0) }),
  );
  const probing = batch("probe", "routine", probes).map((job): Job<T> => ({ ...job, stream: "probes" }));

  return [
    ...batch("read", "urgent", owed("failure"), [...wanting("acted"), ...wanting("changed")]),
    ...batch("read", "asked", owed("asked")),
    ...batch("read", "urgent", owed("acted")),
    ...batch(
      "read",
      "routine",
      timers.filter(({ due }) => due <= Math.max(firstTimer, now) + FAST_MS),
    ),
    ...batch("read", "routine", sweep).map((job): Job<T> => ({ ...job, stream: "sweep" })),
    // When the budget is short these two take turns.
    ...(lastSent.changes < lastSent.probes ? [...changes, ...probing] : [...probing, ...changes]),
    ...batch(
      "read",
      "spare",
      wanting("progress").map((pr) => ({ pr, due: pr.readAt })),
    ),
  ];
}
