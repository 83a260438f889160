import type { Store } from "./store.ts";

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
