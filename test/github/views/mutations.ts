import * as act from "../actions.ts";
import type { Pull, ReviewRequest, Thread } from "../pull.ts";
import type { Repo } from "../repo.ts";
import type { Json } from "../wire.ts";
import { lookUp, type View, type Viewer } from "./common.ts";
import { commentView, issueCommentView, pullView, queueEntry, threadView } from "./pull.ts";

const MERGE_INPUT = "expectedHeadOid mergeMethod commitHeadline commitBody";

const nameOf = (id: string) => id.slice(id.indexOf("_") + 1);

function reviewers(users: string[], bots: string[], teams: string[]): ReviewRequest[] {
  const logins = [...users, ...bots.map((login) => login.replace(/(\[bot\])?$/, "[bot]"))];
  return [...logins.map((login) => ({ login })), ...teams.map((slug) => ({ team: slug.split("/").at(-1) }))];
}

/** Each mutation names the input fields that it models. Any other is an error, never ignored. */
export function mutations(viewer: Viewer): View {
  const { github, login: by } = viewer;
  const taking =
    (fields: string, run: (input: Json) => object) =>
    ({ input }: Json) => {
      // The schema fills in `includeStack: false`.
      github.expectOnly(
        "the input field",
        { ...input, includeStack: input.includeStack || null },
        `clientMutationId ${fields}`,
      );
      return { clientMutationId: input.clientMutationId, ...run(input) };
    };
  const onPull = (fields: string, run: (pull: Pull, input: Json) => unknown, id = "pullRequestId") =>
    taking(`${id} ${fields}`, (input) => {
      const pull = lookUp(input[id], viewer) as Pull;
      run(pull, input);
      const view = () => pullView(pull, viewer);
      return { pullRequest: view, labelable: view, mergeQueueEntry: () => queueEntry(pull, viewer) };
    });
  const merging = (fields: string, run: (pull: Pull, request: act.Request) => unknown) =>
    onPull(fields, (pull, input) => {
      const message = { headline: input.commitHeadline, body: input.commitBody };
      const method = input.mergeMethod ?? input.updateMethod;
      run(pull, { by, via: "graphql", pinned: input.expectedHeadOid, method, ...message });
    });
  const labelling = (change: "addLabels" | "removeLabels") =>
    onPull("labelIds", (pull, input) => act.edit(pull, { [change]: input.labelIds.map(nameOf) }, by), "labelableId");
  return {
    mergePullRequest: merging(MERGE_INPUT, act.merge),
    enablePullRequestAutoMerge: merging(MERGE_INPUT, act.enableAutoMerge),
    disablePullRequestAutoMerge: onPull("", (pull) => act.disableAutoMerge(pull, by)),
    enqueuePullRequest: merging("expectedHeadOid", act.enqueue),
    dequeuePullRequest: onPull("", (pull) => act.dequeue(pull, by), "id"),
    updatePullRequestBranch: merging("expectedHeadOid updateMethod", act.updateBranch),
    updatePullRequest: onPull("title body baseRefName state", (pull, { title, body, baseRefName: base, state }) =>
      act.edit(pull, { title, body, base, state }, by),
    ),
    closePullRequest: onPull("", (pull) => act.edit(pull, { state: "CLOSED" }, by)),
    reopenPullRequest: onPull("", (pull) => act.edit(pull, { state: "OPEN" }, by)),
    markPullRequestReadyForReview: onPull("", (pull) => act.edit(pull, { draft: false }, by)),
    convertPullRequestToDraft: onPull("", (pull) => act.edit(pull, { draft: true }, by)),
    addLabelsToLabelable: labelling("addLabels"),
    removeLabelsFromLabelable: labelling("removeLabels"),
    requestReviews: onPull("userIds botIds teamIds union", (pull, input) => {
      const names = (ids?: string[]) => (ids ?? []).map(nameOf);
      const wanted = reviewers(names(input.userIds), names(input.botIds), names(input.teamIds));
      act.requestReviews(pull, wanted, by, { replace: !input.union });
    }),
    requestReviewsByLogin: onPull("userLogins botLogins teamSlugs union", (pull, input) => {
      const wanted = reviewers(input.userLogins ?? [], input.botLogins ?? [], input.teamSlugs ?? []);
      act.requestReviews(pull, wanted, by, { replace: !input.union });
    }),
    createPullRequest: taking("repositoryId headRefName baseRefName title body draft maintainerCanModify", (input) => {
      const repo = lookUp(input.repositoryId, viewer) as Repo;
      const [branch, owner = repo.owner] = input.headRefName.split(":").reverse();
      const headRepo = github.find(viewer.host, `${owner}/${repo.name}`);
      if (!headRepo?.branches.has(branch)) throw new act.Refusal(422, "Head ref must be a branch");
      const { title, body, draft, maintainerCanModify, baseRefName: base } = input;
      const pull = repo.open({ title, body, draft, maintainerCanModify, base, branch, headRepo, author: by });
      return { pullRequest: pullView(pull, viewer) };
    }),
    addComment: taking("subjectId body", (input) => {
      const pull = lookUp(input.subjectId, viewer) as Pull;
      const node = issueCommentView(pull, act.comment(pull, input.body, by), viewer);
      return { commentEdge: { node }, subject: () => pullView(pull, viewer) };
    }),
    resolveReviewThread: taking("threadId", (input) => {
      const thread = lookUp(input.threadId, viewer) as Thread;
      act.resolve(thread, by);
      return { thread: threadView(thread, viewer) };
    }),
    addPullRequestReviewThreadReply: taking("pullRequestReviewThreadId body", (input) => {
      const thread = lookUp(input.pullRequestReviewThreadId, viewer) as Thread;
      return { comment: commentView(thread, act.reply(thread, input.body, by), viewer) };
    }),
  };
}
