import { spawn } from "node:child_process";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { cleanLine } from "../checks/logs.ts";
import { within } from "../deadline.ts";
import type { Git } from "../git/git.ts";
import type { Env } from "../paths.ts";

const KEPT_CHARACTERS = 2000;

function shell(
  command: string,
  cwd: string,
  env: Env,
  signal: AbortSignal,
): Promise<{ fault?: string; output: string }> {
  return new Promise((resolve) => {
    const options = { cwd, env: env as NodeJS.ProcessEnv, signal, detached: true };
    const child = spawn("/bin/sh", ["-c", command], { ...options, stdio: ["ignore", "pipe", "pipe"] });
    let output = "";
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding("utf8").on("data", (chunk: string) => {
        output = (output + chunk).slice(-KEPT_CHARACTERS);
      });
    }
    child.on("error", (error) => resolve({ fault: (signal.reason ?? error).message, output }));
    child.on("exit", (code, killer) => {
      const done = () => resolve({ fault: code === 0 ? undefined : `failed with exit code ${code ?? killer}`, output });
      // A server that it started may hold the pipes open.
      child.on("close", done);
      setTimeout(done, 200);
    });
  });
}

/** Runs the user's `setupCommand` in the worktree, and throws with its output if it fails. */
export async function setUp(git: Git, command: string, { env, minutes }: { env: Env; minutes: number }): Promise<void> {
  const late = new Error(`timed out after ${minutes} min`);
  const { fault, output } = await within(minutes * 60_000, late, git.signal, (signal) =>
    shell(command, git.cwd, env, signal),
  );
  // What it makes, such as a .env, is not the agent's to commit, nor work to be saved.
  const made = await git.list(
    "ls-files",
    "-z",
    "--others",
    "--exclude-standard",
    "--directory",
    "--no-empty-directory",
  );
  const patterns = made.map((path) => `/${path.replace(/[\\*?[ ]/g, "\\$&").replaceAll("\n", "?")}\n`);
  appendFileSync(join(git.cwd, ".git/info/exclude"), patterns.join(""));
  // Nor is a lock file that an installer rewrote, which would also stand in the way of a merge.
  await git.run("reset", "--quiet", "--hard", "--no-recurse-submodules");
  if (!fault) return;
  const said = output.trim().split("\n").map(cleanLine).join("\n");
  throw new Error(`setupCommand ${fault}. Fix it in Pi's settings, then restart the watch.${said && `\n${said}`}`);
}
