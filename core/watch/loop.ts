import { settingsFor } from "../git/checkouts.ts";
import type { GitHub } from "../github/client.ts";
import { GitHubFault } from "../github/fault.ts";
import { type Facts, isTemporary } from "../readiness/facts.ts";
import type { Reading } from "../readiness/status.ts";
import { BLOCKERS, type Refusal, type Repairer, type Turn } from "../repair/repairer.ts";
import { readStatus } from "../status/read.ts";
import { messageOf, shortOid } from "../text.ts";
import { CutOff, runRepair } from "./attempt.ts";
import { journal, noteFailures } from "./journal.ts";
import { needsYou, type Phase, plainPhase, waiting } from "./phase.ts";
import { tick } from "./policy/observe.ts";
import {
  type Action,
  type Answers,
  type Clocks,
  has,
  type Known,
  type Setback,
  type Situation,
} from "./policy/situation.ts";
import { type Decision, Questions } from "./questions.ts";
import type { Options } from "./record.ts";
import { rerunsOf } from "./rerun.ts";
import { merge, phaseOf, type StepContext, takeStep } from "./steps.ts";
import type { Store } from "./store.ts";
import type { Watches } from "./watches.ts";

/** What was read longer ago than this is read again before a repair or a merge. */
const FRESH_MS = 10_000;

/** The watch that a loop runs for. */
export interface Owner {
  readonly id: string;
  readonly store: Store;
  readonly options: Options;
  readonly github: GitHub;
  /** The latest reading, which the loop also sets from its own reads. */
  reading?: Reading;
  /** Asks the poller for a full reading soon. */
  poll(): void;
  onPhase(phase: Phase): void;
}

/** Decides and acts for one PR. It neither sleeps nor polls: each reading that it is fed leads to at most one action. */
export class Loop {
  phase: Phase = waiting("reading", "Reading GitHub");
  /** What the gate said of a merge of ours. */
  mergeReport?: string;
  /** The model turn that is running. */
  turn?: Turn;
  readonly #owner: Owner;
  readonly #watches: Watches;
  readonly #repairer: Repairer;
  readonly #questions: Questions;
  readonly #stopper = new AbortController();
  #repairStopper?: AbortController;
  #reading?: Reading;
  #clocks: Clocks = { unclearMs: 0 };
  #setback?: Setback;
  #running?: Promise<void>;
  #isDue = false;
  /** A reading that began before the last action ended may not show it. */
  #actedAt = 0;
  #followFrom?: string;
  #recheckedBlock = false;

  constructor(owner: Owner, watches: Watches, repairer: Repairer) {
    this.#owner = owner;
    this.#watches = watches;
    this.#repairer = repairer;
    const { agentDir, checks } = watches;
    const phases = () => ({ own: this.phase, all: watches.all.map(({ phase }) => phase) });
    this.#questions = new Questions(() => ({ github: owner.github, agentDir, checks, phases }));
  }

  /** Resolves when all that follows from the reading is done, which may be a whole repair. Never rejects. */
  async feed(reading: Reading): Promise<void> {
    if (this.#stopper.signal.aborted || predates(reading, this.#reading?.at ?? 0)) return;
    this.#take(reading);
    const { state = "OPEN", queue } = reading.facts ?? {};
    const end = state !== "OPEN" ? state.toLowerCase() : queue?.state && "queued";
    if (end) this.#repairStopper?.abort(new CutOff(`the PR was ${end}`));
    this.#isDue = true;
    this.#running ??= this.#run();
    await this.#running;
  }

  /** Forgets what was refused and what was answered. */
  forget(): void {
    this.#setback = undefined;
    this.#questions.forget();
  }

  /** Aborts a running repair and waits until it is accounted for. Not to be awaited inside a callback. */
  async stop(reason?: CutOff): Promise<void> {
    this.#stopper.abort(reason);
    await this.#running;
  }

  /** The step that would follow from `reading`. Nothing is stored or done. */
  preview(reading: Reading): Promise<Decision> {
    return this.#questions.decide(
      (answers) => this.#situation(reading, answers),
      (step) => step,
    );
  }

