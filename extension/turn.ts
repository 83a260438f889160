import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import type { GitHub } from "../core/github/client.ts";
import type { WatchPaths } from "../core/paths.ts";
import type { Agent } from "../core/repair/agent.ts";
import { createRepairer } from "../core/repair/repair.ts";
import type { Repairer } from "../core/repair/repairer.ts";
import { checkoutWorkspace } from "../core/repair/workspace.ts";
import type { App } from "./app.ts";
import { keysOf } from "./guard.ts";
import { expectLogin } from "./launcher.ts";
import { Runs } from "./runs.ts";

const runsOf = new WeakMap<App, Runs>();

/** The user's own Pi. */
function sessionAgent(runs: Runs, ctx: ExtensionContext): Agent {
  return {
    provider: () => ctx.model?.provider,
    env: () => process.env,
    expectModel: () => void expectLogin(ctx),
    whenFree: (signal) => runs.whenFree(ctx, signal),
    isBusy: () => !runs.isFree(ctx),
    start: async ({ url }) => ({
      keys: await keysOf(ctx),
      async take(guards, prompt, tally, signal) {
        // The gate and the tools run in this process, and are stricter in a repair.
        process.env.MERGE_READY_REPAIR = url;
        try {
          await runs.take(ctx, guards, prompt(), tally, signal);
        } finally {
          delete process.env.MERGE_READY_REPAIR;
        }
      },
      steer: (text) => runs.steer(text),
      overflowed: () => runs.guard.overflowed(),
      compact: (tally, signal) => runs.compact(ctx, tally, signal),
    }),
  };
}

/** Repairs by a turn in the user's own session, on the branch that is checked out now. */
export function sessionRepairer(
  app: App,
  ctx: ExtensionContext,
  { github, paths }: { github: GitHub; paths: WatchPaths },
): Repairer {
  const runs = runsOf.get(app) ?? new Runs(app.pi);
  runsOf.set(app, runs);
  const workspace = checkoutWorkspace({ cwd: ctx.cwd, paths });
  return createRepairer({ github, workspace, agent: sessionAgent(runs, ctx) });
}
