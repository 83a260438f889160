// The way from "GitHub would merge it", or would after an update, to the merge.
import {
  type Awaited,
  awaited,
  findingHolds,
  type Hold,
  optionalChecks,
  repairHolds,
  standingHolds,
} from "../../gate/holds.ts";
import type { Check } from "../../readiness/checks.ts";
import { canMerge, openThreads } from "../../readiness/facts.ts";
import { listOf } from "../../readiness/render.ts";
import { blocksAutomated, placeOf } from "../../reviews/threads.ts";
import { oneLine, plural } from "../../text.ts";
import type { Attempt } from "../record.ts";
import { onFailing } from "./checks.ts";
import { guard } from "./guard.ts";
import { howToAnswer, repair, triedOn } from "./repair.ts";
import {
  ACCEPTED_MS,
  ask,
  has,
  howToAllow,
  isAllowed,
  isRepairAccepted,
  type Known,
  MINUTE,
  originOf,
  type Step,
  tell,
  wait,
} from "./situation.ts";
import { updateInOrder } from "./update.ts";

const QUIET_MS = 2 * MINUTE;
// "Base branch was modified" is a race that a second try wins.
const MAX_REFUSALS = 3;
const MAX_RETARGETS = 10;

const inWords = (holds: Hold[]) => new Intl.ListFormat("en").format(holds.map(({ text }) => text));

interface Stop {
  reason: "held" | "open_threads";
  brief: string;
  advice: string;
  about: string;
  holds?: Hold[];
}

/** Where a turn has worked on the cause and left it standing, the user reads the agent's last words first. */
function stopForUser(known: Known, { reason, brief, advice, about, holds }: Stop, tried?: Attempt): Step {
  const question = tried?.end === "finished" && !tried.pushed ? tried.words : undefined;
  if (!question) return tell(reason, brief, advice, { about, holds });
  const said = `The agent says: ${oneLine(question, 700)}`;
  const more = `${brief} ${advice} Or answer the agent ${howToAnswer(known)}.`;
  return tell(reason, said, more, { about: `${about} ${tried?.id}`, holds, question });
}

function heldForUser(known: Known, holds: Hold[]): Step {
  const { record, facts } = known;
  const some = (wanted: Hold["reason"]) => holds.some(({ reason }) => reason === wanted);
  const tried =
    (some("finding") ? triedOn(known, "unresolved_conversations") : undefined) ??
    (some("optional_check") ? triedOn(known, "ci_failing") : undefined);
  const [brief, advice] = [`Not merged: ${inWords(holds)}.`, `Look at that, then ${howToAllow(known)}.`];
  const about = `${originOf(record, facts.head.oid)} ${inWords(holds)}`;
  return stopForUser(known, { reason: "held", brief, advice, about, holds }, tried);
}

/** A hold marker, a stack, or a person's removal from the merge queue. */
function onContext(known: Known): Step | undefined {
  const { facts, record, answers, now } = known;
  if (!answers.context) return ask("context");
  const { parent } = answers.context;
  const holds = standingHolds(answers.context);
  // A probe does not see a parent merge while its branch stays.
  if (holds.length)
    return wait("held", `Not merged while ${inWords(holds)}`, { holds, until: parent && now + 2 * MINUTE });

  if (parent) {
    const { retargets } = record.counts;
    const asked = retargets.findLast(({ base }) => base === facts.base.name);
    if (asked && now - asked.at < ACCEPTED_MS) return wait("settling", `Moving it to ${oneLine(parent.base)}`);
    if (parent.state === "MERGED" && (!asked || asked.isUnanswered) && retargets.length < MAX_RETARGETS) {
      return guard(known, { kind: "retarget", base: parent.base, parent: parent.number });
    }
    const brief = `Not merged: its base is the branch of #${parent.number}, which is ${parent.state.toLowerCase().replaceAll("_", " ")}.`;
    return tell("dead_base", brief, `${asked?.refused ?? ""} Change its base on GitHub.`.trim());
  }

  const { ejection } = facts.queue;
  const isReleased = isAllowed(record, facts.head.oid) && (record.allowedAt ?? 0) >= (ejection?.at ?? 0);
  if (!ejection?.byHand || isReleased) return;
  const hold: Hold = { reason: "dequeued", text: "a person took it out of the merge queue" };
  return wait("dequeued", `Not merged: ${hold.text}`, {
    holds: [hold],
    advice: `To queue it again, ${howToAllow(known)}.`,
  });
}

