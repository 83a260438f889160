import { Refusal } from "../actions.ts";
import { Commit } from "../commit.ts";
import { Pull } from "../pull.ts";
import { Repo } from "../repo.ts";
import type { Json } from "../wire.ts";
import { commitView } from "./commit.ts";
import { actor, canSee, lazy, lookUp, type View, type Viewer } from "./common.ts";
import { mutations } from "./mutations.ts";
import { issueCommentView, pullView, reviewView, threadView } from "./pull.ts";
import { pullList, repoView } from "./repo.ts";

const allPulls = (viewer: Viewer) => viewer.github.repos.filter((it) => canSee(it, viewer)).flatMap((it) => it.pulls);

function nodeView(id: string, viewer: Viewer): View {
  for (const pull of /^(IC|PRR)_/.test(id) ? allPulls(viewer) : []) {
    const comment = pull.comments.find((it) => `IC_${it.id}` === id);
    const review = pull.reviews.find((it) => `PRR_${it.id}` === id);
    if (comment) return issueCommentView(pull, comment, viewer);
    if (review) return reviewView(pull, review, viewer);
  }
  const node = lookUp(id, viewer);
  if (node instanceof Repo) return repoView(node, viewer);
  if (node instanceof Pull) return pullView(node, viewer);
  return node instanceof Commit ? commitView(node, viewer) : threadView(node, viewer);
}

function matches(pull: Pull, term: string, viewer: Viewer): boolean {
  if (term.startsWith("-")) return !matches(pull, term.slice(1), viewer);
  const [key, value = ""] = term.split(":");
  if (key === "sort" || value === "pr") return true;
  if (key === "author") return pull.author === (value === "@me" ? viewer.login : value);
  if (key === "archived") return `${pull.repo.archived}` === value;
  if (key === "repo") return pull.repo.fullName === value;
  if (key === "user" || key === "org") return pull.repo.owner === value;
  if (key === "is" || key === "state") return pull.state === value.toUpperCase();
  throw viewer.github.lacks(`the search term ${term}`);
}

export function rootView(viewer: Viewer): View {
  const mine = () => allPulls(viewer).filter((pull) => pull.author === viewer.login);
  return {
    viewer: { ...actor(viewer.login), pullRequests: (args: Json) => pullList(mine(), args, viewer) },
    repository: ({ owner, name }) => {
      const repo = viewer.github.find(viewer.host, `${owner}/${name}`);
      if (repo && canSee(repo, viewer)) return repoView(repo, viewer);
      throw new Refusal(404, `Could not resolve to a Repository with the name '${owner}/${name}'.`);
    },
    user: ({ login }) => actor(login),
    node: ({ id }) => nodeView(id, viewer),
    nodes: ({ ids }) => ids.map(async (id: string) => nodeView(id, viewer)),
    search: ({ query }) => {
      const terms: string[] = query.trim().split(/\s+/);
      // Places are alternatives. All other terms must hold.
      const places = terms.filter((term) => /^(repo|user|org):/.test(term));
      const pulls = allPulls(viewer).filter((pull) => {
        const holds = (term: string) => matches(pull, term, viewer);
        return terms.every((term) => (places.includes(term) ? places.some(holds) : holds(term)));
      });
      return { items: lazy(pulls, (pull) => pullView(pull, viewer)), issueCount: pulls.length };
    },
    ...mutations(viewer),
  };
}
