import type { Checkout } from "../git/checkouts.ts";
import { releaseClone, resetClone } from "../git/clone.ts";
import { EditKeeper } from "../git/edits.ts";
import { Git } from "../git/git.ts";
import { fetchBase, type LocalBranch, ownRef } from "../git/local.ts";
import { confinePushes, type Effects, endPushes, readEffects } from "../git/pushes.ts";
import type { Env, WatchPaths } from "../paths.ts";
import type { Facts } from "../readiness/facts.ts";
import type { Settings } from "../settings.ts";
import { branchOf, catchUp, expectClean, openCheckout } from "./own-checkout.ts";
import { expectHead, expectPushable, NotYet, preflight } from "./preflight.ts";
import { setUp } from "./setup.ts";
import { baseToMerge } from "./stack.ts";

interface OpenRequest {
  facts: Facts;
  settings: Settings;
  /** For every git that the workspace runs. It decides the account that fetches and pushes. */
  env: Env;
  signal: AbortSignal;
  progress(text: string): void;
  report(text: string): void;
}

/** The place where a repair works: the PR's clone, or the user's checkout. */
export interface Workspace {
  /**
   * Brings it to the PR's head, saving or refusing other work, and checks that a commit and a push would work.
   * What it throws is a refusal: see `refusalOf`.
   */
  open(request: OpenRequest): Promise<OpenWorkspace>;
  /** The user's checkout follows our own branch update, unless it is in use. Never rejects. */
  follow?(facts: Facts, signal: AbortSignal, env: Env): Promise<void>;
  /** Frees the clone unless it holds work, and then says so. */
  release?(env: Env): Promise<string | undefined>;
}

export interface OpenWorkspace {
  git: Git;
  local: LocalBranch;
  /** What to merge to get the base. Under a squash-merged parent, it is the base with that parent recorded as merged. */
  base: string;
  /** Where the agent is, for the prompt. */
  description: string;
  /** The user's checkout, if this is a clone and they have one. */
  checkout?: Checkout;
  /** Set in the user's checkout, where they can edit during the turn. */
  edits?: EditKeeper;
  /** Runs `setupCommand`, if this is a clone and there is one. */
  setUp(env: Env): Promise<void>;
  /** The last look before the turn. */
  expectUnchanged(): Promise<void>;
  /**
   * The variables to add to `env` for the agent's shell, which also needs the git shim on its PATH. They confine and
   * bound its pushes, and refuse one that adds any of `secrets`.
   */
  confine(env: Env, secrets: string[]): Promise<Env>;
  /** Refuses every later push, and says whether one may still be running. */
  endPushes(): boolean;
  /** What the turn did. It works after a cancellation too. */
  effects(): Promise<Effects>;
}

const IN_CLONE =
  "You are in an isolated worktree of the PR's branch, without its .pi/ and .agents/skills/. Work only here.";
const IN_CHECKOUT =
  "You are in the user's own checkout, on the PR's branch. Switching branch ends this turn. Leave no uncommitted edits of your own, and neither commit nor undo any that the user makes meanwhile.";

function describeClone(fresh: boolean, setupCommand?: string): string {
  if (setupCommand) return `${IN_CLONE} The user's set-up command has run.`;
  const state = fresh ? "no dependencies are installed" : "it has only what an earlier repair installed";
  return `${IN_CLONE} The worktree is fresh: ${state}, so install what you need to verify the fix.`;
}

/** The last steps of opening, and the parts that both workspaces have alike. */
async function opened(local: LocalBranch, facts: Facts, { pushes: log }: WatchPaths) {
  await preflight(local, facts);
  return {
    local,
    git: local.git,
    base: (await baseToMerge(local, facts)).replace(/^refs\/(remotes\/)?/, ""),
    confine: (shellEnv: Env, secrets: string[]) => confinePushes(local, facts, { log, env: shellEnv, secrets }),
    endPushes: () => endPushes(log),
    async effects() {
      const effects = await readEffects(log, facts, facts.head.oid, local.git.env);
      if (!effects) throw new Error("The repair's push log or its folder is gone, so what it pushed is unknown.");
      return effects;
    },
  };
}

export function cloneWorkspace({ agentDir, paths }: { agentDir: string; paths: WatchPaths }): Workspace {
  return {
    async open(request) {
      const { facts, settings, progress } = request;
      expectPushable(facts);
      const { fresh, checkout, local } = await resetClone({ ...request, agentDir, paths });
      const { git } = local;
      // An Allow and the limits are for the head that was read, so a branch that has moved since is not repaired.
      await expectHead(git, facts);
      return {
        ...(await opened(local, facts, paths)),
        checkout,
        description: describeClone(fresh, settings.setupCommand),
        async setUp(env) {
          if (!settings.setupCommand) return;
          progress("Running setupCommand");
          await setUp(git, settings.setupCommand, { env, minutes: settings.repairTimeoutMinutes });
        },
        expectUnchanged: () => expectHead(git, facts),
      };
    },
    release: (env) => releaseClone(paths, { env }),
  };
}

/** The user's checkout around `cwd`, on the branch that it has now. */
export function checkoutWorkspace({ cwd, paths }: { cwd: string; paths: WatchPaths }): Workspace {
  const watched = branchOf(new Git(cwd, process.env));
  const find = async (facts: Facts, env: Env, signal: AbortSignal) => {
    const here = new Git(cwd, env, signal);
    const git = here.at(await here.run("rev-parse", "--show-toplevel"));
    const branch = (await watched) ?? facts.head.name;
    await expectClean(git, branch);
    return openCheckout(git, branch, facts);
  };
  return {
    async open({ facts, env, signal, report }) {
      const local = await find(facts, env, signal);
      const { git, branch } = local;
      expectPushable(facts);
      await catchUp(local, facts);
      await fetchBase(local, facts);
      return {
        ...(await opened(local, facts, paths)),
        description: IN_CHECKOUT,
        edits: new EditKeeper(git, { ref: ownRef(facts, "edits"), log: paths.pushes, report }),
        async setUp() {},
        async expectUnchanged() {
          const [head] = await Promise.all([git.run("rev-parse", "HEAD"), expectClean(git, branch)]);
          if (head !== facts.head.oid) throw new NotYet("This checkout got a new commit just before the repair.");
        },
      };
    },
    async follow(facts, signal, env) {
      try {
        await catchUp(await find(facts, env, signal), facts);
      } catch {
        // A checkout that is in use stays where it is. The next repair's preflight says why.
      }
    },
  };
}
