import { setTimeout as sleep } from "node:timers/promises";
import { GitHubFault } from "./fault.ts";

const PAUSES_MS = [250, 1000, 2000, 3500];
const PATIENCE_MS = 8000;

/** Repeats `attempt` for about 7 s while it meets an outage, or while `again` says that its result may yet change. */
export async function withRetries<T>(
  attempt: (tries: number) => Promise<T>,
  signal?: AbortSignal,
  again: (result: T, tries: number) => boolean = () => false,
): Promise<T> {
  const start = Date.now();
  for (let tries = 0; ; tries++) {
    const pause = PAUSES_MS[tries] ?? Number.POSITIVE_INFINITY;
    const hasTime = () => Date.now() - start + pause < PATIENCE_MS;
    try {
      const result = await attempt(tries);
      if (!hasTime() || !again(result, tries)) return result;
    } catch (error) {
      if (!hasTime() || !(error instanceof GitHubFault) || error.kind !== "outage") throw error;
    }
    await sleep(pause, undefined, { signal });
  }
}
