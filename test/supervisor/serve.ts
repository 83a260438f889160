import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { type Machine, ROOT, until } from "../support/index.ts";
import { Ui } from "./support.ts";

/** Runs `merge-ready serve` until it is watching. It ends with the test at the latest. */
export async function startServe(
  machine: Machine,
  { bin = join(ROOT, "bin/merge-ready.mjs"), args = [] as string[] } = {},
) {
  const child = spawn(bin, ["serve", ...args], { cwd: machine.home, env: machine.env as NodeJS.ProcessEnv });
  const exited = once(child, "exit");
  let log = "";
  child.stderr.on("data", (data) => {
    log += data;
  });
  /** Gives the exit code. */
  const end = async (signal: NodeJS.Signals) => {
    child.kill(signal);
    return (await exited)[0];
  };
  onTestFinished(() => end("SIGKILL"));
  await until(
    () => log.includes("Watching") || child.exitCode !== null,
    () => `serve to start; it said ${log}`,
  );
  if (child.exitCode !== null) throw new Error(log);
  return { ui: Ui.of(machine), pid: child.pid, log: () => log, end };
}
