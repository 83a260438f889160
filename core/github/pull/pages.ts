import * as z from "zod";
import type { PrRef } from "../../pr.ts";
import { ACTIONS_APP } from "../../readiness/checks.ts";
import type { CheckRow, Facts, Thread } from "../../readiness/facts.ts";
import { oneLine } from "../../text.ts";
import type { GitHub } from "../client.ts";
import { GitHubFault, graphqlFault, outage } from "../fault.ts";
import { Query } from "../query.ts";
import { reviewsField, rollupField, suitesField, threadsField } from "./fields.ts";
import { Commit, type Context, Contexts, matters, type Page, Reviews, Suites, Threads } from "./schema.ts";

const MAX_ROWS = 2000;

export interface Source {
  github: GitHub;
  ref: PrRef;
  signal?: AbortSignal;
}

type Fields = (query: Query, after: string) => string;

/** What `fields` selects as `owner` under the repository, unless it is misshapen. */
async function follow<T>(source: Source, schema: z.ZodType<T>, fields: (query: Query) => string) {
  const query = new Query();
  const text = query.text(query.repository(source.ref, `owner:${fields(query)}`));
  const { data, errors } = await source.github.partial(source.ref.host, text, query.variables, source);
  const error = errors.find(matters);
  if (error) throw graphqlFault(error);
  return z.object({ repository: z.object({ owner: schema }) }).safeParse(data).data?.repository.owner;
}

/** Follows a connection to its end. `fields` selects it as `list` in a field of the repository. */
async function allOf<T>(
  source: Source,
  noun: string,
  first: Page<T>,
  schema: z.ZodType<Page<T>>,
  fields: Fields,
): Promise<T[]> {
  const Owner = z.object({ list: schema });
  const rows = [...first.nodes];
  for (let page = first; page.pageInfo.hasNextPage; rows.push(...page.nodes)) {
    if (page.totalCount > MAX_ROWS || rows.length >= MAX_ROWS) {
      throw new GitHubFault("refused", `The PR has more than 2,000 ${noun}, which is the limit. Check it on GitHub.`);
    }
    const cursor = page.pageInfo.endCursor;
    if (!page.nodes.length || !cursor) throw outage(`GitHub cut the list of ${noun} short`);
    const next = (await follow(source, Owner, (query) => fields(query, `,after:${query.bind("String!", cursor)}`)))
      ?.list;
    // A page that was promised and comes back empty has lost its rows.
    if (!next?.nodes.length) throw outage(`GitHub cut the list of ${noun} short`);
    page = next;
  }
  return rows;
}

function onPull({ ref }: Source, field: (after: string) => string): Fields {
  return (query, after) => `pullRequest(number:${query.bind("Int!", ref.number)}){list:${field(after)}}`;
}

export async function allThreads(source: Source, first: z.infer<typeof Threads>, openers: boolean): Promise<Thread[]> {
  const fields = onPull(source, (after) => threadsField(after, openers));
  return (await allOf(source, "review threads", first, Threads, fields)).map((thread) => ({
    id: thread.id,
    isResolved: thread.isResolved,
    isOutdated: thread.isOutdated,
    path: oneLine(thread.path),
    line: thread.line ?? thread.originalLine ?? undefined,
    url: linkOf(thread.comments?.nodes[0]?.url),
    isPending: thread.comments?.nodes[0]?.state === "PENDING",
  }));
}

export async function allReviews(source: Source, first: z.infer<typeof Reviews>): Promise<Facts["reviews"]> {
  const reviews = await allOf(source, "reviews", first, Reviews, onPull(source, reviewsField));
  return reviews.map(({ state, url, author }) => ({ state, url: linkOf(url), login: author?.login }));
}

function onCommit(query: Query, oid: string, fields: string): string {
  return `object(oid:${query.bind("GitObjectID!", oid)}){...on Commit{${fields}}}`;
}

export async function commitAt(source: Source, oid: string): Promise<Commit> {
  const commit = await follow(source, Commit, (query) =>
    onCommit(query, oid, `oid ${suitesField("")} ${rollupField("", query.bind("Int!", source.ref.number))}`),
  );
  if (commit?.oid !== oid) throw outage("GitHub has not yet caught up with the last push");
  return commit;
}

/** Pages on the commit's oid, so that a push cannot mix two heads. */
export async function allChecks(source: Source, commit: Commit): Promise<Facts["checks"]> {
  const list = (query: Query, field: string) => onCommit(query, commit.oid, `list:${field}`);
  const [contexts, suites] = await Promise.all([
    allOf(source, "checks", commit.statusCheckRollup, Contexts, (query, after) =>
      list(query, rollupField(after, query.bind("Int!", source.ref.number))),
    ),
    allOf(source, "check suites", commit.checkSuites, Suites, (query, after) => list(query, suitesField(after))),
  ]);
  return {
    rows: contexts.map((row) => toRow(row, source.ref.host)),
    suites: suites.map(({ databaseId: id, workflowRun: run, ...suite }) => ({
      id,
      result: resultOf(suite),
      run: run
        ? {
            id: run.databaseId,
            url: linkOf(run.url),
            event: run.event,
            workflowId: run.workflow.databaseId,
            workflow: run.workflow.name,
          }
        : undefined,
    })),
  };
}

function resultOf({ status, conclusion }: { status: string; conclusion: string | null }): string {
  return status === "COMPLETED" ? (conclusion ?? status) : status;
}

/** Apps choose their own links. Parsing percent-encodes control characters. */
export function linkOf(text?: string | null): string | undefined {
  const url = URL.parse(text ?? "");
  return url && /^https?:$/.test(url.protocol) && url.href.length <= 1000 ? url.href : undefined;
}

function toRow(row: Context, host: string): CheckRow {
  if (row.__typename === "StatusContext") {
    // Actions has another id on every other host.
    const appId = host === "github.com" && row.creator?.login === "github-actions" ? ACTIONS_APP : undefined;
    const { context: name, state: result, isRequired } = row;
    return { name, result, isRequired, appId, url: linkOf(row.targetUrl), summary: row.description ?? undefined };
  }
  return {
    id: row.databaseId,
    name: row.name,
    result: resultOf(row),
    isRequired: row.isRequired,
    url: linkOf(row.detailsUrl),
    summary: row.title ?? undefined,
    suiteId: row.checkSuite.databaseId,
    appId: row.checkSuite.app?.databaseId,
  };
}
