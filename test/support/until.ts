import { setTimeout as sleep } from "node:timers/promises";

type Truthy<T> = Exclude<T, false | 0 | "" | null | undefined>;

/** Polls until `probe` gives a truthy value, and returns it. `what` is put in the error on a timeout. */
export async function until<T>(
  probe: () => T | Promise<T>,
  what: string | (() => string) = String(probe),
  timeout = 90_000,
): Promise<Truthy<T>> {
  const deadline = performance.now() + timeout;
  for (;;) {
    const value = await probe();
    if (value) return value as Truthy<T>;
    if (performance.now() > deadline)
      throw new Error(`Timed out waiting for ${typeof what === "string" ? what : what()}`);
    await sleep(20);
  }
}
