import { existsSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { watchPaths } from "../core/paths.ts";
import { type PrRef, parsePrUrl, prKey, prName, shownUrl } from "../core/pr.ts";
import { messageOf } from "../core/text.ts";
import { Options, type WatchRecord } from "../core/watch/record.ts";
import { newRecord, readRecord, watchIds } from "../core/watch/store.ts";
import type { Adder } from "./api.ts";
import { remove, setOptions } from "./controls.ts";
import { type Fleet, Supervised } from "./supervised.ts";
import type { Acted, Added } from "./view.ts";

export const MAX_WATCHES = 500;
const MAX_DONE = 100;
const ADDS_AT_ONCE = 20;

/** A removed watch stays in sight while its worktree holds work. */
function isListed({ record, held }: Supervised): boolean {
  return record.supervised && (record.state !== "removed" || Boolean(held));
}

function takesRoom({ record }: Supervised): boolean {
  return record.supervised && (record.state === "active" || record.state === "stopped");
}

/** Why `by` may not start a watch that is not running. */
function objection({ supervised, state, options }: WatchRecord, by: Adder): string | undefined {
  if (!supervised || by === "person" || state === "done") return undefined;
  if (state !== "active") return `was ${state} by the user, who can add it again by its URL`;
  const mayResume = by === "mine" || (by === "agent" && !options.merge && !options.reviews);
  return mayResume ? undefined : "is stale until the user resumes it";
}

/** The supervisor's set of watches. */
export class Watches {
  readonly #fleet: Fleet;
  readonly #all = new Map<string, Supervised>();
  readonly #damaged = new Set<string>();
  readonly #tidied = new WeakSet<Supervised>();
  #isClosed = false;

  constructor(fleet: Fleet) {
    this.#fleet = fleet;
    for (const id of watchIds(fleet.agentDir)) this.#load(id);
  }

  get listed(): Supervised[] {
    return [...this.#all.values()].filter(isListed);
  }

  find(id: string): Supervised | undefined {
    const watch = this.#all.get(id);
    return watch && isListed(watch) ? watch : undefined;
  }

  get(id: string): Supervised {
    const watch = this.find(id);
    if (!watch) throw new Error("There is no such watch. It may have been removed.");
    return watch;
  }

  /** What is wrong with each record that does not load. One that has been mended joins the list. */
  problems(): string[] {
    return [...this.#damaged].flatMap((id) => this.#load(id) ?? []);
  }

  async lookForHeldWork(): Promise<void> {
    for (const watch of this.#all.values()) {
      if (watch.phase?.turn !== "working" && existsSync(watch.paths.worktree)) await watch.lookForHeldWork();
    }
  }

  async add(urls: string[], options: Partial<Options>, by: Adder): Promise<Added[]> {
    const hosts = new Map<string, boolean>();
    const results: Added[] = [];
    for (const [index, given] of urls.entries()) {
      // Each add waits for the disk, and hundreds in a row would stall the open tabs.
      if (index % ADDS_AT_ONCE === 0) await setImmediate();
      const input = shownUrl(given, 300);
      try {
        const ref = parsePrUrl(given);
        hosts.set(ref.host, hosts.get(ref.host) ?? (await this.#fleet.github.knows(ref.host)));
        if (!hosts.get(ref.host)) {
          throw new Error(
            `gh is not signed in to ${ref.host}. If it is a GitHub, run \`gh auth login -h ${ref.host}\`.`,
          );
        }
        results.push({ input, id: prKey(ref), outcome: await this.#add(ref, options, by) });
      } catch (error) {
        results.push({ input, outcome: "refused", error: messageOf(error) });
      }
    }
    return results;
  }

  /** Whether adding it in bulk would do anything. */
  wants(ref: PrRef, by: Adder): boolean {
    const watch = this.#all.get(prKey(ref));
    return !watch || (watch.phase ? by === "mine" : !objection(watch.record, by));
  }

  one<T>(id: string, task: (watch: Supervised) => T | Promise<T>): Promise<T> {
    const watch = this.get(id);
    return watch.inTurn(() => {
      this.#expectOpen();
      return task(watch);
    });
  }

  async each(ids: string[], task: (watch: Supervised) => void | Promise<void>): Promise<Acted> {
    const acted: Acted = { done: [], failed: [] };
    const run = async (id: string) => {
      try {
        await this.one(id, task);
        acted.done.push(id);
      } catch (error) {
        acted.failed.push({ id, error: messageOf(error) });
      }
    };
    await Promise.all([...new Set(ids)].map(run));
    return acted;
  }

  /** Keeps one watch of a PR whose repository has two names, and a bounded number that are done. */
  tidy(): void {
    const listed = this.listed.sort((a, b) => a.record.addedAt - b.record.addedAt);
    const live = listed.filter(({ phase, known }) => phase && known);
    const oldest = new Map(live.toReversed().map((watch) => [watch.known?.facts?.id, watch]));
    const twins = live.filter((watch) => oldest.get(watch.known?.facts?.id) !== watch);
    const done = listed.filter(({ record }) => record.state === "done").slice(0, -MAX_DONE);
    // Tried once, since a removal that fails is itself a change, which leads back here.
    const ids = [...twins, ...done.filter((watch) => !this.#tidied.has(watch))].map(({ id }) => id);
    for (const watch of done) this.#tidied.add(watch);
    void this.each(ids, (watch) => remove(watch, this.#fleet));
  }

  /** Halts every watch, and gives the ids of those that were live. */
  async close(): Promise<string[]> {
    this.#isClosed = true;
    const live = this.listed.filter(({ phase }) => phase);
    await Promise.allSettled(live.map((watch) => watch.halt()));
    return live.map(({ id }) => id);
  }

  #expectOpen(): void {
    if (this.#isClosed) throw new Error("The supervisor is stopping. Try again in a moment.");
  }

  #load(id: string): string | undefined {
    try {
      const record = readRecord(watchPaths(this.#fleet.agentDir, id));
      const wasDamaged = this.#damaged.delete(id);
      if (!record?.supervised || prKey(record.ref) !== id || this.#all.get(id)?.phase) return undefined;
      const watch = new Supervised(this.#fleet, record);
      this.#all.set(id, watch);
      if (wasDamaged) this.#fleet.onChange(watch);
    } catch (error) {
      this.#damaged.add(id);
      return messageOf(error);
    }
  }

  #add(ref: PrRef, options: Partial<Options>, by: Adder): Promise<"added" | "restarted" | "watched"> {
    const watch = this.#all.get(prKey(ref)) ?? new Supervised(this.#fleet, newRecord(ref));
    this.#all.set(watch.id, watch);
    return watch.inTurn(async () => {
      this.#expectOpen();
      if (watch.phase) {
        await setOptions(watch, options);
        return "watched";
      }
      if (!takesRoom(watch) && [...this.#all.values()].filter(takesRoom).length >= MAX_WATCHES) {
        throw new Error(`The limit is ${MAX_WATCHES} watches. Remove some, then add the rest.`);
      }
      const isKnown = isListed(watch);
      watch.start((store) => {
        const { record } = store;
        const refusal = objection(record, by);
        if (refusal) throw new Error(`The watch of ${prName(ref)} ${refusal}.`);
        // Options that a person once gave must not come back to life at the word of an agent, or of following.
        const isResumed = record.supervised && (record.state === "active" || record.state === "stopped");
        const kept = isResumed ? record : { options: {}, addedAt: Date.now(), model: undefined };
        const model = kept.model ?? this.#fleet.handover.model;
        store.save({
          supervised: true,
          state: "active",
          addedAt: kept.addedAt,
          model,
          options: Options.parse({ ...kept.options, ...options }),
        });
        return by === "person" && record.state === "stopped";
      });
      return isKnown ? "restarted" : "added";
    });
  }
}
