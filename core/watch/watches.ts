import { existsSync, statSync } from "node:fs";
import pLimit, { type LimitFunction } from "p-limit";
import { CheckCache } from "../checks/diagnose.ts";
import { carryCheckoutOver, reposCheckedOut } from "../git/checkouts.ts";
import { releaseClone } from "../git/clone.ts";
import { findRenamed, type Identity, identify } from "../github/changes.ts";
import type { GitHub } from "../github/client.ts";
import { GitHubFault } from "../github/fault.ts";
import { watchPaths } from "../paths.ts";
import { Poller } from "../poll/poller.ts";
import { type PrRef, prKey, repoKey } from "../pr.ts";
import type { Facts } from "../readiness/facts.ts";
import type { Repairer } from "../repair/repairer.ts";
import { readStatus } from "../status/read.ts";
import { messageOf } from "../text.ts";
import { Limits } from "./limits.ts";
import { News } from "./news.ts";
import { isPaused, type Phase } from "./phase.ts";
import { aheadOf } from "./policy/update.ts";
import type { WatchEvent } from "./record.ts";
import { newRecord, readRecord, watchIds } from "./store.ts";
import { Watch } from "./watch.ts";

const MAX_DONE = 100;
const IDLE_MS = 86_400_000;

/** All that differs between the supervisor and a foreground watch in Pi. */
export interface Host {
  agentDir: string;
  github: GitHub;
  isForeground: boolean;
  /** Completes "… is already watched by". */
  holder: string;
  /** The workspace and the agent of a watch's repairs. */
  repairerFor(watch: Watch): Repairer;
  /** Something about the watch has changed. */
  onChange(watch: Watch): void;
  /** Once per change: the PR is ready, needs the user or has merged, or repairs have paused. */
  onNews(watch: Watch, phase: Phase): void;
  onEvent?(event: WatchEvent): void;
}

const isSamePr = ({ record }: Watch, { prId, ref }: Identity) => record.prId === prId && record.ref.host === ref.host;

/** The watches of one process, and what they share. It alone decides which watch a PR has. */
export class Watches {
  readonly host: Host;
  readonly limits: Limits;
  readonly checks: CheckCache = new CheckCache();
  readonly news: News;
  readonly #all = new Map<string, Watch>();
  /** What is wrong with each record that does not load. */
  readonly #damaged = new Map<string, string>();
  /** By their PR's new name, until a reading puts that in the record. */
  readonly #renamed = new Map<string, Watch>();
  readonly #pollers = new Map<string, Poller>();
  readonly #merges = new Map<string, LimitFunction>();
  readonly #tidied = new WeakSet<Watch>();
  readonly #phases = new WeakMap<Watch, string>();
  readonly #closing = new AbortController();

  constructor(host: Host) {
    this.host = host;
    this.limits = new Limits(host.agentDir);
    this.news = new News((watch, phase) => host.onNews(watch, phase));
    this.#loadNew();
  }

  get agentDir(): string {
    return this.host.agentDir;
  }

  get isForeground(): boolean {
    return this.host.isForeground;
  }

