import { ghCredentials, leadsTo, remotesFor, urlStyle } from "../git/access.ts";
import type { Git } from "../git/git.ts";
import { fetchHead, headRepoOf, type LocalBranch, ownRef, trackingRef } from "../git/local.ts";
import { operationIn } from "../git/saved.ts";
import type { RepoRef } from "../pr.ts";
import type { Facts } from "../readiness/facts.ts";
import { oneLine, shortOid } from "../text.ts";
import { expectHead } from "./preflight.ts";

const ELSEWHERE = "or watch with --url, which repairs in a worktree";

export async function branchOf(git: Git): Promise<string | undefined> {
  return (await git.ask("symbolic-ref", "--quiet", "HEAD"))?.replace(/^refs\/heads\//, "");
}

/** Throws unless the user's checkout is on `branch`, with nothing of theirs under way. */
export async function expectClean(git: Git, branch: string): Promise<void> {
  const [gitDir, now, changes] = await Promise.all([
    git.run("rev-parse", "--absolute-git-dir"),
    branchOf(git),
    git.changes(),
  ]);
  const operation = operationIn(gitDir);
  if (operation) throw new Error(`A git ${operation} is under way in this checkout. Finish or abort it, ${ELSEWHERE}.`);
  if (now !== branch) {
    throw new Error(`This checkout has switched from the branch ${oneLine(branch)}. Switch back, ${ELSEWHERE}.`);
  }
  if (!changes.length) return;
  const names = oneLine(changes.slice(0, 3).join(", ")) + (changes.length > 3 ? ", …" : "");
  throw new Error(`This checkout has uncommitted local changes (${names}). Commit or stash them, ${ELSEWHERE}.`);
}

/** The user's checkout, with its remotes for the PR, or plain URLs where it has none. */
export async function openCheckout(own: Git, branch: string, facts: Facts): Promise<LocalBranch> {
  const [remotes, head] = [await remotesFor(own, facts), headRepoOf(facts)];
  const reach = async (repo: RepoRef, toPush: boolean) => {
    const leading = remotes.filter((remote) => leadsTo(remote, repo));
    // A remote can fetch from one repository and push to another.
    const fetched = leading.filter(({ pushes }) => !pushes).map(({ name }) => name);
    const named = leading.find(({ name, pushes }) => pushes === toPush && fetched.includes(name));
    const url = (named ?? leading[0])?.url ?? (await urlStyle(own, remotes, [facts.ref, head]))(repo);
    return { remote: named?.name ?? url, url };
  };
  const [target, base] = await Promise.all([reach(head, true), reach(facts.ref, false)]);
  const git = own.with(ghCredentials(facts.ref.host));
  return { git, branch, ...target, baseRemote: base.remote, base: ownRef(facts, "base"), isShared: true };
}

/** Fast-forwards a clean checkout to the PR's head. Throws if it has commits that the PR lacks. */
export async function catchUp(local: LocalBranch, facts: Facts): Promise<void> {
  const { git, remote, branch } = local;
  const { head } = facts;
  if ((await git.run("rev-parse", "HEAD")) === head.oid) return;
  await expectHead(git, facts, await fetchHead(local, facts));
  if (!(await git.isAncestor("HEAD", head.oid))) {
    throw new Error(
      `This checkout has local commits that the PR's head (${shortOid(head.oid)}) lacks, and a repair would publish them. Push them, ${ELSEWHERE}.`,
    );
  }
  // The user can have done anything during the fetch.
  await expectClean(git, branch);
  await git.run("merge", "--quiet", "--ff-only", "--no-overwrite-ignore", head.oid);
  // This ref moves only after the branch, since `git push --force-with-lease` assumes that the user has its commits.
  const tracking = trackingRef(remote, head.name);
  if (tracking) await git.run("update-ref", tracking, head.oid);
}
