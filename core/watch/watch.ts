import { GitHubFault } from "../github/fault.ts";
import { type Facts, isTemporary, openThreads } from "../readiness/facts.ts";
import type { Reading } from "../readiness/status.ts";
import type { Blocker, Refusal, Repairer, RepairJob } from "../repair/repairer.ts";
import { BLOCKERS } from "../repair/repairer.ts";
import { readStatus } from "../status/read.ts";
import { messageOf } from "../text.ts";
import { merge, rerunJobs, type Scene, updateBranch } from "./actions.ts";
import { attempt } from "./attempt.ts";
import { Decider, type Decision, type Sources } from "./decide.ts";
import { Holds } from "./holds.ts";
import { isNews, journal } from "./journal.ts";
import { tick } from "./policy/observe.ts";
import { type Clocks, has, MINUTE, type Phase } from "./policy/step.ts";
import type { WatchRecord } from "./record.ts";
import type { Peer } from "./shared.ts";

export type { Phase };

const FRESH_MS = 10_000;

export interface WatchOptions extends Sources {
  repairer: Repairer;
  /** Asks the scheduler for a full reading soon. */
  refresh(): void;
  onPhase(phase: Phase): void;
  /** Once per change: the PR is ready, needs the user or is done, or repairs have paused. */
  onTell(phase: Phase): void;
}

/** The loop for one PR. It neither sleeps nor polls: each reading that it is fed leads to at most one action. */
export class Watch implements Peer {
  phase: Phase = { turn: "waiting", text: "Reading GitHub" };
  reading?: Reading;
  wantsUpdate = false;
  readonly #options: WatchOptions;
  readonly #decider: Decider;
  readonly #holds = new Holds();
  readonly #stopper = new AbortController();
  #clocks: Clocks = { unclearMs: 0 };
  #running?: Promise<void>;
  #isDue = false;
  /** A reading that began before the last action ended may not show it. */
  #actedAt = 0;
  #followFrom?: string;
  #recheckedBlock = false;
  #mergeReport?: string;

  constructor(options: WatchOptions) {
    this.#options = options;
    this.#decider = new Decider(options);
    options.shared.peers.add(this);
  }

  get record(): WatchRecord {
    return this.#options.store.record;
  }

  refresh(): void {
    this.#options.refresh();
  }

  /** Resolves when all that follows from the reading is done, which may be a whole repair. Never rejects. */
  async feed(reading: Reading): Promise<void> {
    if (this.#stopper.signal.aborted || predates(reading, this.reading?.at ?? 0)) return;
    this.#take(reading);
    this.#isDue = true;
    this.#running ??= this.#run();
    await this.#running;
  }

  /** Forgets what was refused, and decides again on a new reading. */
  retry(): void {
    this.#holds.clear();
    this.#decider.forget();
    this.refresh();
  }

  /** Aborts a running repair and waits until it is accounted for. Not to be awaited inside a callback. */
  async stop(): Promise<void> {
    this.#stopper.abort();
    this.#options.shared.peers.delete(this);
    await this.#running;
  }

  #take(reading: Reading): Reading {
    this.#clocks = tick(this.#clocks, reading, this.reading);
    this.reading = reading;
    return reading;
  }

  async #run(): Promise<void> {
    // The rest of this batch is delivered first, so that its watches can see each other.
    await Promise.resolve();
    while (this.#isDue && this.reading && !this.#stopper.signal.aborted) {
      this.#isDue = false;
      if (predates(this.reading, this.#actedAt)) continue;
      this.#show(await this.#step(this.reading).catch(phaseOfError));
    }
    this.#running = undefined;
  }

  async #reread(): Promise<Reading> {
    return this.#take(await readStatus(this.#options.github, this.record.ref, { signal: this.#stopper.signal }));
  }

  async #decide(reading: Reading): Promise<Decision> {
    journal(this.#options.store, reading);
    const decision = await this.#decider.decide(reading, this.#clocks, this.#stopper.signal);
    this.wantsUpdate = decision.step.kind === "update";
    return decision;
  }

  async #step(given: Reading): Promise<Phase> {
    // BLOCKED can outlive its cause, so an unexplained one is read once more before anyone hears of it.
    const reading = has(given, "merge_blocked") && !this.#recheckedBlock ? await this.#reread() : given;
    this.#recheckedBlock = has(reading, "merge_blocked");
    if (this.#followFrom && reading.facts && !reading.gaps.length && reading.facts.head.oid !== this.#followFrom) {
      this.#followFrom = undefined;
      await this.#options.repairer.follow?.(reading.facts, this.#stopper.signal);
    }
    const { step, settings } = await this.#decide(reading);
    if (step.kind === "rest") return step.phase.turn === "done" ? this.#finish(step.phase) : step.phase;

