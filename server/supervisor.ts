import { writePrivate } from "../core/files.ts";
import { mergeDeliberately } from "../core/gate/deliberate.ts";
import { settingsFor } from "../core/git/checkouts.ts";
import { GitHub } from "../core/github/client.ts";
import { supervisorPaths, type Tally } from "../core/launch/address.ts";
import { Handover, type Start } from "../core/launch/handover.ts";
import { Scheduler } from "../core/poll/scheduler.ts";
import { repoKey } from "../core/pr.ts";
import { checkLauncher } from "../core/repair/launcher.ts";
import { readThreads } from "../core/reviews/threads.ts";
import { type LoadedSettings, loadSettings } from "../core/settings.ts";
import { repairsToday } from "../core/watch/ledger.ts";
import { Shared } from "../core/watch/shared.ts";
import type { Api } from "./api.ts";
import * as controls from "./controls.ts";
import { Feed } from "./feed.ts";
import { Mine } from "./follow.ts";
import { Notifier, noticeOf } from "./notify.ts";
import { detailOf, diffOf, faultsOf, rowOf, standingOf, threadOf } from "./rows.ts";
import type { Fleet, Supervised } from "./supervised.ts";
import { pageAt } from "./transcript.ts";
import type { Header, List, Row } from "./view.ts";
import { MAX_WATCHES, Watches } from "./watches.ts";

const NO_MODEL =
  "No model is set up, so PRs are watched but not repaired. Sign in to one in Pi (/login), then run `/merge-ready watch-ui` there.";
const SETTINGS_MS = 2000;

/** Joins the watches, the scheduler and the open tabs. */
export class Supervisor {
  readonly watches: Watches;
  readonly #start: Start;
  readonly #fleet: Fleet;
  readonly #feed: Feed;
  readonly #mine: Mine;
  readonly #notifier: Notifier;
  readonly #settings = new Map<string, LoadedSettings & { at: number }>();
  #tallied?: string;

