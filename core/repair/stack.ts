import * as z from "zod";
import { conflictingFiles } from "../git/conflicts.ts";
import type { Git } from "../git/git.ts";
import type { GitHub } from "../github/client.ts";
import { Query } from "../github/query.ts";
import type { Env } from "../paths.ts";
import type { Facts } from "../readiness/facts.ts";
import type { OpenWorkspace } from "./workspace.ts";

const MERGED = "nodes{number state headRefOid mergeCommit{oid}}";
const Pull = z.object({
  number: z.number(),
  state: z.string(),
  headRefOid: z.string(),
  mergeCommit: z.object({ oid: z.string() }).nullish(),
});
const Pulls = z.object({ nodes: z.array(Pull.nullable()) });
const Reply = z.object({
  repository: z.object({ recent: Pulls, oldest: z.object({ associatedPullRequests: Pulls }).nullable() }),
});

/** Recently merged PRs, and those that share this PR's oldest commit. */
async function readMerged(github: GitHub, { ref }: Facts, oldest: string, signal?: AbortSignal) {
  const query = new Query();
  const fields = `recent:pullRequests(states:MERGED,first:50,orderBy:{field:UPDATED_AT,direction:DESC}){${MERGED}}
    oldest:object(oid:${query.bind("GitObjectID!", oldest)}){...on Commit{associatedPullRequests(first:20){${MERGED}}}}`;
  const text = query.text(query.repository(ref, fields));
  const { repository } = await github.graphql(ref.host, text, query.variables, Reply, { signal });
  const pulls = [...(repository.oldest?.associatedPullRequests.nodes ?? []), ...repository.recent.nodes];
  const shares = new Set(repository.oldest?.associatedPullRequests.nodes.map((pull) => pull?.number));
  return pulls.flatMap((pull) => (pull?.state === "MERGED" ? [{ ...pull, shares: shares.has(pull.number) }] : []));
}

/**
 * The PR that this one was stacked on, if its squash (or rebase) merge is behind the conflict in `files`.
 * This branch then still carries the parent's commits, up to `tip`, while the base has a copy of their changes.
 */
async function squashedParent(
  github: GitHub,
  git: Git,
  facts: Facts,
  { base, files }: { base: string; files: string[] },
): Promise<{ number: number; tip?: string } | undefined> {
  const own = await git.list("rev-list", "--topo-order", `${base}..HEAD`, "--");
  const oldest = own.at(-1);
  if (!oldest || own.length < 2) return undefined;
  for (const { number, headRefOid, mergeCommit, shares } of await readMerged(github, facts, oldest, git.signal)) {
    const tip = own.includes(headRefOid) ? headRefOid : undefined;
    if (!tip && !shares) continue;
    // Once the squash has been merged in, later conflicts are ordinary ones.
    if (mergeCommit && (await git.isAncestor(mergeCommit.oid, "HEAD"))) continue;
    const range = `${base}..${tip ?? oldest}`;
    const touched = await git.list("log", "--format=", "--name-only", "--no-renames", "-z", range, "--");
    if (files.some((file) => touched.includes(file))) return { number, tip };
  }
  return undefined;
}

/** Undefined if no squash-merged parent is behind the conflict. `space` must have been opened with `needsBase`. */
export async function restack(
  github: GitHub,
  { git, base }: OpenWorkspace,
  facts: Facts,
  _env: Env,
): Promise<{ parent: number; head?: string; conflicts: string[] } | undefined> {
  const files = await conflictingFiles(git, base);
  const parent = await squashedParent(github, git, facts, { base, files });
  return parent && { parent: parent.number, conflicts: files };
}
