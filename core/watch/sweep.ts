import { existsSync, statSync } from "node:fs";
import { releaseClone } from "../git/clone.ts";
import type { GitHub } from "../github/client.ts";
import { type WatchPaths, watchPaths } from "../paths.ts";
import { readStatus } from "../status/read.ts";
import { readRecord, Store, watchIds } from "./store.ts";

const IDLE_MS = 86_400_000;

async function sweepOne(github: GitHub, agentDir: string, paths: WatchPaths, signal: AbortSignal): Promise<void> {
  const record = existsSync(paths.worktree) ? readRecord(paths) : undefined;
  if (!record || record.supervised || Date.now() - statSync(paths.record).mtimeMs < IDLE_MS) return;
  const { pr } = (await readStatus(github, record.ref, { signal })).status;
  if (!pr || pr.lifecycle === "open") return;
  const store = new Store(agentDir, record.ref, "a clean-up");
  await releaseClone(paths, { env: github.env }).finally(store.close);
}

/**
 * A foreground watch that stopped does not see its PR close, and no page lists it, so a later watch frees its worktree.
 * Never rejects: what cannot be freed now is tried again next time.
 */
export async function sweepWorktrees(github: GitHub, agentDir: string, signal: AbortSignal): Promise<void> {
  for (const id of watchIds(agentDir))
    await sweepOne(github, agentDir, watchPaths(agentDir, id), signal).catch(() => {});
}
