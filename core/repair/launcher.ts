import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import semver from "semver";
import * as z from "zod";
import { within } from "../deadline.ts";
import { findProgram, portableEnv } from "../env.ts";
import { run } from "../exec.ts";
import { makePrivateDir, readJson } from "../files.ts";
import { agentDirOf, type Env, packageRoot, stateDir } from "../paths.ts";
import { messageOf } from "../text.ts";
import { GUARD_COMMAND } from "./agent.ts";
import { NotYet } from "./preflight.ts";
import type { ModelChoice } from "./repairer.ts";
import { Rpc } from "./rpc.ts";

const START_MS = 60_000;
const LOCK_MS = 10_000;
/** The first Pi that knows of trusted projects, and so of `--no-approve`. */
const FIRST_NEW = "0.79.0";

/** How to start the user's Pi again. It holds secrets, so it is kept in memory only. */
export const Launcher = z.object({
  command: z.array(z.string()).min(1),
  /** "old" is @mariozechner/pi-coding-agent, and "new" its successor. */
  line: z.enum(["old", "new"]),
  agentDir: z.string(),
  env: z.record(z.string(), z.string()),
  /** This package's entry file. Absent where Pi has another copy installed, since two copies conflict. */
  extension: z.string().optional(),
  /** What Pi was given as `--api-key`. */
  apiKey: z.object({ provider: z.string(), key: z.string() }).optional(),
});
export type Launcher = z.infer<typeof Launcher>;

export const extensionEntry: string = join(packageRoot, "extension", "merge-ready.ts");

const Manifest = z.object({ name: z.string().endsWith("/pi-coding-agent"), version: z.string() });

/** The version of the Pi package that holds `script`, if one does. */
export function piVersionAt(script: string): string | undefined {
  for (let folder = dirname(script); folder !== dirname(folder); folder = dirname(folder)) {
    const manifest = Manifest.safeParse(readJson(join(folder, "package.json"))).data;
    if (manifest || basename(folder) === "node_modules") return manifest?.version;
  }
  return undefined;
}

interface Start {
  model?: ModelChoice;
  cwd: string;
  args: string[];
  env: Env;
  /** Told of each process as it starts. */
  onSpawn?(pid: number): void;
}

interface Started {
  pi: Rpc;
  /** The model that it has started on, if it has a login for it. Pi itself only warns of a model that it lacks. */
  model?: ModelChoice;
  commands: string[];
  /** auth.json has a login that this Pi did not load. */
  missesLogin: boolean;
}

function spawnPi(launcher: Launcher, { model, cwd, args, env }: Start): Rpc {
  const { command, line, agentDir, extension, apiKey } = launcher;
  const key = apiKey?.provider === model?.provider ? apiKey : undefined;
  const flags = [
    ...(model ? ["--provider", model.provider, "--model", model.id, "--thinking", model.thinking] : []),
    ...(extension ? ["--extension", extension] : []),
    // Trust in a parent folder, such as the home, would extend to the PR's files.
    ...(line === "new" ? ["--no-approve"] : []),
  ];
  return new Rpc([...command, "--mode", "rpc", ...flags, ...args], {
    cwd,
    env: { ...env, PI_CODING_AGENT_DIR: agentDir, MERGE_READY_KEY_FOR: key?.provider },
    secret: key?.key,
  });
}

async function startOnce(launcher: Launcher, start: Start, signal?: AbortSignal): Promise<Started> {
  const pi = spawnPi(launcher, start);
  if (pi.pid) start.onSpawn?.(pi.pid);
  const [{ model, thinkingLevel }, { models }, { commands }] = await within(
    START_MS,
    new NotYet("Pi did not start within a minute"),
    signal,
    (soon) =>
      Promise.all([
        pi.request({ type: "get_state" }, soon),
        pi.request({ type: "get_available_models" }, soon),
        pi.request({ type: "get_commands" }, soon),
      ]),
  ).catch((error) => pi.stop().then(() => Promise.reject(error)));
  const usable = models.find(({ provider, id }) => provider === model?.provider && id === model.id);
  const stored = Object.keys(readJson(join(launcher.agentDir, "auth.json")) ?? {});
  const wanted = stored.filter((name) => !start.model || name === start.model.provider);
  return {
    pi,
    model: usable && { provider: usable.provider, id: usable.id, thinking: thinkingLevel },
    commands: commands.map(({ name }) => name),
    missesLogin: !usable && wanted.some((name) => !models.some(({ provider }) => provider === name)),
  };
}

