import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

export type Env = Record<string, string | undefined>;

export const packageRoot: string = resolve(fileURLToPath(import.meta.url), "../..");

export function expandHome(path: string, env: Env): string {
  return path.replace(/^~(?=$|\/)/, () => env.HOME ?? homedir());
}

/** Pi's agent folder by Pi's own rule, for callers that run outside Pi. */
export function agentDirOf(env: Env): string {
  return resolve(expandHome(env.PI_CODING_AGENT_DIR || "~/.pi/agent", env));
}

export function stateDir(agentDir: string): string {
  return join(agentDir, "merge-ready");
}

/** Holds the sh shims, one folder each, which the package's own calls to `gh` and `git` must skip. */
export const shimsDir: string = join(packageRoot, "bin", "shims");

export interface WatchPaths {
  folder: string;
  record: string;
  events: string;
  lock: string;
  session: string;
  worktree: string;
  reruns: string;
  /** The git shim's note of each push in the present turn. */
  pushes: string;
  /** Holds `<repair id>.diff`. */
  diffs: string;
}

/** `id` is the PR's `prKey`. */
export function watchPaths(agentDir: string, id: string): WatchPaths {
  const folder = join(stateDir(agentDir), "watches", id);
  return {
    folder,
    record: join(folder, "watch.json"),
    events: join(folder, "events.jsonl"),
    lock: join(folder, "lock"),
    session: join(folder, "session.jsonl"),
    worktree: join(folder, "worktree"),
    reruns: join(folder, "reruns"),
    pushes: join(folder, "pushes"),
    diffs: join(folder, "diffs"),
  };
}
