import * as act from "../actions.ts";
import { Commit } from "../commit.ts";
import { Pull, type Thread } from "../pull.ts";
import { Repo } from "../repo.ts";
import type { Json } from "../wire.ts";
import { commitView } from "./commit.ts";
import { actor, lazy, type View, type Viewer } from "./common.ts";
import { commentView, pullView, queueEntry, threadView } from "./pull.ts";
import { pullList, repoView } from "./repo.ts";

const canSee = (repo: Repo, { host, login }: Viewer) => repo.host === host && repo.permission(login) !== null;
const allPulls = (viewer: Viewer) => viewer.github.repos.filter((it) => canSee(it, viewer)).flatMap((it) => it.pulls);

function lookUp(id: string, viewer: Viewer) {
  const node = viewer.github.nodes.get(id);
  const repo = node instanceof Repo ? node : node && ("pull" in node ? node.pull : node).repo;
  if (node && repo && canSee(repo, viewer)) return node;
  throw new act.Refusal(404, `Could not resolve to a node with the global id of '${id}'`);
}

function nodeView(id: string, viewer: Viewer): View {
  const node = lookUp(id, viewer);
  if (node instanceof Repo) return repoView(node, viewer);
  if (node instanceof Pull) return pullView(node, viewer);
  return node instanceof Commit ? commitView(node, viewer) : threadView(node, viewer);
}

function matches(pull: Pull, term: string, { login, github }: Viewer): boolean {
  const [key, value = ""] = term.split(":");
  if (key === "sort" || value === "pr") return true;
  if (key === "author") return pull.author === (value === "@me" ? login : value);
  if (key === "archived") return `${pull.repo.archived}` === value;
  if (key === "repo") return pull.repo.fullName === value;
  if (key === "is" || key === "state") return pull.state === value.toUpperCase();
  github.unmodelled.push(`search ${term}`);
  throw new Error(`The simulator does not model the search term ${term}`);
}

function mutations(viewer: Viewer): View {
  const by = viewer.login;
  const onPull = (action: (pull: Pull, request: Json) => unknown) => {
    return ({ input }: Json) => {
      const pull = lookUp(input.pullRequestId, viewer) as Pull;
      const method = input.mergeMethod ?? input.updateMethod;
      action(pull, { by, via: "graphql", pinned: input.expectedHeadOid, method });
      return { pullRequest: pullView(pull, viewer), mergeQueueEntry: queueEntry(pull) };
    };
  };
  return {
    mergePullRequest: onPull(act.merge),
    enablePullRequestAutoMerge: onPull(act.enableAutoMerge),
    disablePullRequestAutoMerge: onPull((pull) => Object.assign(pull, { autoMerge: undefined })),
    enqueuePullRequest: onPull(act.enqueue),
    updatePullRequestBranch: onPull(act.updateBranch),
    createPullRequest: ({ input }) => {
      const repo = lookUp(input.repositoryId, viewer) as Repo;
      const [branch, owner = repo.owner] = input.headRefName.split(":").reverse();
      const headRepo = viewer.github.find(viewer.host, `${owner}/${repo.name}`);
      if (!headRepo?.branches.has(branch)) throw new act.Refusal(422, "Head ref must be a branch");
      const { title, body, draft, baseRefName: base } = input;
      return { pullRequest: pullView(repo.open({ title, body, draft, base, branch, headRepo, author: by }), viewer) };
    },
    resolveReviewThread: ({ input }) => {
      const thread = lookUp(input.threadId, viewer) as Thread;
      act.resolve(thread, by);
      return { thread: threadView(thread, viewer) };
    },
    addPullRequestReviewThreadReply: ({ input }) => {
      const thread = lookUp(input.pullRequestReviewThreadId, viewer) as Thread;
      return { comment: commentView(thread, act.reply(thread, input.body, by), viewer) };
    },
  };
}

export function rootView(viewer: Viewer): View {
  const mine = () => allPulls(viewer).filter((pull) => pull.author === viewer.login);
  return {
    viewer: { ...actor(viewer.login), pullRequests: (args: Json) => pullList(mine(), args, viewer) },
    repository: ({ owner, name }) => {
      const repo = viewer.github.find(viewer.host, `${owner}/${name}`);
      if (repo && canSee(repo, viewer)) return repoView(repo, viewer);
      throw new act.Refusal(404, `Could not resolve to a Repository with the name '${owner}/${name}'.`);
    },
    node: ({ id }) => nodeView(id, viewer),
    nodes: ({ ids }) => ids.map(async (id: string) => nodeView(id, viewer)),
    search: ({ query }) => {
      const terms: string[] = query.trim().split(/\s+/);
      const pulls = allPulls(viewer).filter((pull) => terms.every((term) => matches(pull, term, viewer)));
      return { items: lazy(pulls, (pull) => pullView(pull, viewer)), issueCount: pulls.length };
    },
    ...mutations(viewer),
  };
}