/** Old Pi waits only 200 ms for the lock on auth.json. While another Pi refreshes a token, it starts with no logins. */
async function startPi(launcher: Launcher, start: Start, signal?: AbortSignal): Promise<Started> {
  const first = await startOnce(launcher, start, signal);
  if (!first.missesLogin) return first;
  await first.pi.stop();
  const lock = join(launcher.agentDir, "auth.json.lock");
  for (let waited = 0; waited < LOCK_MS && existsSync(lock); waited += 100) await sleep(100, undefined, { signal });
  return startOnce(launcher, start, signal);
}

function cannotUse({ provider, id }: ModelChoice, cause: string): string {
  return `A repair's Pi cannot use ${provider}/${id}: ${cause}. It sees only global extensions, models and logins, so set the model up globally (/login), or pick another with /model.`;
}

/** Why this Pi must not be given a repair. */
function faultOf({ model, commands, missesLogin }: Started, wanted: ModelChoice, agentDir: string): Error | undefined {
  if (!commands.includes(GUARD_COMMAND)) {
    return new NotYet(
      `A repair's Pi started without pi-merge-ready's guards, so it was given no work. Check that ${join(agentDir, "settings.json")} is valid JSON, and that this version of the package is the one installed in Pi.`,
    );
  }
  if (missesLogin) {
    return new NotYet(
      `A repair's Pi could not load your login for ${wanted.provider}. Another Pi may be refreshing it. If this lasts, use /login.`,
    );
  }
  if (model?.provider === wanted.provider && model.id === wanted.id) return undefined;
  return new Error(cannotUse(wanted, "it has no such model, or no login for it"));
}

/** Starts a Pi for a repair. Throws the reason unless it has loaded this package's guards, and can use the model. */
export async function startChild(
  launcher: Launcher,
  start: Start & { model: ModelChoice },
  signal?: AbortSignal,
): Promise<Rpc> {
  const env = { ...start.env, MERGE_READY_CHILD: "1" };
  const started = await startPi(launcher, { ...start, env }, signal).catch((error) => {
    if (signal?.aborted || error instanceof NotYet) throw error;
    throw new Error(cannotUse(start.model, messageOf(error).replace(/\.$/, "")));
  });
  const fault = faultOf(started, start.model, launcher.agentDir);
  if (!fault) return started.pi;
  await started.pi.stop();
  throw fault;
}

/** A start with no project and no session, only to ask Pi something. */
function bare({ agentDir, env }: Launcher): Start {
  const cwd = stateDir(agentDir);
  makePrivateDir(cwd);
  return {
    cwd,
    env,
    args: ["--no-session", "--no-skills", "--no-prompt-templates", "--no-themes", "--no-context-files"],
  };
}

/** Throws the reason if a child could not repair with `model`. It starts one Pi, and makes no model call. */
export async function checkLauncher(launcher: Launcher, model: ModelChoice): Promise<void> {
  await (await startChild(launcher, { ...bare(launcher), model })).stop();
}

/** The `pi` on the user's PATH, with its default model if it has a usable one. Throws if that Pi cannot start. */
export async function findLauncher(given: Env): Promise<{ launcher: Launcher; model?: ModelChoice } | undefined> {
  // This also drops what `npm start` puts on PATH, where the package's own development copy of Pi is.
  const env = portableEnv(given, process.cwd());
  const program = findProgram("pi", env);
  if (!program) return undefined;
  // Old Pi prints its version on stderr.
  const asked = () => run(program, ["--version"], { env }).then(({ stdout, stderr }) => stdout + stderr);
  const version = piVersionAt(realpathSync(program)) ?? (await asked());
  const line = semver.lt(semver.coerce(version) ?? FIRST_NEW, FIRST_NEW) ? "old" : "new";
  const launcher: Launcher = { command: [program], line, agentDir: agentDirOf(env), env };
  const { pi, model, commands } = await startPi(launcher, bare(launcher));
  await pi.stop();
  return { launcher: { ...launcher, extension: commands.includes("merge-ready") ? undefined : extensionEntry }, model };
}
