import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import type { Checkout } from "../git/checkouts.ts";
import { UNATTENDED } from "../git/git.ts";
import { confinePushes, readEffects } from "../git/pushes.ts";
import { releaseWorktree, resetWorktree, type Workspace } from "../git/worktree.ts";
import type { GitHub } from "../github/client.ts";
import { type PrRef, prKey } from "../github/url.ts";
import { type Env, shimsDir } from "../paths.ts";
import type { ModelChoice } from "../watch/record.ts";
import { type WatchPaths, watchPaths } from "../watch/store.ts";
import { compact, takeTurn } from "./child-turn.ts";
import { portableEnv } from "./environment.ts";
import { expectModel, type Launcher, startPi } from "./launcher.ts";
import { expectPushable, gatherEvidence, preflight, refusalOf } from "./preflight.ts";
import { repairPrompt } from "./prompt.ts";
import { type Reaper, startReaper } from "./reaper.ts";
import type { Repairer, RepairJob, Turn } from "./repairer.ts";
import { ensureSession } from "./session.ts";
import { setUp } from "./setup.ts";
import { NOTHING, Tally } from "./tally.ts";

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
  checkout?: Checkout;
  env: Env;
  /** The logs may still be arriving while Pi starts. */
  prompt: Promise<string>;
}

function describePlace(fresh: boolean, setupCommand?: string): string {
  const where = "You are in an isolated worktree of the PR's branch, without its .pi/ folder. Work only here.";
  if (setupCommand) return `${where} The user's set-up command has run.`;
  const state = fresh ? "no dependencies are installed" : "it has only what an earlier repair installed";
  return `${where} The worktree is fresh: ${state}, so install what you need to verify the fix.`;
}

function skillFlags(checkout?: Checkout): string[] {
  const { project } = checkout ?? {};
  const folders = project ? [join(project, ".pi", "skills"), join(project, ".agents", "skills")] : [];
  return folders.filter((folder) => existsSync(folder)).flatMap((folder) => ["--skill", folder]);
}

async function getReady({ github, agentDir }: ChildOptions, setting: Setting, signal: AbortSignal): Promise<Ready> {
  const { job, launcher, paths, reaper } = setting;
  const { facts, settings, progress, report } = job;
  const gathered = gatherEvidence(github, job, signal);
  const marked = { ...launcher.env, ...reaper.env };
  const worktree = await resetWorktree({ agentDir, facts, env: marked, signal, progress, report });
  const { fresh, checkout, ...space } = worktree;
  const base = `origin/${facts.base.name}`;
  const [conflict, confined] = await Promise.all([
    preflight(github, space, job, base),
    confinePushes(space, facts, paths.pushes, launcher.env),
  ]);
  // The launcher may have been somewhere else than in the checkout that is on its PATH.
  const portable = portableEnv(launcher.env, checkout?.path ?? "/");
  const env = {
    ...{ ...portable, ...reaper.env, ...UNATTENDED, ...confined },
    PATH: [join(shimsDir, "git"), join(shimsDir, "gh"), portable.PATH].join(delimiter),
    MERGE_READY_REPAIR: facts.url,
    MERGE_READY_CHECKOUT: checkout?.path,
  };
  if (settings.setupCommand) {
    progress("Running setupCommand");
    await setUp(space.git, settings.setupCommand, { env, minutes: settings.repairTimeoutMinutes });
  }
  const place = describePlace(fresh, settings.setupCommand);
  const prompt = gathered.then((evidence) => repairPrompt(job, { place, base, evidence: conflict ?? evidence }));
  return { space, checkout, env, prompt };
}

async function runTurn(setting: Setting, ready: Ready, signal: AbortSignal): ReturnType<Turn["run"]> {
  const { job, launcher, model, paths, reaper } = setting;
  const { facts, settings, progress } = job;
  const args = ["--session", paths.session, ...skillFlags(ready.checkout)];
  const env = { ...ready.env, MERGE_READY_CHILD: "1" };
  const pi = startPi(launcher, { model, cwd: paths.worktree, args, env });
  const stop = () => pi.stop().then(reaper.reap);
  const tally = new Tally();
  try {
    const [prompt] = await Promise.all([ready.prompt, expectModel(pi, model, signal)]);
    const ending = await takeTurn(pi, prompt, tally, settings.repairTimeoutMinutes * 60_000, signal);
    // Whatever was cut off must be gone before its effects are read.
    if (ending.end !== "finished") await stop();
    const effects = await readEffects(ready.space, facts, paths.pushes);
    if (ending.end === "finished" && effects.pushed.length && settings.autoCompactRepair) {
      progress("Compacting the session");
      await compact(pi, signal);
    }
    return { ...ending, ...effects, tokens: tally.tokens, cost: tally.cost };
  } catch (error) {
    return signal.aborted ? { ...NOTHING, end: "aborted" } : refusalOf(error);
  } finally {
    await stop();
  }
}

/** Repairs by a headless child of the user's Pi, in the PR's own worktree. */
export function childRepairer(options: ChildOptions): Repairer {
  const paths = watchPaths(options.agentDir, prKey(options.ref));
  let reaper: Reaper | undefined;
  return {
    async prepare(job, signal) {
      const [launcher, model] = [options.launcher(), options.model()];
      if (!launcher || !model) return { refused: NO_MODEL };
      // A turn that was prepared need not have been run.
      await reaper?.reap();
      reaper = startReaper();
      const setting = { job, launcher, model, paths, reaper };
      try {
        expectPushable(job.facts);
        ensureSession(paths);
        const ready = await getReady(options, setting, signal);
        signal.addEventListener("abort", setting.reaper.reap);
        return {
          run(cancel) {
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
