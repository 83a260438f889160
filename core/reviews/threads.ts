import * as z from "zod";
import type { CallOptions, GitHub } from "../github/client.ts";
import { GitHubFault, outage } from "../github/fault.ts";
import { Query } from "../github/query.ts";
import { type PrRef, parsePrUrl, prName } from "../pr.ts";
import { oneLine } from "../text.ts";
import { type Severity, severityOf } from "./severity.ts";

const MAX_PAGES = 50;
const MARK = "<!-- pi-merge-ready:agent -->";
// Some bots open with kilobytes of it, which would crowd out the tag and the text.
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
  /** Posted by `postReply`. */
  isOurs: boolean;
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
  /** The opening comment, then the latest 20 submitted replies. */
  comments: ReviewComment[];
}

export interface Threads {
  /** As GitHub spells it now. */
  ref: PrRef;
  head: string;
  /** The base merges through a queue. */
  hasQueue: boolean;
  /** Set in a native stack: the open PRs that would land with this one. */
  below?: PrRef[];
  threads: ReviewThread[];
}

const COMMENT = "nodes{id body url state viewerDidAuthor author{__typename login}}";
const Comment = z.object({
  id: z.string(),
  body: z.string(),
  url: z.string(),
  state: z.string(),
  viewerDidAuthor: z.boolean(),
  author: z.object({ __typename: z.string(), login: z.string() }).nullable(),
});

const THREAD = `id path line originalLine isResolved isOutdated
  opening:comments(first:1){${COMMENT}} latest:comments(last:20){${COMMENT}}`;
const Thread = z.object({
  id: z.string(),
  path: z.string(),
  line: z.number().nullable(),
  originalLine: z.number().nullable(),
  isResolved: z.boolean(),
  isOutdated: z.boolean(),
  opening: z.object({ nodes: z.array(Comment) }),
  latest: z.object({ nodes: z.array(Comment) }),
});

const STACK = "stack{entries(first:100){nodes{position pullRequest{number state}}}}";
const Entry = z.object({ position: z.number(), pullRequest: z.object({ number: z.number(), state: z.string() }) });

const Pull = z.object({
  url: z.string(),
  headRefOid: z.string(),
  isMergeQueueEnabled: z.boolean(),
  stack: z.object({ entries: z.object({ nodes: z.array(Entry) }) }).nullish(),
  reviewThreads: z.object({
    pageInfo: z.object({ hasNextPage: z.boolean(), endCursor: z.string().nullable() }),
    nodes: z.array(Thread),
  }),
});
const Page = z.object({ repository: z.object({ pullRequest: Pull }) });

function toComment({ author, body, viewerDidAuthor: isViewer }: z.infer<typeof Comment>): ReviewComment {
  const isOurs = isViewer && body.trimEnd().endsWith(MARK);
  const isBot = author?.__typename === "Bot";
  return { author: { login: author?.login, isBot, isViewer }, body: body.replace(METADATA, ""), isOurs };
}

function toThread(node: z.infer<typeof Thread>, prUrl: string): ReviewThread {
  const { id, path, isResolved, isOutdated } = node;
  const [first] = node.opening.nodes;
  const replies = node.latest.nodes.filter((comment) => comment.id !== first?.id && comment.state !== "PENDING");
  const comments = [...node.opening.nodes, ...replies].map(toComment);
  return {
    ...{ id, path, isResolved, isOutdated, comments },
    line: node.line ?? node.originalLine ?? undefined,
    url: first?.url ?? prUrl,
    isPending: first?.state === "PENDING",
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

/** Every thread of a PR, read afresh. Throws rather than give a part. */
export async function readThreads(github: GitHub, asked: PrRef, options: CallOptions = {}): Promise<Threads> {
  const readPage = async (after: string | null, more = "") => {
    const query = new Query();
    const fields = `url headRefOid isMergeQueueEnabled ${more}
      reviewThreads(first:100,after:${query.bind("String", after)}){pageInfo{hasNextPage endCursor} nodes{${THREAD}}}`;
    const text = query.text(query.pullRequest(asked, fields));
    return (await github.graphql(asked.host, text, query.variables, Page, options)).repository.pullRequest;
  };
  const first = await readPage(null, STACK).catch((error) => {
    // GitHub Enterprise Server has no stacks, and rejects the field.
    if (error instanceof GitHubFault && error.message.includes("'stack' doesn't exist")) return readPage(null);
    throw error;
  });
  const pages = [first.reviewThreads];
  for (let page = first.reviewThreads; page.pageInfo.hasNextPage; pages.push(page)) {
    if (pages.length === MAX_PAGES) {
      throw new Error(`${prName(asked)} has more than the ${MAX_PAGES * 100} review threads that can be read.`);
    }
    page = (await readPage(page.pageInfo.endCursor)).reviewThreads;
  }
  const ref = { ...parsePrUrl(first.url), host: asked.host };
  return {
    ref,
    head: first.headRefOid,
    hasQueue: first.isMergeQueueEnabled,
    below: first.stack ? openBelow(ref, first.stack.entries.nodes) : undefined,
    threads: pages.flatMap((page) => page.nodes).map((node) => toThread(node, first.url)),
  };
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
  const body = `${text}\n\n<sub>🤖 Written by a coding agent.</sub>\n${MARK}`;
  const schema = z.object({ reply: z.object({ comment: Comment.pick({ url: true, state: true }) }) });
  const { comment } = (await github.graphql(host, mutation, { id, body }, schema, options)).reply;
  return { url: comment.url, isPending: comment.state === "PENDING" };
}

export async function resolveThread(github: GitHub, host: string, id: string, options: CallOptions): Promise<void> {
  const mutation = "mutation($id:ID!){resolved:resolveReviewThread(input:{threadId:$id}){thread{isResolved}}}";
  const schema = z.object({ resolved: z.object({ thread: z.object({ isResolved: z.literal(true) }) }) });
  await github.graphql(host, mutation, { id }, schema, options);
}

export function placeOf({ path, line }: ReviewThread): string {
  return oneLine(line ? `${path}:${line}` : path);
}

/** Minor and Nitpick only warn, so that a run cannot loop on style. This is no definition of done. */
export function blocksAutomated({ isResolved, isPending, severity }: ReviewThread): boolean {
  return !isResolved && (isPending || (severity !== "Minor" && severity !== "Nitpick"));
}
