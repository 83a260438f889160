import { type ChildProcess, execFile } from "node:child_process";
import { delimiter } from "node:path";
import { type Env, shimsDir } from "./paths.ts";

export interface RunOptions {
  cwd?: string;
  env?: Env;
  signal?: AbortSignal;
  /** 30 s unless given. */
  timeoutMs?: number;
  input?: string;
}

export interface RunResult {
  ok: boolean;
  /** The program, or the folder to run it in, does not exist. */
  missing: boolean;
  stdout: string;
  stderr: string;
}

export function withoutShims(env: Env): Env {
  const folders = env.PATH?.split(delimiter).filter((folder) => !folder.startsWith(shimsDir));
  return { ...env, PATH: folders?.join(delimiter) };
}

/** Runs the real program, never a shim. Rejects only when cancelled. */
export function run(program: string, args: string[], options: RunOptions = {}): Promise<RunResult> {
  const { cwd, signal, timeoutMs: timeout = 30_000, input } = options;
  const env = withoutShims(options.env ?? process.env) as NodeJS.ProcessEnv;
  return new Promise((resolve, reject) => {
    const child = execFile(
      program,
      args,
      { cwd, env, signal, timeout, maxBuffer: 64 << 20 },
      (error, stdout, stderr) => {
        if (signal?.aborted) return reject(signal.reason);
        resolve({ ok: !error, missing: error?.code === "ENOENT", stdout, stderr: stderr || (error?.message ?? "") });
      },
    );
    // A program may exit without reading its input.
    child.stdin?.on("error", () => {}).end(input);
  });
}

/** Kills a child that was started `detached`, with its whole process group. */
export function killGroup({ pid }: ChildProcess): void {
  try {
    if (pid) process.kill(-pid, "SIGKILL");
  } catch {
    // The group has ended by itself.
  }
}
