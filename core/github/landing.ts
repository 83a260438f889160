import * as z from "zod";
import { type PrRef, type RepoRef, slugOf } from "../pr.ts";
import type { CallOptions, GitHub } from "./client.ts";
import { GitHubFault } from "./fault.ts";
import { PAGE_INFO, PageInfo, readAll } from "./paging.ts";
import { Query } from "./query.ts";

const MAX_PULLS = 3000;

const Pull = z.object({
  number: z.number(),
  headRefName: z.string(),
  headRefOid: z.string(),
  baseRefName: z.string(),
  isCrossRepository: z.boolean(),
});
export type OpenPull = z.infer<typeof Pull>;

const Page = z.object({
  repository: z.object({
    defaultBranchRef: z.object({ name: z.string() }).nullable(),
    pullRequests: z.object({
      pageInfo: PageInfo,
      nodes: z.array(Pull),
    }),
  }),
});

const Commits = z.object({ commits: z.array(z.object({ sha: z.string() })).default([]) });

/** The open PRs that would count as merged if their head reached `branch`: on the default branch, any of them. */
export async function pullsLandingOn(
  github: GitHub,
  repo: RepoRef,
  branch: string,
  options: CallOptions,
): Promise<OpenPull[]> {
  let isDefault = false;
  const read = async (after: string | null) => {
    const query = new Query();
    const fields = `defaultBranchRef{name} pullRequests(states:OPEN,first:100,after:${query.bind("String", after)}){
      ${PAGE_INFO} nodes{${Object.keys(Pull.shape).join(" ")}}}`;
    const text = query.text(query.repository(repo, fields));
    const { repository } = await github.graphql(repo.host, text, query.variables, Page, options);
    isDefault = repository.defaultBranchRef?.name === branch;
    return repository.pullRequests;
  };
  const pulls = await readAll({ noun: `open pull requests in ${slugOf(repo)}`, max: MAX_PULLS, read });
  // A PR from the branch itself is updated by the change, and not merged.
  return pulls.filter(
    (pull) => (isDefault || pull.baseRefName === branch) && (pull.isCrossRepository || pull.headRefName !== branch),
  );
}

/** The commits in `head` that `base` lacks, up to GitHub's limit of 250. None if either does not exist. */
export async function commitsAhead(
  github: GitHub,
  { host, owner, repo }: RepoRef,
  range: { base: string; head: string },
  options: CallOptions,
): Promise<string[]> {
  try {
    const route = "GET /repos/{owner}/{repo}/compare/{base}...{head}";
    return (await github.rest(host, route, { owner, repo, ...range }, Commits, options)).commits.map(({ sha }) => sha);
  } catch (error) {
    if (error instanceof GitHubFault && error.kind === "not_found") return [];
    throw error;
  }
}

const PullCommits = z.object({ nodes: z.array(z.object({ commit: z.object({ oid: z.string() }) })) });

/** The PR's latest 100 commits. */
export async function readCommits(github: GitHub, ref: PrRef, options: CallOptions): Promise<string[]> {
  const query = new Query();
  const text = query.text(query.pullRequest(ref, "commits(last:100){nodes{commit{oid}}}"));
  const schema = z.object({ repository: z.object({ pullRequest: z.object({ commits: PullCommits }) }) });
  const { repository } = await github.graphql(ref.host, text, query.variables, schema, options);
  return repository.pullRequest.commits.nodes.map(({ commit }) => commit.oid);
}
