import { delimiter, join } from "node:path";
import { portableEnv } from "../env.ts";
import type { Checkout } from "../git/checkouts.ts";
import { releaseWorktree, resetWorktree, type Workspace } from "../git/clone.ts";
import { UNATTENDED } from "../git/git.ts";
import { confinePushes, readEffects } from "../git/pushes.ts";
import type { GitHub } from "../github/client.ts";
import { type Env, shimsDir, type WatchPaths, watchPaths } from "../paths.ts";
import { type PrRef, prKey } from "../pr.ts";
import { compact, NeverStarted, takeTurn } from "./child-turn.ts";
import { expectModel, type Launcher, startPi } from "./launcher.ts";
import { expectHead, expectPushable, gatherEvidence, preflight, refusalOf } from "./preflight.ts";
import { projectSetup } from "./project.ts";
import { repairPrompt } from "./prompt.ts";
import { type Reaper, startReaper } from "./reaper.ts";
import type { ModelChoice, Repairer, RepairJob, Turn } from "./repairer.ts";
import type { Rpc } from "./rpc.ts";
import { ensureSession } from "./session.ts";
import { setUp } from "./setup.ts";
import { Tally } from "./tally.ts";

const UNUSED_MS = 10_000;
const NO_MODEL =
  "Repairs need Pi and a model. Install Pi, sign in with /login, then run `/merge-ready watch-ui` there and restart this watch.";

export interface ChildOptions {
  github: GitHub;
  agentDir: string;
  ref: PrRef;
  launcher(): Launcher | undefined;
  model(): ModelChoice | undefined;
}

interface Setting {
  job: RepairJob;
  launcher: Launcher;
  model: ModelChoice;
  paths: WatchPaths;
  reaper: Reaper;
}

interface Ready {
  space: Workspace;
  pi: Rpc;
  prompt: string;
}

function describePlace(fresh: boolean, setupCommand?: string): string {
  const where =
    "You are in an isolated worktree of the PR's branch, without its .pi/ and .agents/skills/. Work only here.";
  if (setupCommand) return `${where} The user's set-up command has run.`;
  const state = fresh ? "no dependencies are installed" : "it has only what an earlier repair installed";
  return `${where} The worktree is fresh: ${state}, so install what you need to verify the fix.`;
}

async function repairEnv(
  { job, launcher, paths, reaper }: Setting,
  space: Workspace,
  checkout?: Checkout,
): Promise<Env> {
  // The launcher may have been somewhere else than in the checkout that is on its PATH.
  const portable = portableEnv(launcher.env, checkout?.path ?? "/");
  const confined = await confinePushes(space, job.facts, paths.pushes, portable);
  return {
    ...{ ...portable, ...reaper.env, ...UNATTENDED, ...confined },
    PATH: join(shimsDir, "git") + delimiter + portable.PATH,
    MERGE_READY_REPAIR: job.facts.url,
    MERGE_READY_CHECKOUT: checkout?.path,
  };
}

async function getReady({ github, agentDir }: ChildOptions, setting: Setting, signal: AbortSignal): Promise<Ready> {
  const { job, launcher, model, paths, reaper } = setting;
  const { facts, settings, progress, report } = job;
  const gathered = gatherEvidence(github, job, signal);
  const marked = { ...launcher.env, ...reaper.env };
  const { fresh, checkout, ...space } = await resetWorktree({ agentDir, facts, env: marked, signal, progress, report });
  // The user allowed, and the bounds count, one particular head. Nothing is started in any other.
  await expectHead(space.git, facts);
  const env = await repairEnv(setting, space, checkout);
  const project = projectSetup(checkout?.project, env);
  const args = ["--session", paths.session, ...project.flags];
  const start = () =>
    startPi(launcher, { model, cwd: paths.worktree, args, env: { ...env, ...project.env, MERGE_READY_CHILD: "1" } });
  // Pi reads the project's files as it starts, so it starts beside the preflight only if no set-up can change them.
  const early = settings.setupCommand ? undefined : start();
  const base = `origin/${facts.base.name}`;
  const conflict = await preflight(github, space, job, base);
  if (settings.setupCommand) {
    progress("Running setupCommand");
    await setUp(space.git, settings.setupCommand, { env, minutes: settings.repairTimeoutMinutes });
  }
  const pi = early ?? start();
  const [evidence] = await Promise.all([conflict ?? gathered, expectModel(pi, model, signal)]);
  return {
    space,
    pi,
    prompt: repairPrompt(job, { place: describePlace(fresh, settings.setupCommand), base, evidence }),
  };
}

async function runTurn(setting: Setting, { space, pi, prompt }: Ready, signal: AbortSignal): ReturnType<Turn["run"]> {
  const { job, paths, reaper } = setting;
  const { facts, settings, progress } = job;
  const stop = () => pi.stop().then(reaper.reap);
  const tally = new Tally();
  try {
    const ending = await takeTurn(pi, prompt, tally, settings.repairTimeoutMinutes * 60_000, signal);
    // Whatever was cut off must be gone before its effects are read.
    if (ending.end !== "finished") await stop();
    const effects = await readEffects(space, facts, paths.pushes);
    if (ending.end === "finished" && effects.pushed.length && settings.autoCompactRepair) {
      progress("Compacting the session");
      await compact(pi, signal);
    }
    return { ...ending, ...effects, tokens: tally.tokens, cost: tally.cost };
  } catch (error) {
    if (error instanceof NeverStarted) return refusalOf(error);
    throw error;
  } finally {
    await stop();
  }
}

/** Repairs by a headless child of the user's Pi, in the PR's own worktree. */
export function childRepairer(options: ChildOptions): Repairer {
  const paths = watchPaths(options.agentDir, prKey(options.ref));
  return {
    provider: () => options.model()?.provider,
    async prepare(job, signal) {
      const [launcher, model] = [options.launcher(), options.model()];
      if (!launcher || !model) return { refused: NO_MODEL };
      const setting = { job, launcher, model, paths, reaper: startReaper() };
      try {
        expectPushable(job.facts);
        ensureSession(paths);
        const ready = await getReady(options, setting, signal);
        // A turn that was prepared need not be run.
        const unused = setTimeout(setting.reaper.reap, UNUSED_MS).unref();
        signal.addEventListener("abort", setting.reaper.reap);
        return {
          steer: async () => false,
          run(cancel) {
            clearTimeout(unused);
            signal.removeEventListener("abort", setting.reaper.reap);
            return runTurn(setting, ready, cancel);
          },
        };
      } catch (error) {
        await setting.reaper.reap();
        signal.throwIfAborted();
        return refusalOf(error);
      }
    },
    release: () => releaseWorktree(paths, { env: options.launcher()?.env }),
  };
}
