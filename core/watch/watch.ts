import { existsSync } from "node:fs";
import pLimit from "p-limit";
import { settingsFor } from "../git/checkouts.ts";
import { ensureClone, heldWork, releaseClone } from "../git/clone.ts";
import type { GitHub } from "../github/client.ts";
import type { WatchPaths } from "../paths.ts";
import type { Polling } from "../poll/poller.ts";
import { prName } from "../pr.ts";
import type { Reading } from "../readiness/status.ts";
import { readStatus } from "../status/read.ts";
import { oneLine, shortOid } from "../text.ts";
import { CutOff, dropNote } from "./attempt.ts";
import { type Addition, added, allowed, grantOf, noted, type Starting } from "./controls.ts";
import { journal } from "./journal.ts";
import { Loop, type Owner } from "./loop.ts";
import { type Phase, plainPhase, traitsOf } from "./phase.ts";
import { withAwaited } from "./policy/observe.ts";
import type { Peer } from "./policy/situation.ts";
import type { Options, WatchRecord } from "./record.ts";
import { arm } from "./steps.ts";
import { Store } from "./store.ts";
import type { Watches } from "./watches.ts";

/** How a foreground watch runs. None of it is stored, since the supervisor may list the same PR with its own. */
export interface Foreground {
  options: Options;
  account?: string;
}

/**
 * One PR's watch: its identity, its options and every change of its state. It holds the PR's folder only while it
 * runs, so that Pi can watch a PR that the supervisor has stopped.
 */
export class Watch implements Peer, Owner {
  readonly id: string;
  readonly store: Store;
  /** Runs what is asked of this watch one thing at a time. Call each control below inside it. */
  readonly inOrder: <T>(task: () => T | Promise<T>) => Promise<T> = pLimit(1);
  /** The latest reading that found the PR, and when GitHub last confirmed it. */
  known?: Reading;
  confirmedAt?: number;
  /** Work in its clone that GitHub does not have, as last seen. */
  heldWork?: string;
  readonly #watches: Watches;
  #reading?: Reading;
  #foreground?: Foreground;
  #running?: { loop: Loop; unlock: () => void };
  #polling?: Polling;

  constructor(watches: Watches, id: string, paths: WatchPaths, record: WatchRecord) {
    this.id = id;
    this.#watches = watches;
    this.store = new Store(paths, record, (event) => watches.host.onEvent?.(event));
  }

  get record(): WatchRecord {
    return this.store.record;
  }

  get options(): Options {
    return this.#foreground?.options ?? this.record.options;
  }

  /** Undefined unless it is running. */
  get phase(): Phase | undefined {
    return this.#running?.loop.phase;
  }

  /** The client of the account that it was started with. */
  get github(): GitHub {
    return this.#watches.host.github.as(this.record.ref.host, (this.#foreground ?? this.record).account);
  }

  get reading(): Reading | undefined {
    return this.#reading;
  }

  set reading(reading: Reading | undefined) {
    this.#reading = reading;
    if (reading?.facts) [this.known, this.confirmedAt] = [reading, reading.at];
  }

  /** A removed watch stays in sight while its clone holds work. */
  get isListed(): boolean {
    return this.record.supervised && (this.record.state !== "removed" || Boolean(this.heldWork));
  }

  get isStale(): boolean {
    return !this.#running && this.record.state === "active";
  }

