import { syncBuiltinESMExports } from "node:module";
import timers from "node:timers/promises";
import { type Clock, install } from "@sinonjs/fake-timers";

/** On whichever clock is installed when it is called. */
export function sleep<T = void>(ms?: number, value?: T, { signal }: { signal?: AbortSignal } = {}): Promise<T> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = () => reject(signal?.reason);
    signal?.addEventListener("abort", abort);
    setTimeout(() => {
      signal?.removeEventListener("abort", abort);
      resolve(value as T);
    }, ms);
  });
}

const isBusy = () => process.getActiveResourcesInfo().some((name) => /^(FSReq|CloseReq|ProcessWrap)/.test(name));

/** Replaces the timers and the date until `restore`. */
export class FakeClock {
  readonly #clock: Clock = install({
    now: Date.UTC(2026, 0, 5, 22),
    toFake: ["Date", "setTimeout", "clearTimeout", "setInterval", "clearInterval"],
  });

  constructor() {
    // A module keeps the first `node:timers/promises` function that it gets, so that one must outlast this clock.
    Object.assign(timers, { setTimeout: sleep });
    syncBuiltinESMExports();
  }

  /** Lets `ms` pass, or less once `isDone`. */
  async pass(ms: number, isDone = () => false): Promise<void> {
    const end = Date.now() + ms;
    setTimeout(() => {}, ms);
    await this.#runUntil(() => Date.now() >= end || isDone());
  }

  /** Lets as much time pass as `work` needs. */
  async finish<T>(work: Promise<T>): Promise<T> {
    let isSettled = false;
    const settle = () => {
      isSettled = true;
    };
    work.then(settle, settle);
    await this.#runUntil(() => isSettled);
    return work;
  }

  restore(): void {
    this.#clock.uninstall();
    syncBuiltinESMExports();
  }

  /** Fires timers in order. Between two, whatever waits only for the disk or a process runs to its end. */
  async #runUntil(isOver: () => boolean): Promise<void> {
    for (;;) {
      do await new Promise(setImmediate);
      while (isBusy());
      if (isOver()) return;
      this.#clock.next();
    }
  }
}