/**
 * After its parent's squash, GitHub's merge can keep what this PR took out of the parent's work, with no conflict to
 * show for it. So a PR that has had another base is looked at with git first.
 */
function onFormerParent(known: Known): Step | undefined {
  const { facts, record, answers } = known;
  const { restacks, retargets } = record.counts;
  if (!(answers.context?.wasMoved || retargets.length) || !facts.head.viewerCanPush) return;
  const heads = [facts.head.oid, originOf(record, facts.head.oid)];
  const look = restacks.findLast(({ head, base }) => heads.includes(head) && base === facts.base.name);
  if (!look) return guard(known, { kind: "restack" });
  return look.conflicts ? repair(known, "merge_conflicts") : undefined;
}

function onThreads(known: Known): Step | undefined {
  const { facts, answers } = known;
  if (!openThreads(facts).length) return;
  if (!answers.threads) return ask("threads");
  const blocking = answers.threads.filter(blocksAutomated);
  if (!blocking.length) return;
  const places = listOf(blocking.map((thread) => ({ label: placeOf(thread) })));
  const brief = `Not merged: it has ${plural(blocking.length, "open Critical, Major or untagged thread")} (${places}).`;
  const about = blocking.map(({ id }) => id).join();
  const tried = triedOn(known, "unresolved_conversations");
  return stopForUser(known, { reason: "open_threads", brief, advice: "Resolve each on GitHub.", about }, tried);
}

/** An optional Actions job gets the re-run or repair that a required one would. Gives a step, or what still fails. */
function onOptionalChecks(known: Known, released: string[]): Step | Check[] {
  const { facts, settings, answers } = known;
  const all = optionalChecks(facts, settings).filter(
    ({ state, name }) => state === "failing" && !released.includes(name),
  );
  // Required checks that still fail here wait for an update, which runs the optional ones again too.
  if (!all.length || (has(known.reading, "ci_failing") && has(known.reading, "branch_out_of_date"))) return [];
  const failures = answers.optionalFailures;
  if (!failures) return { kind: "ask", what: "optionalFailures", failing: all };
  const failing = failures.map(({ check }) => check);
  const jobs = failing.filter(({ runId }) => runId);
  if (failures.length && !jobs.length && failures.every(({ base }) => base === "running")) {
    return wait("red_base", `Waiting for the checks on ${oneLine(facts.base.name)}, which may fail the same way`);
  }
  if (has(known.reading, "ci_failing") || !jobs.length) return failing;
  const step = onFailing(known, jobs);
  if (!step) return [];
  // Where nothing more can be done for them, they are a hold like an app's, which Allow releases.
  const isStuck = step.kind === "rest" && step.phase.kind === "needs_you" && step.phase.reason !== "settings";
  return isStuck ? failing : step;
}

/** Reviewers and optional checks that have not finished. Each has its own time, after which the user is asked. */
function onAwaited(known: Known, all: Awaited[]): Step | undefined {
  const { record, now } = known;
  if (!all.length) return;
  const namesOf = (some: Awaited[]) => listOf(some.map(({ name }) => ({ label: oneLine(name) })));
  const hold: Hold = { reason: "reviewing", text: `it waits for ${namesOf(all)}` };
  const details = { holds: [hold], awaited: all, until: now + MINUTE };
  const late = all.filter(({ name, minutes }) => now - (record.seen?.awaited?.[name] ?? now) >= minutes * MINUTE);
  if (!late.length) return wait("awaiting", `Ready. Merging once ${namesOf(all)} has finished`, details);
  const brief = `Not merged: ${namesOf(late)} has not finished after ${Math.min(...late.map((it) => it.minutes))} minutes.`;
  return tell("overdue", brief, `To merge without that, ${howToAllow(known)}.`, details);
}

/** Findings, flagged repairs and unfinished reviewers: what Allow releases. */
function onFindings(known: Known): Step | undefined {
  const { facts, record, settings, answers } = known;
  const { feedback } = answers;
  if (!feedback) return ask("feedback");
  const wasAllowed = isAllowed(record, facts.head.oid);
  const released = (wasAllowed && record.released) || [];
  const optional = onOptionalChecks(known, released);
  if (!Array.isArray(optional)) return optional;
  const findings = feedback.findings.filter(({ id }) => !released.includes(id));
  const holds = [
    ...(isRepairAccepted(record, facts.head.oid) ? [] : repairHolds(record.flagged, feedback)),
    ...findingHolds(findings, optional),
  ];
  if (holds.length) return heldForUser(known, holds);
  return wasAllowed ? undefined : onAwaited(known, awaited(facts, feedback, settings));
}

