import type { Env } from "../paths.ts";
import type { Store } from "./store.ts";

/** The gate marks the shells of an agent, so a process that inherits the mark was started by one. */
export function isByPerson(env: Env): boolean {
  return [undefined, String(process.pid)].includes(env.MERGE_READY_PI);
}

/**
 * Marks a watch as running. `reset` is the caller's word that this restarts a stopped or used-up watch, and it
 * clears the counts only when a person is behind it.
 */
export function activate(store: Store, { byPerson, reset }: { byPerson: boolean; reset: boolean }): void {
  const resets = byPerson && reset;
  const hadCounts = store.record.counts.attempts.length + store.record.counts.updates.length > 0;
  if (resets) store.resetCounts();
  store.save({ state: "active" });
  store.log({
    kind: "control",
    text: resets && hadCounts ? "Watch restarted, with its counts reset" : "Watch started",
  });
}
