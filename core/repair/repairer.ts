import * as z from "zod";
import type { Check } from "../readiness/checks.ts";
import type { Facts } from "../readiness/facts.ts";
import type { Status } from "../readiness/status.ts";
import type { Feedback } from "../reviews/feedback.ts";
import type { Settings } from "../settings.ts";
import type { restack } from "./stack.ts";

/** What a model turn can be asked to clear. `unresolved_conversations` stands for all review feedback. */
export const Blocker = z.enum(["merge_conflicts", "ci_failing", "unresolved_conversations", "instruction"]);
export type Blocker = z.infer<typeof Blocker>;

interface BlockerTraits {
  /** Completes "The repair of …". */
  words: string;
  /** What the agent is asked to do. */
  task: string;
  /** A turn can do all that it was asked without a commit. */
  mayPushNothing: boolean;
}

export const BLOCKERS: Record<Blocker, BlockerTraits> = {
  merge_conflicts: {
    words: "the merge conflicts",
    task: "resolve the merge conflicts",
    mayPushNothing: false,
  },
  ci_failing: {
    words: "the failing checks",
    task: "fix the failing checks",
    mayPushNothing: false,
  },
  unresolved_conversations: {
    words: "the review threads",
    task: "address the review threads",
    mayPushNothing: true,
  },
  instruction: {
    words: "your instruction",
    task: "do what the user asks",
    mayPushNothing: true,
  },
};

export interface RepairJob {
  blocker: Blocker;
  status: Status;
  facts: Facts;
  settings: Settings;
  /** The checks to fix. They may be optional ones, or the merge group's. By default, the failing checks that count. */
  failing?: Check[];
  /** The task itself under `unresolved_conversations`. With any other blocker it is worked in the same turn. */
  feedback?: Pick<Feedback, "threads" | "findings" | "changeRequests">;
  /** Earlier repairs of this PR, oldest first. `result` completes "The repair …". */
  earlier: { blocker: Blocker; head: string; result: string; words?: string; cleared?: boolean }[];
  /** What the user asked for. It is called once, just before the prompt is sent. */
  instruction(): string | undefined;
  /** Sets the PR's Pi session aside, and starts a new one. A turn in the user's own session ignores it. */
  freshSession?: boolean;
  /** Told the turn's cost so far after each reply. False ends the turn as "over_budget". */
  onCost(dollars: number): boolean;
  /** Says what is happening now ("Cloning acme/app"). */
  progress(text: string): void;
  /** Puts something that the user must be able to find later in the watch's log ("Saved 2 commits on saved/…"). */
  report(text: string): void;
}

/** Why no turn was started. It spends no attempt. */
export interface Refusal {
  /** The cause and its remedy. */
  refused: string;
  /** It may go by itself (the network, a head that has just moved), so the watch tries again before asking anyone. */
  isTemporary?: boolean;
}

export interface Turn {
  /**
   * One model turn, ended at `settings.repairTimeoutMinutes`. Cancelling it gives the end "aborted".
   * A refusal means that the model was never asked. It rejects if it cannot tell what the turn did, which then counts.
   */
  run(signal: AbortSignal): Promise<(Outcome & { diff: string }) | Refusal>;
  /** Adds the user's words to the running turn. Resolves once it is known whether the model got them. */
  steer(text: string): Promise<boolean>;
}

/** A way to repair: a turn in the user's own session, or in a headless child. */
export interface Repairer {
  /** The model's provider, whose pause applies to this repairer. */
  provider(): string | undefined;
  /** Resolves when a turn could start, and says whether it had to wait. */
  whenFree?(signal: AbortSignal): Promise<boolean>;
  /** Everything before the turn: the workspace, set-up and evidence. */
  prepare(job: RepairJob, signal: AbortSignal): Promise<Turn | Refusal>;
  /** Merges the base into a branch whose parent PR was squash-merged, with no model. Undefined if there is none. */
  restack(
    job: Pick<RepairJob, "facts" | "settings" | "progress" | "report">,
    signal: AbortSignal,
  ): Promise<Awaited<ReturnType<typeof restack>> | Refusal>;
  /** GitHub shows a new head that the watch asked for. A clean checkout follows it. */
  follow?(facts: Facts, signal: AbortSignal): Promise<void>;
  /** The PR is closed or merged. Frees its clone, unless that holds work; then it says so. */
  release?(): Promise<string | undefined>;
}

export const Outcome = z.object({
  /**
   * "provider_limit": the provider failed before the turn did anything. "provider_error": it failed later.
   * "overflow": the session no longer fits the model's context. "over_budget": `onCost` ended it.
   */
  end: z.enum([
    "finished",
    "aborted",
    "timeout",
    "over_budget",
    "overflow",
    "provider_error",
    "provider_limit",
    "crashed",
  ]),
  error: z.string().optional(),
  /** The agent's last words, bounded and with secrets masked: its account, its reason for stopping, or its question. */
  words: z.string().optional(),
  /** The commits that this turn put on the PR's branch, oldest first, along its first parents. */
  pushed: z.array(z.object({ oid: z.string(), subject: z.string() })),
  /** Someone else pushed during the turn. */
  raced: z.boolean(),
  unpushed: z.number(),
  /** It left uncommitted edits. */
  dirty: z.boolean(),
  /** Changed by the pushed commits, apart from what came in with the base. */
  files: z.array(z.string()),
  /** What a person must see before a merge: paths of edited or deleted tests and workflows, or short phrases. */
  flagged: z.array(z.string()),
  tokens: z.number(),
  /** In US dollars, as Pi counts it. */
  cost: z.number(),
});
export type Outcome = z.infer<typeof Outcome>;

export const ModelChoice = z.object({ provider: z.string(), id: z.string(), thinking: z.string() });
export type ModelChoice = z.infer<typeof ModelChoice>;
