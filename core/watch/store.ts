import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { ifPresent, parseJson, readText, writePrivate } from "../files.ts";
import { appendLine, readLines } from "../jsonl.ts";
import { takeLock } from "../lock.ts";
import { stateDir, type WatchPaths, watchPaths } from "../paths.ts";
import { type PrRef, prKey, prName } from "../pr.ts";
import { Counts, Options, WatchEvent, WatchRecord } from "./record.ts";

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

export function newRecord(ref: PrRef): WatchRecord {
  const fresh = { version: 1, ref, supervised: false, state: "stopped", addedAt: Date.now() };
  return WatchRecord.parse({ ...fresh, options: Options.parse({}), counts: {} });
}

export function readEvents(paths: WatchPaths): { entries: WatchEvent[]; damaged: number } {
  return readLines(paths.events, WatchEvent);
}

/** A PR's folder, held by this process until `close`. Only the holder writes the record. */
export class Store {
  readonly paths: WatchPaths;
  readonly close: () => void;
  /** Told of each event after it is logged. */
  onEvent?: (event: WatchEvent) => void;
  #record: WatchRecord;

  /** `holder` completes "… is already watched by". Throws if another watch has the folder. */
  constructor(agentDir: string, ref: PrRef, holder: string) {
    this.paths = watchPaths(agentDir, prKey(ref));
    const lock = takeLock(this.paths.lock, holder);
    if ("holder" in lock) {
      const { name, pid } = lock.holder;
      throw new Error(`${prName(ref)} is already watched by ${name} (pid ${pid}). Stop that watch first.`);
    }
    this.close = lock.release;
    try {
      this.#record = readRecord(this.paths) ?? newRecord(ref);
    } catch (error) {
      this.close();
      throw error;
    }
  }

  get record(): WatchRecord {
    return this.#record;
  }

  /** If the write fails it throws, and nothing has changed. */
  save(change: Partial<WatchRecord>): void {
    const next = { ...this.#record, ...change };
    writePrivate(this.paths.record, JSON.stringify(next));
    this.#record = next;
  }

  count(change: Partial<Counts>): void {
    this.save({ counts: { ...this.#record.counts, ...change } });
  }

  /** Only for a person's restart of a stopped or used-up watch. */
  resetCounts(): void {
    this.save({ counts: Counts.parse({}), redBase: undefined, told: undefined });
    rmSync(this.paths.reruns, { recursive: true, force: true });
  }

  log(event: Omit<WatchEvent, "at">): void {
    const entry = { at: Date.now(), ...event };
    appendLine(this.paths.events, entry);
    this.onEvent?.(entry);
  }
}
