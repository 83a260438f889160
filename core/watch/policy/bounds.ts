import { BLOCKERS, type Blocker } from "../../repair/repairer.ts";
import { plural, shortOid } from "../../text.ts";
import { type Action, isAllowed, type Known, MINUTE, person, type Step, wait } from "./step.ts";

const MAX_UPDATES = 10;
/** How long GitHub gets to show what it has accepted: an update, a re-run, a merge. */
export const ACCEPTED_MS: number = 2 * MINUTE;
const PUSHED_MS = 10 * MINUTE;

export function howToAllow(head: string): string {
  return `pass --allow ${head.slice(0, 12)} to \`/merge-ready watch\`, or press Allow on the page`;
}

/** Every change to a PR passes through here, since a repair runs the PR's code with the user's credentials. */
export function ifTrusted({ facts, record, answers }: Known, action: Action): Step {
  const { author, head } = facts;
  if (author.isViewer || isAllowed(record, head.oid) || answers.trusted) return action;
  if (answers.trusted === undefined) return { kind: "ask", what: "trusted" };
  const text = `@${author.login ?? "ghost"} has no write access here and is not a trusted bot, so nothing was changed. Read the code at ${shortOid(head.oid)}, then ${howToAllow(head.oid)}.`;
  return person(`allow ${head.oid}`, text, { allow: head.oid });
}

/** A push that GitHub does not show yet leaves the old head's blockers in view. */
export function awaitPush({ facts, record, now }: Known): Step | undefined {
  const { head, pushed } = record.counts.attempts.at(-1) ?? {};
  if (!pushed || head !== facts.head.oid || now - pushed.at >= PUSHED_MS) return;
  return wait(`Pushed ${shortOid(pushed.head)}, awaiting GitHub`, { timed: true, eager: true });
}

/** Why no model turn may be spent on `blocker`, if so. */
export function repairBound({ facts, record, settings }: Known, blocker: Blocker): Step | undefined {
  const { attempts } = record.counts;
  const tried = attempts.find((attempt) => attempt.blocker === blocker && attempt.head === facts.head.oid);
  if (attempts.length >= settings.maxRepairs) {
    const text = `Used ${attempts.length} of ${plural(settings.maxRepairs, "repair")} (maxRepairs), and ${BLOCKERS[blocker].words} remain. Fix them, or restart the watch for more repairs.`;
    return person("used up", text, { usedUp: true });
  }
  if (!tried) return;
  const text = `The repair of ${BLOCKERS[blocker].words} on ${shortOid(tried.head)} ${tried.result ?? "was interrupted"}. Push a fix, or restart the watch to try again.`;
  return person(`tried ${tried.id}`, text, { usedUp: true });
}

export function repair(known: Known, blocker: Blocker): Step {
  return repairBound(known, blocker) ?? ifTrusted(known, { kind: "repair", blocker });
}

export function update(known: Known): Step {
  const { facts, record, now } = known;
  const { updates } = record.counts;
  const asked = updates.find(({ head }) => head === facts.head.oid);
  // Even a refusal gets this time: GitHub refuses for a conflict or a new head before it shows either.
  if (asked && now - asked.at < ACCEPTED_MS)
    return wait("Branch update requested, awaiting GitHub", { timed: true, eager: true });
  if (asked) {
    const text = `GitHub did not update the branch. ${asked.refused ?? "It accepted the request, but the head has not moved."} Merge the base in yourself, or restart the watch.`;
    return person(`update ${asked.head}`, text, { usedUp: true });
  }
  if (updates.length >= MAX_UPDATES) {
    const text = `The branch was updated ${MAX_UPDATES} times and is behind again. Merge it once it is green, or restart the watch.`;
    return person("updates used up", text, { usedUp: true });
  }
  if (!facts.head.viewerCanPush)
    return person("cannot push", "The branch needs an update, and you cannot push to it. Ask its author.");
  return ifTrusted(known, { kind: "update" });
}
