import { writePrivate } from "../core/files.ts";
import { mergeDeliberately } from "../core/gate/deliberate.ts";
import { settingsFor } from "../core/git/checkouts.ts";
import { heldWork } from "../core/git/clone.ts";
import { GitHub } from "../core/github/client.ts";
import { supervisorPaths, type WatchCounts } from "../core/launch/address.ts";
import { Handover, type Start } from "../core/launch/handover.ts";
import { parsePrUrl, prKey, prName, repoKey } from "../core/pr.ts";
import { childRepairer } from "../core/repair/child.ts";
import { checkLauncher } from "../core/repair/launcher.ts";
import { ensureSession } from "../core/repair/session.ts";
import { type Finding, readFeedback } from "../core/reviews/feedback.ts";
import { readThreads } from "../core/reviews/threads.ts";
import { type LoadedSettings, loadSettings } from "../core/settings.ts";
import { shellWord } from "../core/text.ts";
import { repairsToday } from "../core/watch/limits.ts";
import type { Options } from "../core/watch/record.ts";
import { markSeen, type Report, reportSince } from "../core/watch/report.ts";
import type { Watch } from "../core/watch/watch.ts";
import { Watches } from "../core/watch/watches.ts";
import { Adder } from "./adder.ts";
import { KeepAwake } from "./awake.ts";
import { Feed } from "./feed.ts";
import { Notifier, noticeOf } from "./notify.ts";
import { detailOf, diffOf, faultsOf, rowOf, standingOf, threadOf } from "./rows.ts";
import { pageAt } from "./transcript.ts";
import type { Acted, Added, Detail, Following, Header, List, Merged, Row, Thread, Transcript, Update } from "./view.ts";

const NO_MODEL =
  "No model is set up, so PRs are watched but not repaired. Sign in to one in Pi (/login), then run `/merge-ready watch-ui` there.";
const STOPPED = "The supervisor was stopped, so no PR is being watched.";
const SETTINGS_MS = 2000;

/** Joins the watches to the open tabs and the user's notifications. A method that refuses throws the cause and remedy. */
export class Supervisor {
  readonly watches: Watches;
  readonly adder: Adder;
  readonly #notifier: Notifier;
  readonly #start: Start;
  readonly #github: GitHub;
  readonly #feed: Feed;
  readonly #awake: KeepAwake;
  readonly #settings = new Map<string, LoadedSettings & { at: number }>();
  readonly #revisions = new Map<string, number>();
  /** From the latest launch. */
  #handover: Handover;
  #tallied?: string;

