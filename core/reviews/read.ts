import * as z from "zod";
import type { GitHub } from "../github/client.ts";
import { outage } from "../github/fault.ts";
import type { PrRef } from "../pr.ts";
import {
  COMMENT,
  Comment,
  Oid,
  type Raised,
  type ReadOptions,
  type ReviewComment,
  readWithThreads,
  type Threads,
  toComment,
} from "./threads.ts";

/** A submitted review, a comment on the PR itself, or the text of a review bot's check. */
export interface Post extends ReviewComment {
  id: string;
  url: string;
  raised: Raised;
  /** Only a review has one. */
  state?: string;
  isCheck?: boolean;
}

export interface PullCommit {
  oid: string;
  authoredAt: number;
  committedAt: number;
  /** False for a merge and for an empty commit. */
  hasOwnChanges: boolean;
}

/** All that has been said on a PR, by anyone. */
export interface Reviews extends Threads {
  /** Oldest first. */
  posts: Post[];
  /** Oldest first. */
  commits: PullCommit[];
  /** The apps that have a 👀 on the PR. */
  eyes: string[];
}

const REVIEWS = {
  field: "reviews",
  noun: "reviews",
  nodes: `${COMMENT} state submittedAt commit{oid}`,
  schema: Comment.extend({ state: z.string(), submittedAt: z.string().nullable(), commit: Oid.nullable() }),
};
const COMMENTS = {
  field: "comments",
  noun: "comments",
  nodes: `${COMMENT} updatedAt`,
  schema: Comment.extend({ updatedAt: z.string() }),
};
const COMMITS = {
  field: "commits",
  noun: "commits",
  nodes: "commit{oid authoredDate committedDate changedFilesIfAvailable parents{totalCount}}",
  schema: z.object({
    commit: Oid.extend({
      authoredDate: z.string(),
      committedDate: z.string(),
      changedFilesIfAvailable: z.number().nullable(),
      parents: z.object({ totalCount: z.number() }),
    }),
  }),
};
const EYES = {
  field: "reactions",
  noun: "reactions",
  filter: "content:EYES",
  nodes: "user{login}",
  schema: z.object({ user: z.object({ login: z.string() }).nullable() }),
};

// Claude lists every finding in its check, even one whose comment GitHub rejected. Other bots' checks only count them.
// A workflow's job can have the same name, and a commit can be reviewed more than once.
const NAME = 'checkName:"Claude Code Review"';
const CHECKS = `oid checkSuites(last:2,filterBy:{${NAME}}){
  nodes{app{slug} checkRuns(last:5,filterBy:{${NAME},checkType:ALL}){nodes{id url text completedAt}}}}`;
const REVIEW_CHECKS = `reviewed:commits(last:20){nodes{commit{${CHECKS}}}}
  replaced:timelineItems(last:5,itemTypes:[HEAD_REF_FORCE_PUSHED_EVENT]){
    nodes{...on HeadRefForcePushedEvent{commit:beforeCommit{${CHECKS}}}}}`;
// What the token may not read is null. It then gets no verdict on the checks either, and so no unattended merge.
const nodesOf = <T>(node: z.ZodType<T>) =>
  z
    .object({ nodes: z.array(node.nullable()) })
    .nullable()
    .transform((list) => list?.nodes.filter((it) => it !== null) ?? []);
const CheckRun = z.object({
  id: z.string(),
  url: z.string(),
  text: z.string().nullable(),
  completedAt: z.string().nullable(),
});
const Suite = z.object({ app: z.object({ slug: z.string() }).nullable(), checkRuns: nodesOf(CheckRun) });
const Commits = nodesOf(z.object({ commit: Oid.extend({ checkSuites: nodesOf(Suite) }).nullish() }));
const ReviewChecks = z
  .object({ reviewed: Commits, replaced: Commits })
  .transform(({ reviewed, replaced }) => [...replaced, ...reviewed].flatMap(({ commit }) => commit ?? []));

function postsInChecks(data: unknown): Post[] {
  const commits = ReviewChecks.safeParse(data).data;
  if (!commits) throw outage("GitHub's reply lacks the review bots' checks");
  return commits.flatMap((commit) =>
    commit.checkSuites.flatMap(({ app, checkRuns }) =>
      checkRuns.flatMap(({ id, url, text: body, completedAt }) => {
        if (!body || !completedAt) return [];
        const author = { login: app?.slug, isBot: true, isViewer: false };
        const raised = { at: Date.parse(completedAt), commit: commit.oid };
        return { id, url, body, author, raised, isOurs: false, isCheck: true };
      }),
    ),
  );
}

/** Reads afresh, in one request unless a list has over 100 entries. Throws rather than give a part. */
export async function readReviews(github: GitHub, ref: PrRef, options: ReadOptions = {}): Promise<Reviews> {
  const wanted = { lists: [REVIEWS, COMMENTS, COMMITS, EYES], extra: REVIEW_CHECKS };
  const { allOf, extra, ...threads } = await readWithThreads(github, ref, wanted, options);
  const toPost = (node: z.infer<typeof Comment>, at: string, commit?: string): Post => ({
    ...toComment(node),
    ...{ id: node.id, url: node.url, raised: { at: Date.parse(at), commit } },
  });
  const reviews = (await allOf(REVIEWS))
    .filter(({ state }) => state !== "PENDING")
    .map((node) => ({ ...toPost(node, node.submittedAt ?? node.createdAt, node.commit?.oid), state: node.state }));
  // Greptile and Qodo rewrite one comment at each review.
  const comments = (await allOf(COMMENTS)).map((node) => toPost(node, node.updatedAt));
  return {
    ...threads,
    posts: [...reviews, ...comments, ...postsInChecks(extra)].sort((a, b) => a.raised.at - b.raised.at),
    commits: (await allOf(COMMITS)).map(({ commit }) => ({
      oid: commit.oid,
      authoredAt: Date.parse(commit.authoredDate),
      committedAt: Date.parse(commit.committedDate),
      hasOwnChanges: commit.parents.totalCount < 2 && commit.changedFilesIfAvailable !== 0,
    })),
    // GitHub gives an app's reaction as a user's. No person's login can have the suffix.
    eyes: (await allOf(EYES)).flatMap(({ user }) => (user?.login.endsWith("[bot]") ? user.login.slice(0, -5) : [])),
  };
}

/** The PR's commits that came after something was raised, and so may have fixed it. */
export function commitsSince(
  commits: PullCommit[],
  { raised, isOutdated }: { raised: Raised; isOutdated?: boolean },
): PullCommit[] {
  const reviewed = commits.findIndex(({ oid }) => raised.commit && oid.startsWith(raised.commit));
  // A rebase gives the commit that caused a finding a new commit date. That date counts only if the lines changed too.
  const isLater = (commit: PullCommit) => (isOutdated ? commit.committedAt : commit.authoredAt) > raised.at;
  return (reviewed < 0 ? commits.filter(isLater) : commits.slice(reviewed + 1)).filter((it) => it.hasOwnChanges);
}
