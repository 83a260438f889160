import { isTemporary } from "../../readiness/facts.ts";
import { headline } from "../../readiness/render.ts";
import type { ItemId, OpenItem } from "../../readiness/status.ts";
import { type NeedReason, plainPhase } from "../phase.ts";
import { onRequiredFailing, onRunning } from "./checks.ts";
import { guard } from "./guard.ts";
import { onAutoMerge, onMerge, quietAt } from "./merge.ts";
import { awaitPush, newFeedback, repair, repairBound, requestReview, standing, triedOn } from "./repair.ts";
import {
  ask,
  has,
  hasOnly,
  isSetToMerge,
  type Known,
  MINUTE,
  type Peer,
  type Situation,
  type Step,
  tell,
  wait,
} from "./situation.ts";
import { awaitUpdate, update, updateInOrder } from "./update.ts";

export const UNCLEAR_MS: number = 10 * MINUTE;
const REVIEW_ITEMS: ItemId[] = ["changes_requested", "unresolved_conversations"];
const FOR_A_PERSON: ItemId[] = ["merge_blocked", "draft", ...REVIEW_ITEMS];

/** What a watch does next. Pure: everything that it depends on is in `situation`. */
export function nextStep(situation: Situation): Step {
  const { reading, clocks, record } = situation;
  const { status, facts, gaps } = reading;
  if (facts && record.prId && facts.id !== record.prId) {
    return tell("no_pull_request", "This address now leads to another pull request.", "Remove this watch.");
  }
  if (status.pr && status.pr.lifecycle !== "open") return { kind: "rest", phase: plainPhase("done", status.summary) };
  const [gap] = gaps;
  if (gap) {
    const text = gaps.map(({ message }) => message).join(" ");
    if (gaps.every(isTemporary) && clocks.unclearMs < UNCLEAR_MS) return wait("unclear", text);
    return tell(gap.kind === "login" || gap.kind === "outage" ? gap.kind : "status_ambiguous", text);
  }
  if (!facts) return tell("no_pull_request", headline(status));
  if (facts.queue.state) {
    const openItems = status.openItems.filter(({ id }) => id === "ci_running");
    return wait("merge_queue", headline({ ...status, openItems }));
  }
  const known = { ...situation, facts };
  const first = awaitPush(known) ?? onAutoMerge(known);
  if (first) return first;
  const step = onOpenItems(known);
  // What the user asks goes into the repair that is due, or else gets a turn of its own.
  return record.note && step.kind !== "ask" && step.kind !== "repair" ? repair(known, "instruction") : step;
}

function onOpenItems(known: Known): Step {
  const { reading, facts, options, settings, answers, clocks, now, isForeground } = known;
  const { status } = reading;
  if (options.reviews && !answers.feedback) return ask("feedback");
  const hasFeedback = newFeedback(known).blocking.length > 0;

  // BLOCKED can outlive the checks that caused it.
  if (has(reading, "merge_blocked") && now - (clocks.runningAt ?? Number.NEGATIVE_INFINITY) < MINUTE) {
    return wait("settling", "Checks have finished, and GitHub still blocks the merge");
  }
  const reviewAgain = has(reading, "changes_requested") && !hasFeedback ? requestReview(known) : undefined;
  const forPerson = status.openItems.filter(
    ({ id }) => FOR_A_PERSON.includes(id) && !((hasFeedback || reviewAgain) && REVIEW_ITEMS.includes(id)),
  );
  const despite: ItemId[] = settings.repairDespite ?? (isForeground ? [] : REVIEW_ITEMS);
  const inTheWay = forPerson.filter(({ id }) => !despite.includes(id));
  if (inTheWay.length) return report(known, inTheWay);

  const mend = onRepairable(known, hasFeedback);
  if (mend) return mend;
  if (has(reading, "ci_running")) return onRunning(known);
  if (reviewAgain) return reviewAgain;
  if (forPerson.length) return report(known, forPerson);
  if (has(reading, "review_pending")) {
    return wait(
      "review",
      headline({ ...status, openItems: status.openItems.filter(({ id }) => id === "review_pending") }),
    );
  }
  const isBehind = has(reading, "branch_out_of_date");
  // Failing checks get this far only where the update will run them again.
  if (status.state !== "ready" && !(isBehind && hasOnly(reading, "branch_out_of_date", "ci_failing"))) {
    return wait("settling", headline(status));
  }
  const leftToGitHub = !options.merge && facts.autoMerge && !isBehind;
  if (isSetToMerge(known) && !leftToGitHub) return onMerge(known);
  return isBehind ? updateInOrder(known) : { kind: "rest", phase: plainPhase("ready", status.summary) };
}

