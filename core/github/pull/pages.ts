import * as z from "zod";
import type { PrRef } from "../../pr.ts";
import { ACTIONS_APP } from "../../readiness/checks.ts";
import type { CheckRow, Facts, ReportedChecks, Thread } from "../../readiness/facts.ts";
import { oneLine } from "../../text.ts";
import type { GitHub } from "../client.ts";
import { graphqlFault, outage } from "../fault.ts";
import { EMPTY_PAGE, readAll } from "../paging.ts";
import { Query } from "../query.ts";
import { FIRST_PAGE, reviewsField, rollupField, suitesField, threadsField } from "./fields.ts";
import { Commit, type Context, Contexts, matters, type Page, Reviews, Suites, Threads } from "./schema.ts";

const MAX_ROWS = 2000;

export interface Source {
  github: GitHub;
  ref: PrRef;
  signal?: AbortSignal;
}

/** Where a list is: the field of the repository that holds it, and the list's own field for some paging arguments. */
interface List {
  owner(query: Query, fields: string): string;
  field(query: Query, range: string): string;
}

/** What `fields` selects as `owner` under the repository, unless it is misshapen. */
async function follow<T>(source: Source, schema: z.ZodType<T>, fields: (query: Query) => string) {
  const query = new Query();
  const text = query.text(query.repository(source.ref, `owner:${fields(query)}`));
  const { data, errors } = await source.github.partial(source.ref.host, text, query.variables, source);
  const error = errors.find(matters);
  if (error) throw graphqlFault(error);
  return z.object({ repository: z.object({ owner: schema }) }).safeParse(data).data?.repository.owner;
}

/** Follows a list to its end. Where two pages are left, one request reads both: the second from the list's end. */
function allOf<T>(source: Source, noun: string, first: Page<T>, schema: z.ZodType<Page<T>>, list: List): Promise<T[]> {
  const Owner = z.object({ next: schema, end: schema.optional() });
  const read = async (after: string | null, soFar: T[]) => {
    const beyond = first.totalCount - soFar.length - 100;
    const pages = await follow(source, Owner, (query) => {
      const next = `next:${list.field(query, `${FIRST_PAGE},after:${query.bind("String", after)}`)}`;
      return list.owner(
        query,
        beyond > 0 && beyond <= 100 ? `${next} end:${list.field(query, `last:${beyond}`)}` : next,
      );
    });
    if (!pages?.end) return pages?.next;
    const { next, end } = pages;
    const nodes = [...next.nodes, ...end.nodes];
    // If the list changed meanwhile, its end may not meet the rest, and paging goes on from the front.
    const distinct = new Set([...soFar, ...nodes].map(identityOf)).size;
    const isWhole = distinct === soFar.length + nodes.length && distinct === end.totalCount;
    return isWhole ? { ...EMPTY_PAGE, nodes } : next;
  };
  return readAll({ noun, max: MAX_ROWS, first, read });
}

function identityOf(node: unknown): unknown {
  const { id, databaseId, context, url } = node as Record<string, unknown>;
  return id ?? databaseId ?? context ?? url;
}

function onPull({ ref }: Source, field: (range: string) => string): List {
  return {
    owner: (query, fields) => `pullRequest(number:${query.bind("Int!", ref.number)}){${fields}}`,
    field: (_query, range) => field(range),
  };
}

export async function allThreads(source: Source, first: z.infer<typeof Threads>, openers: boolean): Promise<Thread[]> {
  const fields = onPull(source, (range) => threadsField(range, openers));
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

/** Undefined if the repository has no such commit. */
export async function commitAt(source: Source, oid: string): Promise<Commit | undefined> {
  const { host, number } = source.ref;
  const commit = await follow(source, Commit.nullable(), (query) =>
    onCommit(query, oid, `oid ${suitesField(FIRST_PAGE, host)} ${rollupField(FIRST_PAGE, query.bind("Int!", number))}`),
  );
  if (commit !== null && commit?.oid !== oid) throw outage("GitHub's reply lacks part of the commit");
  return commit ?? undefined;
}

/** Pages on the commit's oid, so that a push cannot mix two heads. */
export async function allChecks(source: Source, commit: Commit): Promise<ReportedChecks> {
  const { host, number } = source.ref;
  const owner = (query: Query, fields: string) => onCommit(query, commit.oid, fields);
  const [contexts, suites] = await Promise.all([
    allOf(source, "checks", commit.statusCheckRollup, Contexts, {
      owner,
      field: (query, range) => rollupField(range, query.bind("Int!", number)),
    }),
    allOf(source, "check suites", commit.checkSuites, Suites, {
      owner,
      field: (_query, range) => suitesField(range, host),
    }),
  ]);
  return {
    rows: contexts.map((row) => toRow(row, host)),
    suites: suites.map(({ databaseId: id, workflowRun: run, ...suite }) => ({
      id,
      result: resultOf(suite),
      run: run
        ? {
            id: run.databaseId,
            url: linkOf(run.url),
            event: run.event,
            attempt: run.runAttempt ?? undefined,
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
