import { type Check, isFinished, type Suite, suiteState } from "./commit.ts";
import type { Comment, Pull, ReviewRequest, Thread } from "./pull.ts";
import { settleQueue } from "./queue.ts";
import { defined, type MergeMethod, type Repo } from "./repo.ts";
import { canBypass, canMerge, has, mergeStateStatus } from "./rules.ts";

/** Something that a client changed. `pinned` is the head that it said it expected. */
export type Action = {
  type:
    | "push"
    | "merge"
    | "auto-merge"
    | "disable-auto-merge"
    | "enqueue"
    | "dequeue"
    | "edit"
    | "comment"
    | "request-review"
    | "update-branch"
    | "rerun"
    | "resolve"
    | "reply";
  by: string;
  pull?: Pull;
  repo?: Repo;
  branch?: string;
  head?: string;
  pinned?: string;
  forced?: boolean;
  via?: "graphql" | "rest" | "async" | "push" | "auto" | "queue";
  method?: string;
  bypassed?: boolean;
  checks?: string[];
  thread?: Thread;
  headline?: string;
  body?: string;
  edit?: Edit;
  reviewers?: ReviewRequest[];
};

type Edit = Partial<Pick<Pull, "title" | "body" | "base" | "draft" | "state">> & {
  addLabels?: string[];
  removeLabels?: string[];
};

/** GitHub says no: an HTTP status over REST, a typed error over GraphQL. */
export class Refusal extends Error {
  readonly status: number;
  readonly type: string;

  constructor(status: number, message: string, type?: string) {
    super(message);
    this.status = status;
    this.type = type ?? { 403: "FORBIDDEN", 404: "NOT_FOUND" }[status] ?? "UNPROCESSABLE";
  }
}

export type Request = Pick<Action, "by" | "pinned" | "via" | "headline" | "body"> & { method?: MergeMethod };

function requireWriter(repo: Repo, by: string): void {
  if (repo.archived) throw new Refusal(403, "Repository was archived so is read-only.");
  if (!repo.canWrite(by)) throw new Refusal(403, `${by} does not have the correct permissions to do that`);
}

function requireMergeRequest(pull: Pull, { by, pinned }: Request): void {
  requireWriter(pull.repo, by);
  if (pull.state !== "OPEN") throw new Refusal(405, "Pull Request is not mergeable");
  if (pull.draft) throw new Refusal(405, "Pull Request is still a draft");
  if (pinned && pinned !== pull.headOid) {
    throw new Refusal(409, "Head branch was modified. Review and try the merge again.");
  }
}

function requireMethod(repo: Repo, method: MergeMethod): void {
  if (!repo.mergeMethods.includes(method)) throw new Refusal(405, `${method} is not allowed on this repository`);
}

export function combine({ history }: Repo, ours: string, theirs: string, method: MergeMethod, message: string): string {
  if (method === "REBASE") return history.rebase(theirs, ours);
  const parents = method === "MERGE" ? [ours, theirs] : [ours];
  return history.commitTree(history.mergeTree(ours, theirs) as string, parents, message);
}

/** Moves the base to the commit that holds the pull request. */
export function finish(pull: Pull, oid: string, by: string): void {
  const { repo } = pull;
  pull.end("MERGED", oid, by);
  repo.move(pull.base, oid, by);
  if (repo.deleteBranchOnMerge && pull.headRepo === repo) repo.move(pull.branch, undefined, by);
}

