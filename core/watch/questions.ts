// Finds out what the policy asks, and remembers answers while they cannot have changed.
import { type CheckCache, diagnose } from "../checks/diagnose.ts";
import { isKnownFlake } from "../checks/flakes.ts";
import { readMergeContext } from "../gate/context.ts";
import { userWorkOn } from "../git/activity.ts";
import { whySharedBranch } from "../github/branches.ts";
import { readParents } from "../github/changes.ts";
import type { GitHub } from "../github/client.ts";
import type { Check } from "../readiness/checks.ts";
import { type Facts, openThreads } from "../readiness/facts.ts";
import { readFeedback } from "../reviews/feedback.ts";
import { readThreads } from "../reviews/threads.ts";
import { isTrusted } from "../reviews/trust.ts";
import type { Phase } from "./phase.ts";
import { nextStep } from "./policy/next.ts";
import {
  type Answers,
  type Cause,
  type Known,
  MINUTE,
  type Question,
  type Situation,
  type Step,
} from "./policy/situation.ts";

/** Not every change shows in a PR's `updatedAt`, so no answer is kept longer than this. */
const KEEP_MS = 15 * MINUTE;
/** Each PR that waits for a bot or a parent adds this to the time between their reads, which keeps to the budget. */
const SHARE_MS = 10_000;

export type Decision = Exclude<Step, { kind: "ask" }>;

interface Sources {
  github: GitHub;
  agentDir: string;
  checks: CheckCache;
  /** Of this watch, and of every watch that shares the budget with it. */
  phases(): { own: Phase; all: (Phase | undefined)[] };
}

async function causeOf(
  { github, agentDir, checks }: Sources,
  facts: Facts,
  failing: Check[],
  signal?: AbortSignal,
): Promise<Cause> {
  const diagnosis = await diagnose(github, facts, failing, checks, signal);
  const own = diagnosis.failures.filter(({ cause }) => cause !== "cancelled");
  const isKnown = own.every(({ check, errors, tests }) =>
    isKnownFlake(agentDir, facts.ref, { name: check.name, errors, tests }),
  );
  const group = failing.some((check) => check.inQueue) ? facts.queue.ejection?.commit : undefined;
  const [tip] = group ? await readParents(github, facts.ref, group, signal) : [];
  const ahead = tip && tip !== facts.base.tip && { ...facts, base: { ...facts.base, tip } };
  const isAnothers = Boolean(ahead && (await diagnose(github, ahead, failing, checks, signal)).base === "same");
  return { ...diagnosis, isKnownFlake: own.length > 0 && isKnown, isAnothers };
}

async function answer(sources: Sources, question: Question, { facts, settings }: Known, signal?: AbortSignal) {
  const { github, agentDir } = sources;
  switch (question.what) {
    case "trusted":
      return isTrusted(github, facts.ref, facts.author, settings, signal);
    case "sharedBranch":
      return (await whySharedBranch(github, facts, signal)) ?? null;
    case "userWork":
      return (await userWorkOn(agentDir, facts, github.env)) ?? null;
    case "context":
      return readMergeContext(github, facts, settings, signal);
    case "feedback":
      return readFeedback(github, facts, settings, signal);
    case "threads":
      return (await readThreads(github, facts.ref, { signal })).threads;
    case "optionalFailures": {
      const { failures } = await diagnose(github, facts, question.failing, sources.checks, signal);
      return failures.filter(({ failsOnBase }) => !failsOnBase);
    }
    case "cause":
      return causeOf(sources, facts, question.failing, signal);
  }
}

/** An answer is kept while this stays the same. Undefined for one that is never kept here. */
function stampOf(what: keyof Answers, { facts, settings }: Known): string | undefined {
  if (what === "cause" || what === "optionalFailures" || what === "userWork") return undefined;
  if (what === "sharedBranch") return facts.head.name;
  if (what === "trusted") return `${facts.head.oid} ${settings.trustedBots}`;
  const threads = openThreads(facts).map(({ id }) => id);
  return [
    facts.updatedAt,
    facts.head.oid,
    facts.base.name,
    facts.title,
    threads,
    settings.trustedBots,
    settings.holdMarkers,
  ].join();
}

/** A reaction comes and goes, and a parent merges, with no trace on the PR that a reading shows. */
function keepMs({ feedback, context }: Partial<Answers>, { phases }: Sources): number {
  if (!feedback?.reviewing.length && !context?.parent) return KEEP_MS;
  const { own, all } = phases();
  const waits = (phase?: Phase) => phase?.holds?.some(({ reason }) => reason === "reviewing" || reason === "stack");
  return waits(own) ? Math.max(MINUTE - 5000, all.filter(waits).length * SHARE_MS) : KEEP_MS;
}

export class Questions {
  readonly #sources: () => Sources;
  readonly #kept = new Map<keyof Answers, { answers: Partial<Answers>; stamp: string; at: number }>();

  constructor(sources: () => Sources) {
    this.#sources = sources;
  }

  /** Drops what was read before `time`. */
  forget(time: number = Number.POSITIVE_INFINITY): void {
    for (const [what, { at }] of this.#kept) if (at < time) this.#kept.delete(what);
  }

  /**
   * Puts the policy's questions, each at most once, until it has a step. `look` gives the situation afresh each time,
   * since other watches act while an answer is awaited. `take` gets the step before any of them can act again.
   */
  async decide<T>(
    look: (answers: Partial<Answers>) => Situation,
    take: (step: Decision, situation: Situation) => T,
    signal?: AbortSignal,
  ): Promise<T> {
    for (let answers: Partial<Answers> = {}; ; ) {
      const situation = look(answers);
      const step = nextStep(situation);
      if (step.kind !== "ask") return take(step, situation);
      const known = { ...situation, facts: situation.reading.facts as Facts };
      answers = { ...answers, ...(await this.#answer(step, known, signal)) };
    }
  }

  async #answer(question: Question, known: Known, signal?: AbortSignal): Promise<Partial<Answers>> {
    const { what } = question;
    const [kept, stamp, at] = [this.#kept.get(what), stampOf(what, known), Date.now()];
    if (kept && kept.stamp === stamp && kept.at <= at && at - kept.at < keepMs(kept.answers, this.#sources()))
      return kept.answers;
    const answers = { [what]: await answer(this.#sources(), question, known, signal) };
    if (stamp !== undefined) this.#kept.set(what, { answers, stamp, at });
    return answers;
  }
}
