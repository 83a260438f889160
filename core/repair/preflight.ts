import { type Git, GitError } from "../git/git.ts";
import { headRepoOf, type LocalBranch } from "../git/local.ts";
import { GitHubFault } from "../github/fault.ts";
import { type Facts, isTemporary } from "../readiness/facts.ts";
import { messageOf, oneLine } from "../text.ts";
import type { Refusal } from "./repairer.ts";

const SIGNING_MS = 20_000;
const PUSH_MS = 120_000;
const MOVED = "The PR's branch has just moved.";

/** A temporary refusal, which the watch tries again. */
export class NotYet extends Error {}

export function refusalOf(error: unknown): Refusal {
  const refused = messageOf(error);
  if (error instanceof GitError) {
    // A temporary fault reaches the user too, if it lasts.
    const remedy = " Check that git can reach the repository unattended (`gh auth status`).";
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

/**
 * Fast-forwards the PR's branch from its head to `commit`. The lease fails if the branch was rewound or deleted meanwhile.
 * It goes to the URL, so that no remote-tracking ref moves, and runs no hook, since nothing has been set up for one.
 */
export async function pushCommit(
  { git, url }: LocalBranch,
  { head }: Facts,
  commit: string,
  ...more: string[]
): Promise<void> {
  const branch = `refs/heads/${head.name}`;
  const flags = [
    ...more,
    "--no-verify",
    "--no-follow-tags",
    "--recurse-submodules=no",
    `--force-with-lease=${branch}:${head.oid}`,
  ];
  const result = await git.attempt(["push", ...flags, url, `${commit}:${branch}`], PUSH_MS);
  if (/\[rejected\]/.test(result.stderr)) throw new NotYet(MOVED);
  if (!result.ok) throw new GitError("push", result);
}

export async function signsCommits(git: Git): Promise<boolean> {
  return (await git.ask("config", "--type=bool", "commit.gpgsign")) === "true";
}

async function expectCommit(git: Git, { rules }: Facts): Promise<void> {
  const signs = await signsCommits(git);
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

/** Tries the commit and the push that a turn ends with, so that a missing key or permission costs no turn. */
export async function preflight(local: LocalBranch, facts: Facts): Promise<void> {
  await Promise.all([pushCommit(local, facts, facts.head.oid, "--dry-run"), expectCommit(local.git, facts)]);
}
