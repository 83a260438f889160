import * as z from "zod";
import { mergeTree } from "../git/conflicts.ts";
import type { Git } from "../git/git.ts";
import { fetchInto, type LocalBranch, ownRef } from "../git/local.ts";
import type { GitHub } from "../github/client.ts";
import { Query } from "../github/query.ts";
import type { Facts } from "../readiness/facts.ts";
import { pushCommit, signsCommits } from "./preflight.ts";
import type { OpenWorkspace } from "./workspace.ts";

// After a squash (or rebase) merge, the base has a copy of the parent PR's changes while this branch still has its
// commits, and git cannot tell that they are the same. A commit with the base's tree, and with both the base and those
// commits as parents, tells it. Merging that commit gives the tree that `git rebase --onto` would.

const PULLS = "nodes{number state headRefOid mergeCommit{oid} commits(first:1){nodes{commit{oid}}}}";
const Commit = z.object({ oid: z.string() });
const Pull = z.object({
  number: z.number(),
  state: z.string(),
  headRefOid: z.string(),
  mergeCommit: Commit.nullish(),
  commits: z.object({ nodes: z.array(z.object({ commit: Commit }).nullable()) }),
});
const Pulls = z.object({ nodes: z.array(Pull.nullable()) });
const Reply = z.object({
  repository: z.object({ recent: Pulls, oldest: z.object({ associatedPullRequests: Pulls }).nullable() }),
});

interface Parent {
  number: number;
  head: string;
  squash: string;
}

/** The merged PRs that have some of the commits in `own`, which is newest first. */
async function mergedSharing(github: GitHub, { ref }: Facts, own: string[], signal?: AbortSignal): Promise<Parent[]> {
  const query = new Query();
  const fields = `recent:pullRequests(states:MERGED,first:50,orderBy:{field:UPDATED_AT,direction:DESC}){${PULLS}}
    oldest:object(oid:${query.bind("GitObjectID!", own.at(-1))}){...on Commit{associatedPullRequests(first:20){${PULLS}}}}`;
  const text = query.text(query.repository(ref, fields));
  const { repository } = await github.graphql(ref.host, text, query.variables, Reply, { signal });
  const recent = repository.recent.nodes.filter((pull) =>
    [pull?.headRefOid, pull?.commits.nodes[0]?.commit.oid].some((oid) => oid && own.includes(oid)),
  );
  const pulls = new Map(
    [...recent, ...(repository.oldest?.associatedPullRequests.nodes ?? [])].map((pull) => [pull?.number, pull]),
  );
  return [...pulls.values()].flatMap((pull) =>
    pull?.state === "MERGED" && pull.mergeCommit
      ? [{ number: pull.number, head: pull.headRefOid, squash: pull.mergeCommit.oid }]
      : [],
  );
}

/** Those of `candidates` whose every change went into `target`, directly or through another of them. */
async function squashedInto(local: LocalBranch, facts: Facts, target: string, candidates: Parent[]): Promise<Parent[]> {
  const { git, baseRemote } = local;
  const found: Parent[] = [];
  for (const parent of candidates) {
    const { number, head, squash } = parent;
    // Once the squash has been merged in, later conflicts are ordinary ones.
    if (!(await git.isAncestor(squash, target)) || (await git.isAncestor(squash, "HEAD"))) continue;
    await fetchInto(git, baseRemote, [`refs/pull/${number}/head`, ownRef(facts, "parent")]);
    const [again, tree] = await Promise.all([mergeTree(git, squash, head), git.run("rev-parse", `${squash}^{tree}`)]);
    if (again?.tree !== tree || again.conflicts.length) continue;
    const others = candidates.filter((other) => other !== parent);
    found.push(parent, ...(await squashedInto(local, facts, head, others)));
  }
  return found;
}

