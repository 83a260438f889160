// What a watch stores. Every release must open what earlier ones wrote, so a new field is optional or has a default.
import * as z from "zod";
import { Failed } from "../checks/flakes.ts";
import { Blocker, ModelChoice, Outcome } from "../repair/repairer.ts";

export const Repair = Outcome.extend({ id: z.string(), blocker: Blocker, head: z.string(), ms: z.number() });
export type Repair = z.infer<typeof Repair>;

/** How a repair ended up. "superseded" means that the PR moved on or closed before GitHub had judged its commit. */
export const RepairState = z.enum(["confirmed", "failed", "superseded", "answered", "merged"]);
export type RepairState = z.infer<typeof RepairState>;

/** One line of a watch's timeline. */
export const WatchEvent = z.object({
  at: z.number(),
  kind: z.enum(["status", "action", "repair", "verdict", "needs_you", "control", "merged"]),
  text: z.string(),
  /** On "repair". */
  repair: Repair.optional(),
  /** On "verdict". */
  verdict: z
    .object({ repairId: z.string(), cleared: z.boolean(), state: RepairState.optional() })
    .transform(({ state, ...rest }) => ({ ...rest, state: state ?? (rest.cleared ? "confirmed" : "failed") }))
    .optional(),
});
export type WatchEvent = z.infer<typeof WatchEvent>;

const Attempt = z.object({
  id: z.string(),
  blocker: Blocker,
  head: z.string(),
  /** The `origin` of that head. */
  origin: z.string().optional(),
  at: z.number(),
  /** The PR's `updatedAt` at the start, which an edit of its title changes. */
  updatedAt: z.string().optional(),
  /** For failing checks: their names, what tells this failure from another, and whether it was in the merge queue. */
  failure: z.object({ jobs: z.array(z.string()), signature: z.string().optional(), inQueue: z.boolean() }).optional(),
  /** For review feedback: who had requested changes, and the threads that were handed over. */
  review: z.object({ reviewers: z.array(z.string()), threads: z.array(z.string()) }).optional(),
  /** How it ended, as the rest of "The repair …". Absent while it runs, and after a crash. */
  result: z.string().optional(),
  /** "cut_off" is an end that neither the agent nor the user chose: a stop of the supervisor, a crash, a closed PR. */
  end: z.enum([...Outcome.shape.end.options, "cut_off"]).optional(),
  endedAt: z.number().optional(),
  /** The agent's last words. */
  words: z.string().optional(),
  pushed: z.object({ head: z.string(), at: z.number() }).optional(),
  /** Set once the repair has a final state. */
  cleared: z.boolean().optional(),
});
export type Attempt = z.infer<typeof Attempt>;

/** Something that GitHub was asked to do to a head. */
const Request = z.object({
  head: z.string(),
  at: z.number(),
  refused: z.string().optional(),
  /** Set until GitHub has answered. After a crash it stays, and the request may never have been sent. */
  isUnanswered: z.boolean().optional(),
});
export type Request = z.infer<typeof Request>;
const requests = z.array(Request).default([]);

const Update = Request.extend({
  /** "once" is the one update of a PR that is not set to merge. */
  why: z.enum(["merge", "once", "asked", "base_fixed"]).default("once"),
  /** The head had had its quiet minutes. */
  wasQuiet: z.boolean().optional(),
});
export type Update = z.infer<typeof Update>;