  /** Puts it on the supervisor's list and starts it. On a running watch it only sets `options`. */
  async add(addition: Addition): Promise<void> {
    if (this.#running) await this.setOptions(addition.options);
    else this.#start((record) => added(record, addition, Date.now()));
  }

  /** Runs it beside the user's prompt. A person's start resets the counts, unless the last watch was killed. */
  startInForeground(foreground: Foreground, { byPerson, allow }: { byPerson: boolean; allow?: string }): void {
    this.#foreground = foreground;
    this.#start((record) => ({
      ...(allow && { allowed: [...record.allowed, allow], allowedAt: Date.now(), released: undefined }),
      inForeground: true,
      resets: byPerson && record.state !== "active" && !record.inForeground,
    }));
  }

  /** Carries on with the counts that it has. */
  resume(): void {
    if (this.isStale) this.#start(() => ({}));
  }

  /** Only a stopped or used-up watch has its counts reset, and one that has repairs left is not interrupted. */
  async restart(note?: string): Promise<void> {
    const { phase } = this;
    const askedHead =
      phase?.reason === "behind" || phase?.reason === "billing" ? this.known?.facts?.head.oid : undefined;
    if (phase && traitsOf(phase).remedy !== "restart") {
      if (askedHead) await this.#edit("Branch update asked for", () => ({ askedHead }));
      return note ? this.ask(note) : this.refresh();
    }
    // A note that is refused must not leave the watch halted.
    if (note) this.#noted(this.record, note);
    await this.halt();
    this.#start((record) => ({
      askedHead,
      ...(note && this.#noted(record, note)),
      resets: Boolean(phase) || record.state === "stopped",
    }));
  }

  /** A person's answer or instruction. It steers the turn that is running, or starts one. */
  async ask(text: string): Promise<void> {
    if (this.record.state === "done" || this.record.state === "removed") {
      throw new Error(
        `The watch of ${prName(this.record.ref)} has ended, so nothing was asked. Add the PR again first.`,
      );
    }
    // Stored first, so that it reaches a later turn if this one is too near its end.
    await this.#edit(`You asked: ${oneLine(text, 1000)}`, (record) => this.#noted(record, text));
    if (!this.#running) return this.#start(() => ({}));
    // The agent hears it only after its present command, and Stop must not wait for that.
    void this.#running.loop.turn
      ?.steer(text)
      .then((wasHeard) => wasHeard && dropNote(this.store, text.trim()))
      .catch(() => {});
  }

  async stop(text = "Watch stopped"): Promise<void> {
    const ownsState = !this.#foreground || !this.record.supervised;
    await this.halt(({ state }) => ({ state: ownsState && state === "active" ? "stopped" : state }), text);
    if (ownsState && this.record.state === "active") await this.#edit(text, () => ({ state: "stopped" }));
    await this.lookForHeldWork();
  }

  async remove(): Promise<void> {
    await this.halt(() => ({ state: "stopped" }));
    await this.#holding(() => releaseClone(this.store.paths, { env: this.github.env }));
    await this.lookForHeldWork();
    await this.#edit("Watch removed", () => ({ state: "removed" }));
  }

  async setOptions(options: Partial<Options>): Promise<void> {
    const changes = Object.entries(options).filter(([name, value]) => {
      return value !== undefined && value !== this.options[name as keyof Options];
    });
    if (!changes.length) return;
    const words = changes.map(([name, value]) => `--${name} ${value === true ? "on" : value || "off"}`);
    await this.#edit(`Set ${words.join(", ")}`, (record) => ({
      options: { ...record.options, ...Object.fromEntries(changes) },
    }));
  }

  /** Gives what the phase asks for, if that is still `grant`. */
  async allow(head: string, grant: string): Promise<void> {
    const { phase } = this;
    if (this.known?.facts?.head.oid !== head) {
      throw new Error(`${shortOid(head)} is not this PR's head any more. Look at the new commits, then allow those.`);
    }
    if (!phase || grantOf(phase) !== grant) {
      throw new Error(
        `Nothing was allowed, since the PR has changed. Look again: ${phase?.brief ?? "it is not watched"}`,
      );
    }
    await this.#edit(`Allowed ${shortOid(head)}`, (record) => allowed(record, phase, head, Date.now()));
  }

  /** Deletes the clone, if it still holds what the user was shown. */
  async discard(fingerprint: string): Promise<void> {
    if (this.phase?.kind === "working") throw new Error("A repair is using the worktree. Stop the watch first.");
    const wasRunning = Boolean(this.#running);
    await this.halt();
    try {
      await this.#holding(async () => {
        await this.lookForHeldWork();
        await releaseClone(this.store.paths, { env: this.github.env, discard: fingerprint });
        this.store.log({
          kind: "control",
          text: `Worktree discarded${this.heldWork ? `, with ${this.heldWork}` : ""}`,
        });
      });
    } finally {
      await this.lookForHeldWork();
      if (wasRunning) this.resume();
    }
  }

  /** Stops the watch, and gives its clone to a person. */
  async takeOver(): Promise<{ path: string; warning?: string }> {
    await this.stop("Taken over");
    const { facts } = await readStatus(this.github, this.record.ref);
    const env = { ...this.github.env, ...(await this.github.envFor(this.record.ref.host).catch(() => ({}))) };
    return this.#holding(() => ensureClone({ agentDir: this.#watches.agentDir, paths: this.store.paths, facts, env }));
  }

  /** A person's refresh: forgets what was refused, and reads the PR now. */
  refresh(): void {
    this.#running?.loop.forget();
    this.#pollAsNeeded(true)?.refresh(true);
  }

  poll(): void {
    this.#polling?.refresh();
  }

  /** Takes a reading. Resolves when all that follows from it is done, and never rejects. */
  async feed(reading: Reading): Promise<void> {
    const loop = this.#running?.loop;
    if (!loop) this.reading = reading;
    // Another process may hold the folder. The next reading tries again.
    const work = loop ? loop.feed(reading) : this.inOrder(() => this.#settle(reading)).catch(() => {});
    this.#watches.onChange(this.id);
    await work;
  }

  /** The step that it would take next under `options`. Nothing is stored or done. */
  async preview(options: Options): ReturnType<Loop["preview"]> {
    const { id, store, github } = this;
    const loop = this.#newLoop({ id, store, github, options, poll() {}, onPhase() {} });
    return loop.preview(await readStatus(github, this.record.ref));
  }

  /** Ends a running repair and lets go of the folder. Without `change`, an active record stays so, and is stale. */
  async halt(change?: (record: WatchRecord) => Partial<WatchRecord>, text?: string): Promise<void> {
    if (!this.#running) return;
    const { loop, unlock } = this.#running;
    await loop.stop(change ? undefined : new CutOff("the supervisor stopped"));
    try {
      const told = this.#foreground ? undefined : this.record.told;
      this.store.save({ inForeground: undefined, told, ...change?.(this.record) });
      if (text) this.store.log({ kind: "control", text });
      if (this.#owesArming) await this.#armAgain().catch(() => {});
    } finally {
      this.#running = undefined;
      unlock();
      this.#pollAsNeeded();
      this.#watches.onPhase(this);
    }
  }

  /** A watch that does not run is still read now and then, to see its PR merge, close or reopen. */
  pollAtRest(): void {
    this.#pollAsNeeded();
  }

  async lookForHeldWork(): Promise<void> {
    if (!this.heldWork && !existsSync(this.store.paths.worktree)) return;
    const held = await heldWork(this.store.paths, this.github.env).catch(
      () => this.heldWork && { text: this.heldWork },
    );
    this.heldWork = held ? oneLine(held.text, 400) : undefined;
    this.#watches.onChange(this.id);
  }

  /** Stores the loop's new phase, and passes on what is news. */
  onPhase(phase: Phase): void {
    const { kind, reason, text } = phase;
    const { seen, phase: before } = this.record;
    if (kind === "done") return void this.inOrder(() => this.#finish()).catch(() => {});
    this.store.save({ phase: { kind, reason, text }, seen: seen && withAwaited(seen, phase, Date.now()) });
    this.#watches.news.take(this, phase);
    if (before?.kind === "working" && kind !== "working") void this.lookForHeldWork();
    this.#watches.onPhase(this);
  }

  #noted(record: WatchRecord, text: string): Partial<WatchRecord> {
    const { settings, unreadable } = settingsFor(this.#watches.agentDir, record.ref);
    const maxRepairs = unreadable ? undefined : settings.maxRepairs;
    return noted(record, text, { phase: this.phase, maxRepairs, now: Date.now() });
  }

  #newLoop(owner: Owner = this): Loop {
    return new Loop(owner, this.#watches, this.#watches.host.repairerFor(this));
  }

  get #owesArming(): boolean {
    const { autoMerge, flagged, state } = this.record;
    return autoMerge?.disarmedAt !== undefined && !flagged.length && state !== "done";
  }

  /** `prepare` sees the record as it is on disk, and gives its changes or throws. */
  #start(prepare: (record: WatchRecord) => Starting): void {
    const { store } = this;
    const unlock = store.lock(this.#watches.host.holder);
    try {
      const { resets, ...change } = prepare(store.record);
      const { counts, supervised, state, ended } = store.record;
      if (resets) store.resetCounts();
      const keepsState = this.#foreground && supervised;
      store.save({
        ...change,
        ...(keepsState ? { state, ended } : { state: "active", ended: undefined }),
        phase: undefined,
      });
      const hadCounts = resets && counts.attempts.length + counts.updates.length > 0;
      store.log({ kind: "control", text: hadCounts ? "Watch restarted, with its counts reset" : "Watch started" });
      this.#running = { unlock, loop: this.#newLoop() };
    } catch (error) {
      unlock();
      throw error;
    }
    // Its account may have changed, and with that its poller.
    this.#polling?.remove();
    this.#polling = undefined;
    this.refresh();
    this.#watches.onPhase(this);
  }

  #pollAsNeeded(isAsked = false): Polling | undefined {
    const { state, ended } = this.record;
    const mayChange = this.isListed && !this.#foreground && state !== "removed" && ended?.how !== "merged";
    if (!this.#running && !mayChange && !isAsked) {
      this.#polling?.remove();
      this.#polling = undefined;
      return undefined;
    }
    this.#polling ??= this.#watches.pollerFor(this).add({
      ref: () => this.record.ref,
      onReading: (reading) => void this.feed(reading),
      onUnchanged: (at) => {
        if (this.reading === this.known) this.confirmedAt = at;
        this.#watches.onChange(this.id);
      },
      hints: () => {
        const { phase } = this;
        if (!phase) return { isResting: true };
        const { pace } = traitsOf(phase);
        const eager = pace === "quick" || phase.kind === "working";
        return { timed: Boolean(pace), eager, until: phase.until, interval: this.options.interval };
      },
    });
    return this.#polling;
  }

  /** Runs `use` with the PR's folder held. Throws if a watch in another process has it. */
  async #holding<T>(use: () => T | Promise<T>): Promise<T> {
    const unlock = this.#running ? undefined : this.store.lock(this.#watches.host.holder);
    try {
      return await use();
    } finally {
      unlock?.();
      this.#watches.onChange(this.id);
    }
  }

  /** Changes the record for a reason that goes on the timeline, and has the watch decide again. */
  async #edit(text: string, change: (record: WatchRecord) => Partial<WatchRecord>): Promise<void> {
    await this.#holding(() => {
      this.store.save(change(this.record));
      this.store.log({ kind: "control", text });
    });
    if (this.#running || this.#owesArming) this.refresh();
    else this.#pollAsNeeded();
  }

  /** Auto-merge that the watch turned off is turned on again although the watch has stopped. */
  async #armAgain(): Promise<void> {
    const { github, store } = this;
    const reading = await readStatus(github, this.record.ref);
    const loop = this.#newLoop();
    if (reading.facts && (await loop.preview(reading)).kind === "arm") {
      await arm({ github, store, facts: reading.facts, agentDir: this.#watches.agentDir });
    }
  }

  /** What a reading changes for a watch that does not run. */
  async #settle(reading: Reading): Promise<void> {
    const { facts } = reading;
    if (this.#running || !facts || (this.record.prId ?? facts.id) !== facts.id) return;
    await this.#holding(async () => {
      await journal({ github: this.github, store: this.store, facts, agentDir: this.#watches.agentDir }, reading);
      const { state, ended } = this.record;
      // A reopened PR keeps its `ended`, with the state "stopped".
      const isEndStored = state !== "stopped" && ended?.how === reading.status.pr?.lifecycle;
      if (facts.state !== "OPEN") return isEndStored ? undefined : this.#end();
      if (state === "done")
        this.store.save({ state: "stopped", ended: ended ?? { how: "closed", text: "", wasActive: true } });
      if (this.#owesArming) await this.#armAgain();
    });
    this.#pollAsNeeded();
  }

  /** Stores that the PR has merged or closed, and frees its clone. */
  async #end(report?: string): Promise<void> {
    const { state, ended, logged, counts } = this.record;
    const how = this.known?.facts?.state === "MERGED" ? "merged" : "closed";
    const kept = await this.#watches.host
      .repairerFor(this)
      .release?.()
      .catch(() => undefined);
    // A PR that was open when the watch saw it last has merged just now, as far as the user knows.
    const isNews = how === "merged" && logged !== undefined && state !== "done";
    const isOurs = counts.merges.some(({ head, refused }) => head === this.known?.facts?.head.oid && !refused);
    const saysMerged = isNews && (isOurs || !this.#foreground);
    const what = report ?? (saysMerged ? "Merged" : (this.known?.status.summary ?? ""));
    const text = [what.replace(/\.$/, ""), kept].filter(Boolean).join(". ");
    const wasActive = ended?.wasActive ?? state !== "stopped";
    this.store.save({
      state: state === "removed" ? state : "done",
      ended: { how, text, wasActive },
      autoMerge: undefined,
      logged: undefined,
    });
    this.store.log({ kind: isNews ? "merged" : "status", text: isNews ? "Merged" : what });
    await this.lookForHeldWork();
    if (isNews) this.#watches.host.onNews(this, plainPhase("done", text));
  }

  async #finish(): Promise<void> {
    if (this.phase?.kind !== "done") return;
    await this.#end(this.#running?.loop.mergeReport);
    await this.halt(() => ({}));
  }
}
