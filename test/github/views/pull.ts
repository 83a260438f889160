import type { Comment, Pull, Review, Thread } from "../pull.ts";
import { canBypass, has, mergeStateStatus, opinions, reviewDecision } from "../rules.ts";
import { commitView, rollupView } from "./commit.ts";
import { actor, association, lazy, time, type View, type Viewer } from "./common.ts";
import { refView, repoView } from "./repo.ts";

/** One read of mergeability, which uses up one of `unknownReads`. */
export function mergeability(pull: Pull): { mergeable: string; mergeStateStatus: string } {
  const computing = pull.unknownReads > 0;
  if (computing) pull.unknownReads -= 1;
  if (computing || pull.state !== "OPEN") return { mergeable: "UNKNOWN", mergeStateStatus: "UNKNOWN" };
  return {
    mergeable: pull.override.mergeable ?? (pull.conflicts ? "CONFLICTING" : "MERGEABLE"),
    mergeStateStatus: pull.override.mergeStateStatus ?? mergeStateStatus(pull),
  };
}

function authored(pull: Pull, author: string, at: number, { login }: Viewer): View {
  return {
    author: actor(author),
    authorAssociation: association(pull.repo, author),
    viewerDidAuthor: author === login,
    createdAt: time(at),
    updatedAt: time(at),
    includesCreatedEdit: false,
    reactionGroups: [],
  };
}

export function commentView({ pull, path }: Thread, comment: Comment, viewer: Viewer): View {
  const { id, body, author, at, pending } = comment;
  return {
    id: `PRRC_${id}`,
    databaseId: id,
    url: `${pull.url}#discussion_r${id}`,
    body,
    bodyText: body,
    path,
    diffHunk: "@@ -1 +1 @@",
    state: pending ? "PENDING" : "SUBMITTED",
    ...authored(pull, author, at, viewer),
  };
}

const visible = (thread: Thread, { login }: Viewer) =>
  thread.comments.filter((it) => !it.pending || it.author === login);

export function threadView(thread: Thread, viewer: Viewer): View {
  const { id, pull, path, line, resolved, outdated } = thread;
  const mayResolve = pull.author === viewer.login || pull.repo.canWrite(viewer.login);
  return {
    __typename: "PullRequestReviewThread",
    id,
    path,
    line: outdated ? null : line,
    originalLine: line,
    isResolved: resolved,
    isCollapsed: resolved,
    isOutdated: outdated,
    viewerCanReply: true,
    viewerCanResolve: mayResolve && !resolved,
    viewerCanUnresolve: mayResolve && resolved,
    pullRequest: () => pullView(pull, viewer),
    repository: () => repoView(pull.repo, viewer),
    comments: () => lazy(visible(thread, viewer), (comment) => commentView(thread, comment, viewer)),
  };
}

function reviewFields(pull: Pull, viewer: Viewer): View {
  const view = ({ id, author, state, oid, at }: Review): View => ({
    id: `PRR_${id}`,
    url: `${pull.url}#pullrequestreview-${id}`,
    state,
    body: "",
    submittedAt: state === "PENDING" ? null : time(at),
    authorCanPushToRepository: pull.repo.canWrite(author),
    commit: () => commitView(pull.repo.commit(oid), viewer),
    ...authored(pull, author, at, viewer),
  });
  const seen = pull.reviews.filter((review) => review.state !== "PENDING" || review.author === viewer.login);
  return {
    reviewDecision: () => reviewDecision(pull),
    reviews: ({ states, author }) =>
      seen.filter((it) => (!states || states.includes(it.state)) && it.author === (author ?? it.author)).map(view),
    latestReviews: () => [...new Map(seen.map((review) => [review.author, review])).values()].map(view),
    latestOpinionatedReviews: ({ writersOnly }) => opinions(pull, writersOnly).map(view),
    reviewRequests: () =>
      pull.reviewRequests.map(({ login, team, asCodeOwner = false }) => {
        const { owner } = pull.repo;
        const names = { name: team, slug: team, combinedSlug: `${owner}/${team}`, organization: { login: owner } };
        return { asCodeOwner, requestedReviewer: login ? actor(login) : { __typename: "Team", ...names } };
      }),
    reviewThreads: () => {
      const threads = pull.threads.filter((thread) => visible(thread, viewer).length > 0);
      return lazy(threads, (thread) => threadView(thread, viewer));
    },
  };
}

