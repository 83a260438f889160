import * as z from "zod";
import type { CallOptions, GitHub } from "../github/client.ts";
import { outage } from "../github/fault.ts";
import { EMPTY_PAGE, PAGE_INFO, type Page, PageInfo, readAll } from "../github/paging.ts";
import { Query, withStacks } from "../github/query.ts";
import { type PrRef, parsePrUrl, prName } from "../pr.ts";
import { oneLine } from "../text.ts";
import { type Severity, severityOf } from "./severity.ts";

const MAX_NODES = 5000;
const MARK = "<!-- pi-merge-ready:agent -->";
// Some bots open with kilobytes of HTML comments, which would push the severity and the text past every length limit.
const METADATA = /^(\s*<!--.*?-->)+\s*/s;

export interface Author {
  /** Absent for a deleted account. */
  login?: string;
  isBot: boolean;
  isViewer: boolean;
}

export interface ReviewComment {
  author: Author;
  body: string;
  /** Posted by an agent, through the threads tool. */
  isOurs: boolean;
}

/** When something was said in a review, and about which commit, where GitHub or the text tells. */
export interface Raised {
  at: number;
  commit?: string;
  /** The line of that commit, for a thread. */
  line?: number;
}

export interface ReviewThread {
  id: string;
  path: string;
  line?: number;
  url: string;
  isResolved: boolean;
  isOutdated: boolean;
  /** Part of the viewer's own unsubmitted review. */
  isPending: boolean;
  severity: Severity;
  author: Author;
  raised: Raised;
  resolvedBy?: string;
  /** The opening comment, then the latest 20 submitted replies unless they were left out. */
  comments: ReviewComment[];
}

export interface Threads {
  /** As GitHub spells it now. */
  ref: PrRef;
  id: string;
  head: string;
  /** The base merges through a queue. */
  hasQueue: boolean;
  /** Set in a native stack: the open PRs that would land with this one. */
  below?: PrRef[];
  threads: ReviewThread[];
}

export const COMMENT = "id body url createdAt viewerDidAuthor author{__typename login}";
export const Comment = z.object({
  id: z.string(),
  body: z.string(),
  url: z.string(),
  createdAt: z.string(),
  viewerDidAuthor: z.boolean(),
  author: z.object({ __typename: z.string(), login: z.string() }).nullable(),
});
export const Oid = z.object({ oid: z.string() });

const THREAD = `id path line originalLine isResolved isOutdated resolvedBy{login}
  opening:comments(first:1){nodes{${COMMENT} state originalCommit{oid}}}`;
const REPLIES = `latest:comments(last:20){nodes{${COMMENT} state}}`;
const Reply = Comment.extend({ state: z.string() });
const Thread = z.object({
  id: z.string(),
  path: z.string(),
  line: z.number().nullable(),
  originalLine: z.number().nullable(),
  isResolved: z.boolean(),
  isOutdated: z.boolean(),
  resolvedBy: z.object({ login: z.string() }).nullable(),
  opening: z.object({ nodes: z.array(Reply.extend({ originalCommit: Oid.nullable() })) }),
  latest: z.object({ nodes: z.array(Reply) }).optional(),
});
type Thread = z.infer<typeof Thread>;

/** One of a PR's connections: its field, what to select of each node, and what the nodes are called in a message. */
interface List<T> {
  field: string;
  filter?: string;
  nodes: string;
  schema: z.ZodType<T>;
  noun: string;
}
const OPENINGS = { field: "reviewThreads", nodes: THREAD, schema: Thread, noun: "review threads" };
const THREADS = { ...OPENINGS, nodes: `${THREAD} ${REPLIES}` };

// A request can take the list's last page with its first. That costs as much as the replies do, so it goes in their place.
const LAST_THREADS = `lastThreads:reviewThreads(last:100){totalCount nodes{${THREAD}}}`;
const LastThreads = z.object({ totalCount: z.number(), nodes: z.array(Thread) });

export interface ReadOptions extends CallOptions {
  /** Reads only each thread's opening comment, and up to 200 threads in one request. */
  withoutReplies?: boolean;
}

const STACK = "stack{entries(first:100){nodes{position pullRequest{number state}}}}";
const Entry = z.object({ position: z.number(), pullRequest: z.object({ number: z.number(), state: z.string() }) });

const Pull = z.looseObject({
  id: z.string(),
  url: z.string(),
  headRefOid: z.string(),
  isMergeQueueEnabled: z.boolean(),
  stack: z.object({ entries: z.object({ nodes: z.array(Entry) }) }).nullish(),
  lastThreads: LastThreads.optional(),
});

export function toComment({ author, body, viewerDidAuthor: isViewer }: z.infer<typeof Comment>): ReviewComment {
  const isOurs = isViewer && body.trimEnd().endsWith(MARK);
  const isBot = author?.__typename === "Bot";
  return { author: { login: author?.login, isBot, isViewer }, body: body.replace(METADATA, ""), isOurs };
}

function toThread(node: Thread, prUrl: string): ReviewThread {
  const { id, path, isResolved, isOutdated, originalLine } = node;
  const [first] = node.opening.nodes;
  const replies = (node.latest?.nodes ?? []).filter(
    (comment) => comment.id !== first?.id && comment.state !== "PENDING",
  );
  const comments = [...node.opening.nodes, ...replies].map(toComment);
  return {
    ...{ id, path, isResolved, isOutdated, comments },
    line: node.line ?? originalLine ?? undefined,
    url: first?.url ?? prUrl,
    isPending: first?.state === "PENDING",
    raised: {
      at: first ? Date.parse(first.createdAt) : Date.now(),
      commit: first?.originalCommit?.oid,
      line: originalLine ?? undefined,
    },
    resolvedBy: node.resolvedBy?.login,
    severity: severityOf(comments[0]?.body ?? ""),
    author: comments[0]?.author ?? { isBot: false, isViewer: false },
  };
}

