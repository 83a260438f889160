import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { conflictingFiles } from "../core/git/conflicts.ts";
import { UNATTENDED } from "../core/git/git.ts";
import { watchPaths } from "../core/paths.ts";
import { prKey } from "../core/pr.ts";
import { NeverStarted } from "../core/repair/child-turn.ts";
import { gatherEvidence, refusalOf } from "../core/repair/preflight.ts";
import { conflictEvidence, repairPrompt } from "../core/repair/prompt.ts";
import { startReaper } from "../core/repair/reaper.ts";
import type { Repairer, RepairJob, Turn } from "../core/repair/repairer.ts";
import { NOTHING, Tally } from "../core/repair/tally.ts";
import { checkoutWorkspace, type OpenWorkspace } from "../core/repair/workspace.ts";
import type { App } from "./app.ts";
import { expectLogin } from "./launcher.ts";
import { Runs } from "./runs.ts";

interface Ready {
  job: RepairJob;
  space: OpenWorkspace;
  prompt: string;
}

/** Returns when the session is free and the tree is as it was left, with no pause after the last look. */
async function lastLook(runs: Runs, { space }: Ready, signal: AbortSignal): Promise<void> {
  do {
    await runs.whenFree(signal);
    await space.expectUnchanged();
  } while (!runs.isFree);
  signal.throwIfAborted();
}

async function runTurn(runs: Runs, ready: Ready, signal: AbortSignal): ReturnType<Turn["run"]> {
  const { job, space, prompt } = ready;
  const { facts, settings } = job;
  const [tally, reaper] = [new Tally(), startReaper()];
  let isSent = false;
  try {
    const confined = await space.confine(process.env, []);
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
    const effects = await space.effects();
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
  let workspace: ReturnType<typeof checkoutWorkspace> | undefined;
  const workspaceFor = ({ ref }: RepairJob["facts"]) => {
    workspace ??= checkoutWorkspace({ cwd, paths: watchPaths(app.agentDir, prKey(ref)) });
    return workspace;
  };
  return {
    provider: () => ctx.model?.provider,
    whenFree: (signal) => runs.whenFree(signal),
    async prepare(job, signal) {
      const { facts, blocker } = job;
      try {
        await runs.whenFree(signal);
        const needsBase = blocker === "merge_conflicts";
        const space = await workspaceFor(facts).open({ ...job, env: process.env, needsBase, signal });
        expectLogin(ctx);
        const { git, base, description: place } = space;
        const evidence = needsBase
          ? conflictEvidence(await conflictingFiles(git, base))
          : await gatherEvidence(app.github, job, signal);
        const prompt = repairPrompt(job, { place, base, evidence });
        return { steer: async () => false, run: (cancel) => runTurn(runs, { job, space, prompt }, cancel) };
      } catch (error) {
        signal.throwIfAborted();
        return refusalOf(error);
      }
    },
    async follow(facts, signal) {
      if (runs.isFree) await workspaceFor(facts).follow?.(facts, signal);
    },
  };
}
