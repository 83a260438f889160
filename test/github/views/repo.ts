import { Refusal } from "../actions.ts";
import type { Pull } from "../pull.ts";
import type { Repo } from "../repo.ts";
import type { Json } from "../wire.ts";
import { commitView } from "./commit.ts";
import { actor, lazy, type View, type Viewer } from "./common.ts";
import { labelView, pullView } from "./pull.ts";
import { rulesView } from "./rules.ts";

export function pullList(pulls: Pull[], { states, headRefName, baseRefName, orderBy }: Json, viewer: Viewer) {
  const key = orderBy?.field === "UPDATED_AT" ? "updatedAt" : "createdAt";
  const matching = pulls
    .filter((pull) => !states || states.includes(pull.state))
    .filter((pull) => (headRefName ?? pull.branch) === pull.branch && (baseRefName ?? pull.base) === pull.base)
    .sort((a, b) => a[key] - b[key]);
  return lazy(orderBy?.direction === "DESC" ? matching.reverse() : matching, (pull) => pullView(pull, viewer));
}

export function refView(repo: Repo, name: string, viewer: Viewer): View | null {
  const oid = repo.branches.get(name);
  if (!oid) return null;
  return {
    id: `REF_${repo.id}_${name}`,
    name,
    prefix: "refs/heads/",
    target: () => commitView(repo.commit(oid), viewer),
    repository: () => repoView(repo, viewer),
    ...rulesView(repo, name, viewer.login),
    associatedPullRequests: (args) => {
      const pulls = [...repo.pulls, ...(repo.parent?.pulls ?? [])];
      const fromHere = pulls.filter((pull) => pull.headRepo === repo && pull.branch === name);
      return pullList(fromHere, args, viewer);
    },
    compare: ({ headRef }) => {
      const head = repo.find(headRef);
      if (!head) throw new Refusal(404, `Could not resolve head ref '${headRef}'.`);
      const { aheadBy, behindBy, commits } = repo.compare(oid, head.oid);
      const status = [aheadBy ? "AHEAD" : "IDENTICAL", aheadBy ? "DIVERGED" : "BEHIND"][Math.sign(behindBy)];
      const view = (it: string) => commitView(repo.commit(it), viewer);
      const targets = { baseTarget: () => view(oid), headTarget: () => view(head.oid) };
      return { aheadBy, behindBy, status, ...targets, commits: lazy(commits, view) };
    },
  };
}

export function repoView(repo: Repo, viewer: Viewer): View {
  const pullRequest = ({ number }: Json) => {
    const pull = repo.pulls.find((it) => it.number === number);
    if (!pull) throw new Refusal(404, `Could not resolve to a PullRequest with the number of ${number}.`);
    return pullView(pull, viewer);
  };
  return {
    __typename: "Repository",
    id: repo.id,
    databaseId: Number(repo.id.slice(2)),
    name: repo.name,
    nameWithOwner: repo.fullName,
    owner: actor(repo.owner),
    url: repo.url,
    sshUrl: `git@${repo.host}:${repo.fullName}.git`,
    isArchived: repo.archived,
    isPrivate: repo.private,
    isFork: Boolean(repo.parent),
    visibility: repo.private ? "PRIVATE" : "PUBLIC",
    hasIssuesEnabled: true,
    hasWikiEnabled: false,
    autoMergeAllowed: repo.autoMergeAllowed,
    deleteBranchOnMerge: repo.deleteBranchOnMerge,
    mergeCommitAllowed: repo.mergeMethods.includes("MERGE"),
    squashMergeAllowed: repo.mergeMethods.includes("SQUASH"),
    rebaseMergeAllowed: repo.mergeMethods.includes("REBASE"),
    viewerDefaultMergeMethod: repo.mergeMethods[0],
    viewerPermission: repo.permission(viewer.login),
    viewerCanAdminister: repo.permission(viewer.login) === "ADMIN",
    parent: () => repo.parent && repoView(repo.parent, viewer),
    defaultBranchRef: () => refView(repo, repo.defaultBranch, viewer),
    ref: ({ qualifiedName }) => refView(repo, qualifiedName.replace(/^refs\/heads\//, ""), viewer),
    object: ({ oid, expression }) => {
      const [name = "", path] = (oid ?? expression).split(/:(.*)/);
      const commit = repo.find(name);
      const text = commit && path ? repo.read(commit.oid, path) : undefined;
      if (path) return text === undefined ? null : { __typename: "Blob", text, isTruncated: false };
      return commit && commitView(commit, viewer);
    },
    collaborators: ({ login, query }) => {
      if (!repo.canWrite(viewer.login)) throw new Refusal(403, "Must have push access to view collaborators.");
      const names = Object.keys(repo.permissions).filter(
        (name) => repo.permissions[name] && name === (login ?? name) && name.includes(query ?? ""),
      );
      const edges = names.map((name) => ({ node: actor(name), permission: repo.permission(name) }));
      return { items: names.map(actor), edges };
    },
    labels: () => [...repo.labels].map(labelView),
    pullRequest,
    issueOrPullRequest: pullRequest,
    pullRequests: (args) => pullList(repo.pulls, args, viewer),
  };
}