    const scene = this.#scene(reading);
    const key = [
      step.kind === "repair" ? step.blocker : step.kind,
      scene.facts.head.oid,
      ...(step.kind === "merge" ? openThreads(scene.facts).map(({ id }) => id) : []),
    ].join(" ");
    const held = this.#holds.on(key);
    if (held) return held;
    if (step.kind === "repair")
      return this.#options.shared.paused(settings) ?? this.#inSlot(reading, step.blocker, key);
    if (step.kind === "update") return this.#update(scene);
    if (step.kind === "rerun") return rerunJobs(scene).then(() => this.#acted("Re-run requested, awaiting GitHub"));
    const { text, blocked } = await merge(scene);
    if (blocked) return this.#holds.put(key, { turn: "needs_you", text, reason: key, timed: true }, 10 * MINUTE);
    this.#mergeReport = text;
    return this.#acted(text);
  }

  #scene({ facts }: Reading): Scene {
    const { github, agentDir, store } = this.#options;
    return { github, agentDir, store, facts: facts as Facts, signal: this.#stopper.signal };
  }

  #acted(text: string): Phase {
    this.#actedAt = Date.now();
    this.refresh();
    return { turn: "waiting", text, timed: true, eager: true };
  }

  async #finish(phase: Phase): Promise<Phase> {
    if (this.record.state === "done") return this.phase;
    const kept = await this.#options.repairer.release?.();
    this.#options.store.save({ state: "done" });
    return { ...phase, text: [phase.text, this.#mergeReport, kept].filter(Boolean).join(". ") };
  }

  async #update(scene: Scene): Promise<Phase> {
    const ahead = this.#options.shared.aheadOf(this);
    if (ahead)
      return { turn: "waiting", text: `Behind its base. #${ahead.record.ref.number} is updated first`, timed: true };
    this.wantsUpdate = false;
    await updateBranch(scene);
    this.#followFrom = scene.facts.head.oid;
    return this.#acted("Branch update requested, awaiting GitHub");
  }

  async #inSlot(given: Reading, blocker: Blocker, key: string): Promise<Phase> {
    const { shared, repairer } = this.#options;
    const { signal } = this.#stopper;
    const queued = !shared.hasFreeSlot;
    this.#show({
      turn: "waiting",
      text: `Waiting for ${queued ? "a free slot" : "the agent"} to repair ${BLOCKERS[blocker].words}`,
    });
    const release = await shared.takeSlot(signal);
    try {
      const waited = (await repairer.whenFree?.(signal)) || queued || Date.now() - given.at > FRESH_MS;
      const reading = waited ? await this.#reread() : given;
      const { step, settings, threads } = await this.#decide(reading);
      if (step.kind !== "repair" || step.blocker !== blocker || reading.facts?.head.oid !== given.facts?.head.oid) {
        this.#isDue = true;
        return this.phase;
      }
      const scene = this.#scene(reading);
      const job: RepairJob = {
        ...{ blocker, settings, status: reading.status, facts: scene.facts },
        earlier: [],
        instruction: () => this.record.note,
        onCost: () => true,
        feedback:
          blocker === "unresolved_conversations" && threads ? { threads, findings: [], changeRequests: [] } : undefined,
        progress: (text) => this.#show({ turn: "working", text }),
        report: (text) => scene.store.log({ kind: "action", text }),
      };
      return this.#options.shared.paused(settings) ?? (await this.#repair(scene, job, key));
    } finally {
      release();
    }
  }

  async #repair(scene: Scene, job: RepairJob, key: string): Promise<Phase> {
    const { shared, repairer } = this.#options;
    job.progress(`Preparing to repair ${BLOCKERS[job.blocker].words}`);
    const turn = await repairer
      .prepare(job, scene.signal)
      .catch((error): Refusal => ({ refused: messageOf(error), isTemporary: true }));
    scene.signal.throwIfAborted();
    if ("refused" in turn) return this.#holds.refuse(key, turn);
    job.progress(
      `Repairing ${BLOCKERS[job.blocker].words} (${this.record.counts.attempts.length + 1} of ${job.settings.maxRepairs})`,
    );
    const outcome = await attempt(scene, job, turn);
    if (outcome && "refused" in outcome) return this.#holds.refuse(key, outcome);
    if (outcome?.end === "provider_limit") shared.pauseFor(outcome.error ?? "the provider turned the request away");
    else if (outcome?.tokens) shared.resume();
    if (outcome?.end !== "aborted") return this.#acted("Repair ended, reading GitHub");
    return { turn: "needs_you", text: "The repair was aborted.", reason: "aborted", aborted: true, usedUp: true };
  }

  #show(phase: Phase): void {
    if (this.#stopper.signal.aborted) return;
    const { store, shared, onPhase, onTell } = this.#options;
    this.phase = phase;
    try {
      if (isNews(store, shared, phase, this.reading)) onTell(phase);
    } catch (error) {
      this.phase = phaseOfError(error);
    }
    onPhase(this.phase);
    shared.wakeLane(this);
  }
}

function phaseOfError(error: unknown): Phase {
  const turn = error instanceof GitHubFault && isTemporary(error) ? "waiting" : "needs_you";
  return { turn, text: messageOf(error), reason: "fault", timed: true };
}

// A time in the future means that the clock was set back, and would otherwise shut out every reading.
function predates(reading: Reading, time: number): boolean {
  return reading.at < time && time <= Date.now();
}