function openBelow(ref: PrRef, entries: z.infer<typeof Entry>[]): PrRef[] {
  const own = entries.find((entry) => entry.pullRequest.number === ref.number);
  if (!own) throw outage(`The stack of ${prName(ref)} could not be read whole`);
  return entries
    .filter(({ position, pullRequest }) => position < own.position && pullRequest.state === "OPEN")
    .map(({ pullRequest }) => ({ ...ref, number: pullRequest.number }));
}

/** The whole list, where its first page and its last meet. Otherwise the first, from which paging goes on. */
function joined(first: Page<Thread>, last?: z.infer<typeof LastThreads>): Page<Thread> {
  const nodes = [...new Map([...first.nodes, ...(last?.nodes ?? [])].map((node) => [node.id, node])).values()];
  return nodes.length === last?.totalCount ? { ...EMPTY_PAGE, nodes } : first;
}

/**
 * A PR's threads, the first page of each of `lists`, and the fields in `extra`, in one request. `allOf` gives one of
 * those lists whole. Both throw rather than give a part.
 */
export async function readWithThreads(
  github: GitHub,
  asked: PrRef,
  { lists = [], extra = "" }: { lists?: List<unknown>[]; extra?: string },
  { withoutReplies, signal }: ReadOptions,
): Promise<Threads & { extra: unknown; allOf<T>(list: List<T>): Promise<T[]> }> {
  const options = { signal, mayBeForbidden: "checkSuites" };
  const read = async (wanted: List<unknown>[], cursor: string | null, more = "") => {
    const query = new Query();
    const after = query.bind("String", cursor);
    const pages = wanted.map(
      ({ field, filter = "", nodes }) => `${field}(first:100,after:${after} ${filter}){${PAGE_INFO} nodes{${nodes}}}`,
    );
    const text = query.text(
      query.pullRequest(asked, `id url headRefOid isMergeQueueEnabled ${more} ${pages.join(" ")}`),
    );
    const schema = z.object({ repository: z.object({ pullRequest: Pull }) });
    return (await github.graphql(asked.host, text, query.variables, schema, options)).repository.pullRequest;
  };
  const threads = withoutReplies ? OPENINGS : THREADS;
  const more = `${extra} ${withoutReplies ? LAST_THREADS : ""}`;
  const first = await withStacks(github, asked.host, (has) =>
    read([threads, ...lists], null, has ? `${more} ${STACK}` : more),
  );
  const allOf = <T>(list: List<T>, complete = (page: Page<T>) => page): Promise<T[]> => {
    const schema = z.object({ pageInfo: PageInfo, nodes: z.array(list.schema) });
    const page = async (after: string | null) => {
      if (after) return schema.safeParse((await read([list], after))[list.field]).data;
      return schema.transform(complete).safeParse(first[list.field]).data;
    };
    return readAll({ noun: list.noun, max: MAX_NODES, read: page });
  };
  const ref = { ...parsePrUrl(first.url), host: asked.host };
  return {
    ref,
    id: first.id,
    head: first.headRefOid,
    hasQueue: first.isMergeQueueEnabled,
    below: first.stack ? openBelow(ref, first.stack.entries.nodes) : undefined,
    threads: (await allOf(threads, (page) => joined(page, first.lastThreads))).map((node) => toThread(node, first.url)),
    extra: first,
    allOf,
  };
}

/** Every thread of a PR, read afresh. Throws rather than give a part. */
export function readThreads(github: GitHub, ref: PrRef, options: ReadOptions = {}): Promise<Threads> {
  return readWithThreads(github, ref, {}, options);
}

/** `text`, marked as an agent's. */
export function signed(text: string): string {
  return `${text}\n\n<sub>🤖 Written by a coding agent.</sub>\n${MARK}`;
}

/** Posts a reply that is marked as an agent's. It is pending if it landed in the viewer's unsubmitted review. */
export async function postReply(
  github: GitHub,
  host: string,
  { id, text }: { id: string; text: string },
  options: CallOptions = {},
): Promise<{ url: string; isPending: boolean }> {
  const mutation = `mutation($id:ID!,$body:String!){
    reply:addPullRequestReviewThreadReply(input:{pullRequestReviewThreadId:$id,body:$body}){comment{url state}}}`;
  const schema = z.object({ reply: z.object({ comment: Reply.pick({ url: true, state: true }) }) });
  const { comment } = (await github.graphql(host, mutation, { id, body: signed(text) }, schema, options)).reply;
  return { url: comment.url, isPending: comment.state === "PENDING" };
}

export async function resolveThread(github: GitHub, host: string, id: string, options: CallOptions): Promise<void> {
  const mutation = "mutation($id:ID!){resolved:resolveReviewThread(input:{threadId:$id}){thread{isResolved}}}";
  const schema = z.object({ resolved: z.object({ thread: z.object({ isResolved: z.literal(true) }) }) });
  await github.graphql(host, mutation, { id }, schema, options);
}

export function placeOf({ path, line }: { path?: string; line?: number }): string {
  if (!path) return "the whole PR";
  return oneLine(line ? `${path}:${line}` : path);
}

/** The automated gate lets Minor and Nitpick pass, so that a watch cannot loop on style. The deliberate gate does not. */
export function blocksAutomated({ isResolved, isPending, severity }: ReviewThread): boolean {
  return !isResolved && (isPending || (severity !== "Minor" && severity !== "Nitpick"));
}
