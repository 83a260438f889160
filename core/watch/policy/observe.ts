// What a reading adds to a watch's memory. Pure.
import { optionalChecks } from "../../gate/holds.ts";
import { judgeChecks } from "../../readiness/checks.ts";
import type { Facts } from "../../readiness/facts.ts";
import type { Reading } from "../../readiness/status.ts";
import type { Settings } from "../../settings.ts";
import type { Phase } from "../phase.ts";
import type { Attempt, RepairState, Seen, WatchRecord } from "../record.ts";
import type { Rerun } from "../rerun.ts";
import { showsBy } from "./repair.ts";
import { ACCEPTED_MS, type Clocks, has, isAllowed, isRepairAccepted, MINUTE, originOf } from "./situation.ts";

// An unclear PR is read about once a minute, so a longer silence is a laptop asleep.
const LONGEST_AWAKE_MS = 2 * MINUTE;

/** The clocks after `reading`, which followed `before`. */
export function tick(clocks: Clocks, reading: Reading, before: Reading | undefined, settings: Settings): Clocks {
  const { facts, gaps, at } = reading;
  const isUnclear = gaps.length > 0 && !gaps.some((gap) => gap.kind === "rate_limit");
  const elapsed = before?.gaps.length ? Math.min(at - before.at, LONGEST_AWAKE_MS) : 0;
  const isQuiet =
    facts?.checks &&
    !facts.isDraft &&
    facts.reviewRequests?.length === 0 &&
    !has(reading, "ci_running") &&
    optionalChecks(facts, settings).every(({ state }) => state !== "running");
  const isSame = facts?.head.oid === before?.facts?.head.oid && facts?.base.name === before?.facts?.base.name;
  return {
    unclearMs: isUnclear ? clocks.unclearMs + elapsed : 0,
    // The checks ran until some time after the reading that showed them running.
    runningAt: before && has(before, "ci_running") ? at : clocks.runningAt,
    quietSince: isQuiet ? ((isSame ? clocks.quietSince : undefined) ?? at) : undefined,
  };
}

function timeInConflict(seen: Seen, reading: Reading): Seen {
  const { gaps, at } = reading;
  const conflicts = has(reading, "merge_conflicts");
  if (gaps.length || conflicts === (seen.conflictSince !== undefined)) return seen;
  if (conflicts) return { ...seen, conflictSince: at };
  return { ...seen, conflictMs: seen.conflictMs + at - (seen.conflictSince ?? at), conflictSince: undefined };
}

/** Notes since when the merge has waited for each that `phase` names. A time without a verdict changes none of that. */
export function withAwaited(seen: Seen, { reason, awaited }: Phase, now: number): Seen {
  if (reason === "unclear" || reason === "fault" || reason === "outage" || reason === "login") return seen;
  const since = awaited?.map(({ name }) => [name, seen.awaited?.[name] ?? now]);
  return { ...seen, awaited: since && Object.fromEntries(since) };
}

/** Our own update of a head inherits what the user and the clock had settled about it. */
function onNewHead(
  record: WatchRecord,
  head: string,
  at: number,
  isOurs: boolean,
): Partial<WatchRecord> & { seen: Seen } {
  const { seen: old, allowed, changeable, counts } = record;
  const seen = { head, at, conflictMs: 0 };
  if (!old || !isOurs) return { seen };
  const wasQuiet = counts.updates.findLast((update) => update.head === old.head)?.wasQuiet;
  return {
    seen: { ...seen, origin: originOf(record, old.head), wasQuiet },
    allowed: isAllowed(record, old.head) ? [...allowed, head] : allowed,
    changeable: changeable.includes(old.head) ? [...changeable, head] : changeable,
  };
}