/** When the quiet minutes end. They give bots and workflows time to start. */
export function quietAt({ record, clocks, answers, now, facts }: Known): number {
  // Under Allow, what the user chose not to wait for does not keep the clock from running.
  const since = clocks.quietSince ?? (isAllowed(record, facts.head.oid) ? (record.seen?.at ?? now) : now);
  return Math.max(record.seen?.wasQuiet ? 0 : since, answers.context?.restartedAt ?? 0) + QUIET_MS;
}

function merge(known: Known, again?: boolean): Step {
  const { facts, record, now } = known;
  const head = facts.head.oid;
  const asked = record.counts.merges.filter((request) => request.head === head);
  const last = asked.at(-1);
  const wasDropped = again && !last?.refused;
  if (last && !wasDropped && now - last.at < ACCEPTED_MS) {
    return wait(last.refused ? "back_off" : "merging", last.refused ?? "Merge requested, awaiting GitHub");
  }
  // A merge that a crash cut off is harmless to repeat. An entry in the queue costs a CI run.
  const wasQueued = facts.queue.enabled && !again && !last?.refused;
  const tries = asked.filter(({ refused }) => refused || !facts.queue.enabled);
  if (last && (wasQueued || tries.length >= MAX_REFUSALS)) {
    const advice = "Merge it yourself, or restart the watch to try again.";
    return tell("merge_failed", last.refused ?? "GitHub has not merged it.", advice, { about: head });
  }
  return guard(known, { kind: "merge", again });
}

/** What a repair did that holds back GitHub's auto-merge too. */
function onRepairHolds(known: Known): Step | undefined {
  const { record, facts, answers } = known;
  if (isRepairAccepted(record, facts.head.oid)) return;
  if (!answers.feedback) return ask("feedback");
  const holds = repairHolds(record.flagged, answers.feedback);
  return holds.length ? heldForUser(known, holds) : undefined;
}

/** For a PR that is set to merge, and is ready or only behind. */
export function onMerge(known: Known, again?: boolean): Step {
  const { reading, record, options, now } = known;
  const isBehind = has(reading, "branch_out_of_date");
  const isOwed = record.autoMerge?.disarmedAt !== undefined;
  // With auto-merge alone, the watch updates the branch, and merges only in place of an arming that it owes.
  if (!options.merge) {
    const held =
      onContext(known) ?? (isOwed ? (onRepairHolds(known) ?? onThreads(known) ?? onFormerParent(known)) : undefined);
    return held ?? (isBehind ? updateInOrder(known) : merge(known, again));
  }
  const held = onContext(known) ?? onThreads(known) ?? onFindings(known) ?? onFormerParent(known);
  if (held) return held;
  const until = quietAt(known);
  if (now < until) return wait("quiet", `Ready. ${isBehind ? "Updating" : "Merging"} after 2 quiet minutes`, { until });
  return isBehind ? updateInOrder(known, true) : merge(known, again);
}

/** Keeps GitHub's auto-merge from landing a flagged repair, and arms it again when nothing stands in the way. */
export function onAutoMerge(known: Known): Step | undefined {
  const { facts, record, now } = known;
  const head = facts.head.oid;
  if (facts.autoMerge) {
    // A person who arms it again on the same head has decided.
    const isDecided = isRepairAccepted(record, head) || record.counts.disarms.some((it) => it.head === head);
    if (isDecided) return;
    if (record.flagged.length) return { kind: "disarm" };
    // Only an agent that was given review feedback can have closed some, and finding out costs a request.
    const step = record.counts.threads.length ? onRepairHolds(known) : undefined;
    return step?.kind === "rest" ? { kind: "disarm" } : step;
  }
  // GitHub does not arm a PR that could merge now. That one, and one that the queue dropped, the watch merges itself.
  if (record.autoMerge?.disarmedAt === undefined || canMerge(facts) || facts.queue.ejection) return;
  const refusals = record.counts.arms.filter((it) => it.head === head && it.refused);
  if (refusals.length >= MAX_REFUSALS || now - (refusals.at(-1)?.at ?? 0) < ACCEPTED_MS) return;
  const step = onRepairHolds(known) ?? guard(known, { kind: "arm" });
  // What keeps it disarmed is told once the PR could merge. Until then its other blockers are worked on.
  return step.kind === "rest" ? undefined : step;
}