/** For open items that only a person can clear. */
function report(known: Known, openItems: OpenItem[]): Step {
  const { reading } = known;
  const reason = openItems[0]?.id as ItemId & NeedReason;
  const tried = REVIEW_ITEMS.includes(reason) ? triedOn(known, "unresolved_conversations") : undefined;
  if (tried?.words && !tried.pushed) return standing(known, tried);
  const needsRepair = reason === "draft" && (has(reading, "ci_failing") || has(reading, "merge_conflicts"));
  const advice =
    'To have it repaired, mark it ready for review, or set repairDespite to ["draft", "changes_requested", "unresolved_conversations"].';
  return tell(reason, headline({ ...reading.status, openItems }), needsRepair ? advice : undefined);
}

/** The watched PR whose branch is this one's base, while it has a blocker that its watch will mend. */
function parentUnderRepair({ facts, peers }: Known): Peer | undefined {
  const { base, head, ref } = facts;
  if (base.isDefault) return;
  return peers.find(({ reading, phase }) => {
    const below = reading?.facts;
    if (!reading || below?.head.name !== base.name || below.base.name === head.name) return false;
    const isBroken = has(reading, "merge_conflicts") || has(reading, "ci_failing");
    const isMending = phase?.kind === "working" || phase?.kind === "waiting";
    return below.head.repository?.owner === ref.owner && isBroken && isMending;
  });
}

function onConflict(known: Known): Step {
  const { facts, record } = known;
  // A conflict that a squash-merged parent left needs no model, and only git can tell that it is one.
  const wasLookedAt = record.counts.restacks.some(
    ({ head, pushed, base }) => [head, pushed].includes(facts.head.oid) && base === facts.base.name,
  );
  return wasLookedAt || record.note ? repair(known, "merge_conflicts") : guard(known, { kind: "restack" });
}

/** Conflicts, then failing checks, then review feedback. Undefined if none of them needs a step. */
function onRepairable(known: Known, hasFeedback: boolean): Step | undefined {
  const { reading, record, facts, now, isForeground } = known;
  const [conflicts, fails] = [has(reading, "merge_conflicts"), has(reading, "ci_failing")];
  const parent = conflicts || fails ? parentUnderRepair(known) : undefined;
  if (parent) return wait("parent", `Waiting for #${parent.record.ref.number}, below it in the stack`);
  // A conflicting PR runs no workflows.
  if (conflicts) return onConflict(known);
  const updating = awaitUpdate(known);
  if (updating) return updating;
  if (has(reading, "branch_out_of_date") && (isForeground || record.askedHead === facts.head.oid)) {
    return update(known, "asked", now >= quietAt(known));
  }
  const onChecks = fails ? onRequiredFailing(known) : undefined;
  // Queueing a dropped head again is a merge like any other, with every hold.
  if (onChecks?.kind === "merge") {
    if (hasFeedback) return repair(known, "unresolved_conversations");
    return hasOnly(reading, "ci_failing") ? onMerge(known, true) : undefined;
  }
  // Review feedback need not wait for a red base or a re-run.
  const checksOnlyWait =
    onChecks?.kind === "rest" && onChecks.phase.kind === "waiting" && !repairBound(known, "unresolved_conversations");
  return hasFeedback && (!onChecks || checksOnlyWait) ? repair(known, "unresolved_conversations") : onChecks;
}
