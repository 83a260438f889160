import * as z from "zod";
import { Blocker, ModelChoice, Outcome } from "../repair/repairer.ts";

export const Repair = Outcome.extend({ id: z.string(), blocker: Blocker, head: z.string(), ms: z.number() });
export type Repair = z.infer<typeof Repair>;

/** One line of a watch's log. */
export const WatchEvent = z.object({
  at: z.number(),
  kind: z.enum(["status", "action", "repair", "verdict", "needs_you", "control"]),
  text: z.string(),
  /** On "repair". */
  repair: Repair.optional(),
  /** On "verdict": whether GitHub confirmed the fix of that repair. */
  verdict: z.object({ repairId: z.string(), cleared: z.boolean() }).optional(),
});
export type WatchEvent = z.infer<typeof WatchEvent>;

const Attempt = z.object({
  id: z.string(),
  blocker: Blocker,
  head: z.string(),
  at: z.number(),
  /** How it ended, in words. Absent while it runs, and after a crash. */
  result: z.string().optional(),
  pushed: z.object({ head: z.string(), at: z.number() }).optional(),
  cleared: z.boolean().optional(),
});
export type Attempt = z.infer<typeof Attempt>;

const Request = z.object({ head: z.string(), at: z.number(), refused: z.string().optional() });

/** What the bounds are counted from. Each entry is stored before the thing that it counts is done. */
export const Counts = z.object({
  attempts: z.array(Attempt).default([]),
  updates: z.array(Request).default([]),
  merges: z.array(Request).default([]),
  /** Ids of the threads that the agent has been given. */
  threads: z.array(z.string()).default([]),
});
export type Counts = z.infer<typeof Counts>;

export const Interval = z.int().min(5).max(3600);

export const Options = z.object({
  /** Seconds between readings, in place of the default pace. */
  interval: Interval.optional(),
  reviews: z.boolean().default(false),
  merge: z.boolean().default(false),
});
export type Options = z.infer<typeof Options>;

export const WatchRecord = z.object({
  version: z.literal(1),
  ref: z.object({ host: z.string(), owner: z.string(), repo: z.string(), number: z.int().positive() }),
  title: z.string().optional(),
  /** Whether the supervisor lists it. A foreground watch leaves this as it finds it. */
  supervised: z.boolean(),
  /** An "active" record whose lock nobody holds is stale. A removed one stays, to keep its counts. */
  state: z.enum(["active", "stopped", "done", "removed"]),
  addedAt: z.number(),
  options: Options,
  model: ModelChoice.optional(),
  counts: Counts,
  /** Heads that the user allowed, in full or by their first 7 or more digits. */
  allowed: z.array(z.string()).default([]),
  /** Tests or workflow files that repairs changed, and that no person has accepted yet. */
  flagged: z.array(z.string()).default([]),
  /** When the watch first saw the present head, and how much of the time since it has spent in conflict. */
  seen: z
    .object({ head: z.string(), at: z.number(), conflictMs: z.number(), conflictSince: z.number().optional() })
    .optional(),
  /** The head that was found to fail as its base does. */
  redBase: z.string().optional(),
  /** For the next repair prompt. */
  note: z.string().optional(),
  /** The last status in the log, so that each change is logged once. */
  logged: z.string().optional(),
  /** The last change that the user was told of, so that each is told once. */
  told: z.string().optional(),
});
export type WatchRecord = z.infer<typeof WatchRecord>;
