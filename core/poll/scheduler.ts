import type { GitHub } from "../github/client.ts";
import type { PrRef } from "../pr.ts";
import type { Reading } from "../readiness/status.ts";
import { type Entry, Poller } from "./poller.ts";

/** None of these may throw. */
export interface Listener {
  /** A full read. One that failed comes as a reading that says why. */
  onReading(reading: Reading): void;
  /** A probe at that time found nothing that could change the last verdict. */
  onUnchanged?(at: number): void;
  /** The watch's phase, of which only the pace matters here. */
  phase(): { timed?: boolean; eager?: boolean };
  /** Seconds between full reads, in place of probes at the default pace. */
  interval?(): number | undefined;
}

export interface Scheduled {
  /** Asks for a prompt full read, within the budget of polling unless a person waits for it. */
  refresh(byPerson?: boolean): void;
  remove(): void;
}

/** Decides when each watched PR is read. Each host has its own rate limit, and so its own poller and budget. */
export class Scheduler {
  readonly #github: GitHub;
  readonly #pollers = new Map<string, Poller>();
  readonly #closing = new AbortController();
  readonly #meter = (host: string, points: number) => this.#poller(host).spend(points);

  constructor(github: GitHub) {
    this.#github = github;
    github.meters.add(this.#meter);
  }

  /** The first reading is asked for at once. */
  add(ref: PrRef, listener: Listener): Scheduled {
    const poller = this.#poller(ref.host);
    const entry: Entry = {
      ref,
      readAt: 0,
      seenAt: 0,
      failedAt: 0,
      misses: 0,
      halvings: 0,
      hints: () => ({ ...listener.phase(), interval: listener.interval?.() }),
      onReading: (reading) => listener.onReading(reading),
      onUnchanged: (at) => listener.onUnchanged?.(at),
    };
    poller.entries.add(entry);
    poller.ask(entry, "asked");
    return {
      refresh: (byPerson) => poller.ask(entry, byPerson ? "asked" : "acted"),
      remove: () => {
        poller.entries.delete(entry);
        poller.wake();
      },
    };
  }

  close(): void {
    this.#github.meters.delete(this.#meter);
    this.#closing.abort();
  }

  #poller(host: string): Poller {
    const poller = this.#pollers.get(host) ?? new Poller(this.#github, host, this.#closing.signal);
    this.#pollers.set(host, poller);
    return poller;
  }
}
