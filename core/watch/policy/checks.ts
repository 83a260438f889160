// What to do about checks that fail or run. The cheapest thing that can work comes first.
import { type Check, judgeChecks, needsApproval } from "../../readiness/checks.ts";
import { canMerge } from "../../readiness/facts.ts";
import { awaitsFirstCheck, checkDetail } from "../../readiness/items.ts";
import { headline, listOf } from "../../readiness/render.ts";
import { oneLine } from "../../text.ts";
import { MAX_RERUNS } from "../rerun.ts";
import { guard } from "./guard.ts";
import { repair, triedOn } from "./repair.ts";
import {
  ACCEPTED_MS,
  type Cause,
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
import { update } from "./update.ts";

const MISSING_MS = 30 * MINUTE;
const BASE_RUN_MS = 15 * MINUTE;
/** A base that stays red this long may itself have flaked, which one more run here shows. */
const RED_BASE_MS = 90 * MINUTE;
/** The PRs that wait for one base try that one after another, since the first result may do for all. */
const NEXT_TRY_MS = 15 * MINUTE;
const FINDING_OUT_MS = 60 * MINUTE;

const namesOf = (checks: Check[]) => listOf(checks.map(checkDetail));

function approval(checks: Check[]): Step {
  return tell("run_approval", `A person must approve on GitHub: ${namesOf(checks)}.`);
}

/** Runs the checks again with no model, unless this head has had `most` re-runs. In the merge queue, that is once. */
function runAgain(known: Known, failing: Check[], most: number): Step | undefined {
  const { facts, record, reruns } = known;
  if (failing.some((check) => check.inQueue)) {
    const queued = record.counts.merges.filter(({ head }) => head === facts.head.oid);
    const wasAgain = queued.some(({ again }) => again);
    return isSetToMerge(known) && !wasAgain ? { kind: "merge", again: true } : undefined;
  }
  const canRerun = facts.base.viewerCanPush && failing.some((check) => check.runId) && !reruns.at(-1)?.refused;
  if (!canRerun || reruns.length >= most) return;
  if (!failing.some((check) => check.runIsBusy)) return guard(known, { kind: "rerun", failing });
  return wait("busy_run", `Waiting for the workflow to end, to re-run ${namesOf(failing)}`);
}

/** The watch that is finding out whether this failure is a flake, so that one turn does for all that share it. */
function findingOut({ peers, now }: Known, { signature }: Cause): Peer | undefined {
  const attemptsOf = ({ record }: Peer) => record.counts.attempts.filter((it) => it.failure?.signature === signature);
  if (!signature || peers.some((peer) => attemptsOf(peer).some(({ pushed }) => pushed))) return;
  return peers.find((peer) => {
    const isRerunning = ["rerunning", "checks", "busy_run", "settling"].includes(peer.phase?.reason ?? "");
    const awaitsRerun = attemptsOf(peer).some(
      ({ head, at }) => head === peer.reading?.facts?.head.oid && now - at < FINDING_OUT_MS,
    );
    return peer.phase?.signature === signature || (isRerunning && awaitsRerun);
  });
}

/** Being behind is all that is left once the checks pass, so an update is due, and it runs them again anyway. */
function awaitsUpdate(known: Known): boolean {
  const { reading } = known;
  return (
    isSetToMerge(known) && has(reading, "branch_out_of_date") && hasOnly(reading, "branch_out_of_date", "ci_failing")
  );
}

/** Tests against the base's tip. A re-run would test the old merge commit again. */
function runOnTip(known: Known, failing: Check[]): Step | undefined {
  const { facts, record, now } = known;
  if (failing.some((check) => check.inQueue)) return runAgain(known, failing, 1);
  const wasTried = record.counts.updates.some((it) => it.head === facts.head.oid && now - it.at >= ACCEPTED_MS);
  return wasTried ? undefined : update(known, "base_fixed");
}

function tryDespiteBase(known: Known, failing: Check[], failedFor: number): Step | undefined {
  const { facts, peers } = known;
  const ahead = peers.filter(({ record, reading }) => {
    const isOnSameBase = reading?.facts?.base.name === facts.base.name;
    return isOnSameBase && record.redBase !== undefined && record.ref.number < facts.ref.number;
  });
  if (failedFor < RED_BASE_MS + ahead.length * NEXT_TRY_MS) return;
  return awaitsUpdate(known) ? runOnTip(known, failing) : runAgain(known, failing, 1);
}

function onBase(known: Known, failing: Check[], { base }: Cause): Step | undefined {
  const { facts, record, reading, now } = known;
  const head = facts.head.oid;
  const name = reading.status.pr?.baseRefName;
  const failedFor = now - (record.failed?.head === head ? record.failed.at : now);
  if (base === "same" || (base === "running" && record.redBase === head)) {
    const again = base === "same" ? tryDespiteBase(known, failing, failedFor) : undefined;
    return again ?? wait("red_base", `The base, ${name}, fails the same way. Waiting for it to turn green`);
  }
  if (base === "running" && !known.isForeground && failedFor < BASE_RUN_MS) {
    return wait("red_base", `Waiting for the checks on ${name}, which may fail the same way`);
  }
  return base === "fixed" ? runOnTip(known, failing) : undefined;
}

function onRealFailure(known: Known, failing: Check[], cause: Cause): Step | undefined {
  const { facts, reruns, record } = known;
  const { signature } = cause;
  if (record.note) return repair(known, "ci_failing", { failing, signature });
  if (awaitsUpdate(known) && (cause.isKnownFlake || cause.base === "fixed")) return;

  const tried = triedOn(known, "ci_failing", signature);
  const agentSaysFlake =
    tried && !tried.pushed && reruns.some(({ at }) => at >= tried.at && at <= (tried.endedAt ?? 0));
  const isFlake = cause.isKnownFlake || cause.isAnothers || agentSaysFlake;
  const again = isFlake ? runAgain(known, failing, MAX_RERUNS) : undefined;
  if (again) return again;
  if ((cause.isKnownFlake || agentSaysFlake) && isSetToMerge(known) && failing.some((check) => check.inQueue)) {
    const brief = `The merge queue dropped it twice, the last time for a flaky failure of ${namesOf(failing)}.`;
    return tell("merge_failed", brief, "Restart the watch to queue it again.", { about: facts.head.oid });
  }
  // The base's failure with a flake beside it reads as the PR's own. Where the agent found nothing to fix, it was not.
  const mayBeInherited = tried && !tried.pushed && cause.failures.some(({ baseRecovered }) => baseRecovered);
  const cheaper = onBase(known, failing, cause) ?? (mayBeInherited ? runOnTip(known, failing) : undefined);
  if (cheaper) return cheaper;
  const other = tried ? undefined : findingOut(known, cause);
  if (other) return wait("same_failure", `#${other.record.ref.number} fails the same way, and is looked into first`);
  return repair(known, "ci_failing", { failing, signature });
}

/** For checks that fail. Undefined where the branch update that is due will run them again. */
export function onFailing(known: Known, failing: Check[]): Step | undefined {
  const { facts, record, reruns, answers, now } = known;
  // The old jobs stay in view until the new attempt has been created.
  const rerun = reruns.at(-1);
  const showsOldJobs = failing.every(
    ({ id, runId, inQueue }) => !inQueue && (!runId || !id || rerun?.jobIds.includes(id)),
  );
  if (rerun && !rerun.refused && now - rerun.at < ACCEPTED_MS && showsOldJobs) {
    return wait("rerunning", "Re-run requested, awaiting GitHub");
  }
  const ended = failing.filter((check) => !needsApproval(check));
  if (!ended.length) return approval(failing);
  const { cause } = answers;
  if (!cause) return { kind: "ask", what: "cause", failing: ended };

  const some = (wanted: string) => cause.failures.some((failure) => failure.cause === wanted);
  if (some("billing")) {
    const brief = "GitHub Actions did not start the jobs, because of a failed payment or the spending limit.";
    const rerun = record.askedHead === facts.head.oid ? runAgain(known, ended, 1) : undefined;
    return rerun ?? tell("billing", brief, `Check the billing settings of ${facts.ref.owner}, then restart the watch.`);
  }
  // A real failure comes first: it is often what cancelled its siblings.
  if (some("error") || (some("timeout") && cause.isKnownFlake)) return onRealFailure(known, ended, cause);
  const again = runAgain(known, ended, 1);
  if (again) return again;
  // A job that times out again may hang on this PR's code.
  if (some("timeout")) return onRealFailure(known, ended, cause);
  const why = rerun ? (rerun.refused ?? "This head has had its re-run.") : "The watch cannot re-run it.";
  return tell(
    "no_result",
    `No result from ${namesOf(cause.failures.map(({ check }) => check))}.`,
    `${why} Re-run it by hand.`,
  );
}

/** For the checks that decide the verdict. */
export function onRequiredFailing(known: Known): Step | undefined {
  const { checks, required } = judgeChecks(known.facts);
  const failing = checks.filter((check) => check.counts && check.state === "failing");
  if (!required || !canMerge(known.facts) || failing.some((check) => check.inQueue)) return onFailing(known, failing);
  const brief = `GitHub would merge although ${namesOf(failing)} failed, so no repair was started.`;
  return tell("uncounted_failure", brief, "Check it on GitHub.");
}

/** "CodeRabbit" is the check of coderabbitai[bot], and "Cursor Bugbot" that of cursor[bot]. */
function isByReviewBot({ name, runId }: Check, { trustedBots }: Known["settings"]): boolean {
  const [word] = /^[a-z]{4,}/.exec(name.toLowerCase()) ?? [];
  return !runId && word !== undefined && trustedBots.some((bot) => bot.toLowerCase().startsWith(word));
}

export function onRunning({ facts, record, reading, settings, now }: Known): Step {
  const judged = judgeChecks(facts);
  const running = judged.checks.filter((check) => check.state === "running");
  const unapproved = running.filter((check) => check.counts && needsApproval(check));
  if (unapproved.length) return approval(unapproved);

  const missing = running.filter((check) => check.result === "MISSING");
  const isIdle = missing.length > 0 && missing.length === running.length;
  const { at = now, conflictMs = 0 } = record.seen ?? {};
  if (isIdle && now - at - conflictMs >= MISSING_MS) {
    const names = listOf(missing.map(({ name }) => ({ label: oneLine(name) })));
    const brief = `Nothing is running, and after 30 minutes there is no report from ${names}.`;
    return tell("missing_check", brief, "Look for a path or branch filter, a skip-ci message, or a renamed job.");
  }
  const counted = running.filter((check) => check.counts);
  const awaitsOnlyBots = counted.length > 0 && counted.every((check) => isByReviewBot(check, settings));
  if (awaitsOnlyBots && now - at - conflictMs >= MISSING_MS) {
    const brief = `${namesOf(counted)} has not finished after 30 minutes.`;
    return tell("missing_check", brief, "Ask the bot to review again.");
  }
  const openItems = reading.status.openItems.filter(({ id }) => id === "ci_running");
  const changesByItself = isIdle || awaitsOnlyBots || awaitsFirstCheck(facts, judged, reading.at);
  return wait("checks", headline({ ...reading.status, openItems }), {
    until: changesByItself ? now + MINUTE : undefined,
  });
}
