import { type Check, judgeChecks, needsApproval, wasInterrupted } from "../../readiness/checks.ts";
import { canMerge } from "../../readiness/facts.ts";
import { awaitsFirstCheck, checkDetail } from "../../readiness/items.ts";
import { headline, listOf } from "../../readiness/render.ts";
import { oneLine } from "../../text.ts";
import { ACCEPTED_MS, ifTrusted, repair, update } from "./bounds.ts";
import { type Known, MINUTE, person, type Step, wait } from "./step.ts";

const MISSING_MS = 30 * MINUTE;

const namesOf = (checks: Check[]) => listOf(checks.map(checkDetail));

function approval(checks: Check[]): Step {
  return person("approval", `A person must approve on GitHub: ${namesOf(checks)}.`, { timed: true });
}

export function onFailing(known: Known): Step {
  const { facts, rerun, now } = known;
  const { checks, required } = judgeChecks(facts);
  const failing = checks.filter((check) => check.counts && check.state === "failing");
  if (required && canMerge(facts)) {
    return person(
      "not counted",
      `GitHub would merge although ${namesOf(failing)} failed, so no repair was started. Check it on GitHub.`,
    );
  }
  // The old jobs stay in view until the new attempt has been created.
  const showsOldJobs = failing.every(({ id, runId }) => !runId || id === undefined || rerun?.jobIds.includes(id));
  if (rerun && !rerun.refused && now - rerun.at < ACCEPTED_MS && showsOldJobs) {
    return wait("Re-run requested, awaiting GitHub", { timed: true, eager: true });
  }

  // A real failure comes first: it is often what cancelled its siblings.
  if (failing.some((check) => !wasInterrupted(check) && !needsApproval(check))) return onRealFailure(known);
  const interrupted = failing.filter(wasInterrupted);
  if (!interrupted.length) return approval(failing);
  if (!rerun && facts.base.viewerCanPush && interrupted.some((check) => check.runId)) {
    if (!failing.some((check) => check.runIsBusy)) return ifTrusted(known, { kind: "rerun" });
    return wait(`Waiting for the workflow to end, to re-run ${namesOf(interrupted)}`, { timed: true });
  }
  // A job that times out again may hang on this PR's code.
  if (interrupted.some((check) => check.result === "TIMED_OUT")) return onRealFailure(known);
  const why = rerun ? (rerun.refused ?? "This head has had its one re-run.") : "The watch cannot re-run it.";
  return person("interrupted", `No result from ${namesOf(interrupted)}. ${why} Re-run it by hand.`);
}

function onRealFailure(known: Known): Step {
  const { facts, record, answers, now } = known;
  if (!answers.base) return { kind: "ask", what: "base" };
  const inherited = record.redBase === facts.head.oid;
  if (answers.base === "same" || (inherited && answers.base === "running")) {
    return wait(`The base, ${known.reading.status.pr?.baseRefName}, fails the same way. Waiting for it to turn green`, {
      timed: true,
    });
  }
  // A re-run would test the old merge commit again, so only an update picks up the base's fix.
  const updated = record.counts.updates.some(({ head, at }) => head === facts.head.oid && now - at >= ACCEPTED_MS);
  return answers.base === "fixed" && !updated ? update(known) : repair(known, "ci_failing");
}

export function onRunning({ facts, record, reading, now }: Known): Step {
  const judged = judgeChecks(facts);
  const running = judged.checks.filter((check) => check.state === "running");
  const unapproved = running.filter((check) => check.counts && needsApproval(check));
  if (unapproved.length) return approval(unapproved);

  const missing = running.filter((check) => check.result === "MISSING");
  const isIdle = missing.length > 0 && missing.length === running.length;
  const { at = now, conflictMs = 0 } = record.seen ?? {};
  if (isIdle && now - at - conflictMs >= MISSING_MS) {
    const text = `Nothing is running, and after 30 minutes there is no report from ${listOf(missing.map(({ name }) => ({ label: oneLine(name) })))}. Look for a path or branch filter, a skip-ci message, or a renamed job.`;
    return person("missing", text);
  }
  return wait(headline(reading.status), { timed: isIdle || awaitsFirstCheck(facts, judged, reading.at) });
}
