import { spawn } from "node:child_process";
import { writeFile, writeFileSync } from "node:fs";
import { cleanLine } from "../checks/logs.ts";
import { within } from "../deadline.ts";
import { killGroup } from "../exec.ts";
import type { Git } from "../git/git.ts";
import { setupMark, tidyAfterSetup } from "../git/saved.ts";
import type { Env } from "../paths.ts";
import { messageOf } from "../text.ts";

const KEPT_CHARACTERS = 2000;

function shell(
  command: string,
  cwd: string,
  env: Env,
  signal: AbortSignal,
): Promise<{ fault?: string; output: string }> {
  return new Promise((resolve) => {
    const options = { cwd, env: env as NodeJS.ProcessEnv, detached: true };
    const child = spawn("/bin/sh", ["-c", command], { ...options, stdio: ["ignore", "pipe", "pipe"] });
    let output = "";
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding("utf8").on("data", (chunk: string) => {
        output = (output + chunk).slice(-KEPT_CHARACTERS);
      });
    }
    // The whole group is ended, so that nothing is still making files when they are tidied.
    const end = () => killGroup(child);
    signal.addEventListener("abort", end);
    child.on("error", (error) => resolve({ fault: error.message, output }));
    child.on("exit", (code, killer) => {
      signal.removeEventListener("abort", end);
      const fault = signal.aborted ? messageOf(signal.reason) : `failed with exit code ${code ?? killer}`;
      const done = () => resolve({ fault: code === 0 ? undefined : fault, output });
      // A server that it started may hold the pipes open.
      child.on("close", done);
      setTimeout(done, 200);
    });
  });
}

/** Runs the user's `setupCommand` in the clone, and throws with its output if it fails. */
export async function setUp(git: Git, command: string, { env, minutes }: { env: Env; minutes: number }): Promise<void> {
  const late = new Error(`timed out after ${minutes} min`);
  git.signal?.throwIfAborted();
  writeFileSync(setupMark(git), "");
  const marking = setInterval(() => writeFile(setupMark(git), "running", { flag: "r+" }, () => {}), 1000);
  const { fault, output } = await within(minutes * 60_000, late, git.signal, (signal) =>
    shell(command, git.cwd, env, signal),
  ).finally(() => clearInterval(marking));
  await tidyAfterSetup(git.until());
  git.signal?.throwIfAborted();
  if (!fault) return;
  const said = output.trim().split("\n").map(cleanLine).join("\n");
  throw new Error(`setupCommand ${fault}. Fix it in Pi's settings, then restart the watch.${said && `\n${said}`}`);
}