  get all(): Watch[] {
    return [...this.#all.values()];
  }

  get listed(): Watch[] {
    return this.all.filter(({ isListed }) => isListed);
  }

  get damaged(): string[] {
    return [...this.#damaged.values()];
  }

  /** The hosts that have not answered for a while, though not yet long enough to be called down. */
  get slowHosts(): string[] {
    return [...new Set([...this.#pollers.values()].filter(({ isSlow }) => isSlow).map(({ host }) => host))];
  }

  find(id: string): Watch | undefined {
    const watch = this.#all.get(id);
    return watch?.isListed ? watch : undefined;
  }

  get(id: string): Watch {
    const watch = this.find(id);
    if (!watch) throw new Error("There is no such watch. It may have been removed.");
    return watch;
  }

  /** The watch that is known by this name, with no request. */
  named(ref: PrRef): Watch | undefined {
    const key = prKey(ref);
    return (
      this.#best((watch) => watch.record.ref.number === ref.number && prKey(watch.record.ref) === key) ??
      this.#renamed.get(key)
    );
  }

  /**
   * The watch of each PR, found by GitHub's id for it, or a new one that has not started. Where GitHub cannot be
   * asked and `mayGuess` is set, a new watch goes by the name until its first reading.
   */
  async open(
    refs: PrRef[],
    mayGuess: boolean,
    clientFor = (_host: string): GitHub => this.host.github,
  ): Promise<(Watch | Error)[]> {
    this.#loadNew();
    const identities = new Map<string, Identity | Error>();
    // A record without an id may be one of these PRs under an old name, which GitHub still follows.
    const numbers = new Set(refs.map(({ number }) => number));
    const nameless = this.all.filter(({ record }) => !record.prId && numbers.has(record.ref.number));
    const all = [
      ...new Map([...nameless.map(({ record }) => record.ref), ...refs].map((ref) => [prKey(ref), ref])).values(),
    ];
    for (const host of new Set(refs.map((ref) => ref.host))) {
      const asked = all.filter((ref) => ref.host === host);
      const found = await identify(clientFor(host), host, asked).catch((error: Error) => asked.map(() => error));
      for (const [index, ref] of asked.entries()) identities.set(prKey(ref), found[index] as Identity | Error);
      if (found.some((it) => !(it instanceof Error))) await this.#findCheckouts(clientFor(host), host, asked);
    }
    const guessed = new Map<Watch, Identity>();
    for (const watch of nameless) {
      const identity = identities.get(prKey(watch.record.ref));
      if (identity && !(identity instanceof Error)) guessed.set(watch, identity);
    }
    return refs.map((ref) => {
      const identity = identities.get(prKey(ref)) as Identity | Error;
      if (!(identity instanceof Error)) {
        const watch = this.#best((it) => isSamePr(it, identity) || guessed.get(it)?.prId === identity.prId);
        carryCheckoutOver(this.agentDir, ref, identity.ref);
        if (watch && repoKey(watch.record.ref) !== repoKey(identity.ref)) this.#renamed.set(prKey(identity.ref), watch);
        return watch ?? this.#create(identity.ref, identity.prId);
      }
      const isUnknown = identity instanceof GitHubFault && identity.kind === "not_found";
      return this.named(ref) ?? (mayGuess && (!isUnknown || this.isForeground) ? this.#create(ref) : identity);
    });
  }

  /** Runs one of a listed watch's controls. */
  one<T>(id: string, task: (watch: Watch) => T | Promise<T>): Promise<T> {
    return this.control(this.get(id), task);
  }

  control<T>(watch: Watch, task: (watch: Watch) => T | Promise<T>): Promise<T> {
    return watch.inOrder(() => {
      if (this.#closing.signal.aborted) throw new Error("The supervisor is stopping. Try again in a moment.");
      return task(watch);
    });
  }

  /** Does what it can. */
  async each(
    ids: string[],
    task: (watch: Watch) => void | Promise<void>,
  ): Promise<{ done: string[]; failed: { id: string; error: string }[] }> {
    const unique = [...new Set(ids)];
    const results = await Promise.allSettled(unique.map(async (id) => this.one(id, task)));
    return {
      done: unique.filter((_, index) => results[index]?.status === "fulfilled"),
      failed: results.flatMap((it, index) =>
        it.status === "rejected" ? { id: unique[index] ?? "", error: messageOf(it.reason) } : [],
      ),
    };
  }

  /** The other running watches of the same repository. */
  peersOf(id: string): Watch[] {
    const { host, owner, repo } = this.#all.get(id)?.record.ref ?? {};
    return this.all.filter(({ id: other, phase, record: { ref } }) => {
      return phase && other !== id && ref.repo === repo && ref.owner === owner && ref.host === host;
    });
  }

  /** Each account has its own rate limit on each host, and so its own poller and budget. */
  pollerFor({ github, record }: Watch): Poller {
    const { host } = record.ref;
    const key = `${host} ${record.account}`;
    const poller = this.#pollers.get(key) ?? new Poller(github, host, this.#closing.signal);
    this.#pollers.set(key, poller);
    return poller;
  }

  oneMergeAtATime<T>({ ref, base }: Facts, merge: () => Promise<T>): Promise<T> {
    const key = `${repoKey(ref)} ${base.name}`;
    const limit = this.#merges.get(key) ?? pLimit(1);
    this.#merges.set(key, limit);
    return limit(merge);
  }

  onChange(id: string): void {
    const watch = this.#all.get(id);
    if (watch) this.host.onChange(watch);
  }

  /** Has each watch that waited for this one read again, if its turn has come. */
  onPhase(watch: Watch): void {
    this.host.onChange(watch);
    const { phase, known } = watch;
    const now = `${phase?.kind} ${phase?.reason}`;
    if (this.#phases.get(watch) === now) return;
    this.#phases.set(watch, now);
    const peers = this.peersOf(watch.id);
    const all = phase ? [...peers, watch] : peers;
    const inLine = peers.filter(
      (peer) => peer.phase?.reason === "update_order" && peer.known?.facts?.base.name === known?.facts?.base.name,
    );
    const next = inLine.find(
      (peer) =>
        !aheadOf(
          peer,
          all.filter((other) => other !== peer),
          Date.now(),
        ),
    );
    next?.poll();
    if (phase) return;
    for (const peer of peers) if (peer.known?.facts?.base.name === known?.facts?.head.name) peer.refresh();
  }

  /** After a turn: if no pause is on any more, the watches that waited for that go on. */
  wakePaused(): void {
    if (this.limits.hasPauses) return;
    this.news.forget("provider_pause");
    for (const watch of this.#all.values()) if (isPaused(watch.phase)) watch.poll();
  }

  /** Loads each damaged record that has been mended. */
  retryDamaged(): void {
    for (const id of [...this.#damaged.keys()]) if (this.#load(id)) this.onChange(id);
  }

  /** Keeps one listed watch for each PR, and a bounded number that are done. */
  tidy(): void {
    const listed = this.listed.sort((a, b) => a.record.addedAt - b.record.addedAt);
    const identified = listed.filter(({ record }) => record.prId && record.state !== "removed");
    const keyOf = ({ record }: Watch) => `${record.ref.host} ${record.prId}`;
    // The last entry for a key wins: a running watch, and among those the oldest.
    const byClaim = identified.toReversed().sort((a, b) => Number(Boolean(a.phase)) - Number(Boolean(b.phase)));
    const kept = new Map(byClaim.map((watch) => [keyOf(watch), watch]));
    const twins = identified.filter((watch) => kept.get(keyOf(watch)) !== watch);
    const done = listed.filter(({ record }) => record.state === "done").slice(0, -MAX_DONE);
    // Tried once, since a removal that fails is itself a change, which leads back here.
    const surplus = [...twins, ...done].filter((watch) => !this.#tidied.has(watch));
    for (const watch of surplus) this.#tidied.add(watch);
    void this.each(
      surplus.map(({ id }) => id),
      (watch) => watch.remove(),
    );
  }

  /**
   * A foreground watch that stopped does not see its PR close, and no page lists it, so a later one frees its clone.
   * Never rejects: what cannot be freed now is tried again next time.
   */
  async freeOldClones(): Promise<void> {
    const free = async ({ store, record, github }: Watch) => {
      if (record.supervised || !existsSync(store.paths.worktree)) return;
      if (Date.now() - statSync(store.paths.record).mtimeMs < IDLE_MS) return;
      const { pr } = (await readStatus(github, record.ref, { signal: this.#closing.signal })).status;
      if (!pr || pr.lifecycle === "open") return;
      const unlock = store.lock("a clean-up");
      await releaseClone(store.paths, { env: github.env }).finally(unlock);
    };
    for (const watch of this.#all.values()) await free(watch).catch(() => {});
  }

  /** Halts every watch. */
  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.allSettled(this.all.map((watch) => watch.halt()));
  }

  /** A checkout's remote can still have a repository's old name, and the project's limits must apply all the same. */
  async #findCheckouts(github: GitHub, host: string, refs: PrRef[]): Promise<void> {
    const known = reposCheckedOut(this.agentDir, host);
    const keys = new Set(known.map(repoKey));
    if (!known.length || refs.every((ref) => keys.has(repoKey(ref)))) return;
    const renamed = await findRenamed(github, host, known).catch(() => []);
    for (const { from, to } of renamed) carryCheckoutOver(this.agentDir, from, to);
  }

  /** Where two records are one PR's, the one that the user can see speaks for it. */
  #best(matches: (watch: Watch) => boolean): Watch | undefined {
    const found = this.all.filter(matches);
    return found.find(({ phase }) => phase) ?? found.find(({ isListed }) => isListed) ?? found[0];
  }

  /** Other processes make records too. */
  #loadNew(): void {
    for (const id of watchIds(this.agentDir)) if (!this.#all.has(id)) this.#load(id);
  }

  #load(id: string): boolean {
    const paths = watchPaths(this.agentDir, id);
    try {
      const record = readRecord(paths);
      this.#damaged.delete(id);
      if (!record) return false;
      const watch = new Watch(this, id, paths, record);
      this.#all.set(id, watch);
      if (!this.isForeground) watch.pollAtRest();
      return true;
    } catch (error) {
      this.#damaged.set(id, messageOf(error));
      return false;
    }
  }

  #create(ref: PrRef, prId?: string): Watch | Error {
    let id = prKey(ref);
    const damage = this.#damaged.get(id);
    if (damage) return new Error(damage);
    // The name may be that of a repository which has since been renamed, and whose watch keeps the folder.
    for (let count = 2; this.#all.has(id); count++) id = `${prKey(ref)}~${count}`;
    const watch = new Watch(this, id, watchPaths(this.agentDir, id), newRecord(ref, prId));
    this.#all.set(id, watch);
    return watch;
  }
}