/** A commit that may be pushed, so it is the user's, and signed if theirs are. */
async function commit(git: Git, tree: string, parents: string[], message: string): Promise<string> {
  const flags = [...((await signsCommits(git)) ? ["-S"] : []), ...parents.flatMap((parent) => ["-p", parent])];
  return git.run("commit-tree", ...flags, "-m", message, tree);
}

function recordAsMerged({ git, base }: LocalBranch, shared: string[]): Promise<string> {
  return commit(git, `${base}^{tree}`, [base, ...shared], "Record the squash-merged parent as merged");
}

/** Whether `tree` differs from the base only in files that this PR's own commits changed, or that the base renamed. */
async function hasOnlyOwnChanges(git: Git, recorded: string, tree: string): Promise<boolean> {
  const [changed, own, renamed] = await Promise.all([
    git.list("diff-tree", "-r", "--name-only", "-z", recorded, tree),
    git.list(
      "log",
      "-c",
      "--format=",
      "--name-only",
      "--no-renames",
      "--no-show-signature",
      "-z",
      `${recorded}..HEAD`,
      "--",
    ),
    git.list("diff-tree", "-r", "--name-only", "-z", "--find-renames", "--diff-filter=R", "HEAD", tree),
  ]);
  const expected = new Set([...own, ...renamed]);
  return changed.every((path) => expected.has(path));
}

/** What a turn is to merge: the base, or the commit that `restack` left for it, made again if the base has moved since. */
export async function baseToMerge(local: LocalBranch, facts: Facts): Promise<string> {
  const { git, base } = local;
  const ref = ownRef(facts, "stack");
  const [formerBase, ...shared] = (await git.ask("rev-parse", `${ref}^@`))?.split("\n") ?? [];
  if (!formerBase) return base;
  const [isMerged, ...stillHolds] = await Promise.all([
    git.isAncestor(formerBase, "HEAD"),
    git.isAncestor(formerBase, base),
    ...shared.map((oid) => git.isAncestor(oid, "HEAD")),
  ]);
  if (isMerged || stillHolds.includes(false)) {
    await git.run("update-ref", "-d", ref);
    return base;
  }
  if (formerBase !== (await git.run("rev-parse", base)))
    await git.run("update-ref", ref, await recordAsMerged(local, shared));
  return ref;
}

/**
 * Merges the base into a branch whose parent PR was squash-merged, and pushes the result as `head`. If real conflicts
 * remain it pushes nothing, and from then on the workspace's `base` is a commit that conflicts only in those.
 * Undefined if no such parent is behind the conflict. The work tree is not touched.
 */
export async function restack(
  github: GitHub,
  { local }: OpenWorkspace,
  facts: Facts,
): Promise<{ parent: number; head?: string; conflicts: string[] } | undefined> {
  const { git, base } = local;
  const own = await git.list("rev-list", "--topo-order", `${base}..${facts.head.oid}`, "--");
  if (own.length < 2) return undefined;
  const parents = await squashedInto(local, facts, base, await mergedSharing(github, facts, own, git.signal));
  // A parent can have got more commits after this branch left it. Only those that both have are recorded.
  const forks = await Promise.all(parents.map(({ head }) => git.list("merge-base", "--all", head, facts.head.oid)));
  const shared = own.filter((oid) => forks.flat().includes(oid));
  const parent = parents.find((_, index) => forks[index]?.includes(shared[0] ?? ""))?.number;
  if (parent === undefined) return undefined;

  const recorded = await recordAsMerged(local, shared);
  const merged = await mergeTree(git, facts.head.oid, recorded);
  if (merged?.conflicts.length) {
    await git.run("update-ref", ownRef(facts, "stack"), recorded);
    return { parent, conflicts: merged.conflicts };
  }
  if (!merged || !(await hasOnlyOwnChanges(git, recorded, merged.tree))) return undefined;
  const message = `Merge ${facts.base.name} into ${facts.head.name} after #${parent} was squashed`;
  const head = await commit(git, merged.tree, [facts.head.oid, base], message);
  await pushCommit(local, facts, head);
  return { parent, head, conflicts: [] };
}
