import { judgeChecks } from "../../readiness/checks.ts";
import type { Reading } from "../../readiness/status.ts";
import type { Attempt, WatchRecord } from "../record.ts";
import { type Clocks, has, MINUTE } from "./step.ts";

// An unclear PR is read about once a minute, so a longer silence is a laptop asleep.
const LONGEST_AWAKE_MS = 2 * MINUTE;

/** The clocks after `reading`, which followed `before`. */
export function tick(clocks: Clocks, reading: Reading, before: Reading | undefined): Clocks {
  const { facts, gaps, at } = reading;
  const isUnclear = gaps.length > 0 && !gaps.some((gap) => gap.kind === "rate_limit");
  const elapsed = before?.gaps.length ? Math.min(at - before.at, LONGEST_AWAKE_MS) : 0;
  const isQuiet =
    facts?.checks &&
    facts.reviewRequests?.length === 0 &&
    !has(reading, "ci_running") &&
    judgeChecks(facts).checks.every((check) => check.state !== "running");
  const sameHead = facts?.head.oid === before?.facts?.head.oid;
  return {
    unclearMs: isUnclear ? clocks.unclearMs + elapsed : 0,
    // The checks ran until some time after the reading that showed them running.
    runningAt: before && has(before, "ci_running") ? at : clocks.runningAt,
    quietSince: isQuiet ? ((sameHead ? clocks.quietSince : undefined) ?? at) : undefined,
  };
}

/** When the head was first seen, and its time in conflict. Returns `seen` itself where nothing changed. */
export function see(seen: WatchRecord["seen"], reading: Reading): WatchRecord["seen"] {
  const { facts, gaps, at } = reading;
  if (!facts) return seen;
  const conflicts = has(reading, "merge_conflicts");
  if (seen?.head !== facts.head.oid)
    return { head: facts.head.oid, at, conflictMs: 0, conflictSince: conflicts ? at : undefined };
  if (gaps.length || conflicts === (seen.conflictSince !== undefined)) return seen;
  if (conflicts) return { ...seen, conflictSince: at };
  return { ...seen, conflictMs: seen.conflictMs + at - (seen.conflictSince ?? at), conflictSince: undefined };
}

/** Whether GitHub has cleared the blocker that `attempt` pushed a fix for. Undefined while it cannot tell. */
export function verdictOn(attempt: Attempt, reading: Reading): boolean | undefined {
  const { facts, gaps } = reading;
  if (!attempt.pushed || attempt.blocker === "unresolved_conversations" || attempt.blocker === "instruction") return;
  if (facts?.state !== "OPEN" || gaps.length || facts.head.oid === attempt.head) return;
  if (has(reading, attempt.blocker)) return false;
  const awaitsChecks =
    attempt.blocker === "ci_failing" && (has(reading, "ci_running") || has(reading, "merge_conflicts"));
  return awaitsChecks ? undefined : true;
}