  constructor(start: Start, handover: Handover) {
    const { agentDir } = start;
    const github = new GitHub({ env: handover.env });
    this.#start = start;
    this.#notifier = new Notifier(agentDir);
    this.#fleet = {
      ...{ agentDir, github, handover, scheduler: new Scheduler(github), shared: new Shared(agentDir) },
      onChange: ({ id }) => this.#feed.touch(id),
      onTell: (watch, phase) => {
        const notice = noticeOf(phase, this.#row(watch));
        if (notice) void this.#notifier.send(notice, this.#fleet.handover.env).then(() => this.#feed.touch());
      },
    };
    const row = (id: string) => {
      const watch = this.watches.find(id);
      return watch && this.#row(watch);
    };
    this.#feed = new Feed({ row, list: () => this.#list(), header: () => this.#header() }, () => this.#settle());
    this.watches = new Watches(this.#fleet);
    this.#mine = new Mine(this.#fleet, this.watches);
    this.#feed.touch();
  }

  get isRepairing(): boolean {
    return this.watches.listed.some(({ phase }) => phase?.turn === "working");
  }

  /** Ends every repair, and gives the ids of the watches that were live. */
  async close(): Promise<string[]> {
    this.#mine.close();
    this.#fleet.scheduler.close();
    const live = await this.watches.close();
    await this.#notifier.drain();
    this.#settle();
    return live;
  }

  api(ticket: () => string): Api {
    const [fleet, mine, { watches }] = [this.#fleet, this.#mine, this];
    const { agentDir, github, shared } = fleet;
    const actions = { ...controls, stop: (watch: Supervised) => controls.stop(watch) };
    const stale = () => watches.listed.filter(({ isStale }) => isStale).map(({ id }) => id);
    return {
      ticket,
      greet: (handover) => this.#greet(Handover.parse(handover)),
      list: () => this.#list(),
      counts: () => this.#tally(),
      updates: (tail, signal) => {
        const path = tail && watches.find(tail.id)?.paths.session;
        return this.#feed.updates(path ? { ...tail, path } : undefined, signal);
      },
      add: (urls, options, by) => watches.add(urls, options, by),
      mine: () => mine.list(),
      addMine: (options) => mine.add(options),
      follow: (options) => mine.follow(options).finally(() => this.#feed.touch()),
      act: (action, ids) => watches.each(ids, (watch) => actions[action](watch, fleet)),
      restart: (ids, note) => watches.each(ids, (watch) => controls.restart(watch, note)),
      resumeStale: () => watches.each(stale(), controls.resume),
      setOptions: (ids, options) => watches.each(ids, (watch) => controls.setOptions(watch, options)),
      allow: (id, head) => watches.one(id, (watch) => controls.allow(watch, head)),
      takeOver: (id) => watches.one(id, (watch) => controls.takeOver(watch, fleet)),
      merge: (id, head) =>
        watches.one(id, (watch) => {
          const request = { agentDir, ref: watch.record.ref, head, via: "the watch UI", onPage: true };
          return mergeDeliberately(github, request).finally(() => watch.refresh());
        }),
      resumeRepairs: () => {
        shared.resume();
        this.#feed.touch();
      },
      detail: (id) => detailOf(agentDir, watches.get(id), this.#row(watches.get(id))),
      threads: async (id, signal) => {
        const { threads } = await readThreads(github, watches.get(id).record.ref, { signal });
        return threads.filter(({ isPending }) => !isPending).map(threadOf);
      },
      diff: (id, repairId) => diffOf(watches.get(id), repairId),
      transcript: (id, place) => pageAt(watches.get(id).paths.session, place),
    };
  }

  async #greet({ env, launcher, model }: Handover): Promise<void> {
    const fleet = this.#fleet;
    const before = fleet.handover;
    const isNew = JSON.stringify([launcher, model]) !== JSON.stringify([before.launcher, before.model]);
    if (launcher && model && isNew) await checkLauncher(launcher, model);
    fleet.handover = launcher && model ? { env, launcher, model } : { ...fleet.handover, env };
    fleet.github.env = env;
    // The launch may have brought the login or the model that these lack.
    for (const watch of this.watches.listed) {
      const lacked = watch.reading?.gaps[0]?.kind === "login" || (model && !before.model);
      if (lacked && watch.phase) watch.refresh();
    }
    this.#feed.touch();
  }

  #settingsOf({ record: { ref } }: Supervised): LoadedSettings {
    const known = this.#settings.get(repoKey(ref));
    if (known && Math.abs(Date.now() - known.at) < SETTINGS_MS) return known;
    const loaded = settingsFor(this.#fleet.agentDir, ref);
    this.#settings.set(repoKey(ref), { ...loaded, at: Date.now() });
    return loaded;
  }

  #row(watch: Supervised): Row {
    return rowOf(watch, this.#settingsOf(watch).settings.maxRepairs);
  }

  #list(): List {
    return { header: this.#header(), rows: this.watches.listed.map((watch) => this.#row(watch)) };
  }

  #header(): Header {
    const { agentDir, github, shared, handover } = this.#fleet;
    const damaged = this.watches.problems();
    const { listed } = this.watches;
    const { settings, problems } = loadSettings(agentDir);
    const { count, cost } = repairsToday(agentDir);
    const limits = [...new Set(listed.map(({ record }) => record.ref.host))].flatMap((host) => {
      const limit = github.rateLimit(host);
      return limit ? [{ host, ...limit }] : [];
    });
    const paused = listed.find(({ phase }) => phase?.paused && phase.reason !== "provider")?.phase;
    const { pause } = shared;
    const local = listed.flatMap((watch) => this.#settingsOf(watch).problems);
    const all = [...damaged, ...problems, ...local, ...this.#mine.problems, this.#notifier.problem ?? []];
    return {
      version: this.#start.edition.version,
      simulated: this.#start.simulated,
      today: { repairs: count, allowed: settings.maxDailyRepairs, cost },
      rateLimit: limits.sort((a, b) => a.remaining - b.remaining)[0],
      faults: faultsOf(listed),
      paused: pause ? { text: pause.reason, until: pause.until } : paused && { text: paused.text },
      model: handover.model,
      noModel: handover.launcher && handover.model ? undefined : NO_MODEL,
      problems: [...new Set(all.flat())],
      following: this.#mine.following,
      maxWatches: MAX_WATCHES,
    };
  }

  #tally(): Tally {
    const { listed } = this.watches;
    const count = (group: string) => listed.filter((watch) => standingOf(watch).group === group).length;
    return { needsYou: count("needs_you"), stale: count("stale"), live: listed.filter(({ phase }) => phase).length };
  }

  /** Pi's footer reads the counts from a file, which still speaks after this process has died. */
  #settle(): void {
    this.watches.tidy();
    const text = JSON.stringify(this.#tally());
    if (text !== this.#tallied) writePrivate(supervisorPaths(this.#fleet.agentDir).counts, text);
    this.#tallied = text;
  }
}