/** What the bounds are counted from. Each entry is stored before the thing that it counts is done. */
export const Counts = z.object({
  attempts: z.array(Attempt).default([]),
  updates: z.array(Update).default([]),
  /** `again` put a head that the merge queue had dropped back in. */
  merges: z.array(Request.extend({ again: z.boolean().optional() })).default([]),
  /** Looks for a squash-merged parent, with the head that one pushed, or whether real conflicts remained. */
  restacks: z
    .array(
      Request.extend({ base: z.string(), pushed: z.string(), conflicts: z.boolean() }).partial({
        base: true,
        pushed: true,
        conflicts: true,
      }),
    )
    .default([]),
  /** With the base that the PR was moved from. */
  retargets: z.array(Request.extend({ base: z.string() })).default([]),
  reviewRequests: requests,
  arms: requests,
  disarms: requests,
  /** Ids of the threads, findings and requests for changes that the agent has been given. */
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

/** What the watch knows of the present head. */
const Seen = z.object({
  head: z.string(),
  /** The latest head that was not our own update. A question, an Allow and "ready" all belong to it. */
  origin: z.string().optional(),
  at: z.number(),
  /** How much of the time since then it has spent in conflict, when no workflow runs. */
  conflictMs: z.number(),
  conflictSince: z.number().optional(),
  /** It is our own update of a head that had had its quiet minutes. */
  wasQuiet: z.boolean().optional(),
  /** Since when a merge has waited for each reviewer and optional check. */
  awaited: z.record(z.string(), z.number()).optional(),
});
export type Seen = z.infer<typeof Seen>;

export const WatchRecord = z.object({
  version: z.literal(1),
  /** GitHub's id for the PR, which outlasts a rename or transfer. Absent until GitHub has been read. */
  prId: z.string().optional(),
  /** As GitHub last spelled it. */
  ref: z.object({ host: z.string(), owner: z.string(), repo: z.string(), number: z.int().positive() }),
  /** The gh login that the watch was started with. */
  account: z.string().optional(),
  title: z.string().optional(),
  /** Whether the supervisor lists it. The state and options of such a watch are never a foreground watch's. */
  supervised: z.boolean(),
  /** An "active" record whose lock nobody holds is stale. A removed one stays, to keep its counts. */
  state: z.enum(["active", "stopped", "done", "removed"]),
  /** A foreground watch is running, or was killed. */
  inForeground: z.boolean().optional(),
  /** How the PR ended, and whether the watch was active then. It stays if the PR is reopened, until the next start. */
  ended: z.object({ how: z.enum(["merged", "closed"]), text: z.string(), wasActive: z.boolean() }).optional(),
  addedAt: z.number(),
  options: Options,
  model: ModelChoice.optional(),
  counts: Counts,
  /** Repairs from before the counts were reset that have no final state yet. */
  unjudged: z.array(Attempt).default([]),
  /** Heads whose holds the user released, in full or by their first 7 or more digits, and when they last did. */
  allowed: z.array(z.string()).default([]),
  allowedAt: z.number().optional(),
  /** The findings' ids and the optional checks' names that Allow has released. After `--allow`, the next reading sets it. */
  released: z.array(z.string()).optional(),
  /** Heads that the user lets the watch change, although it would not by itself. This releases no hold. */
  changeable: z.array(z.string()).default([]),
  /** What repairs changed that needs a person's eye, and that no person has accepted yet. */
  flagged: z.array(z.string()).default([]),
  /** Set while the PR is meant to land by GitHub's auto-merge. `disarmedAt` says that the watch owes it an arming. */
  autoMerge: z
    .object({
      method: z.string().optional(),
      headline: z.string().optional(),
      body: z.string().optional(),
      disarmedAt: z.number().optional(),
    })
    .optional(),
  seen: Seen.optional(),
  /** What has failed on a head. A job that then passes in the same run was a flake. */
  failed: z
    .object({ head: z.string(), at: z.number(), jobs: z.array(Failed.extend({ id: z.number(), runId: z.number() })) })
    .optional(),
  /** The head that was found to fail as its base does. */
  redBase: z.string().optional(),
  /** Turns in a row that the provider failed before they did anything. */
  providerFailures: z.object({ count: z.number(), at: z.number() }).optional(),
  needsFreshSession: z.boolean().optional(),
  /** The head for which the user asked for a step that the watch does not take by itself: an update or a re-run. */
  askedHead: z.string().optional(),
  /** What the user asked of the agent, until a turn has had it. */
  note: z.string().optional(),
  /** When the user last added to it. */
  notedAt: z.number().optional(),
  /** The latest phase and top blocker, for whoever reads the disk. */
  phase: z
    .object({
      kind: z.enum(["needs_you", "working", "waiting", "ready", "done"]),
      reason: z.string().optional(),
      text: z.string(),
    })
    .optional(),
  blocker: z.string().optional(),
  /** The last status in the timeline, so that each change is logged once. */
  logged: z.string().optional(),
  /** The last change that the user was told of, so that each is told once. */
  told: z.string().optional(),
});
export type WatchRecord = z.infer<typeof WatchRecord>;
