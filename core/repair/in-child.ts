import { delimiter, join } from "node:path";
import { portableEnv } from "../env.ts";
import { releaseClone } from "../git/clone.ts";
import { conflictingFiles } from "../git/conflicts.ts";
import { UNATTENDED } from "../git/git.ts";
import type { GitHub } from "../github/client.ts";
import { type Env, shimsDir, type WatchPaths, watchPaths } from "../paths.ts";
import { type PrRef, prKey } from "../pr.ts";
import { compact, NeverStarted, takeTurn } from "./child-turn.ts";
import { expectModel, type Launcher, startPi } from "./launcher.ts";
import { gatherEvidence, refusalOf } from "./preflight.ts";
import { projectSetup } from "./project.ts";
import { conflictEvidence, repairPrompt } from "./prompt.ts";
import { type Reaper, startReaper } from "./reaper.ts";
import type { ModelChoice, Repairer, RepairJob, Turn } from "./repairer.ts";
import type { Rpc } from "./rpc.ts";
import { ensureSession } from "./session.ts";
import { Tally } from "./tally.ts";
import { cloneWorkspace, type OpenWorkspace } from "./workspace.ts";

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
  space: OpenWorkspace;
  pi: Rpc;
  prompt: string;
}

async function repairEnv({ job, launcher, reaper }: Setting, space: OpenWorkspace): Promise<Env> {
  const { checkout } = space;
  // The launcher may have been somewhere else than in the checkout that is on its PATH.
  const portable = portableEnv(launcher.env, checkout?.path ?? "/");
  const confined = await space.confine(portable, []);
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
  const needsBase = job.blocker === "merge_conflicts";
  const space = await cloneWorkspace({ agentDir, paths }).open({
    facts,
    settings,
    needsBase,
    env: marked,
    signal,
    progress,
    report,
  });
  const { checkout, base } = space;
  const env = await repairEnv(setting, space);
  const project = projectSetup(checkout?.project, env);
  const args = ["--session", paths.session, ...project.flags];
  const start = () =>
    startPi(launcher, { model, cwd: paths.worktree, args, env: { ...env, ...project.env, MERGE_READY_CHILD: "1" } });
  // Pi reads the project's files as it starts, so it starts beside the preflight only if no set-up can change them.
  const early = settings.setupCommand ? undefined : start();
  const conflict = needsBase ? conflictEvidence(await conflictingFiles(space.git, base)) : undefined;
  await space.setUp(env);
  const pi = early ?? start();
  const [evidence] = await Promise.all([conflict ?? gathered, expectModel(pi, model, signal)]);
  return {
    space,
    pi,
    prompt: repairPrompt(job, { place: space.description, base, evidence }),
  };
}

async function runTurn(setting: Setting, { space, pi, prompt }: Ready, signal: AbortSignal): ReturnType<Turn["run"]> {
  const { job, reaper } = setting;
  const { settings, progress } = job;
  const stop = () => pi.stop().then(reaper.reap);
  const tally = new Tally();
  try {
    const ending = await takeTurn(pi, prompt, tally, settings.repairTimeoutMinutes * 60_000, signal);
    // Whatever was cut off must be gone before its effects are read.
    if (ending.end !== "finished") await stop();
    const effects = await space.effects();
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
    release: () => releaseClone(paths, { env: options.launcher()?.env ?? process.env }),
  };
}
