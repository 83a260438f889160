import pLimit from "p-limit";
import { heldWork } from "../core/git/clone.ts";
import type { GitHub } from "../core/github/client.ts";
import type { Handover } from "../core/launch/handover.ts";
import { type WatchPaths, watchPaths } from "../core/paths.ts";
import type { Scheduled, Scheduler } from "../core/poll/scheduler.ts";
import { prKey } from "../core/pr.ts";
import type { Reading } from "../core/readiness/status.ts";
import { childRepairer } from "../core/repair/child.ts";
import { ensureSession } from "../core/repair/session.ts";
import { oneLine } from "../core/text.ts";
import type { WatchRecord } from "../core/watch/record.ts";
import type { Shared } from "../core/watch/shared.ts";
import { activate } from "../core/watch/start.ts";
import { Store } from "../core/watch/store.ts";
import { type Phase, Watch } from "../core/watch/watch.ts";

const HOLDER = "the watch UI";

/** What every supervised watch shares. */
export interface Fleet {
  agentDir: string;
  github: GitHub;
  scheduler: Scheduler;
  shared: Shared;
  /** From the latest launch. */
  handover: Handover;
  /** Its row has changed. */
  onChange(watch: Supervised): void;
  onTell(watch: Supervised, phase: Phase): void;
}

interface Live {
  store: Store;
  watch: Watch;
  scheduled: Scheduled;
}

/** One PR on the list. It holds the PR's folder only while it is live, so that Pi can watch a stopped one. */
export class Supervised {
  readonly id: string;
  readonly paths: WatchPaths;
  /** Runs what the user asks of this watch one thing at a time. */
  readonly inTurn: <T>(task: () => T | Promise<T>) => Promise<T> = pLimit(1);
  /** The latest reading, and the latest that found the PR. */
  reading?: Reading;
  known?: Reading;
  /** When GitHub last confirmed `known`. */
  confirmedAt?: number;
  held?: string;
  /** The last words of a watch that is done. */
  ending?: string;
  revision: number = Date.now();
  readonly #fleet: Fleet;
  #record: WatchRecord;
  #live?: Live;

  constructor(fleet: Fleet, record: WatchRecord) {
    this.id = prKey(record.ref);
    this.paths = watchPaths(fleet.agentDir, this.id);
    this.#fleet = fleet;
    this.#record = record;
  }

  get record(): WatchRecord {
    return this.#live?.store.record ?? this.#record;
  }

  /** Undefined unless it is live. */
  get phase(): Phase | undefined {
    return this.#live?.watch.phase;
  }

  get isStale(): boolean {
    return !this.#live && this.record.state === "active";
  }

  /** `prepare` sees the record as it is on disk. It makes its changes or throws, and says whether to reset the counts. */
  start(prepare: (store: Store) => boolean): void {
    const { agentDir, scheduler } = this.#fleet;
    const store = new Store(agentDir, this.record.ref, HOLDER);
    try {
      ensureSession(this.paths);
      activate(store, { byPerson: true, reset: prepare(store) });
    } catch (error) {
      store.close();
      throw error;
    }
    const watch = this.#newWatch(store);
    const scheduled = scheduler.add(store.record.ref, {
      onReading: (reading) => {
        watch.feed(reading);
        this.#see(watch.reading);
      },
      onUnchanged: (at) => {
        if (this.reading === this.known) this.confirmedAt = at;
        this.#fleet.onChange(this);
      },
      phase: () => watch.phase,
      interval: () => store.record.options.interval,
    });
    this.#live = { store, watch, scheduled };
    this.ending = undefined;
    this.#changed();
  }

  /** Ends a running repair and lets go of the folder. The record stays as it is, so an active one is then stale. */
  async halt(): Promise<void> {
    if (!this.#live) return;
    const { store, watch, scheduled } = this.#live;
    scheduled.remove();
    await watch.stop();
    this.#record = store.record;
    this.#live = undefined;
    this.#changed();
    store.close();
  }

  /** Runs `use` with the PR's folder held. Throws if a watch in Pi has it. */
  async holding<T>(use: (store: Store) => T | Promise<T>): Promise<T> {
    const borrowed = !this.#live;
    const store = this.#live?.store ?? new Store(this.#fleet.agentDir, this.record.ref, HOLDER);
    try {
      return await use(store);
    } finally {
      this.#record = store.record;
      this.#changed();
      if (borrowed) store.close();
    }
  }

  /** Changes the record for a reason that goes in the log, and has a live watch decide again. */
  async edit(text: string, change: (record: WatchRecord) => Partial<WatchRecord>): Promise<void> {
    await this.holding((store) => {
      store.save(change(store.record));
      store.log({ kind: "control", text });
    });
    if (this.#live) this.refresh();
  }

  refresh(): void {
    if (this.#live) {
      this.#live.watch.retry();
      this.#live.scheduled.refresh(true);
      return;
    }
    const once = this.#fleet.scheduler.add(this.record.ref, {
      onReading: (reading) => {
        once.remove();
        this.#see(reading);
      },
      phase: () => ({}),
    });
  }

  async lookForHeldWork(): Promise<void> {
    const held = await heldWork(this.paths, this.#fleet.handover.env).then(
      (work) => work?.text,
      () => this.held,
    );
    if (held === this.held) return;
    this.held = held && oneLine(held, 400);
    this.#changed();
  }

  #newWatch(store: Store): Watch {
    const fleet = this.#fleet;
    const { agentDir, github, shared } = fleet;
    const repairer = childRepairer({
      ...{ github, agentDir, paths: store.paths },
      launcher: () => fleet.handover.launcher,
      model: () => store.record.model ?? fleet.handover.model,
    });
    let wasWorking = false;
    const watch: Watch = new Watch({
      ...{ github, agentDir, store, repairer, shared },
      refresh: () => this.#live?.scheduled.refresh(),
      onTell: (phase) => fleet.onTell(this, phase),
      onPhase: ({ turn, text }) => {
        // The watch also reads for itself, before it acts.
        this.#see(watch.reading);
        if (turn === "done") {
          this.ending = text;
          void this.inTurn(() => (this.#live?.watch === watch ? this.halt() : undefined));
        }
        if (turn === "done" || (wasWorking && turn !== "working")) void this.lookForHeldWork();
        wasWorking = turn === "working";
      },
    });
    return watch;
  }

  #see(reading: Reading | undefined): void {
    if (reading && reading !== this.reading) {
      this.reading = reading;
      if (reading.facts) Object.assign(this, { known: reading, confirmedAt: reading.at });
    }
    this.#changed();
  }

  #changed(): void {
    this.revision = Math.max(this.revision + 1, Date.now());
    this.#fleet.onChange(this);
  }
}
