import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, openSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { findProgram, portableEnv } from "../env.ts";
import { readText } from "../files.ts";
import { holderOf, takeLock } from "../lock.ts";
import { agentDirOf, type Env, packageRoot, stateDir } from "../paths.ts";
import { checkLauncher, type Launcher } from "../repair/launcher.ts";
import type { ModelChoice } from "../repair/repairer.ts";
import { oneLine, shellWord } from "../text.ts";
import { type Address, liveAddress, supervisorPaths } from "./address.ts";
import { connect, type Running } from "./client.ts";
import { ownEdition, supersedes } from "./edition.ts";
import { findPi, type Handover, handoverOf, type Start } from "./handover.ts";
import { ensureUi, type Progress } from "./ui.ts";

const START_MS = 90_000;

export interface Launch {
  agentDir: string;
  env: Env;
  /** Leave these out where there is no Pi or no model. The supervisor then keeps those of an earlier launch, if any. */
  launcher?: Launcher;
  model?: ModelChoice;
  /** Labels the page as the demo. */
  simulated?: boolean;
  /** What the user ran for this launch, where that is not the command in Pi. The page names it. */
  command?: string;
  /** Told of what takes more than a moment. */
  progress?: Progress;
}

export interface Launched extends Running {
  /** An "outdated" supervisor is replaced once its repairs have ended. An "outdated_service" waits for a restart. */
  how: "started" | "reused" | "replaced" | "outdated" | "outdated_service";
}

function spawnSupervisor(start: Start, env: Env): ChildProcess {
  const output = openSync(supervisorPaths(start.agentDir).output, "w", 0o600);
  // BUN_BE_BUN makes a Pi that is a Bun binary run a script.
  // Without the flag, Node would grow its young heap to 48 MB or more in a process that mostly waits.
  const [flags, marks] = process.versions.bun ? [[], { BUN_BE_BUN: "1" }] : [["--max-semi-space-size=2"], {}];
  const child = spawn(process.execPath, [...flags, join(packageRoot, "server", "main.mjs"), JSON.stringify(start)], {
    cwd: stateDir(start.agentDir),
    env: { ...env, ...marks } as NodeJS.ProcessEnv,
    detached: true,
    stdio: ["pipe", output, output],
  });
  closeSync(output);
  child.on("error", () => {}).stdin?.on("error", () => {});
  return child;
}

/** Waits until `child` serves, or the supervisor before it has agreed to make way. */
async function awaitAddress(agentDir: string, child: ChildProcess): Promise<Address> {
  const { output, waiting } = supervisorPaths(agentDir);
  const isAlive = () => child.pid && child.exitCode === null && !child.signalCode;
  for (const end = performance.now() + START_MS; isAlive() && performance.now() < end; await sleep(10)) {
    const address = liveAddress(agentDir);
    if (address?.pid === child.pid && address) return address;
    if (address?.retiring && holderOf(waiting)?.pid === child.pid) return address;
  }
  const said = oneLine(readText(output) ?? "", 500) || (isAlive() ? "it took too long" : "it ended without a word");
  child.kill("SIGKILL");
  throw new Error(`The supervisor did not start: ${said}`);
}

async function start(launch: Launch, handover: Handover): Promise<Launched> {
  const { agentDir, simulated = false, command = "/merge-ready watch-ui", progress = () => {} } = launch;
  const { env, launcher, model } = handover;
  const before = liveAddress(agentDir);
  const ui = await ensureUi(agentDir, env, progress);
  const child = spawnSupervisor({ agentDir, ui, edition: ownEdition(), simulated, command, isService: false }, env);
  try {
    // The supervisor loads meanwhile, and changes nothing until it has the handover.
    if (launcher && model) await checkLauncher(launcher, model);
  } catch (error) {
    child.kill("SIGKILL");
    throw error;
  }
  child.stdin?.end(JSON.stringify(handover));
  const address = await awaitAddress(agentDir, child);
  child.unref();
  return { ...connect(address), how: address.retiring ? "outdated" : before ? "replaced" : "started" };
}

/** The supervisor that runs, unless this package should replace it. */
function reusable(agentDir: string): (Launched & { isService?: boolean }) | undefined {
  const address = liveAddress(agentDir);
  if (!address) return undefined;
  const running = { ...connect(address), isService: address.isService };
  if (address.retiring && holderOf(supervisorPaths(agentDir).waiting)) return { ...running, how: "outdated" };
  if (!supersedes(ownEdition(), address.edition)) return { ...running, how: "reused" };
  return address.isService ? { ...running, how: "outdated_service" } : undefined;
}

async function hasModel({ api }: Running): Promise<boolean> {
  return !(await api.watches.list.query()).header.noModel;
}

async function reuse(agentDir: string, handover: Handover): Promise<Launched | undefined> {
  const running = reusable(agentDir);
  // A service keeps its own model and environment, so that it behaves the same after a restart.
  if (running?.how === "reused" && !(running.isService && (await hasModel(running)))) {
    await running.api.supervisor.takeHandover.mutate(handover);
  }
  return running;
}

/** Runs `work` while no other process is starting a supervisor. */
export async function whileLaunching<T>(
  agentDir: string,
  progress: Progress | undefined,
  work: () => Promise<T>,
): Promise<T> {
  for (let tries = 0; ; tries++) {
    const lock = takeLock(supervisorPaths(agentDir).launching, "a launch");
    if ("release" in lock) return work().finally(lock.release);
    if (tries === 60) progress?.(`Waiting for another launch of the watch UI (pid ${lock.holder.pid})…`);
    await sleep(50);
  }
}

/** Starts, reuses or replaces the supervisor of an agent folder. Throws the reason if a repair could not use `model`. */
export async function launchSupervisor(launch: Launch): Promise<Launched> {
  const { agentDir, progress } = launch;
  const handover = handoverOf(launch);
  const reuseOrStart = async () => (await reuse(agentDir, handover)) ?? start(launch, handover);
  return (await reuse(agentDir, handover)) ?? whileLaunching(agentDir, progress, reuseOrStart);
}

/** `merge-ready ui`, which a clone or an install by Pi does not put on the PATH. */
export function shellCommand(env: Env): string {
  const script = shellWord(join(packageRoot, "bin", "merge-ready.mjs"));
  return findProgram("merge-ready", env) ? "merge-ready ui" : `node ${script} ui`;
}

/** A launch from outside Pi. A supervisor that can repair is left as it is; any other gets the `pi` on the PATH. */
export async function launchFromShell(given: Env, progress: Progress): Promise<Launched> {
  const agentDir = agentDirOf(given);
  const running = reusable(agentDir);
  if (running && (running.how !== "reused" || (await hasModel(running)))) return running;
  const env = portableEnv(given, process.cwd());
  const { text, ...pi } = await findPi(env);
  const launched = await launchSupervisor({ agentDir, env, progress, command: shellCommand(env), ...pi });
  progress(text);
  return launched;
}
