import * as z from "zod";
import type { Facts } from "../readiness/facts.ts";
import type { Status } from "../readiness/status.ts";
import type { ReviewThread } from "../reviews/threads.ts";
import type { Settings } from "../settings.ts";

export interface RepairJob {
  blocker: Blocker;
  status: Status;
  facts: Facts;
  settings: Settings;
  /** What the user wrote when restarting the watch. */
  note?: string;
  /** The threads to work, when the blocker is `unresolved_conversations`. */
  threads?: ReviewThread[];
  /** Says what is happening now ("Cloning acme/app"). */
  progress(text: string): void;
  /** Puts something that the user must be able to find later in the watch's log ("Saved 2 commits on saved/…"). */
  report(text: string): void;
}

/** Why no turn was started. It spends no attempt. */
export interface Refusal {
  /** The cause and its remedy. */
  refused: string;
  /** It may pass by itself (the network, a head that has just moved), so the watch tries again before asking anyone. */
  passing?: boolean;
}

export interface Turn {
  /**
   * One model turn, ended at `settings.repairTimeoutMinutes`. Cancelling it gives the end "aborted".
   * A refusal means that the model was never asked. It rejects if it cannot tell what the turn did, which then counts.
   */
  run(signal: AbortSignal): Promise<(Outcome & { diff: string }) | Refusal>;
}

/** A way to repair: a turn in the user's own session, or in a headless child. */
export interface Repairer {
  /** Resolves when a turn could start, and says whether it had to wait. */
  whenFree?(signal: AbortSignal): Promise<boolean>;
  /** Everything before the turn: preflight or worktree, set-up, evidence, the prompt. */
  prepare(job: RepairJob, signal: AbortSignal): Promise<Turn | Refusal>;
  /** GitHub shows a new head that the watch asked for. A clean checkout follows it. */
  follow?(facts: Facts, signal: AbortSignal): Promise<void>;
  /** The PR is closed or merged. Frees the worktree, unless it holds work; then it says so. */
  release?(): Promise<string | undefined>;
}

/** What a model turn can be asked to clear. Threads are handed over only under `--reviews`. */
export const Blocker = z.enum(["merge_conflicts", "ci_failing", "unresolved_conversations"]);
export type Blocker = z.infer<typeof Blocker>;

export const Outcome = z.object({
  /** "provider_limit" is a rate limit or a login failure, which pauses repairs. */
  end: z.enum(["finished", "aborted", "timeout", "provider_error", "provider_limit", "crashed"]),
  error: z.string().optional(),
  /** The commits that this turn put on the PR's branch, oldest first, along its first parents. */
  pushed: z.array(z.object({ oid: z.string(), subject: z.string() })),
  /** Someone else pushed during the turn. */
  raced: z.boolean(),
  unpushed: z.number(),
  /** It left uncommitted edits. */
  dirty: z.boolean(),
  /** Changed by the pushed commits, apart from what came in with the base. */
  files: z.array(z.string()),
  /** Those of them that are tests or workflow files, and were edited or deleted. */
  flagged: z.array(z.string()),
  tokens: z.number(),
  /** In US dollars, as Pi counts it. */
  cost: z.number(),
});
export type Outcome = z.infer<typeof Outcome>;

export const ModelChoice = z.object({ provider: z.string(), id: z.string(), thinking: z.string() });
export type ModelChoice = z.infer<typeof ModelChoice>;
