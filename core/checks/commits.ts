import * as z from "zod";
import type { CallOptions, GitHub } from "../github/client.ts";
import { EMPTY_PAGE, PAGE_INFO, PageInfo, readUpTo } from "../github/paging.ts";
import { Query } from "../github/query.ts";
import type { RepoRef } from "../pr.ts";

const Time = z.string().transform(Date.parse);

const CheckNode = z.object({
  databaseId: z.number().nullish(),
  name: z.string(),
  /** Null while a run is unfinished. */
  conclusion: z.string().nullish(),
  /** A commit status has this instead. */
  state: z.string().optional(),
  summary: z.string().nullish(),
  startedAt: Time.nullish(),
  completedAt: Time.nullish(),
  checkSuite: z.object({ workflowRun: z.object({ workflow: z.object({ name: z.string() }) }).nullish() }).nullish(),
});
const Contexts = z.object({ pageInfo: PageInfo, nodes: z.array(CheckNode) });
const Commit = z.object({ committedDate: Time, statusCheckRollup: z.object({ contexts: Contexts }).nullable() });
const CommitReply = z.object({ repository: z.object({ object: Commit.nullable() }) });

/** Times are in epoch ms. */
export interface CommitCheck {
  id?: number;
  name: string;
  result: string;
  summary?: string;
  /** Set for GitHub Actions only. */
  workflow?: string;
  startedAt?: number;
  completedAt?: number;
}

export interface CommitChecks {
  committedAt: number;
  checks: CommitCheck[];
}

/** The first 500 checks on a commit, with the full summary of each. */
export async function readCommitChecks(
  github: GitHub,
  repo: RepoRef,
  oid: string,
  options: CallOptions = {},
): Promise<CommitChecks> {
  let committedAt = 0;
  const read = async (after: string | null) => {
    const query = new Query();
    const fields = `object(oid:${query.bind("GitObjectID!", oid)}){...on Commit{committedDate statusCheckRollup{
      contexts(first:100,after:${query.bind("String", after)}){${PAGE_INFO} nodes{
        ...on CheckRun{databaseId name conclusion summary startedAt completedAt checkSuite{workflowRun{workflow{name}}}}
        ...on StatusContext{name:context state}}}}}}`;
    const text = query.text(query.repository(repo, fields));
    const { object } = (await github.graphql(repo.host, text, query.variables, CommitReply, options)).repository;
    committedAt = object?.committedDate ?? 0;
    return object?.statusCheckRollup?.contexts ?? EMPTY_PAGE;
  };
  const { nodes } = await readUpTo({ noun: "checks", max: 500, read });
  const checks = nodes.map((node) => ({
    id: node.databaseId ?? undefined,
    name: node.name,
    result: node.conclusion ?? node.state ?? "IN_PROGRESS",
    summary: node.summary ?? undefined,
    workflow: node.checkSuite?.workflowRun?.workflow.name,
    startedAt: node.startedAt ?? undefined,
    completedAt: node.completedAt ?? undefined,
  }));
  return { committedAt, checks };
}

const PastNode = z.object({
  oid: z.string(),
  committedDate: Time,
  parents: z.object({ nodes: z.array(z.object({ oid: z.string() })) }),
  statusCheckRollup: z.object({ state: z.string() }).nullable(),
});
const History = z.object({ history: z.object({ nodes: z.array(PastNode) }) });
const HistoryReply = z.object({ repository: z.object({ object: History.nullable() }) });

export interface PastCommit {
  oid: string;
  committedAt: number;
  /** Some check on it has failed, or has yet to end. */
  mayBeRed: boolean;
}

/** Where a branch has pointed, from `tip` backwards: the first parents among its last 100 commits. */
export async function readHistory(github: GitHub, repo: RepoRef, tip: string): Promise<PastCommit[]> {
  const query = new Query();
  const fields = `object(oid:${query.bind("GitObjectID!", tip)}){...on Commit{history(first:100){nodes{
    oid committedDate parents(first:1){nodes{oid}} statusCheckRollup{state}}}}}`;
  const text = query.text(query.repository(repo, fields));
  const { object } = (await github.graphql(repo.host, text, query.variables, HistoryReply)).repository;
  const nodes = new Map(object?.history.nodes.map((node) => [node.oid, node]));
  const commits: PastCommit[] = [];
  for (let node = nodes.get(tip); node; node = nodes.get(node.parents.nodes[0]?.oid ?? "")) {
    const mayBeRed = (node.statusCheckRollup?.state ?? "SUCCESS") !== "SUCCESS";
    commits.push({ oid: node.oid, committedAt: node.committedDate, mayBeRed });
    // A reply in which a commit is its own ancestor must not loop for ever.
    nodes.delete(node.oid);
  }
  return commits;
}

const Comparison = z.object({ merge_base_commit: z.object({ sha: z.string().optional() }) });

/** The newest commit of the base that `head` contains. */
export async function readMergeBase(
  github: GitHub,
  { host, owner, repo }: RepoRef,
  base: string,
  head: string,
): Promise<string | undefined> {
  // Only the first page carries the diff, which can be large.
  const params = { owner, repo, base, head, per_page: 1, page: 2 };
  const route = "GET /repos/{owner}/{repo}/compare/{base}...{head}";
  return (await github.rest(host, route, params, Comparison)).merge_base_commit.sha;
}
