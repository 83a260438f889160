import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { packageRoot } from "../paths.ts";

export interface Reaper {
  /** Marks a process, and all that it starts, as part of this repair. */
  env: { MERGE_READY_TURN: string };
  /** Ends every marked process. The same happens if this process dies first, even by SIGKILL. */
  reap(): Promise<void>;
  /** Leaves them running. */
  spare(): Promise<void>;
}

export function startReaper(): Reaper {
  const id = randomUUID();
  const child = spawn("/bin/sh", [join(packageRoot, "bin", "reap.sh"), id], {
    cwd: "/",
    env: { PATH: `/usr/bin:/bin:${process.env.PATH}` } as unknown as NodeJS.ProcessEnv,
    stdio: ["pipe", "ignore", "ignore"],
    detached: true,
  });
  const exited = new Promise<void>((resolve) => child.on("exit", () => resolve()).on("error", () => resolve()));
  child.stdin.on("error", () => {});
  const end = (word: string) => {
    if (!child.stdin.writableEnded) child.stdin.end(word);
    return exited;
  };
  return { env: { MERGE_READY_TURN: id }, reap: () => end(""), spare: () => end("spare\n") };
}
