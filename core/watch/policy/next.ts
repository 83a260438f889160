import { isTemporary, openThreads } from "../../readiness/facts.ts";
import { headline } from "../../readiness/render.ts";
import type { ItemId, OpenItem } from "../../readiness/status.ts";
import { awaitPush, repair, repairBound, update } from "./bounds.ts";
import { onFailing, onRunning } from "./checks.ts";
import { onMerge } from "./merge.ts";
import { has, isBroken, type Known, MINUTE, person, type Situation, type Step, wait } from "./step.ts";

export const UNCLEAR_MS: number = 10 * MINUTE;
const FOR_A_PERSON: ItemId[] = ["merge_blocked", "draft", "changes_requested", "unresolved_conversations"];
const REVIEW_ITEMS: ItemId[] = ["changes_requested", "unresolved_conversations"];

/** What a watch does next. Pure: everything that it depends on is in `situation`. */
export function nextStep(situation: Situation): Step {
  const { reading, clocks } = situation;
  const { status, facts, gaps } = reading;
  if (status.pr && status.pr.lifecycle !== "open")
    return { kind: "rest", phase: { turn: "done", text: status.summary } };
  if (gaps.length) {
    const text = gaps.map((gap) => gap.message).join(" ");
    const mayPass = gaps.every(isTemporary) && clocks.unclearMs < UNCLEAR_MS;
    return mayPass ? wait(text, { timed: true }) : person("status_ambiguous", text, { timed: true });
  }
  if (!facts) return person("no_pull_request", headline(status));
  if (facts.queue.state)
    return wait(headline({ ...status, openItems: status.openItems.filter(({ id }) => id === "ci_running") }));
  const known = { ...situation, facts };
  return awaitPush(known) ?? onOpenItems(known);
}

function onOpenItems(known: Known): Step {
  const { reading, facts, record, settings, answers, clocks, now } = known;
  const { status } = reading;
  const fresh = record.options.reviews
    ? openThreads(facts).filter(({ id }) => !record.counts.threads.includes(id))
    : [];
  if (fresh.length && !answers.threads) return { kind: "ask", what: "threads" };
  const hasThreads = fresh.some(({ id }) => answers.threads?.includes(id));

  // BLOCKED can outlive the checks that caused it.
  if (has(reading, "merge_blocked") && now - (clocks.runningAt ?? Number.NEGATIVE_INFINITY) < MINUTE) {
    return wait("Checks have finished, and GitHub still blocks the merge", { timed: true, eager: true });
  }
  const forPerson = status.openItems.filter(
    ({ id }) => FOR_A_PERSON.includes(id) && !(hasThreads && REVIEW_ITEMS.includes(id)),
  );
  // Resolving a thread changes nothing that a probe can see.
  const timed = has(reading, "unresolved_conversations");
  const report = (openItems: OpenItem[]) =>
    person(openItems[0]?.id ?? "", headline({ ...status, openItems }), { timed });
  const holding = forPerson.filter(({ id }) => !settings.repairDespite?.some((despite) => despite === id));
  if (holding.length) return report(holding);

  const mend = onRepairable(known, hasThreads);
  if (mend) return mend;
  if (has(reading, "ci_running")) return onRunning(known);
  if (forPerson.length) return report(forPerson);
  if (status.state !== "ready") return wait(headline(status));
  return record.options.merge ? onMerge(known) : { kind: "rest", phase: { turn: "ready", text: status.summary } };
}

function onRepairable(known: Known, hasThreads: boolean): Step | undefined {
  const { reading, parent } = known;
  if (isBroken(reading) && parent) return wait(`Waiting for #${parent}, below it in the stack`, { timed: true });
  // A conflicting PR runs no workflows, and an update runs them all again, so checks come after both.
  if (has(reading, "merge_conflicts")) return repair(known, "merge_conflicts");
  if (has(reading, "branch_out_of_date")) return update(known);
  const onChecks = has(reading, "ci_failing") ? onFailing(known) : undefined;
  // Threads need not wait for a red base or a re-run.
  const isIdle =
    onChecks?.kind === "rest" && onChecks.phase.turn === "waiting" && !repairBound(known, "unresolved_conversations");
  return hasThreads && (!onChecks || isIdle) ? repair(known, "unresolved_conversations") : onChecks;
}
