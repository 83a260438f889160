import { existsSync, lstatSync } from "node:fs";
import { dirname, join } from "node:path";
import { readText } from "../files.ts";
import type { Env } from "../paths.ts";
import { repoKey } from "../pr.ts";
import type { Facts } from "../readiness/facts.ts";
import { oneLine, plural } from "../text.ts";
import { leadsTo } from "./access.ts";
import { listRemotes } from "./branch.ts";
import { checkoutOf } from "./checkouts.ts";
import { Git } from "./git.ts";

const RECENT_MS = 3_600_000;

/** The local branches that stand for the PR's branch, by name or by upstream. */
async function branchesFor(git: Git, { ref, head, base }: Facts): Promise<string[]> {
  const [lines, remotes] = await Promise.all([
    git.list("for-each-ref", "--format=%(refname) %(upstream:remotename) %(upstream:remoteref)", "refs/heads"),
    listRemotes(git.cwd, git.env),
  ]);
  const name = `refs/heads/${head.name}`;
  const isFork = repoKey({ ...ref, ...head.repository }) !== repoKey(ref);
  return lines.flatMap((line) => {
    const [local = "", remote, upstream] = line.split(" ");
    const tracksBase = remotes.some((each) => each.name === remote && leadsTo(each, ref));
    // A fork's branch can have the name of another in the base repository, as `main` does.
    if (isFork && tracksBase && (upstream === name || local === `refs/heads/${base.name}`)) return [];
    return local === name || upstream === name ? [local] : [];
  });
}

/** A deleted file has no time of its own, but its folder has. */
function changedAt(path: string): number {
  try {
    return lstatSync(path).mtimeMs;
  } catch {
    return changedAt(dirname(path));
  }
}

async function hasRecentEdits(git: Git): Promise<boolean> {
  for (const path of await git.changes("no")) {
    const file = join(git.cwd, path);
    if (Math.abs(Date.now() - changedAt(file)) < RECENT_MS) return true;
    if (existsSync(join(file, ".git")) && (await hasRecentEdits(git.at(file)))) return true;
  }
  return false;
}

/** The branch that a work tree is on, or that it is rebasing with HEAD detached. */
async function branchIn(git: Git): Promise<string | undefined> {
  const gitDir = await git.run("rev-parse", "--absolute-git-dir");
  const rebasing = readText(join(gitDir, "rebase-merge/head-name")) ?? readText(join(gitDir, "rebase-apply/head-name"));
  return rebasing?.trim() ?? git.ask("symbolic-ref", "--quiet", "HEAD");
}

async function workIn(git: Git, facts: Facts): Promise<string | undefined> {
  const branches = await branchesFor(git, facts);
  if (!branches.length) return undefined;
  const since = `--max-age=${Math.floor((Date.now() - RECENT_MS) / 1000)}`;
  const [commits, trees] = await Promise.all([
    git.list("rev-list", since, "--ignore-missing", ...branches, "--not", "--remotes", facts.head.oid, "--"),
    git.run("worktree", "list", "--porcelain"),
  ]);
  if (commits.length) return `${plural(commits.length, "unpushed commit")} from the last hour in ${oneLine(git.cwd)}`;
  for (const [, path = ""] of trees.matchAll(/^worktree (.+)$/gm)) {
    const tree = git.at(path);
    const isOnBranch = existsSync(join(path, ".git")) && branches.includes((await branchIn(tree)) ?? "");
    if (isOnBranch && (await hasRecentEdits(tree))) return `uncommitted edits from the last hour in ${oneLine(path)}`;
  }
  return undefined;
}

/**
 * The user's own recent work on the PR's branch, in their checkout or a worktree linked to it, in words that follow
 * "you have". It asks no server and changes nothing. A checkout that git cannot read counts as having none.
 */
export async function userWorkOn(agentDir: string, facts: Facts, env: Env): Promise<string | undefined> {
  const repos = [facts.ref, { ...facts.ref, ...facts.head.repository }];
  for (const path of new Set(repos.map((repo) => checkoutOf(agentDir, repo)?.path))) {
    const work = path && (await workIn(new Git(path, env), facts).catch(() => undefined));
    if (work) return work;
  }
  return undefined;
}
