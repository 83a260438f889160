import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as z from "zod";
import { within } from "../deadline.ts";
import { parseJson, readJson } from "../files.ts";
import type { GitHub } from "../github/client.ts";
import { type Env, expandHome, type WatchPaths } from "../paths.ts";
import {
  type Agent,
  COMPACT_MS,
  type Conversation,
  GUARD_COMMAND,
  type GuardAnswers,
  type GuardQuestion,
  NeverStarted,
  TURN_START_MS,
} from "./agent.ts";
import { type Launcher, startChild } from "./launcher.ts";
import { NotYet } from "./preflight.ts";
import { createRepairer } from "./repair.ts";
import type { ModelChoice, Repairer } from "./repairer.ts";
import { type Rpc, RpcError, type RpcEvent } from "./rpc.ts";
import { ensureSession, setSessionAside } from "./session.ts";
import type { Tally } from "./tally.ts";
import { cloneWorkspace } from "./workspace.ts";

const ANSWER_MS = 60_000;
const ABORT_MS = 2000;
const NO_MODEL =
  "Repairs need Pi and a model. Install Pi, sign in with /login, then run `/merge-ready watch-ui` there and restart this watch.";

const text = z.string().optional().catch(undefined);
const PiSettings = z.object({ shellCommandPrefix: text, shellPath: text, skills: z.array(z.string()).catch([]) });

interface ChildOptions {
  github: GitHub;
  agentDir: string;
  paths: WatchPaths;
  launcher(): Launcher | undefined;
  model(): ModelChoice | undefined;
}

/** What gives a child the skills and the shell that Pi has in `project`, the user's trusted checkout. */
function projectSetup(project: string | undefined, env: Env): { flags: string[]; env: Env } {
  if (!project) return { flags: [], env: {} };
  const folder = join(project, ".pi");
  const settings = PiSettings.safeParse(readJson(join(folder, "settings.json"))).data;
  const { shellCommandPrefix, shellPath, skills = [] } = settings ?? {};
  const paths = ["skills", "../.agents/skills", ...skills].map((path) => resolve(folder, expandHome(path, env)));
  return {
    flags: paths.filter((path) => existsSync(path)).flatMap((path) => ["--skill", path]),
    env: {
      MERGE_READY_SHELL_PREFIX: shellCommandPrefix,
      MERGE_READY_SHELL_PATH: shellPath && expandHome(shellPath, env),
    },
  };
}

/** Asks this package's extension in the child. `startChild` has seen the command, so the text cannot reach a model. */
async function askGuard<Question extends GuardQuestion>(
  pi: Rpc,
  question: Question,
  signal?: AbortSignal,
): Promise<GuardAnswers[Question["type"]]> {
  const silence = new NotYet("The guards in a repair's Pi did not answer, so it was given no work.");
  let answer: unknown;
  const listen = (event: RpcEvent) => {
    if (event.type !== "extension_ui_request" || !event.message?.startsWith(`${GUARD_COMMAND} `)) return;
    answer = parseJson(event.message.slice(GUARD_COMMAND.length));
  };
  pi.on("event", listen);
  const message = `/${GUARD_COMMAND} ${JSON.stringify(question)}`;
  await within(ANSWER_MS, silence, signal, (soon) => pi.request({ type: "prompt", message }, soon))
    .catch((error) => Promise.reject(pi.gone.aborted ? new NotYet(error.message) : error))
    .finally(() => pi.off("event", listen));
  if (answer === undefined) throw silence;
  return answer as GuardAnswers[Question["type"]];
}

/** Whether a run follows `event`, if it says. Pi sends `agent_end` before each retry too. */
function promisesMore(event: RpcEvent): boolean | undefined {
  if (event.type === "agent_start" || event.type === "auto_retry_start") return true;
  if ("willRetry" in event && event.willRetry) return true;
  if (event.type === "agent_end" || event.type === "agent_settled") return false;
  return event.type === "auto_retry_end" && !event.success ? false : undefined;
}

/** Sends the prompt, and waits for Pi to be done with it. */
async function converse(pi: Rpc, message: string, tally: Tally, signal: AbortSignal): Promise<void> {
  let [started, more] = [false, true];
  pi.on("event", (event) => {
    if (event.type === "message_end") tally.add(event.message);
    if (event.type === "agent_end") tally.endRun(event.messages);
    if (event.type === "compaction_end") tally.bill(event.result);
    if (event.type === "agent_start") started = true;
    more = promisesMore(event) ?? more;
  });
  await pi.request({ type: "prompt", message }, signal);
  if (!started) await within(TURN_START_MS, new NeverStarted(), signal, (soon) => pi.next(() => started, soon));
  for (;;) {
    while (more) await pi.next(() => !more, signal);
    // Old Pi has no event for the true end. By the time that it answers this, it has announced any retry.
    const { isStreaming, isCompacting } = await pi.request({ type: "get_state" }, signal);
    if (!more && !isStreaming && !isCompacting) return;
    await sleep(50, undefined, { signal });
  }
}

function conversationWith(pi: Rpc, keys: string[], reap: () => Promise<void>): Conversation {
  return {
    keys,
    async take(guards, prompt, tally, signal) {
      await askGuard(pi, { type: "arm", guards }, signal);
      try {
        await converse(pi, prompt(), tally, signal);
      } catch (error) {
        // Pi turns a prompt down when it finds no login for the model.
        if (error instanceof RpcError) return tally.fail(error.message);
        // This lets Pi record the end in its session, so that the next repair resumes a whole one.
        await pi.request({ type: "abort" }, AbortSignal.timeout(ABORT_MS)).catch(() => {});
        throw error;
      }
    },
    steer: (message) => void pi.request({ type: "steer", message }, pi.gone).catch(() => {}),
    overflowed: () => askGuard(pi, { type: "overflowed" }),
    async compact(_tally, signal) {
      await within(COMPACT_MS, new Error("timeout"), signal, (soon) => pi.request({ type: "compact" }, soon));
    },
    close: () => pi.stop().then(reap),
  };
}

/** A headless child of the user's Pi, which resumes the PR's own session. */
function childAgent(options: ChildOptions): Agent {
  const { paths } = options;
  const chosen = () => {
    const [launcher, model] = [options.launcher(), options.model()];
    if (!launcher || !model) throw new Error(NO_MODEL);
    return { launcher, model };
  };
  return {
    provider: () => options.model()?.provider,
    env: () => options.launcher()?.env ?? process.env,
    expectModel: () => void chosen(),
    async start({ space, env, reaper, freshSession }, signal) {
      const { launcher, model } = chosen();
      if (freshSession) setSessionAside(paths);
      const project = projectSetup(space.checkout?.project, env);
      const args = ["--session", ensureSession(paths).path, ...project.flags];
      const start = { model, cwd: space.git.cwd, args, env: { ...env, ...project.env }, onSpawn: reaper.add };
      const pi = await startChild(launcher, start, signal);
      return conversationWith(pi, await askGuard(pi, { type: "keys" }, signal), reaper.reap);
    },
  };
}

/** Repairs by a headless child of the user's Pi, in the PR's own clone. */
export function childRepairer(options: ChildOptions): Repairer {
  const { github, agentDir, paths } = options;
  return createRepairer({ github, workspace: cloneWorkspace({ agentDir, paths }), agent: childAgent(options) });
}
