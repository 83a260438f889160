import { countLines } from "../history.ts";
import type { Comment, Pull, Review, ReviewRequest, Thread } from "../pull.ts";
import { canBypass, has, mergeStateStatus, opinions, reviewDecision } from "../rules.ts";
import { commitView, rollupView } from "./commit.ts";
import { actor, association, lazy, time, type View, type Viewer } from "./common.ts";
import { refView, repoView } from "./repo.ts";
import { timelineItems } from "./timeline.ts";

const REACTIONS = ["THUMBS_UP", "THUMBS_DOWN", "LAUGH", "HOORAY", "CONFUSED", "HEART", "ROCKET", "EYES"];
const CHANGE_TYPES = { added: "ADDED", modified: "MODIFIED", removed: "DELETED" };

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

function written(pull: Pull, comment: Comment, viewer: Viewer): View {
  const { id, body, author, at, editedAt, minimized = false } = comment;
  return {
    ...authored(pull, author, at, viewer),
    databaseId: id,
    body,
    bodyText: body,
    publishedAt: time(at),
    updatedAt: time(editedAt ?? at),
    lastEditedAt: time(editedAt),
    isMinimized: minimized,
    commit: () => commitView(pull.repo.commit(comment.oid), viewer),
    pullRequest: () => pullView(pull, viewer),
  };
}

export function commentView({ pull, path }: Thread, comment: Comment, viewer: Viewer): View {
  const fields = written(pull, comment, viewer);
  return {
    ...fields,
    id: `PRRC_${comment.id}`,
    url: `${pull.url}#discussion_r${comment.id}`,
    path,
    diffHunk: "@@ -1 +1 @@",
    state: comment.pending ? "PENDING" : "SUBMITTED",
    originalCommit: fields.commit,
  };
}

export function issueCommentView(pull: Pull, comment: Comment, viewer: Viewer): View {
  const url = `${pull.url}#issuecomment-${comment.id}`;
  return { __typename: "IssueComment", id: `IC_${comment.id}`, url, ...written(pull, comment, viewer) };
}

export function reviewView(pull: Pull, review: Review, viewer: Viewer): View {
  const { id, author, state, at } = review;
  return {
    __typename: "PullRequestReview",
    id: `PRR_${id}`,
    url: `${pull.url}#pullrequestreview-${id}`,
    state,
    submittedAt: state === "PENDING" ? null : time(at),
    authorCanPushToRepository: pull.repo.canWrite(author),
    ...written(pull, review, viewer),
  };
}

export const labelView = (name: string): View => ({ id: `LA_${name}`, name, color: "ededed", isDefault: false });

export function requestedReviewer({ repo: { owner } }: Pull, { login, team }: ReviewRequest): View | null {
  const names = { name: team, slug: team, combinedSlug: `${owner}/${team}`, organization: { login: owner } };
  return login ? actor(login) : { __typename: "Team", id: `T_${team}`, ...names };
}

export const visibleReviews = (pull: Pull, { login }: Viewer) =>
  pull.reviews.filter((review) => review.state !== "PENDING" || review.author === login);

function reactionFields(pull: Pull, { login }: Viewer): View {
  const given = (content?: string) => pull.reactions.filter((it) => it.content === (content ?? it.content));
  // `Reaction.user` can only be a User, so an app appears there as one, with its suffix.
  const user = (name: string) => ({ ...actor(name), __typename: "User", login: name });
  return {
    reactions: ({ content }) =>
      given(content).map((it) => ({
        id: `REA_${it.id}`,
        content: it.content,
        createdAt: time(it.at),
        user: user(it.author),
      })),
    reactionGroups: () =>
      REACTIONS.map((content) => {
        const authors = given(content).map((it) => it.author);
        const createdAt = time(given(content)[0]?.at);
        return {
          content,
          createdAt,
          reactors: authors.map(actor),
          users: authors.map(user),
          viewerHasReacted: authors.includes(login),
        };
      }),
  };
}

