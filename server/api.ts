import type { Options } from "../core/watch/record.ts";
import type { Acted, Added, Clipped, Counts, Detail, List, Merged, MyPrs, Thread, Transcript, Update } from "./view.ts";

/** Only a person who names a PR brings back its stopped or removed watch. "mine" and "follow" add in bulk. */
export type Adder = "person" | "agent" | "mine" | "follow";

export type Action = "stop" | "remove" | "discard" | "refresh";

/**
 * The supervisor as the routers see it. Next bundles the routers apart from the process's own modules,
 * so this object is all that the two share. A method that refuses throws an Error with the cause and the remedy.
 */
export interface Api {
  list(): List;
  counts(): Counts;
  /** Ends when `signal` aborts. */
  updates(transcript: { id: string; from: number } | undefined, signal?: AbortSignal): AsyncIterable<Update>;

  add(urls: string[], options: Partial<Options>, by: Adder): Promise<Added[]>;
  mine(): Promise<MyPrs>;
  addMine(options: Partial<Options>): Promise<Added[]>;
  follow(options: Options | undefined): Promise<Added[]>;

  act(action: Action, ids: string[]): Promise<Acted>;
  restart(ids: string[], note?: string): Promise<Acted>;
  resumeStale(): Promise<Acted>;
  setOptions(ids: string[], options: Partial<Options>): Promise<Acted>;
  allow(id: string, head: string): Promise<void>;
  takeOver(id: string): Promise<{ command: string; worktree: string }>;
  merge(id: string, head: string): Promise<Merged>;
  resumeRepairs(): void;

  detail(id: string): Detail;
  threads(id: string, signal?: AbortSignal): Promise<Thread[]>;
  diff(id: string, repairId: string): Clipped;
  transcript(id: string, place: { before?: number; from?: number }): Transcript;

  /** Takes what a launch hands over, which it checks itself. */
  greet(handover: unknown): Promise<void>;
  /** Opens the page once, as `/open/TICKET`. */
  ticket(): string;
}
