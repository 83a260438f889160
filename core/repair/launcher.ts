import { realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import * as z from "zod";
import { within } from "../deadline.ts";
import { findProgram, portableEnv } from "../env.ts";
import { run } from "../exec.ts";
import { makePrivateDir, parseJson, readText } from "../files.ts";
import { agentDirOf, type Env, packageRoot, stateDir } from "../paths.ts";
import { messageOf } from "../text.ts";
import type { ModelChoice } from "./repairer.ts";
import { Rpc } from "./rpc.ts";

const START_MS = 60_000;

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

const Model = z.object({ provider: z.string(), id: z.string() });
const State = z.object({ model: Model.nullish(), thinkingLevel: z.string() });
const Models = z.object({ models: z.array(Model) });
const Commands = z.object({ commands: z.array(z.object({ name: z.string() })) });
const Manifest = z.object({ name: z.string().endsWith("/pi-coding-agent"), version: z.string() });

/** The version of the Pi package that holds `script`, if one does. */
export function piVersionAt(script: string): string | undefined {
  for (let folder = dirname(script); folder !== dirname(folder); folder = dirname(folder)) {
    const manifest = Manifest.safeParse(parseJson(readText(join(folder, "package.json")) ?? "")).data;
    if (manifest || basename(folder) === "node_modules") return manifest?.version;
  }
  return undefined;
}

export interface Start {
  model?: ModelChoice;
  cwd: string;
  args: string[];
  /** In place of the launcher's. */
  env?: Env;
}

export function startPi(launcher: Launcher, { model, cwd, args, env = launcher.env }: Start): Rpc {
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

/** The model that a Pi has started on, if it has a login for it. Pi itself only warns of a model that it lacks. */
async function usableModel(pi: Rpc, signal?: AbortSignal): Promise<ModelChoice | undefined> {
  const [{ model, thinkingLevel }, { models }] = await within(
    START_MS,
    new Error("Pi did not start within a minute"),
    signal,
    (patience) =>
      Promise.all([
        pi.request({ type: "get_state" }, State, patience),
        pi.request({ type: "get_available_models" }, Models, patience),
      ]),
  );
  const usable = models.find(({ provider, id }) => provider === model?.provider && id === model.id);
  return usable && { ...usable, thinking: thinkingLevel };
}

/** Waits for `pi` to start, and throws the reason unless it can use `model`. */
export async function expectModel(pi: Rpc, model: ModelChoice, signal?: AbortSignal): Promise<void> {
  let cause = "it has no such model, or no login for it";
  try {
    const found = await usableModel(pi, signal);
    if (found?.provider === model.provider && found.id === model.id) return;
  } catch (error) {
    signal?.throwIfAborted();
    cause = messageOf(error).replace(/\.$/, "");
  }
  throw new Error(
    `A repair's Pi cannot use ${model.provider}/${model.id}: ${cause}. It sees only global extensions, models and logins, so set the model up globally (/login), or pick another with /model.`,
  );
}

/** Asks something of a Pi that has no project, no session and no status bar. */
async function probe<T>(launcher: Launcher, model: ModelChoice | undefined, ask: (pi: Rpc) => Promise<T>): Promise<T> {
  const cwd = stateDir(launcher.agentDir);
  makePrivateDir(cwd);
  const args = ["--no-session", "--no-skills", "--no-prompt-templates", "--no-themes", "--no-context-files"];
  const pi = startPi(launcher, { model, cwd, args, env: { ...launcher.env, MERGE_READY_CHILD: model && "1" } });
  try {
    return await ask(pi);
  } finally {
    await pi.stop();
  }
}

/** Throws the reason if a child could not use `model`. It starts one Pi, and makes no model call. */
export function checkLauncher(launcher: Launcher, model: ModelChoice): Promise<void> {
  return probe(launcher, model, (pi) => expectModel(pi, model));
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
  const line = /\b0\.([1-6]?\d|7[0-8])\.\d/.test(version) ? "old" : "new";
  const launcher: Launcher = { command: [program], line, agentDir: agentDirOf(env), env };
  return probe(launcher, undefined, async (pi) => {
    const model = await usableModel(pi);
    const { commands } = await pi.request({ type: "get_commands" }, Commands, AbortSignal.timeout(START_MS));
    const installed = commands.some(({ name }) => name === "merge-ready");
    return { launcher: { ...launcher, extension: installed ? undefined : extensionEntry }, model };
  });
}
