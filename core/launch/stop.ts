import { rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { type Holder, holderOf, startOf } from "../lock.ts";
import { supervisorPaths } from "./address.ts";

const PATIENCE_MS = 20_000;

function isAlive({ pid, started }: Holder): boolean {
  return startOf(pid) === started;
}

/** Signals the holder of a lock, and never a later process that has its pid. */
export function signalHolder(holder: Holder, signal: NodeJS.Signals): void {
  try {
    if (isAlive(holder)) process.kill(holder.pid, signal);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ESRCH") throw error;
  }
}

async function end(lock: string): Promise<boolean> {
  const holder = holderOf(lock);
  if (!holder) return false;
  for (const signal of ["SIGTERM", "SIGKILL"] as const) {
    signalHolder(holder, signal);
    for (const until = performance.now() + PATIENCE_MS; performance.now() < until; await sleep(25)) {
      if (!isAlive(holder)) return true;
    }
  }
  throw new Error(`The supervisor (pid ${holder.pid}) does not end, even when killed.`);
}

/** Ends the supervisor and all that it started, and says whether there was one. Its watches become stale. */
export async function stopSupervisor(agentDir: string): Promise<boolean> {
  const { waiting, running } = supervisorPaths(agentDir);
  const wasWaiting = await end(waiting);
  return (await end(running)) || wasWaiting;
}

/** Keeps the next supervisor from following the user's PRs. A running one is told through its API. */
export function stopFollowing(agentDir: string): void {
  rmSync(supervisorPaths(agentDir).follow, { force: true });
}
