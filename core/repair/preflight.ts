import { headRepoOf, type LocalBranch } from "../git/clone.ts";
import { type Git, GitError } from "../git/git.ts";
import { GitHubFault } from "../github/fault.ts";
import { type Facts, isTemporary } from "../readiness/facts.ts";
import { messageOf, oneLine } from "../text.ts";
import type { Refusal } from "./repairer.ts";

const SIGNING_MS = 20_000;
const MOVED = "The PR's branch has just moved.";

/** A refusal that may pass by itself. Any other error is one that needs the user. */
export class NotYet extends Error {}

export function refusalOf(error: unknown): Refusal {
  const refused = messageOf(error);
  if (error instanceof GitError) {
    const remedy = error.isTemporary ? "" : " Check that git can reach the repository unattended (`gh auth status`).";
    const aboutAccess = /^git (clone|fetch|push|submodule)/.test(refused);
    return { refused: refused.replace(/\.?$/, ".") + (aboutAccess ? remedy : ""), isTemporary: error.isTemporary };
  }
  return { refused, isTemporary: error instanceof NotYet || (error instanceof GitHubFault && isTemporary(error)) };
}

/** Throws if GitHub already says that a fix could not be pushed. */
export function expectPushable(facts: Facts): void {
  const { owner, repo } = headRepoOf(facts);
  if (facts.base.isArchived) throw new Error("The repository is archived, so you cannot push to it.");
  if (facts.head.viewerCanPush) return;
  throw new Error(
    `You cannot push to ${owner}/${repo}, where this PR's branch is. Ask its author to allow edits from maintainers, or to give you write access.`,
  );
}

export async function expectHead(git: Git, { head }: Facts, name = "HEAD"): Promise<void> {
  if ((await git.run("rev-parse", name)) !== head.oid) throw new NotYet(MOVED);
}

/** Tries what the turn will end with, so that a missing key or permission costs no turn. */
async function expectPush({ git, remote }: LocalBranch, { head }: Facts): Promise<void> {
  const flags = ["--dry-run", "--no-verify", "--no-follow-tags", "--recurse-submodules=no"];
  const result = await git.attempt(["push", ...flags, remote, `${head.oid}:refs/heads/${head.name}`], 60_000);
  if (/\[rejected\]/.test(result.stderr)) throw new NotYet(MOVED);
  if (!result.ok) throw new GitError("push", result);
}

async function expectCommit(git: Git, { rules }: Facts): Promise<void> {
  const signs = (await git.ask("config", "--type=bool", "commit.gpgsign")) === "true";
  if (rules.signatures && !signs) {
    throw new Error(
      "The base requires signed commits, and git is not set to sign. Set commit.gpgsign and user.signingkey in your checkout or globally.",
    );
  }
  const args = signs ? ["commit-tree", "-S", "-m", "Signing test", "HEAD^{tree}"] : ["var", "GIT_COMMITTER_IDENT"];
  const { ok, stderr } = await git.attempt(args, SIGNING_MS);
  if (ok) return;
  throw new Error(
    /tell me who you are|identity unknown/i.test(stderr) || !signs
      ? "git does not know who you are. Set user.name and user.email in your checkout or globally."
      : `Commits must be signed, and signing does not work unattended (${oneLine(stderr, 300)}). Unlock the key in its agent.`,
  );
}

/** Throws unless a turn on `local` could end in a commit and a push. */
export async function preflight(local: LocalBranch, facts: Facts): Promise<void> {
  await Promise.all([expectPush(local, facts), expectCommit(local.git, facts)]);
}
