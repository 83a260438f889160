// One model turn as the watch accounts for it: counted before it starts, and recorded however it ends.
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { writePrivate } from "../files.ts";
import { NO_EFFECTS, readEffects } from "../git/pushes.ts";
import { BLOCKERS, type Outcome, type Refusal, type Repairer, type RepairJob, type Turn } from "../repair/repairer.ts";
import { messageOf, oneLine, plural, shortOid } from "../text.ts";
import { type Claim, claimTurn, type Limits } from "./limits.ts";
import { isUnfinished } from "./policy/repair.ts";
import { isChangeable, type Known, originOf, type RepairStep } from "./policy/situation.ts";
import type { Attempt } from "./record.ts";
import { disarm, type StepContext } from "./steps.ts";
import { readEvents, type Store } from "./store.ts";

// Stands in for the files until the turn has been accounted for, so that no merge follows a crash.
const UNREVIEWED = "unknown, as a repair was interrupted";
/** After this many failures of the provider in a row, the PR's own Pi session may be the cause. */
const FRESH_SESSION_AFTER = 4;

/** The reason with which a turn is aborted when neither the agent nor the user chose its end. */
export class CutOff extends Error {}

type Ended = Omit<Outcome, "end"> & { end: NonNullable<Attempt["end"]>; diff: string };

/** Completes "The repair …". */
function resultOf({ end, error, pushed, unpushed, dirty }: Ended): string {
  const cause = oneLine(error ?? "no reason given", 300);
  const ending = {
    finished: [],
    aborted: ["was aborted"],
    cut_off: [`was cut off (${cause})`],
    timeout: ["reached its time limit (repairTimeoutMinutes)"],
    over_budget: ["reached the day's limit on cost (maxDailyCost)"],
    overflow: [`outgrew the model's context (${cause})`],
    provider_error: [`ended on a provider error (${cause})`],
    provider_limit: [`was turned away by the provider (${cause})`],
    crashed: [`ended when Pi failed (${cause})`],
  }[end];
  return new Intl.ListFormat("en").format([
    ...ending,
    pushed.length ? `pushed ${plural(pushed.length, "commit")}` : "pushed nothing",
    ...(unpushed ? [`left ${plural(unpushed, "commit")} unpushed (addressed locally)`] : []),
    ...(dirty ? ["left uncommitted edits"] : []),
  ]);
}

export function replaceAttempt(store: Store, attempt: Attempt): void {
  const { counts, unjudged } = store.record;
  const put = (attempts: Attempt[]) => attempts.map((other) => (other.id === attempt.id ? attempt : other));
  store.save({ counts: { ...counts, attempts: put(counts.attempts) }, unjudged: put(unjudged) });
}

/** Stores how a counted turn ended. `flagged` is added first, so that a crash halfway leaves the merge held. */
function account(store: Store, started: Attempt, ended: Ended): void {
  const { diff, end, ...outcome } = ended;
  const { record } = store;
  const [now, head, result] = [Date.now(), outcome.pushed.at(-1)?.oid, resultOf(ended)];
  // The user let the watch change the code that the agent built on, and nobody else has added to it.
  const inherits = head && isChangeable(record, started.head) && !outcome.raced;
  // The last entry is this turn's stand-in. One before it is left from an earlier turn, and stays.
  const earlier = record.flagged.at(-1) === UNREVIEWED ? record.flagged.slice(0, -1) : record.flagged;
  store.save({
    flagged: [...new Set([...earlier, ...outcome.flagged])],
    changeable: inherits ? [...record.changeable, head] : record.changeable,
  });
  const pushed = head ? { head, at: now } : undefined;
  replaceAttempt(store, { ...started, result, end, endedAt: now, words: outcome.words, pushed });

  if (diff) writePrivate(join(store.paths.diffs, `${started.id}.diff`), diff);
  const awaiting = head ? ` Pushed ${shortOid(head)}, awaiting GitHub.` : "";
  const warning = outcome.flagged.length ? ` A person should look at: ${oneLine(outcome.flagged.join(", "))}.` : "";
  const { id, blocker } = started;
  store.log({
    kind: "repair",
    text: `The repair of ${BLOCKERS[blocker].words} ${result}.${awaiting}${warning}`,
    repair: {
      ...outcome,
      end: end === "cut_off" ? "aborted" : end,
      id,
      blocker,
      head: started.head,
      ms: now - started.at,
    },
  });
}

/** Accounts for a turn that a crash cut off, with what git shows that it pushed. */
export async function recoverAttempt({ github, store, facts }: StepContext): Promise<void> {
  const { counts, unjudged } = store.record;
  const started = [...unjudged, ...counts.attempts].findLast(({ result }) => result === undefined);
  if (!started) return;
  const env = { ...github.env, ...(await github.envFor(facts.ref.host)) };
  const found = await readEffects(store.paths.pushes, facts, started.head, env);
  const unknown = { ...NO_EFFECTS, flagged: [UNREVIEWED] };
  account(store, started, { ...(found ?? unknown), end: "cut_off", error: "its watch was killed", tokens: 0, cost: 0 });
}

function earlierRepairs({ paths }: Store): RepairJob["earlier"] {
  const { entries } = readEvents(paths);
  return entries.flatMap(({ repair }) => {
    if (!repair) return [];
    const verdict = entries.find((event) => event.verdict?.repairId === repair.id)?.verdict;
    const cleared = verdict?.state === "confirmed" ? true : verdict?.state === "failed" ? false : undefined;
    return {
      blocker: repair.blocker,
      head: repair.head,
      words: repair.words,
      cleared,
      result: resultOf({ ...repair, diff: "" }),
    };
  });
}

