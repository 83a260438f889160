import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { ifPresent, parseJson, readJson, readText, writePrivate } from "../files.ts";
import { appendLine, readLines } from "../jsonl.ts";
import { takeLock } from "../lock.ts";
import { stateDir, type WatchPaths, watchPaths } from "../paths.ts";
import { type PrRef, prKey, prName } from "../pr.ts";
import type { Facts } from "../readiness/facts.ts";
import { messageOf } from "../text.ts";
import { Counts, Options, WatchEvent, WatchRecord } from "./record.ts";

/** Each is the name of a watch's folder, which is the name that its PR had when it was first watched. */
export function watchIds(agentDir: string): string[] {
  return (ifPresent(() => readdirSync(join(stateDir(agentDir), "watches"))) ?? []).filter((id) => id.includes("~"));
}

/** Undefined where there is none. A damaged record throws, and so is never written over. */
export function readRecord({ record: path }: WatchPaths): WatchRecord | undefined {
  const text = readText(path);
  if (text === undefined) return undefined;
  const record = WatchRecord.safeParse(parseJson(text)).data;
  if (record) return record;
  throw new Error(
    `${path} is damaged, or comes from a newer pi-merge-ready. Update the package, or move the file away.`,
  );
}

/** Every record that can be read. The supervisor names the others. */
export function readRecords(agentDir: string): { id: string; paths: WatchPaths; record: WatchRecord }[] {
  return watchIds(agentDir).flatMap((id) => {
    const paths = watchPaths(agentDir, id);
    const record = WatchRecord.safeParse(readJson(paths.record)).data;
    return record ? [{ id, paths, record }] : [];
  });
}

/** What is wrong with each record that cannot be read. Those in `known` have been. */
export function damagedRecords(agentDir: string, known: { id: string }[]): string[] {
  const ids = new Set(known.map(({ id }) => id));
  return watchIds(agentDir).flatMap((id) => {
    try {
      if (!ids.has(id)) readRecord(watchPaths(agentDir, id));
      return [];
    } catch (error) {
      return messageOf(error);
    }
  });
}

/** The folder of a PR's watch, or the one that it would get. */
export function pathsOf(agentDir: string, { id, ref }: Pick<Facts, "id" | "ref">): WatchPaths {
  const found = readRecords(agentDir).find(({ record }) => record.prId === id && record.ref.host === ref.host);
  return found?.paths ?? watchPaths(agentDir, prKey(ref));
}

export function newRecord(ref: PrRef, prId?: string): WatchRecord {
  const fresh = { version: 1, prId, ref, supervised: false, state: "stopped", addedAt: Date.now() };
  return WatchRecord.parse({ ...fresh, options: Options.parse({}), counts: {} });
}

export function readEvents(paths: WatchPaths, since = 0): { entries: WatchEvent[]; damaged: number } {
  // Each line starts with its time, so a report need not parse a year of older ones.
  return readLines(paths.events, WatchEvent, (line) => Number(/^\{"at":(\d+)/.exec(line)?.[1] ?? since) >= since);
}

/** A watch's record and timeline. Only the process that holds the folder's lock writes them. */
export class Store {
  readonly paths: WatchPaths;
  readonly #onEvent: (event: WatchEvent) => void;
  #record: WatchRecord;

  constructor(paths: WatchPaths, record: WatchRecord, onEvent: (event: WatchEvent) => void) {
    this.paths = paths;
    this.#record = record;
    this.#onEvent = onEvent;
  }

  get record(): WatchRecord {
    return this.#record;
  }

  /** Takes the lock and reads the record afresh. `holder` completes "… is already watched by". Gives the release. */
  lock(holder: string): () => void {
    const lock = takeLock(this.paths.lock, holder);
    if ("holder" in lock) {
      const { name, pid } = lock.holder;
      throw new Error(`${prName(this.#record.ref)} is already watched by ${name} (pid ${pid}). Stop that watch first.`);
    }
    try {
      this.reload();
    } catch (error) {
      lock.release();
      throw error;
    }
    return lock.release;
  }

  reload(): void {
    this.#record = readRecord(this.paths) ?? this.#record;
  }

  /** Writes only if something changes. If the write fails it throws, and nothing has changed. */
  save(change: Partial<WatchRecord>): void {
    const keys = Object.keys(change) as (keyof WatchRecord)[];
    if (keys.every((key) => isDeepStrictEqual(change[key], this.#record[key]))) return;
    const next = { ...this.#record, ...change };
    writePrivate(this.paths.record, JSON.stringify(next));
    this.#record = next;
  }

  count(change: Partial<Counts>): void {
    this.save({ counts: { ...this.#record.counts, ...change } });
  }

  /** Only for a person's restart of a stopped or used-up watch. */
  resetCounts(): void {
    const { counts, unjudged } = this.#record;
    const open = [...unjudged, ...counts.attempts].filter(({ cleared }) => cleared === undefined);
    this.save({ counts: Counts.parse({}), unjudged: open, redBase: undefined, told: undefined });
    rmSync(this.paths.reruns, { recursive: true, force: true });
  }

  log(event: Omit<WatchEvent, "at">): void {
    const entry = { at: Date.now(), ...event };
    appendLine(this.paths.events, entry);
    this.#onEvent(entry);
  }
}