/** Follows whether the PR is meant to land by auto-merge, which GitHub forgets when the merge queue drops it. */
function autoMergeAfter(
  { autoMerge }: WatchRecord,
  { autoMerge: isArmed, queue, isDraft }: Facts,
  at: number,
): WatchRecord["autoMerge"] {
  const disarmedAt = autoMerge?.disarmedAt;
  // Just after the watch has disarmed it, GitHub may still show it armed.
  if (isArmed) return disarmedAt && at - disarmedAt < MINUTE ? autoMerge : { ...autoMerge, disarmedAt: undefined };
  // A person's change of mind, for which GitHub too turns it off.
  if (!autoMerge || isDraft || queue.ejection?.byHand) return undefined;
  if (disarmedAt !== undefined || queue.state) return autoMerge;
  return queue.ejection ? { ...autoMerge, disarmedAt: at } : undefined;
}

/** The fields of the record as they are after a reading of its PR. `isOwnUpdate` is about a head that is new. */
export function observe(
  record: WatchRecord,
  reading: Reading,
  facts: Facts,
  isOwnUpdate: boolean,
): Partial<WatchRecord> {
  const { at, gaps, status } = reading;
  const head = facts.head.oid;
  const moved = record.seen?.head === head ? { seen: record.seen } : onNewHead(record, head, at, isOwnUpdate);
  return {
    ...moved,
    seen: timeInConflict(moved.seen, reading),
    ...{ prId: facts.id, ref: facts.ref, title: facts.title },
    flagged: isRepairAccepted(record, head) ? [] : record.flagged,
    blocker: gaps.length ? record.blocker : status.openItems[0]?.summary,
    autoMerge: gaps.length ? record.autoMerge : autoMergeAfter(record, facts, at),
  };
}

/** The final state of a repair, by what GitHub says of the repair's own commit. Undefined while it cannot tell. */
export function stateOfRepair(
  attempt: Attempt,
  reading: Reading,
  record: WatchRecord,
  reruns: Rerun[],
): RepairState | undefined {
  const { facts, gaps, at } = reading;
  const { blocker, pushed, failure } = attempt;
  if (!facts || gaps.length || attempt.result === undefined) return;
  const head = facts.head.oid;
  const own = pushed?.head ?? attempt.head;
  const isOwn = head === own || originOf(record, head) === own;
  const didNothing = !pushed && attempt.end !== "finished";
  if (didNothing) return facts.state === "OPEN" ? "failed" : "superseded";
  if (blocker === "unresolved_conversations" || blocker === "instruction") return "answered";
  if (facts.state !== "OPEN") return facts.state === "MERGED" && isOwn ? "merged" : "superseded";
  // GitHub shows the old head for a moment after a push.
  if (!isOwn) return pushed && head === attempt.head && at - pushed.at < 5 * ACCEPTED_MS ? undefined : "superseded";
  if (blocker === "merge_conflicts") return has(reading, blocker) ? "failed" : "confirmed";

  const jobs = judgeChecks(facts).checks.filter(({ counts, name }) => counts || failure?.jobs.includes(name));
  const some = (state: string) => jobs.some((job) => job.state === state);
  const mayRunAgain = at < showsBy(attempt, facts.updatedAt) || at - (reruns.at(-1)?.at ?? 0) < ACCEPTED_MS;
  if (some("failing")) return !pushed && mayRunAgain ? undefined : "failed";
  // Only the merge queue runs the checks that failed there.
  const isOpen = some("running") || has(reading, "ci_running") || has(reading, "merge_conflicts") || failure?.inQueue;
  return isOpen ? undefined : "confirmed";
}

/** The jobs that failed on this head and have since passed in the same run, which makes them flakes. */
export function flakesIn({ failed }: WatchRecord, facts: Facts): NonNullable<WatchRecord["failed"]>["jobs"] {
  if (failed?.head !== facts.head.oid || !failed.jobs.length) return [];
  const { checks } = judgeChecks(facts);
  return failed.jobs.filter((job) => {
    const again = checks.filter(({ name, runId }) => name === job.name && runId === job.runId);
    return again.length > 0 && again.every(({ result, id = 0 }) => result === "SUCCESS" && id > job.id);
  });
}
