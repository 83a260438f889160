import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { packageRoot } from "../paths.ts";
import { shellWord } from "../text.ts";

/** Keeps track of one repair's processes. bin/reap.sh says how they are found. */
export interface Reaper {
  /** Marks a process, and all that it starts, as part of this repair. */
  env: { MERGE_READY_TURN: string };
  /** Shell code by which a shell that leads a process group adds that group. */
  prelude: string;
  /** Adds the process group that `pid` leads. */
  add(pid: number): void;
  /** Ends them all. The same happens if this process dies first, even by SIGKILL. */
  reap(): Promise<void>;
  /** Leaves them running, unless they have been reaped. */
  spare(): Promise<void>;
}

export function startReaper(): Reaper {
  const id = randomUUID();
  const groups = mkdtempSync(join(tmpdir(), "merge-ready-groups-"));
  const child = spawn("/bin/sh", [join(packageRoot, "bin", "reap.sh"), id, groups], {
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
  return {
    env: { MERGE_READY_TURN: id },
    prelude: `true 2>/dev/null >${shellWord(groups)}/$$ || true; `,
    add: (pid) => writeFileSync(join(groups, String(pid)), ""),
    reap: () => end(""),
    spare: () => end("spare\n"),
  };
}
