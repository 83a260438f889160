import { listOf } from "../../readiness/render.ts";
import { ACCEPTED_MS, howToAllow, ifTrusted } from "./bounds.ts";
import { isAllowed, type Known, MINUTE, person, type Step, wait } from "./step.ts";

const QUIET_MS = 2 * MINUTE;
// "Base branch was modified" is a race that a second try wins.
const MAX_REFUSALS = 3;

/** For a ready PR under `--merge`. The threads are the automated gate's to judge, at the moment of the merge. */
export function onMerge(known: Known): Step {
  const { facts, record, clocks, now } = known;
  const head = facts.head.oid;
  const asked = record.counts.merges.filter((request) => request.head === head);
  const last = asked.at(-1);
  if (last && now - last.at < ACCEPTED_MS)
    return wait(last.refused ?? "Merge requested, awaiting GitHub", { timed: true, eager: true });
  if (last && (!last.refused || asked.length >= MAX_REFUSALS)) {
    const why =
      last.refused ??
      (facts.queue.ejection
        ? `The merge queue dropped it (${facts.queue.ejection.reason}).`
        : "GitHub has not merged it.");
    return person(`merge ${head}`, `${why} Merge it yourself, or restart the watch to try again.`, { usedUp: true });
  }
  if (record.flagged.length && !isAllowed(record, head)) {
    const files = listOf(record.flagged.map((label) => ({ label })));
    const text = `Ready, but not merged: a repair changed tests or workflows (${files}). Read its diff, then ${howToAllow(head)}.`;
    return person(`flagged ${head}`, text, { allow: head });
  }
  const step = ifTrusted(known, { kind: "merge" });
  if (step.kind !== "merge") return step;
  if (clocks.quietSince === undefined)
    return wait("Ready. Merging once every check and requested review has finished", { timed: true });
  return now - clocks.quietSince < QUIET_MS ? wait("Ready. Merging after 2 quiet minutes", { timed: true }) : step;
}