export interface RepairContext extends StepContext {
  id: string;
  repairer: Repairer;
  limits: Limits;
  signal: AbortSignal;
  progress(text: string): void;
  /** Told of the turn as it starts, so that the user can steer it. */
  onTurn(turn: Turn): void;
}

/** Takes off the record what a turn has been given. More may have been added meanwhile. */
export function dropNote(store: Store, given: string | undefined): void {
  const paragraphs = store.record.note?.split("\n\n") ?? [];
  for (const paragraph of given?.split("\n\n") ?? []) {
    if (paragraphs.includes(paragraph)) paragraphs.splice(paragraphs.lastIndexOf(paragraph), 1);
  }
  store.save({ note: paragraphs.join("\n\n") || undefined });
}

/** Whether the turn is free. It is if the provider failed it at once, unless that provider has answered another PR. */
function weighProvider(
  { id, store, repairer, limits }: RepairContext,
  { end, error, tokens, pushed }: Outcome,
): boolean {
  const provider = repairer.provider() ?? "";
  const before = store.record.providerFailures;
  const wasTurnedAway = end === "provider_limit" && !tokens && !pushed.length;
  if (wasTurnedAway && !(before && limits.hasAnsweredSince(provider, before.at))) {
    const count = (before?.count ?? 0) + 1;
    store.save({ providerFailures: { count, at: Date.now() }, needsFreshSession: count === FRESH_SESSION_AFTER });
    limits.noteFailure(provider, id, error ?? "the provider turned the request away");
    return true;
  }
  if (tokens && !end.startsWith("provider")) limits.noteAnswer(provider);
  store.save({
    providerFailures: wasTurnedAway ? before : undefined,
    needsFreshSession: wasTurnedAway || end === "overflow",
  });
  return false;
}

function newAttempt({ facts, record }: Known, { blocker, failing, signature, feedback }: RepairStep): Attempt {
  const head = facts.head.oid;
  const inQueue = Boolean(failing?.some((check) => check.inQueue));
  const review = feedback && {
    reviewers: feedback.changeRequests.filter(({ isBot }) => !isBot).map(({ login }) => login),
    threads: feedback.threads.map(({ id }) => id),
  };
  return {
    ...{ id: randomUUID().slice(0, 8), blocker, head, origin: originOf(record, head) },
    ...{ at: Date.now(), updatedAt: facts.updatedAt },
    failure: failing && { jobs: failing.map(({ name }) => name), signature, inQueue },
    review: blocker === "unresolved_conversations" ? review : undefined,
  };
}

/** Prepares a turn, counts it, runs it, and records what came of it. Undefined means that the day's last turn is gone. */
export async function runRepair(
  context: RepairContext,
  known: Known,
  step: RepairStep,
): Promise<Pick<Attempt, "end"> | Refusal | undefined> {
  const { agentDir, store, repairer, signal, progress } = context;
  const { facts, settings, reading } = known;
  const { blocker, failing, feedback } = step;
  const { words } = BLOCKERS[blocker];
  let given: string | undefined;
  let claim: Claim | undefined;
  const job: RepairJob = {
    ...{ blocker, failing, feedback, facts, settings, progress, status: reading.status },
    earlier: earlierRepairs(store),
    freshSession: store.record.needsFreshSession,
    instruction() {
      given = store.record.note;
      return given;
    },
    onCost: (cost) => claim?.spend(cost) ?? true,
    report: (text) => store.log({ kind: "action", text }),
  };
  progress(`Preparing to repair ${words}`);
  const turn = await repairer
    .prepare(job, signal)
    .catch((error): Refusal => ({ refused: messageOf(error), isTemporary: true }));
  signal.throwIfAborted();
  if ("refused" in turn) return turn;
  // GitHub would land the push as soon as it is green, before anyone has seen what it changed.
  const refusal = await disarm(context, "for the length of a repair");
  if (refusal) return { refused: `Auto-merge is on, and cannot be turned off for a repair. ${refusal}` };
  claim = claimTurn(agentDir, settings);
  if (!claim) return;

  const { counts, flagged } = store.record;
  const started = newAttempt(known, step);
  store.save({ counts: { ...counts, attempts: [...counts.attempts, started] }, flagged: [...flagged, UNREVIEWED] });
  const number = `${counts.attempts.length + 1} of ${Math.max(settings.maxRepairs, counts.attempts.length + 1)}`;
  progress(`Repairing ${words} (${number})`);
  store.log({ kind: "action", text: `Repair ${number} started on ${words}` });
  context.onTurn(turn);
  const outcome = await turn.run(signal).catch((error) => {
    throw new Error(`The repair ran, but what it did could not be read (${messageOf(error)}). Look at the PR.`);
  });
  if ("refused" in outcome || weighProvider(context, outcome)) {
    claim.giveBack();
    store.save({ counts: { ...store.record.counts, attempts: counts.attempts }, flagged });
    if ("refused" in outcome) return outcome;
    store.log({ kind: "action", text: `The repair ${resultOf(outcome)}, and does not count.` });
    return outcome;
  }

  claim.spend(outcome.cost);
  const isCutOff = outcome.end === "aborted" && signal.reason instanceof CutOff;
  const ended: Ended = isCutOff ? { ...outcome, end: "cut_off", error: signal.reason.message } : outcome;
  account(store, started, ended);
  // Work that the agent did not get to finish is handed over again.
  if (!isUnfinished(ended)) store.count({ threads: [...counts.threads, ...step.handed] });
  if (!isUnfinished(ended) && ended.end !== "crashed") dropNote(store, given);
  return ended;
}
