// Stores what a reading shows that must outlast this process. Writes only where something changed.
import { rememberFlake } from "../checks/flakes.ts";
import { optionalChecks } from "../gate/holds.ts";
import { carryCheckoutOver, settingsFor } from "../git/checkouts.ts";
import { isUpdateOf } from "../github/changes.ts";
import { prName, repoKey } from "../pr.ts";
import { headline } from "../readiness/render.ts";
import type { Reading } from "../readiness/status.ts";
import { BLOCKERS } from "../repair/repairer.ts";
import { raisedFindings } from "../reviews/feedback.ts";
import { readReviews } from "../reviews/read.ts";
import { shortOid } from "../text.ts";
import { recoverAttempt, replaceAttempt } from "./attempt.ts";
import { flakesIn, observe, stateOfRepair } from "./policy/observe.ts";
import { type Cause, isAllowed } from "./policy/situation.ts";
import type { RepairState } from "./record.ts";
import { rerunsOf } from "./rerun.ts";
import type { StepContext } from "./steps.ts";
import { readEvents } from "./store.ts";

const VERDICTS: Record<RepairState, (words: string) => string> = {
  confirmed: (words) => `GitHub confirmed the fix of ${words}`,
  failed: (words) => `The repair did not clear ${words}`,
  superseded: (words) => `The PR moved on before GitHub had judged the repair of ${words}`,
  answered: (words) => `The agent has answered ${words}`,
  merged: (words) => `The PR merged with the repair of ${words}`,
};

async function isOwnUpdate({ github, store, facts, signal }: StepContext): Promise<boolean> {
  const { seen, counts } = store.record;
  if (!seen || seen.head === facts.head.oid) return false;
  if (counts.restacks.some(({ head, pushed }) => head === seen.head && pushed === facts.head.oid)) return true;
  const wasAsked = counts.updates.some(({ head, refused }) => head === seen.head && !refused);
  return wasAsked && isUpdateOf(github, facts, seen.head, signal);
}

function followRename({ agentDir, store, facts }: StepContext): void {
  const { ref } = store.record;
  if (repoKey(ref) === repoKey(facts.ref)) return;
  carryCheckoutOver(agentDir, ref, facts.ref);
  store.log({ kind: "status", text: `${prName(ref)} is now ${prName(facts.ref)}` });
}

function learnFlakes({ agentDir, store, facts }: StepContext): void {
  const { failed } = store.record;
  const flakes = flakesIn(store.record, facts);
  if (!failed || !flakes.length) return;
  const repairs = readEvents(store.paths).entries.flatMap(({ repair }) => (repair?.head === failed.head ? repair : []));
  const dollars = repairs.reduce((sum, { cost }) => sum + cost, 0);
  const reruns = Math.max(1, rerunsOf(store.paths, failed.head).length);
  store.save({ failed: { ...failed, jobs: failed.jobs.filter((job) => !flakes.includes(job)) } });
  for (const [index, flake] of flakes.entries()) {
    // Jobs that flaked together were paid for once.
    const cost = index ? { reruns: 0, turns: 0, dollars: 0 } : { reruns, turns: repairs.length, dollars };
    rememberFlake(agentDir, facts.ref, flake, cost);
  }
}

function judgeRepairs({ store, facts }: StepContext, reading: Reading): void {
  const { counts, unjudged } = store.record;
  for (const attempt of [...unjudged, ...counts.attempts].filter(({ cleared }) => cleared === undefined)) {
    const state = stateOfRepair(attempt, reading, store.record, rerunsOf(store.paths, facts.head.oid));
    if (!state) continue;
    const cleared = state !== "failed" && state !== "superseded";
    replaceAttempt(store, { ...attempt, cleared });
    const text = VERDICTS[state](BLOCKERS[attempt.blocker].words);
    store.log({ kind: "verdict", text, verdict: { repairId: attempt.id, cleared, state } });
  }
  store.save({ unjudged: store.record.unjudged.filter(({ cleared }) => cleared === undefined) });
}

/** `--allow` names no holds, so it releases those that the next reading finds. What comes later holds the merge again. */
async function noteReleased({ github, agentDir, store, facts, signal }: StepContext): Promise<void> {
  const { record } = store;
  if (record.released || !facts.checks || facts.state !== "OPEN" || !isAllowed(record, facts.head.oid)) return;
  const { allowedAt = Date.now() } = record;
  const { settings } = settingsFor(agentDir, facts.ref);
  const findings = raisedFindings(await readReviews(github, facts.ref, { signal }), settings);
  const failing = optionalChecks(facts, settings).filter(({ state }) => state === "failing");
  const ids = findings.filter(({ firstAt }) => firstAt <= allowedAt).map(({ id }) => id);
  // Another Allow can have come during the request.
  if (store.record.allowedAt === record.allowedAt)
    store.save({ released: [...ids, ...failing.map(({ name }) => name)] });
}

/** Not to be called while a turn runs. */
export async function journal(context: StepContext, reading: Reading): Promise<void> {
  const { store, facts } = context;
  if ((store.record.prId ?? facts.id) !== facts.id) return;
  await recoverAttempt(context);
  const isOurs = await isOwnUpdate(context);
  followRename(context);
  const shape = [facts.head.oid, facts.state, ...reading.status.openItems.map(({ id }) => id)].join(" ");
  const isNew = !reading.gaps.length && facts.state === "OPEN" && shape !== store.record.logged;
  store.save({ ...observe(store.record, reading, facts, isOurs), logged: isNew ? shape : store.record.logged });
  if (isNew) store.log({ kind: "status", text: `${headline(reading.status)} (${shortOid(facts.head.oid)})` });
  learnFlakes(context);
  judgeRepairs(context, reading);
  await noteReleased(context);
}

/** Keeps what has failed on this head, to tell later whether it was a flake. */
export function noteFailures({ store, facts }: StepContext, { failures, base }: Cause): void {
  const head = facts.head.oid;
  const { at, jobs } = store.record.failed?.head === head ? store.record.failed : { at: Date.now(), jobs: [] };
  const added = failures.flatMap(({ check: { id, runId, name, inQueue }, cause, errors, tests }) => {
    const isNew = !inQueue && errors.length > 0 && !jobs.some((job) => job.id === id);
    return id && runId && isNew && cause !== "cancelled" && cause !== "billing"
      ? { id, runId, name, errors, tests }
      : [];
  });
  store.save({
    failed: { head, at, jobs: [...jobs, ...added].slice(-20) },
    redBase: base === "same" ? head : store.record.redBase,
  });
}