  constructor(start: Start, handover: Handover) {
    const { agentDir } = start;
    this.#start = start;
    this.#handover = handover;
    this.#github = new GitHub({ env: handover.env });
    this.#awake = new KeepAwake(agentDir, handover.env);
    this.#notifier = new Notifier(agentDir);
    const row = (id: string) => {
      const watch = this.watches.find(id);
      return watch && this.#row(watch);
    };
    this.#feed = new Feed({ row, list: () => this.list(), header: () => this.#header() }, () => this.#afterChanges());
    this.watches = new Watches({
      ...{ agentDir, github: this.#github, isForeground: false, holder: "the watch UI" },
      repairerFor: (watch) =>
        childRepairer({
          ...{ agentDir, github: watch.github, paths: watch.store.paths },
          launcher: () => this.#handover.launcher,
          model: () => watch.record.model ?? this.#handover.model,
        }),
      onChange: ({ id }) => {
        this.#revisions.set(id, Math.max((this.#revisions.get(id) ?? 0) + 1, Date.now()));
        this.#feed.touch(id);
      },
      onNews: (watch, phase) => {
        const notice = noticeOf(phase, this.#row(watch));
        if (notice) void this.#notifier.send(notice, this.#github.env).then(() => this.#feed.touch());
      },
    });
    this.adder = new Adder(this.watches, () => this.#handover.model);
    this.#feed.touch();
  }

  get isRepairing(): boolean {
    return this.watches.listed.some(({ phase }) => phase?.kind === "working");
  }

  /** The ids of the watches that are running. */
  get running(): string[] {
    return this.watches.all.filter(({ phase }) => phase).map(({ id }) => id);
  }

  /** Ends every repair, and waits for the notices. The user is told unless another supervisor takes over. */
  async close(isReplaced: boolean): Promise<void> {
    const notice = { event: "stopped", message: STOPPED, text: STOPPED, at: new Date().toISOString() } as const;
    if (!isReplaced) void this.#notifier.send(notice, this.#github.env);
    this.adder.close();
    await this.watches.close();
    this.#afterChanges();
    await this.#notifier.drain();
  }

  /** Takes the environment, Pi and model of a later launch. */
  async takeHandover(given: unknown): Promise<void> {
    const { env, launcher, model } = Handover.parse(given);
    const before = this.#handover;
    const isNew = JSON.stringify([launcher, model]) !== JSON.stringify([before.launcher, before.model]);
    if (launcher && model && isNew) await checkLauncher(launcher, model);
    this.#handover = launcher && model ? { env, launcher, model } : { ...this.#handover, env };
    this.#github.env = env;
    // The launch may have brought the login or the model that these lack.
    for (const watch of this.watches.listed) {
      const lacked = watch.reading?.gaps[0]?.kind === "login" || (model && !before.model);
      if (lacked && watch.phase) watch.refresh();
    }
    this.#feed.touch();
  }

  async lookForHeldWork(): Promise<void> {
    for (const watch of this.watches.all) {
      if (watch.record.supervised && watch.phase?.kind !== "working") await watch.lookForHeldWork();
    }
  }

  list(): List {
    return { header: this.#header(), rows: this.watches.listed.map((watch) => this.#row(watch)) };
  }

  #counts(): WatchCounts {
    const { listed } = this.watches;
    const count = (group: string) => listed.filter((watch) => standingOf(watch).group === group).length;
    return { needsYou: count("needs_you"), stale: count("stale"), live: listed.filter(({ phase }) => phase).length };
  }

  /** Ends when `signal` aborts. */
  updates(tail: { id: string; from: number } | undefined, signal?: AbortSignal): AsyncIterable<Update> {
    const path = tail && this.watches.find(tail.id)?.store.paths.session;
    return this.#feed.updates(path ? { ...tail, path } : undefined, signal);
  }

  async find(url: string): Promise<string> {
    const ref = parsePrUrl(url);
    const [watch] = this.watches.named(ref) ? [this.watches.named(ref)] : await this.watches.open([ref], false);
    if (watch instanceof Error || !watch?.isListed) throw new Error(`${prName(ref)} is not watched. Add it first.`);
    return watch.id;
  }

  resume(ids: string[]): Promise<Acted> {
    return this.watches.each(ids, (watch) => watch.resume());
  }

  resumeStale(): Promise<Acted> {
    return this.resume(this.watches.listed.filter(({ isStale }) => isStale).map(({ id }) => id));
  }

  /** `kept` are those that stay listed, because their worktree holds work. */
  async remove(ids: string[]): Promise<Acted & { kept: string[] }> {
    const acted = await this.watches.each(ids, (watch) => watch.remove());
    return { ...acted, kept: acted.done.filter((id) => this.watches.find(id)) };
  }

  follow(following: Following | undefined): Promise<Added[]> {
    return this.adder.follow(following).finally(() => this.#feed.touch());
  }

  setFollowingOptions(options: Partial<Options>): void {
    this.adder.setOptions(options);
    this.#feed.touch();
  }

  resumeRepairs(): void {
    this.watches.limits.endPauses();
    this.watches.wakePaused();
    this.#feed.touch();
  }

  takeOver(id: string): Promise<{ command: string; worktree: string; warning?: string }> {
    return this.watches.one(id, async (watch) => {
      // Pi resumes a session in its worktree, and exits if that is gone.
      const { path: worktree, warning } = await watch.takeOver();
      return { command: `pi --session ${shellWord(ensureSession(watch.store.paths).path)}`, worktree, warning };
    });
  }

  merge(id: string, head: string, signal?: AbortSignal): Promise<Merged> {
    return this.watches.one(id, (watch) => {
      const request = {
        agentDir: this.#start.agentDir,
        ref: watch.record.ref,
        head,
        via: "the watch UI",
        onPage: true,
      };
      return mergeDeliberately(watch.github, request, signal).finally(() => watch.refresh());
    });
  }

  detail(id: string): Detail {
    const watch = this.watches.get(id);
    return detailOf(this.#start.agentDir, watch, this.#row(watch));
  }

  async threads(id: string, signal?: AbortSignal): Promise<Thread[]> {
    const { github, record } = this.watches.get(id);
    const { threads } = await readThreads(github, record.ref, { signal });
    return threads.filter(({ isPending }) => !isPending).map(threadOf);
  }

  async findings(id: string, signal?: AbortSignal): Promise<Finding[]> {
    const watch = this.watches.get(id);
    const facts = watch.known?.facts;
    if (facts?.state !== "OPEN") return [];
    return (await readFeedback(watch.github, facts, this.#settingsOf(watch).settings, signal)).findings;
  }

  async heldWork(id: string): Promise<{ text: string; fingerprint: string } | null> {
    return (await heldWork(this.watches.get(id).store.paths, this.#github.env)) ?? null;
  }

  diff(id: string, repairId: string): string {
    return diffOf(this.watches.get(id), repairId);
  }

  transcript(id: string, place: { before?: number; from?: number }): Transcript {
    return pageAt(this.watches.get(id).store.paths.session, place);
  }

  report(since?: number): Report {
    return reportSince(this.#start.agentDir, since);
  }

  markSeen(at?: number): void {
    markSeen(this.#start.agentDir, at);
  }

  #settingsOf({ record: { ref } }: Watch): LoadedSettings {
    const known = this.#settings.get(repoKey(ref));
    if (known && Math.abs(Date.now() - known.at) < SETTINGS_MS) return known;
    const loaded = settingsFor(this.#start.agentDir, ref);
    this.#settings.set(repoKey(ref), { ...loaded, at: Date.now() });
    return loaded;
  }

  #row(watch: Watch): Row {
    return rowOf(watch, this.#settingsOf(watch).settings.maxRepairs, this.#revisions.get(watch.id) ?? 0);
  }

  #header(): Header {
    const { agentDir, edition, simulated, command } = this.#start;
    const { launcher, model } = this.#handover;
    const { watches, adder } = this;
    watches.retryDamaged();
    const { listed } = watches;
    const { settings, problems } = loadSettings(agentDir);
    const { count, cost } = repairsToday(agentDir);
    const limits = listed.flatMap(({ github, record: { ref } }) => {
      const limit = github.rateLimit(ref.host);
      return limit ? [{ host: ref.host, ...limit }] : [];
    });
    const daily = listed.find(({ phase }) => phase?.reason === "daily_limit")?.phase;
    const { pause } = watches.limits;
    const local = listed.flatMap((watch) => this.#settingsOf(watch).problems);
    const all = [...watches.damaged, ...problems, ...local, ...adder.problems, this.#notifier.problem ?? []];
    return {
      ...{ version: edition.version, simulated, model, mergeGate: settings.mergeGate },
      startCommand: command,
      today: { repairs: count, allowed: settings.maxDailyRepairs, cost, maxCost: settings.maxDailyCost },
      rateLimit: limits.sort((a, b) => a.remaining - b.remaining)[0],
      faults: faultsOf(listed, watches.slowHosts),
      paused: pause ? { text: pause.reason, until: pause.until } : daily && { text: daily.text },
      noModel: launcher && model ? undefined : NO_MODEL,
      problems: [...new Set(all.flat())],
      following: adder.following,
    };
  }

  /** Runs once for each burst of changes. */
  #afterChanges(): void {
    this.watches.tidy();
    const isBusy = ({ phase, reading }: Watch) =>
      phase?.kind === "working" ||
      (phase?.kind === "waiting" &&
        Boolean(
          reading?.status.signals?.checks?.running || phase.reason === "merge_queue" || phase.reason === "quiet",
        ));
    this.#awake.set(this.watches.listed.some(isBusy));
    // Pi's footer reads the counts from a file, which still speaks after this process has died.
    const working = this.watches.listed.filter(({ phase }) => phase?.kind === "working");
    const text = JSON.stringify({ ...this.#counts(), repairing: working.map(({ record }) => prKey(record.ref)) });
    if (text !== this.#tallied) writePrivate(supervisorPaths(this.#start.agentDir).counts, text);
    this.#tallied = text;
  }
}