  #take(reading: Reading): Reading {
    this.#clocks = tick(this.#clocks, reading, this.#reading, this.#settings().settings);
    this.#owner.reading = this.#reading = reading;
    return reading;
  }

  #settings() {
    return settingsFor(this.#watches.agentDir, this.#owner.store.record.ref);
  }

  async #run(): Promise<void> {
    // The rest of this batch is delivered first, so that its watches can see each other.
    await Promise.resolve();
    while (this.#isDue && this.#reading && !this.#stopper.signal.aborted) {
      this.#isDue = false;
      if (predates(this.#reading, this.#actedAt)) continue;
      this.#show(await this.#step(this.#reading).catch(phaseOfError));
    }
    this.#running = undefined;
  }

  async #reread(): Promise<Reading> {
    const { github, store } = this.#owner;
    return this.#take(await readStatus(github, store.record.ref, { signal: this.#stopper.signal }));
  }

  #context(facts: Facts): StepContext {
    const { github, store } = this.#owner;
    return { github, store, facts, agentDir: this.#watches.agentDir, signal: this.#stopper.signal };
  }

  #situation(reading: Reading, answers: Partial<Answers>): Situation {
    const { id, store, options } = this.#owner;
    const { isForeground, limits } = this.#watches;
    const { settings, unreadable } = this.#settings();
    return {
      ...{ reading, answers, options, settings, unreadable, isForeground, record: store.record },
      ...{ now: Date.now(), clocks: this.#clocks, setback: this.#setback, peers: this.#watches.peersOf(id) },
      reruns: reading.facts ? rerunsOf(store.paths, reading.facts.head.oid) : [],
      pause: limits.pauseFor(id, this.#repairer.provider() ?? "", settings),
    };
  }

  /** `take` runs before any other watch can decide, so a phase that it shows is seen by them. */
  async #decide<T>(reading: Reading, take: (step: Decision, known: Known) => T): Promise<Awaited<T>> {
    const facts = reading.facts as Facts;
    if (reading.facts) await journal(this.#context(facts), reading);
    const look = (answers: Partial<Answers>) => this.#situation(reading, answers);
    const noted = (step: Decision, situation: Situation) => {
      this.#stopper.signal.throwIfAborted();
      if (situation.answers.cause) noteFailures(this.#context(facts), situation.answers.cause);
      return take(step, { ...situation, facts });
    };
    return await this.#questions.decide(look, noted, this.#stopper.signal);
  }

  async #step(given: Reading): Promise<Phase> {
    // BLOCKED can outlive its cause, so an unexplained one is read once more before anyone hears of it.
    const reading = has(given, "merge_blocked") && !this.#recheckedBlock ? await this.#reread() : given;
    this.#recheckedBlock = has(reading, "merge_blocked");
    if (this.#followFrom && reading.facts && !reading.gaps.length && reading.facts.head.oid !== this.#followFrom) {
      this.#followFrom = undefined;
      await this.#repairer.follow?.(reading.facts, this.#stopper.signal);
    }
    return this.#decide(reading, async (step, known) => {
      if (step.kind === "rest") return step.phase;
      if (step.kind === "merge") return this.#merge(known);
      if (step.kind === "repair" || step.kind === "restack") return this.#inSlot(step, known);
      this.#show(phaseOf(step));
      if (step.kind === "update") this.#followFrom = known.facts.head.oid;
      await takeStep(this.#context(known.facts), step);
      return this.#acted(this.phase);
    });
  }

  #acted(phase: Phase): Phase {
    this.#actedAt = Date.now();
    this.#owner.poll();
    return phase;
  }

  /** The step is no longer the one to take. */
  #decideAgain(): Phase {
    this.#isDue = true;
    return this.phase;
  }

  #turnDown({ kind }: Pick<Action, "kind">, { head }: Facts, refusal: Refusal): Phase {
    const before = this.#setback?.kind === kind && this.#setback.head === head.oid ? this.#setback.times : 0;
    this.#setback = { ...refusal, kind, head: head.oid, at: Date.now(), times: before + 1 };
    return this.#decideAgain();
  }

  /** One at a time for each base, since a merge can put the next PR behind. Everything is read and judged afresh. */
  #merge({ facts }: Known): Promise<Phase> {
    this.#show(waiting("merging", "Ready. Merging"));
    return this.#watches.oneMergeAtATime(facts, async () => {
      const reading = await this.#reread();
      // After one merge into a strict base this is how all the others end, and they need read no more.
      if (has(reading, "branch_out_of_date")) return this.#decideAgain();
      this.#questions.forget(Date.now() - 1000);
      return this.#decide(reading, async (step, known) => {
        if (step.kind !== "merge") return this.#decideAgain();
        const { outcome, text } = await merge(this.#context(known.facts), known.reading, step.again);
        if (outcome === "blocked") {
          this.#questions.forget();
          return this.#turnDown(step, known.facts, { refused: text, isTemporary: true });
        }
        this.mergeReport = outcome === "merged" ? text : undefined;
        return this.#acted(waiting(outcome === "refused" ? "back_off" : "merging", text));
      });
    });
  }

  async #inSlot(first: Extract<Action, { kind: "repair" | "restack" }>, given: Known): Promise<Phase> {
    const { signal } = this.#stopper;
    const { blocker, signature } =
      first.kind === "repair" ? first : ({ blocker: "merge_conflicts", signature: undefined } as const);
    const show = (what: string) =>
      this.#show(waiting("slot", `Waiting for ${what} to repair ${BLOCKERS[blocker].words}`, { signature }));
    let hasWaited = false;
    show("the agent");
    const release = await this.#watches.limits.takeSlot(given.settings.maxParallelRepairs, signal, () => {
      hasWaited = true;
      show("a free slot");
    });
    try {
      const isStale =
        (await this.#repairer.whenFree?.(signal)) || hasWaited || Date.now() - given.reading.at > FRESH_MS;
      return await this.#decide(isStale ? await this.#reread() : given.reading, (step, known) => {
        if (step.kind !== "repair" && step.kind !== "restack") return this.#decideAgain();
        this.#repairStopper = new AbortController();
        const both = AbortSignal.any([signal, this.#repairStopper.signal]);
        const work = step.kind === "repair" ? this.#repair(step, known, both) : this.#restack(known, both);
        return work.catch((error) => (error instanceof CutOff ? this.#decideAgain() : Promise.reject(error)));
      });
    } finally {
      // This ends the Pi of a turn that was prepared and not run.
      this.#repairStopper?.abort();
      this.#repairStopper = this.turn = undefined;
      release();
    }
  }

  async #repair(step: Extract<Action, { kind: "repair" }>, known: Known, signal: AbortSignal): Promise<Phase> {
    const { limits } = this.#watches;
    const context = {
      ...this.#context(known.facts),
      ...{ id: this.#owner.id, repairer: this.#repairer, limits, signal },
      progress: (text: string) => this.#show(plainPhase("working", text, { signature: step.signature })),
      onTurn: (turn: Turn) => {
        this.turn = turn;
      },
    };
    const ended = await runRepair(context, known, step);
    if (ended && "refused" in ended) return this.#turnDown(step, known.facts, ended);
    this.#questions.forget();
    this.#watches.wakePaused();
    if (ended?.end === "aborted") return needsYou("aborted", "The repair was aborted.");
    return this.#acted(waiting("settling", "Repair ended, reading GitHub", { signature: step.signature }));
  }

  async #restack({ facts, settings }: Known, signal: AbortSignal): Promise<Phase> {
    const { store } = this.#owner;
    const { restacks } = store.record.counts;
    const entry = { head: facts.head.oid, base: facts.base.name, at: Date.now() };
    const progress = (text: string) => this.#show(plainPhase("working", text));
    const report = (text: string) => store.log({ kind: "action", text });
    progress("Looking at how it merges with its base");
    store.count({ restacks: [...restacks, entry] });
    const result = await this.#repairer
      .restack({ facts, settings, progress, report }, signal)
      .catch((error): Refusal => {
        return { refused: messageOf(error), isTemporary: true };
      });
    if (result && "refused" in result) {
      store.count({ restacks });
      return this.#turnDown({ kind: "restack" }, facts, result);
    }
    store.count({
      restacks: [...restacks, { ...entry, pushed: result?.head, conflicts: Boolean(result?.conflicts.length) }],
    });
    if (!result?.head) return this.#decideAgain();
    this.#followFrom = facts.head.oid;
    report(`Merged in #${result.parent}, its squash-merged parent, and pushed ${shortOid(result.head)}`);
    return this.#acted(waiting("pushed", `Pushed ${shortOid(result.head)}, awaiting GitHub`));
  }

  #show(phase: Phase): void {
    if (this.#stopper.signal.aborted) return;
    this.phase = phase;
    try {
      this.#owner.onPhase(phase);
    } catch (error) {
      this.phase = phaseOfError(error);
      this.#watches.onChange(this.#owner.id);
    }
  }
}

function phaseOfError(error: unknown): Phase {
  const text = messageOf(error);
  if (!(error instanceof GitHubFault)) return needsYou("fault", text, undefined, { about: text });
  return isTemporary(error) ? waiting("fault", text) : needsYou(error.kind === "login" ? "login" : "fault", text);
}

// A time in the future means that the clock was set back, and would otherwise shut out every reading.
function predates(reading: Reading, time: number): boolean {
  return reading.at < time && time <= Date.now();
}