/** Merges without asking any rule, as a person elsewhere would. */
export function land(pull: Pull, method: MergeMethod = "MERGE", by = "teammate", text: Partial<Request> = {}): string {
  const message = `${text.headline ?? `${pull.title} (#${pull.number})`}\n\n${text.body ?? ""}`.trim();
  const oid = combine(pull.repo, pull.baseOid, pull.headOid, method, message);
  finish(pull, oid, by);
  return oid;
}

export function merge(pull: Pull, request: Request): string {
  const { by, method = "MERGE", via } = request;
  requireMergeRequest(pull, request);
  if (pull.stack && via !== "async") throw new Refusal(405, "A stacked pull request must be merged asynchronously");
  requireMethod(pull.repo, method);
  if (pull.conflicts) throw new Refusal(405, "Pull Request is not mergeable");
  const bypassed = !canMerge(pull) || has(pull, "mergeQueue");
  if (bypassed && !canBypass(pull, by)) throw new Refusal(405, "Repository rule violations found");
  const landing = pull.stack?.slice(0, pull.stack.indexOf(pull) + 1) ?? [pull];
  let oid = "";
  for (const member of landing.filter((it) => it.state === "OPEN")) {
    member.base = landing[0]?.base ?? member.base;
    pull.repo.github.actions.push({ type: "merge", ...request, method, pull: member, head: member.headOid, bypassed });
    oid = land(member, method, by, request);
  }
  return oid;
}

export function enqueue(pull: Pull, request: Request): void {
  requireMergeRequest(pull, request);
  if (!has(pull, "mergeQueue")) throw new Refusal(422, "The base branch has no merge queue");
  if (pull.queued) throw new Refusal(422, "Pull request is already in the queue");
  if (!canMerge(pull)) throw new Refusal(422, "Pull request is not mergeable");
  pull.queued = "QUEUED";
  pull.autoMerge = undefined;
  pull.repo.queue.push(pull);
  pull.record("AddedToMergeQueueEvent", request.by);
  pull.repo.github.actions.push({ type: "enqueue", ...request, pull, head: pull.headOid });
  settleQueue(pull.repo);
}

export function dequeue(pull: Pull, by: string): void {
  requireWriter(pull.repo, by);
  if (!pull.queued) throw new Refusal(422, "Pull request is not in the queue");
  pull.repo.github.actions.push({ type: "dequeue", by, pull });
  pull.eject("manual", by);
}

export function enableAutoMerge(pull: Pull, request: Request): void {
  const { by, method = "MERGE", headline, body } = request;
  requireMergeRequest(pull, request);
  if (!pull.repo.autoMergeAllowed) throw new Refusal(422, "Auto merge is not allowed for this repository");
  if (!has(pull, "mergeQueue")) requireMethod(pull.repo, method);
  if (canMerge(pull) && !has(pull, "mergeQueue")) {
    throw new Refusal(422, `Pull request is in ${mergeStateStatus(pull).toLowerCase()} status`);
  }
  if (canMerge(pull)) {
    enqueue(pull, request);
    return;
  }
  pull.autoMerge = { by, method, headline, body, at: Date.now() };
  pull.record("AutoMergeEnabledEvent", by);
  pull.repo.github.actions.push({ type: "auto-merge", ...request, pull, head: pull.headOid });
}

export function disableAutoMerge(pull: Pull, by: string): void {
  if (by !== pull.author) requireWriter(pull.repo, by);
  if (!pull.autoMerge) throw new Refusal(422, "Can't disable auto-merge for this pull request.");
  pull.autoMerge = undefined;
  pull.record("AutoMergeDisabledEvent", by);
  pull.repo.github.actions.push({ type: "disable-auto-merge", by, pull, head: pull.headOid });
}

/** Fires an armed auto-merge once the rules allow it. */
export function settleAutoMerge(pull: Pull): void {
  if (!pull.autoMerge || pull.draft || pull.queued || !canMerge(pull)) return;
  const { by, method, headline, body } = pull.autoMerge;
  const request: Request = { by, method: method as MergeMethod, headline, body, via: "auto" };
  if (has(pull, "mergeQueue")) enqueue(pull, request);
  else merge(pull, request);
}

export function updateBranch(pull: Pull, request: Request): void {
  const { repo, headRepo, headOid, baseOid } = pull;
  const { by, pinned, method = "MERGE" } = request;
  if (!headRepo.lentBranches(by).includes(pull.branch)) requireWriter(headRepo, by);
  if (pinned && pinned !== headOid) throw new Refusal(422, "expected head sha didn’t match current head ref.");
  if (headRepo.isRestricted(pull.branch, by)) throw new Refusal(422, "Cannot update this protected ref.");
  if (pull.queued) throw new Refusal(422, "A pull request in the merge queue cannot be updated.");
  if (pull.conflicts) throw new Refusal(422, "merge conflict between base and head");
  if (pull.behindBy === 0) throw new Refusal(422, "There are no new commits on the base branch.");
  const [ours, theirs] = method === "REBASE" ? [baseOid, headOid] : [headOid, baseOid];
  const oid = combine(repo, ours, theirs, method, `Merge branch '${pull.base}' into ${pull.branch}`);
  if (headRepo !== repo && repo.bare) headRepo.bare?.run("fetch", "--no-auto-gc", repo.bare.dir, oid);
  repo.github.actions.push({ type: "update-branch", ...request, pull, head: headOid });
  headRepo.move(pull.branch, oid, by);
}

export function rerun(suite: Suite, checks: Check[], by: string): void {
  const { repo, oid } = suite.commit;
  requireWriter(repo, by);
  if (!isFinished(suiteState(suite))) throw new Refusal(403, "This workflow is already running");
  if (checks.length === 0) throw new Refusal(403, "This workflow run cannot be retried");
  const pull = repo.pulls.find((it) => it.headOid === oid);
  repo.github.actions.push({ type: "rerun", by, repo, pull, head: oid, checks: checks.map((check) => check.name) });
  repo.github.runner.rerun(suite, checks);
}

export function resolve(thread: Thread, by: string): void {
  const { pull } = thread;
  if (by !== pull.author) requireWriter(pull.repo, by);
  thread.resolved = true;
  pull.repo.github.actions.push({ type: "resolve", by, pull, thread });
}

export function reply(thread: Thread, body: string, by: string): Comment {
  const { pull } = thread;
  const drafting = pull.reviews.findLast((review) => review.author === by)?.state === "PENDING";
  pull.repo.github.actions.push({ type: "reply", by, pull, thread, body });
  return pull.reply(thread, body, by, drafting);
}

export function comment(pull: Pull, body: string, by: string): Comment {
  pull.repo.github.actions.push({ type: "comment", by, pull, body });
  return pull.comment(body, by);
}

export function edit(pull: Pull, change: Edit, by: string): void {
  const { repo } = pull;
  const { title, body, base, draft, state, addLabels = [], removeLabels = [] } = change;
  if (by !== pull.author) requireWriter(repo, by);
  const isMoved = base !== undefined && base !== pull.base;
  if (isMoved && pull.state !== "OPEN")
    throw new Refusal(422, "Cannot change the base branch of a closed pull request.");
  if (isMoved && pull.queued) throw new Refusal(422, "Cannot change the base branch of a queued pull request.");
  if (isMoved && !repo.branches.has(base)) throw new Refusal(422, `Proposed base branch '${base}' was not found`);
  if (state && pull.state === "MERGED") throw new Refusal(422, "The pull request has been merged.");
  repo.github.actions.push({ type: "edit", by, pull, edit: defined(change) });
  if (title && title !== pull.title) pull.retitle(title, by);
  if (body !== undefined) Object.assign(pull, { body, updatedAt: Date.now() });
  if (isMoved) pull.retarget(base, by);
  if (draft === !pull.draft) pull[draft ? "markDraft" : "markReady"](by);
  for (const label of addLabels) pull.label(label, by);
  for (const label of removeLabels) pull.unlabel(label, by);
  if (state === "CLOSED" && pull.state === "OPEN") pull.end("CLOSED", undefined, by);
  if (state === "OPEN" && pull.state === "CLOSED") pull.reopen(by);
}

export function requestReviews(pull: Pull, reviewers: ReviewRequest[], by: string, { replace = false } = {}): void {
  if (by !== pull.author) requireWriter(pull.repo, by);
  for (const { login } of reviewers) {
    if (login === pull.author) throw new Refusal(422, "Review cannot be requested from pull request author.");
    if (login && !login.endsWith("[bot]") && !pull.repo.permissions[login]) {
      throw new Refusal(422, "Reviews may only be requested from collaborators.");
    }
  }
  pull.repo.github.actions.push({ type: "request-review", by, pull, head: pull.headOid, reviewers });
  if (replace) pull.reviewRequests = [];
  for (const reviewer of reviewers) pull.requestReview(reviewer, by);
}
