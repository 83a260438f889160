import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import type { Workspace } from "../core/git/clone.ts";
import { Git, UNATTENDED } from "../core/git/git.ts";
import { confinePushes, readEffects } from "../core/git/pushes.ts";
import { watchPaths } from "../core/paths.ts";
import { prKey } from "../core/pr.ts";
import { NeverStarted } from "../core/repair/child-turn.ts";
import { branchOf, catchUp, expectClean, fetchTip, openCheckout } from "../core/repair/own-checkout.ts";
import { expectPushable, gatherEvidence, NotYet, preflight, refusalOf } from "../core/repair/preflight.ts";
import { repairPrompt } from "../core/repair/prompt.ts";
import { startReaper } from "../core/repair/reaper.ts";
import type { Repairer, RepairJob, Turn } from "../core/repair/repairer.ts";
import { NOTHING, Tally } from "../core/repair/tally.ts";
import type { App } from "./app.ts";
import { expectLogin } from "./launcher.ts";
import { Runs } from "./runs.ts";

const PLACE =
  "You are in the user's own checkout, on the PR's branch. Switching branch ends this turn. Leave no uncommitted edits.";

interface Ready {
  job: RepairJob;
  space: Workspace;
  prompt: string;
}

/** Returns when the session is free and the tree is as it was left, with no pause after the last look. */
async function lastLook(runs: Runs, { job, space }: Ready, signal: AbortSignal): Promise<void> {
  do {
    await runs.whenFree(signal);
    const [head] = await Promise.all([space.git.run("rev-parse", "HEAD"), expectClean(space.git, space.branch)]);
    if (head !== job.facts.head.oid) throw new NotYet("This checkout got a new commit just before the repair.");
  } while (!runs.isFree);
  signal.throwIfAborted();
}

async function runTurn(app: App, runs: Runs, ready: Ready, signal: AbortSignal): ReturnType<Turn["run"]> {
  const { job, space, prompt } = ready;
  const { facts, settings } = job;
  const log = watchPaths(app.agentDir, prKey(facts.ref)).pushes;
  const [tally, reaper] = [new Tally(), startReaper()];
  let isSent = false;
  try {
    const confined = await confinePushes(space, facts, log, process.env);
    await lastLook(runs, ready, signal);
    process.env.MERGE_READY_REPAIR = facts.url;
    isSent = true;
    const ending = await runs
      .take(
        prompt,
        { ...reaper.env, ...UNATTENDED, ...confined },
        tally,
        settings.repairTimeoutMinutes * 60_000,
        signal,
      )
      .finally(() => delete process.env.MERGE_READY_REPAIR);
    if (ending.end !== "finished") await reaper.reap();
    const effects = await readEffects(space, facts, log);
    if (ending.end === "finished" && effects.pushed.length && settings.autoCompactRepair) {
      job.progress("Compacting the session");
      await runs.compact(tally, signal).catch(() => {});
    }
    return { ...ending, ...effects, tokens: tally.tokens, cost: tally.cost };
  } catch (error) {
    if (isSent && !(error instanceof NeverStarted)) throw error;
    return signal.aborted ? { ...NOTHING, end: "aborted" } : refusalOf(error);
  } finally {
    await reaper.spare();
  }
}

/** Repairs by a turn in the user's own session, on the branch that is checked out now. */
export function sessionRepairer(app: App, ctx: ExtensionContext): Repairer {
  const { cwd } = ctx;
  const runs = new Runs(app.pi, ctx);
  const watched = branchOf(new Git(cwd, process.env));
  const open = async (facts: RepairJob["facts"], signal: AbortSignal) => {
    const here = new Git(cwd, process.env, signal);
    const git = here.at(await here.run("rev-parse", "--show-toplevel"));
    const branch = (await watched) ?? facts.head.name;
    await expectClean(git, branch);
    return openCheckout(git, branch, facts);
  };
  return {
    provider: () => ctx.model?.provider,
    whenFree: (signal) => runs.whenFree(signal),
    async prepare(job, signal) {
      const { facts, blocker } = job;
      try {
        await runs.whenFree(signal);
        const space = await open(facts, signal);
        expectPushable(facts);
        expectLogin(ctx);
        const gathered = gatherEvidence(app.github, job, signal);
        await catchUp(space, facts);
        const base = blocker === "merge_conflicts" ? await fetchTip(space.git, space.baseRemote, facts.base.name) : "";
        const evidence = (await preflight(app.github, space, job, base)) ?? (await gathered);
        const prompt = repairPrompt(job, { place: PLACE, base, evidence });
        return { steer: async () => false, run: (cancel) => runTurn(app, runs, { job, space, prompt }, cancel) };
      } catch (error) {
        signal.throwIfAborted();
        return refusalOf(error);
      }
    },
    async follow(facts, signal) {
      try {
        if (runs.isFree) await catchUp(await open(facts, signal), facts);
      } catch {
        // A checkout that is in use stays where it is. The next repair's preflight says why.
      }
    },
  };
}
