// The changes that a watch makes to a PR with no model, apart from merging it, and the reads that go with them.
import * as z from "zod";
import { type PrRef, type RepoRef, repoKey, splitSlug } from "../pr.ts";
import type { Facts } from "../readiness/facts.ts";
import type { GitHub } from "./client.ts";
import { graphqlFault, outage } from "./fault.ts";
import { Query } from "./query.ts";
import { withRetries } from "./retry.ts";

const PULL = "/repos/{owner}/{repo}/pulls/{number}";
const IDS_A_REQUEST = 100;

async function change(
  github: GitHub,
  { ref }: Facts,
  route: string,
  body: object,
  signal?: AbortSignal,
): Promise<void> {
  const { host, ...pull } = ref;
  await github.rest(host, route, { ...pull, ...body }, z.unknown(), { signal });
}

export function updateBranch(github: GitHub, facts: Facts, signal?: AbortSignal): Promise<void> {
  return change(github, facts, `PUT ${PULL}/update-branch`, { expected_head_sha: facts.head.oid }, signal);
}

export function changeBase(github: GitHub, facts: Facts, base: string, signal?: AbortSignal): Promise<void> {
  return change(github, facts, `PATCH ${PULL}`, { base }, signal);
}

export function requestReviews(github: GitHub, facts: Facts, reviewers: string[], signal?: AbortSignal): Promise<void> {
  return change(github, facts, `POST ${PULL}/requested_reviewers`, { reviewers }, signal);
}

export interface AutoMerge {
  method?: string;
  headline?: string;
  body?: string;
}

const text = z
  .string()
  .nullish()
  .transform((value) => value || undefined);
const Armed = z.object({ autoMergeRequest: z.object({ method: text, headline: text, body: text }).nullable() });

/** How auto-merge is armed at this moment, if it is. */
export async function readAutoMerge(
  github: GitHub,
  { ref }: Facts,
  signal?: AbortSignal,
): Promise<AutoMerge | undefined> {
  const query = new Query();
  const fields = query.pullRequest(ref, "autoMergeRequest{method:mergeMethod headline:commitHeadline body:commitBody}");
  const schema = z.object({ repository: z.object({ pullRequest: Armed }) });
  const { repository } = await github.graphql(ref.host, query.text(fields), query.variables, schema, { signal });
  return repository.pullRequest.autoMergeRequest ?? undefined;
}

export async function disarmAutoMerge(github: GitHub, { ref, id }: Facts, signal?: AbortSignal): Promise<void> {
  const mutation = "mutation($id:ID!){disablePullRequestAutoMerge(input:{pullRequestId:$id}){clientMutationId}}";
  await github.graphql(ref.host, mutation, { id }, z.unknown(), { signal });
}

export async function armAutoMerge(github: GitHub, facts: Facts, how: AutoMerge, signal?: AbortSignal): Promise<void> {
  const mutation =
    "mutation($input:EnablePullRequestAutoMergeInput!){enablePullRequestAutoMerge(input:$input){clientMutationId}}";
  const input = {
    ...{ pullRequestId: facts.id, expectedHeadOid: facts.head.oid },
    ...{ mergeMethod: how.method, commitHeadline: how.headline, commitBody: how.body },
  };
  await github.graphql(facts.ref.host, mutation, { input }, z.unknown(), { signal });
}

const Oid = z.object({ oid: z.string() });
const Parents = z.object({ parents: z.object({ nodes: z.array(Oid) }) }).nullable();
const parentsField = (query: Query, oid: string) =>
  `object(oid:${query.bind("GitObjectID!", oid)}){...on Commit{parents(first:3){nodes{oid}}}}`;

export async function readParents(github: GitHub, repo: RepoRef, oid: string, signal?: AbortSignal): Promise<string[]> {
  const query = new Query();
  const fields = query.repository(repo, parentsField(query, oid));
  const schema = z.object({ repository: z.object({ object: Parents }) });
  const { repository } = await github.graphql(repo.host, query.text(fields), query.variables, schema, { signal });
  return repository.object?.parents.nodes.map((parent) => parent.oid) ?? [];
}

/** Whether the head is what a branch update makes of `from`: a merge into it that came with no force push. */
export async function isUpdateOf(
  github: GitHub,
  { ref, head }: Facts,
  from: string,
  signal?: AbortSignal,
): Promise<boolean> {
  const query = new Query();
  const forced = `pullRequest(number:${query.bind("Int!", ref.number)}){timelineItems(last:1,
    itemTypes:[HEAD_REF_FORCE_PUSHED_EVENT]){nodes{...on HeadRefForcePushedEvent{afterCommit{oid}}}}}`;
  const fields = query.repository(ref, `${parentsField(query, head.oid)} ${forced}`);
  const Forced = z.object({ timelineItems: z.object({ nodes: z.array(z.object({ afterCommit: Oid.nullish() })) }) });
  const schema = z.object({ repository: z.object({ object: Parents, pullRequest: Forced }) });
  const { repository } = await github.graphql(ref.host, query.text(fields), query.variables, schema, { signal });
  const parents = repository.object?.parents.nodes ?? [];
  const wasForced = repository.pullRequest.timelineItems.nodes[0]?.afterCommit?.oid === head.oid;
  return parents.length === 2 && parents[0]?.oid === from && !wasForced;
}

export interface Identity {
  prId: string;
  /** As GitHub spells it now. An old name of a repository still leads to it. */
  ref: PrRef;
}

const Named = z.object({ nameWithOwner: z.string(), pullRequest: z.object({ id: z.string() }) });

/** GitHub's id for each PR of one host, or why it gives none. Throws if GitHub cannot be asked. */
export async function identify(github: GitHub, host: string, refs: PrRef[]): Promise<(Identity | Error)[]> {
  if (!refs.length) return [];
  const [now, later] = [refs.slice(0, IDS_A_REQUEST), refs.slice(IDS_A_REQUEST)];
  const query = new Query();
  const fields = now.map((ref, index) => {
    return `p${index}:${query.repository(ref, `nameWithOwner pullRequest(number:${query.bind("Int!", ref.number)}){id}`)}`;
  });
  const { data, errors } = await withRetries(() => github.partial(host, query.text(fields.join(" ")), query.variables));
  const found = now.map((ref, index) => {
    const named = Named.safeParse(data[`p${index}`]).data;
    const error = errors.find(({ path }) => path?.[0] === `p${index}`);
    if (!named) return error ? graphqlFault(error) : outage("GitHub's reply lacks the pull request");
    return { prId: named.pullRequest.id, ref: { ...ref, ...splitSlug(named.nameWithOwner) } };
  });
  return [...found, ...(await identify(github, host, later))];
}

/** Those of `repos` that GitHub now calls by another name. One that it does not know is left out. */
export async function findRenamed(
  github: GitHub,
  host: string,
  repos: RepoRef[],
): Promise<{ from: RepoRef; to: RepoRef }[]> {
  const query = new Query();
  const text = query.text(repos.map((repo, index) => `r${index}:${query.repository(repo, "nameWithOwner")}`).join(" "));
  const { data } = await withRetries(() => github.partial(host, text, query.variables));
  return repos.flatMap((from, index) => {
    const named = Named.pick({ nameWithOwner: true }).safeParse(data[`r${index}`]).data;
    const { owner, repo } = splitSlug(named?.nameWithOwner ?? "");
    return owner && repo && repoKey({ host, owner, repo }) !== repoKey(from) ? { from, to: { host, owner, repo } } : [];
  });
}