export function queueEntry(pull: Pull): View | null {
  if (!pull.queued) return null;
  const position = pull.repo.pulls.filter((it) => it.queued).indexOf(pull) + 1;
  return { id: `MQE_${pull.id}`, state: pull.queued, position, enqueuedAt: time(pull.updatedAt) };
}

function mergeFields(pull: Pull, viewer: Viewer): View {
  const { repo, autoMerge, ended, stack } = pull;
  const entry = (member: Pull): View => ({
    position: (stack?.indexOf(member) ?? 0) + 1,
    pullRequest: () => pullView(member, viewer),
  });
  return {
    merged: pull.state === "MERGED",
    mergedAt: pull.state === "MERGED" ? time(ended?.at) : null,
    mergeCommit: () => ended?.mergeOid && commitView(repo.commit(ended.mergeOid), viewer),
    viewerCanMergeAsAdmin: () => canBypass(pull, viewer.login),
    viewerCanUpdateBranch: () => repo.canWrite(viewer.login) && pull.behindBy > 0,
    isMergeQueueEnabled: () => has(pull, "mergeQueue"),
    isInMergeQueue: Boolean(pull.queued),
    mergeQueueEntry: () => queueEntry(pull),
    autoMergeRequest: autoMerge && {
      enabledAt: time(autoMerge.at),
      enabledBy: actor(autoMerge.by),
      mergeMethod: autoMerge.method,
    },
    stack: stack && { number: 1, size: stack.length, baseRefName: stack[0]?.base, entries: lazy(stack, entry) },
    stackEntry: () => stack && entry(pull),
    timelineItems: ({ itemTypes }) =>
      lazy(itemTypes?.includes("REMOVED_FROM_MERGE_QUEUE_EVENT") === false ? [] : pull.ejections, (ejection) => ({
        __typename: "RemovedFromMergeQueueEvent",
        reason: ejection.reason,
        createdAt: time(ejection.at),
        beforeCommit: () => commitView(repo.commit(ejection.oid), viewer),
      })),
  };
}

export function pullView(pull: Pull, viewer: Viewer): View {
  const { repo, headRepo } = pull;
  let read: ReturnType<typeof mergeability> | undefined;
  const merging = (field: "mergeable" | "mergeStateStatus") => () => {
    read ??= mergeability(pull);
    return read[field];
  };
  return {
    __typename: "PullRequest",
    id: pull.id,
    number: pull.number,
    url: pull.url,
    permalink: pull.url,
    title: pull.title,
    body: pull.body,
    state: pull.state,
    closed: pull.state !== "OPEN",
    closedAt: time(pull.ended?.at),
    isDraft: pull.draft,
    ...authored(pull, pull.author, pull.createdAt, viewer),
    updatedAt: time(pull.updatedAt),
    isCrossRepository: headRepo !== repo,
    maintainerCanModify: headRepo !== repo && pull.maintainerCanModify,
    repository: () => repoView(repo, viewer),
    baseRepository: () => repoView(repo, viewer),
    baseRefName: pull.base,
    baseRefOid: pull.baseOid,
    baseRef: () => refView(repo, pull.base, viewer),
    headRepository: () => repoView(headRepo, viewer),
    headRepositoryOwner: actor(headRepo.owner),
    headRefName: pull.branch,
    headRefOid: pull.headOid,
    headRef: () => refView(headRepo, pull.branch, viewer),
    commits: () => lazy(pull.commits, (commit) => ({ commit: commitView(commit, viewer) })),
    statusCheckRollup: () => rollupView(pull.head, viewer),
    ...reviewFields(pull, viewer),
    ...mergeFields(pull, viewer),
    // gh asks for these, and nothing here depends on them.
    ...{ additions: 0, deletions: 0, changedFiles: 0, viewerMergeBodyText: "", viewerMergeHeadlineText: pull.title },
    ...{ assignees: [], assignedActors: [], comments: [], labels: [], projectCards: [], projectItems: [] },
    ...pull.override,
    mergeable: merging("mergeable"),
    mergeStateStatus: merging("mergeStateStatus"),
  };
}