function fileFields(pull: Pull): View {
  const sum = (kind: "additions" | "deletions") => () =>
    pull.changes.reduce((all, it) => all + countLines(it)[kind], 0);
  return {
    files: () => pull.changes.map((it) => ({ path: it.path, changeType: CHANGE_TYPES[it.status], ...countLines(it) })),
    changedFiles: () => pull.changes.length,
    additions: sum("additions"),
    deletions: sum("deletions"),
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
  const view = (review: Review) => reviewView(pull, review, viewer);
  const seen = visibleReviews(pull, viewer);
  return {
    reviewDecision: () => reviewDecision(pull),
    reviews: ({ states, author }) =>
      seen.filter((it) => (!states || states.includes(it.state)) && it.author === (author ?? it.author)).map(view),
    latestReviews: () => [...new Map(seen.map((review) => [review.author, review])).values()].map(view),
    latestOpinionatedReviews: ({ writersOnly }) => opinions(pull, writersOnly).map(view),
    reviewRequests: () =>
      pull.reviewRequests.map((it) => ({
        asCodeOwner: it.asCodeOwner ?? false,
        requestedReviewer: requestedReviewer(pull, it),
      })),
    reviewThreads: () => {
      const threads = pull.threads.filter((thread) => visible(thread, viewer).length > 0);
      return lazy(threads, (thread) => threadView(thread, viewer));
    },
  };
}

export function queueEntry(pull: Pull, viewer: Viewer): View | null {
  const { repo, group, queued } = pull;
  if (!queued) return null;
  const added = pull.events.findLast((event) => event.type === "AddedToMergeQueueEvent");
  return {
    id: `MQE_${pull.id}`,
    state: queued,
    position: [...new Set([...repo.queue, ...repo.pulls.filter((it) => it.queued)])].indexOf(pull) + 1,
    enqueuedAt: time(added?.at ?? pull.updatedAt),
    enqueuer: actor(added?.by ?? pull.author),
    headCommit: () => group && commitView(group, viewer),
    baseCommit: () => group && commitView(repo.commit(group.parents[0] as string), viewer),
  };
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
    mergedBy: pull.state === "MERGED" ? actor(ended?.by ?? "ghost") : null,
    mergeCommit: () => ended?.mergeOid && commitView(repo.commit(ended.mergeOid), viewer),
    viewerCanMergeAsAdmin: () => canBypass(pull, viewer.login),
    viewerCanUpdateBranch: () => repo.canWrite(viewer.login) && pull.behindBy > 0,
    isMergeQueueEnabled: () => has(pull, "mergeQueue"),
    isInMergeQueue: Boolean(pull.queued),
    mergeQueueEntry: () => queueEntry(pull, viewer),
    autoMergeRequest: autoMerge && {
      enabledAt: time(autoMerge.at),
      enabledBy: actor(autoMerge.by),
      mergeMethod: autoMerge.method,
      commitHeadline: autoMerge.headline,
      commitBody: autoMerge.body,
    },
    stack: stack && { number: 1, size: stack.length, baseRefName: stack[0]?.base, entries: lazy(stack, entry) },
    stackEntry: () => stack && entry(pull),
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
    ...reactionFields(pull, viewer),
    ...fileFields(pull),
    labels: () => pull.labels.map(labelView),
    comments: () => lazy(pull.comments, (comment) => issueCommentView(pull, comment, viewer)),
    timelineItems: (filter) => timelineItems(pull, filter, viewer),
    // gh asks for these, and nothing here depends on them.
    ...{ viewerMergeBodyText: "", viewerMergeHeadlineText: pull.title },
    ...{ assignees: [], assignedActors: [], projectCards: [], projectItems: [] },
    ...pull.override,
    mergeable: merging("mergeable"),
    mergeStateStatus: merging("mergeStateStatus"),
  };
}
