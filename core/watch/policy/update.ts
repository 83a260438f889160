// When the base is merged into a branch. Each update costs a CI run, and the next merge into the base undoes it.
import { oneLine } from "../../text.ts";
import type { Update } from "../record.ts";
import { guard } from "./guard.ts";
import {
  ACCEPTED_MS,
  has,
  hasOnly,
  isSetToMerge,
  type Known,
  MINUTE,
  type Peer,
  type Step,
  tell,
  wait,
} from "./situation.ts";

const MAX_UPDATES = 10;
/** How long one PR may keep the others on its base waiting. */
const AHEAD_MS = 60 * MINUTE;

/** The step for a head whose update was already asked for, if it was. */
export function awaitUpdate({ facts, record, now }: Known): Step | undefined {
  const asked = record.counts.updates.findLast(({ head }) => head === facts.head.oid);
  // Even a refusal gets this time: GitHub refuses for a conflict or a new head before it shows either.
  if (asked && now - asked.at < ACCEPTED_MS) return wait("updating", "Branch update requested, awaiting GitHub");
}

export function update(known: Known, why: Update["why"], wasQuiet?: boolean): Step {
  const { facts, record } = known;
  const { updates } = record.counts;
  const awaiting = awaitUpdate(known);
  if (awaiting) return awaiting;
  const asked = updates.find(({ head, isUnanswered }) => head === facts.head.oid && !isUnanswered);
  if (asked) {
    const brief = `GitHub did not update the branch. ${asked.refused ?? "It accepted the request, but the head has not moved."}`;
    const advice = "Merge the base in yourself, or restart the watch.";
    return tell("update_failed", brief, advice, { about: asked.head });
  }
  if (updates.length >= MAX_UPDATES) {
    const brief = `The branch was updated ${MAX_UPDATES} times and is behind again.`;
    return tell("update_failed", brief, "Merge it once it is green, or restart the watch.");
  }
  if (!facts.head.viewerCanPush) {
    return tell("cannot_push", "The branch needs an update, and you cannot push to it.", "Ask its author.");
  }
  return guard(known, { kind: "update", why, wasQuiet });
}

/** Whether `peer` is up to date, or about to be, and has only its checks left to wait for. */
function isUnderWay(peer: Peer, now: number): boolean {
  const { reading, phase, record } = peer;
  const updatedAt = record.counts.updates.at(-1)?.at ?? 0;
  if (phase?.reason === "updating" || phase?.reason === "merging") return true;
  if (phase?.reason === "unclear" || phase?.reason === "reading") return now - updatedAt < 5 * ACCEPTED_MS;
  if (!reading?.facts || has(reading, "branch_out_of_date") || now - (record.seen?.at ?? 0) > AHEAD_MS) return false;
  if (!isSetToMerge(peer) && now - updatedAt > AHEAD_MS) return false;
  if (phase?.reason === "rerunning" || phase?.reason === "busy_run")
    return hasOnly(reading, "ci_failing", "ci_running");
  // A reviewer may take any time, and keeps no one waiting. Optional jobs are part of the run that our update paid for.
  if (phase?.reason === "awaiting") return Boolean(record.seen?.origin && phase.awaited?.every(({ isJob }) => isJob));
  if (phase?.reason === "checks") return hasOnly(reading, "ci_running");
  const isLeftToGitHub = phase?.kind === "ready" && reading.facts.autoMerge && now - updatedAt < AHEAD_MS;
  return isLeftToGitHub || phase?.reason === "quiet" || phase?.reason === "settling";
}

/**
 * The PR on the same base that goes before `self`: one that is under way, or else an older one that waits too.
 * A PR that is set to merge never waits for one that is not.
 */
export function aheadOf(self: Peer, peers: Peer[], now: number): Peer | undefined {
  const rank = (peer: Peer) => Number(!isSetToMerge(peer));
  const base = self.reading?.facts?.base.name;
  const rivals = peers.filter((peer) => peer.reading?.facts?.base.name === base && rank(peer) <= rank(self));
  const [first] = [self, ...rivals.filter(({ phase }) => phase?.reason === "update_order")].sort(
    (a, b) => rank(a) - rank(b) || a.record.ref.number - b.record.ref.number,
  );
  return rivals.find((peer) => isUnderWay(peer, now)) ?? (first === self ? undefined : first);
}

/** For a PR whose last blocker is that it is behind. */
export function updateInOrder(known: Known, wasQuiet?: boolean): Step {
  const { record, peers, facts, now } = known;
  const why = isSetToMerge(known) ? "merge" : "once";
  const hadItsUpdate = record.counts.updates.some((it) => it.why !== "base_fixed" && it.head !== facts.head.oid);
  if (why === "once" && hadItsUpdate) {
    const advice = "It is updated when it is set to merge, or when you restart the watch.";
    return wait("behind", `Ready, but for being behind ${oneLine(facts.base.name)}`, { advice });
  }
  const step = update(known, why, wasQuiet);
  const ahead = step.kind === "rest" ? undefined : aheadOf(known, peers, now);
  return ahead ? wait("update_order", `Behind its base. #${ahead.record.ref.number} goes first`) : step;
}
