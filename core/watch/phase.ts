import type { Awaited, Hold } from "../gate/holds.ts";

interface Traits {
  /**
   * "minute": it can change with nothing that a probe sees, so the PR is read in full each minute.
   * "quick": something was just pushed or asked for, so it is probed at the quick pace too.
   */
  pace?: "minute" | "quick";
  /** What the user can do here: let the watch change this head, release its holds, or restart with new counts. */
  remedy?: "change" | "release" | "restart";
  /** One cause can put many watches here, and is told once for all of them, or for each owner or repository. */
  shared?: "all" | "owner" | "repository";
}

/** Why a watch waits. None of these needs the user, and only a pause is told. */
const WAITS = {
  reading: {},
  unclear: { pace: "minute" },
  fault: { pace: "minute" },
  checks: {},
  review: {},
  merge_queue: {},
  pushed: { pace: "quick" },
  updating: { pace: "quick" },
  rerunning: { pace: "quick" },
  merging: { pace: "quick" },
  /** GitHub was asked for something else, or has yet to catch up. */
  settling: { pace: "quick" },
  busy_run: { pace: "minute" },
  red_base: { pace: "minute" },
  /** Another watch is finding out whether the same failure is a flake. */
  same_failure: { pace: "minute" },
  parent: { pace: "minute" },
  update_order: { pace: "minute" },
  behind: {},
  held: {},
  dequeued: { remedy: "release" },
  awaiting: { remedy: "release" },
  quiet: {},
  user_working: { pace: "minute", remedy: "change" },
  slot: {},
  back_off: { pace: "minute" },
  provider_pause: { pace: "minute", shared: "all" },
  daily_limit: { pace: "minute", shared: "all" },
} as const satisfies Record<string, Traits>;

/** Why a watch needs the user. */
export const NEEDS = {
  no_pull_request: {},
  status_ambiguous: { pace: "minute" },
  login: { pace: "minute", shared: "all" },
  outage: { pace: "minute", shared: "all" },
  fault: { pace: "minute", shared: "repository" },
  settings: { pace: "minute", shared: "all" },
  draft: {},
  merge_blocked: {},
  changes_requested: {},
  unresolved_conversations: { pace: "minute" },
  run_approval: { pace: "minute" },
  missing_check: { shared: "repository" },
  uncounted_failure: {},
  no_result: { remedy: "restart" },
  billing: { remedy: "restart", shared: "owner" },
  outsider: { remedy: "change" },
  shared_branch: { remedy: "change" },
  cannot_push: {},
  cannot_repair: { pace: "minute", shared: "repository" },
  question: { remedy: "restart" },
  repair_failed: { remedy: "restart" },
  repairs_used_up: { remedy: "restart" },
  aborted: { remedy: "restart" },
  update_failed: { remedy: "restart" },
  merge_failed: { remedy: "restart" },
  dead_base: { remedy: "restart" },
  open_threads: { pace: "minute" },
  held: { remedy: "release" },
  overdue: { remedy: "release" },
} as const satisfies Record<string, Traits>;

export type WaitReason = keyof typeof WAITS;
export type NeedReason = keyof typeof NEEDS;

interface Details {
  /** When to read the PR again, though nothing has changed. */
  until?: number;
  holds?: Hold[];
  /** The reviewers and optional checks that the merge waits for. */
  awaited?: Awaited[];
  /** The failure that the watch is finding out about. */
  signature?: string;
}

interface Need extends Details {
  /** Tells this occurrence of the reason from another, which is news again. */
  about?: string;
  /** The agent's last words. */
  question?: string;
}

/** Where a watch stands. `brief` says what is the case, and `text` adds what to do about it. */
export type Phase = { brief: string; text: string } & (
  | ({ kind: "waiting"; reason: WaitReason } & Details)
  | ({ kind: "needs_you"; reason: NeedReason } & Need)
  | ({ kind: "working" | "ready" | "done"; reason?: undefined } & Details)
);

const join = (brief: string, more?: string) => (more ? `${brief.replace(/(?<![.!?…])$/, ".")} ${more}` : brief);

export function waiting(
  reason: WaitReason,
  brief: string,
  { advice, ...details }: Details & { advice?: string } = {},
): Phase {
  return { kind: "waiting", reason, brief, text: join(brief, advice), ...details };
}

export function needsYou(reason: NeedReason, brief: string, advice?: string, details: Need = {}): Phase {
  return { kind: "needs_you", reason, brief, text: join(brief, advice), ...details };
}

export function plainPhase(kind: "working" | "ready" | "done", text: string, details: Details = {}): Phase {
  return { kind, brief: text, text, ...details };
}

export function traitsOf(phase: Phase | undefined): Traits {
  if (phase?.kind === "waiting") return WAITS[phase.reason];
  return phase?.kind === "needs_you" ? NEEDS[phase.reason] : {};
}

export function isPaused(phase: Phase | undefined): boolean {
  return phase?.reason === "provider_pause" || phase?.reason === "daily_limit";
}
