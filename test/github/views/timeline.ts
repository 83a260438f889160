import type { Pull, PullEvent } from "../pull.ts";
import type { Json } from "../wire.ts";
import { commitView } from "./commit.ts";
import { actor, time, type View, type Viewer } from "./common.ts";
import { issueCommentView, labelView, requestedReviewer, reviewView, visibleReviews } from "./pull.ts";

type Item = { type: string; at: number; id: number; view: () => View };

function eventItems(pull: Pull, event: PullEvent, viewer: Viewer): Item[] {
  const { id, type, at, by, before, after, label, reviewer, fields } = event;
  const commit = (oid?: string) => () => oid && commitView(pull.repo.commit(oid), viewer);
  if (type === "PullRequestCommit") {
    const pushed = pull.repo.compare(before ?? pull.baseOid, after as string).commits;
    const kept = pull.commits.filter(({ oid }) => pushed.includes(oid));
    return kept.map(({ oid }) => ({ type, at, id, view: () => ({ id: `PURC_${oid}`, commit: commit(oid) }) }));
  }
  const view = (): View => ({
    id: `E_${id}`,
    actor: actor(by),
    createdAt: time(at),
    beforeCommit: commit(before),
    afterCommit: commit(after),
    commit: commit(after),
    label: label && labelView(label),
    requestedReviewer: reviewer && requestedReviewer(pull, reviewer),
    ...fields,
  });
  return [{ type, at, id, view }];
}

export function timelineItems(pull: Pull, { itemTypes, since }: Json, viewer: Viewer) {
  const written = <T extends { at: number; id: number }>(type: string, list: T[], view: (it: T) => View) =>
    list.map((it): Item => ({ type, at: it.at, id: it.id, view: () => view(it) }));
  const isWanted = ({ type, at }: { type: string; at: number }) =>
    (itemTypes?.includes(type.replace(/\B[A-Z]/g, "_$&").toUpperCase()) ?? true) && !(at < Date.parse(since));
  const items = [
    ...pull.events.filter(isWanted).flatMap((event) => eventItems(pull, event, viewer)),
    ...written("IssueComment", pull.comments, (it) => issueCommentView(pull, it, viewer)),
    ...written("PullRequestReview", visibleReviews(pull, viewer), (it) => reviewView(pull, it, viewer)),
  ]
    .filter(isWanted)
    .sort((a, b) => a.at - b.at || a.id - b.id);
  const views = items.map((item) => () => ({ ...item.view(), __typename: item.type }));
  return { items: views, filteredCount: items.length, updatedAt: time(pull.updatedAt) };
}
