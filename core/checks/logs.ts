import { stripVTControlCharacters } from "node:util";
import * as z from "zod";
import type { CallOptions, GitHub } from "../github/client.ts";
import { Query } from "../github/query.ts";
import type { RepoRef } from "../pr.ts";

const MAX_LINE = 2000;
const TIMESTAMP = /^\d{4}-\d\d-\d\dT[\d:.]+Z ?/;
const CONTROL = /[^\P{Cc}\t]/gu;

/** A log's line as a terminal would leave it, without timestamp or colour. */
export function cleanLine(raw: string): string {
  const line = raw.slice(0, MAX_LINE).replace(TIMESTAMP, "").trimEnd();
  if (line.search(CONTROL) < 0) return line;
  return stripVTControlCharacters(line.slice(line.lastIndexOf("\r") + 1)).replace(CONTROL, "");
}

/** Gives `take` each clean line of a job's log until it returns true. No more than a chunk is held at a time. */
export async function readLog(
  github: GitHub,
  { host, owner, repo }: RepoRef,
  job: number,
  take: (line: string, number: number) => unknown,
  options: CallOptions = {},
): Promise<void> {
  const route = "GET /repos/{owner}/{repo}/actions/jobs/{job}/logs";
  const body = await github.download(host, route, { owner, repo, job }, options);
  const decoder = new TextDecoder();
  let [partial, number] = ["", 0];
  for await (const chunk of body as unknown as AsyncIterable<Uint8Array>) {
    const lines = (partial + decoder.decode(chunk, { stream: true })).split("\n");
    partial = (lines.pop() ?? "").slice(0, MAX_LINE);
    for (const line of lines) if (take(cleanLine(line), ++number) === true) return;
  }
  if (partial) take(cleanLine(partial), ++number);
}

const Job = z.object({ steps: z.array(z.object({ name: z.string(), conclusion: z.string().nullish() })).default([]) });

export async function readFailedSteps(
  github: GitHub,
  { host, owner, repo }: RepoRef,
  job: number,
  options: CallOptions,
): Promise<string[]> {
  const route = "GET /repos/{owner}/{repo}/actions/jobs/{job}";
  const { steps } = await github.rest(host, route, { owner, repo, job }, Job, options);
  return steps.filter(({ conclusion }) => /failure|timed_out|cancelled/.test(conclusion ?? "")).map(({ name }) => name);
}

const Annotation = z.object({
  path: z.string(),
  start_line: z.number().nullish(),
  annotation_level: z.string().nullish(),
  message: z.string().nullish(),
});
export type Annotation = z.infer<typeof Annotation>;

export function readAnnotations(
  github: GitHub,
  { host, owner, repo }: RepoRef,
  id: number,
  options: CallOptions,
): Promise<Annotation[]> {
  const route = "GET /repos/{owner}/{repo}/check-runs/{id}/annotations";
  return github.rest(host, route, { owner, repo, id, per_page: 50 }, z.array(Annotation), options);
}

const CommitCheck = z.object({
  databaseId: z.number().nullish(),
  name: z.string(),
  /** A check run's conclusion or a commit status's state. Null while a run is unfinished. */
  result: z.string().nullish(),
  state: z.string().optional(),
  summary: z.string().nullish(),
  checkSuite: z.object({ workflowRun: z.object({ workflow: z.object({ name: z.string() }) }).nullish() }).nullish(),
});
const PageInfo = z.object({ hasNextPage: z.boolean(), endCursor: z.string().nullable() });
const Contexts = z.object({ pageInfo: PageInfo, nodes: z.array(CommitCheck) });
const Commit = z.object({ committedDate: z.string(), statusCheckRollup: z.object({ contexts: Contexts }).nullable() });
const CommitReply = z.object({ repository: z.object({ object: Commit }) });

export interface CommitChecks {
  /** Epoch ms. */
  committedAt: number;
  checks: { id?: number; name: string; result: string; summary?: string; workflow?: string }[];
}

/** The first 500 checks on a commit, with the full summary of each. */
export async function readCommitChecks(
  github: GitHub,
  repo: RepoRef,
  oid: string,
  options: CallOptions = {},
): Promise<CommitChecks> {
  const found: CommitChecks = { committedAt: 0, checks: [] };
  for (let after: string | null = null, page = 0; page < 5; page++) {
    const query: Query = new Query();
    const fields = `object(oid:${query.bind("GitObjectID!", oid)}){...on Commit{committedDate statusCheckRollup{
      contexts(first:100,after:${query.bind("String", after)}){pageInfo{hasNextPage endCursor} nodes{
        ...on CheckRun{databaseId name result:conclusion summary checkSuite{workflowRun{workflow{name}}}}
        ...on StatusContext{name:context state}}}}}}`;
    const text = query.text(query.repository(repo, fields));
    const { object } = (await github.graphql(repo.host, text, query.variables, CommitReply, options)).repository;
    const contexts = object.statusCheckRollup?.contexts;
    found.committedAt = Date.parse(object.committedDate);
    for (const { databaseId, name, result, state, summary, checkSuite } of contexts?.nodes ?? []) {
      const check = { id: databaseId ?? undefined, name, result: result ?? state ?? "IN_PROGRESS" };
      found.checks.push({ ...check, summary: summary ?? undefined, workflow: checkSuite?.workflowRun?.workflow.name });
    }
    if (!contexts?.pageInfo.hasNextPage) break;
    after = contexts.pageInfo.endCursor;
  }
  return found;
}
