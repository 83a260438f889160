import { type Check, isFinished, type Suite, suiteState } from "./commit.ts";
import type { Comment, Pull, Thread } from "./pull.ts";
import type { MergeMethod, Repo } from "./repo.ts";
import { canBypass, canMerge, has, mergeStateStatus } from "./rules.ts";

/** Something that a client changed. `pinned` is the head that it said it expected. */
export type Action = {
  type: "push" | "merge" | "auto-merge" | "enqueue" | "update-branch" | "rerun" | "resolve" | "reply";
  by: string;
  pull?: Pull;
  repo?: Repo;
  branch?: string;
  head?: string;
  pinned?: string;
  forced?: boolean;
  via?: "graphql" | "rest" | "async" | "push" | "auto";
  method?: string;
  bypassed?: boolean;
  checks?: string[];
  thread?: Thread;
  body?: string;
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

type Request = { by: string; pinned?: string; method?: MergeMethod; via?: Action["via"] };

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

function combine(repo: Repo, ours: string, theirs: string, method: MergeMethod, message: string): string {
  const parents = method === "MERGE" ? [ours, theirs] : [ours];
  if (!repo.bare) return repo.invent(parents, message);
  if (method === "REBASE") return repo.bare.rebase(theirs, ours);
  return repo.bare.commitTree(repo.bare.mergeTree(ours, theirs) as string, parents, message);
}

/** Merges without asking any rule, as the merge queue or a person elsewhere would. */
export function land(pull: Pull, method: MergeMethod = "MERGE", by = "teammate"): string {
  const oid = combine(pull.repo, pull.baseOid, pull.headOid, method, `${pull.title} (#${pull.number})`);
  pull.end("MERGED", oid);
  pull.repo.move(pull.base, oid, by);
  return oid;
}

export function merge(pull: Pull, request: Request): string {
  const { by, method = "MERGE", via } = request;
  requireMergeRequest(pull, request);
  if (pull.stack && via !== "async") throw new Refusal(405, "A stacked pull request must be merged asynchronously");
  if (!pull.repo.mergeMethods.includes(method)) throw new Refusal(405, `${method} is not allowed on this repository`);
  if (pull.conflicts) throw new Refusal(405, "Pull Request is not mergeable");
  const bypassed = !canMerge(pull) || has(pull, "mergeQueue");
  if (bypassed && !canBypass(pull, by)) throw new Refusal(405, "Repository rule violations found");
  const landing = pull.stack?.slice(0, pull.stack.indexOf(pull) + 1) ?? [pull];
  let oid = "";
  for (const member of landing.filter((it) => it.state === "OPEN")) {
    member.base = landing[0]?.base ?? member.base;
    pull.repo.github.actions.push({ type: "merge", ...request, method, pull: member, head: member.headOid, bypassed });
    oid = land(member, method, by);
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
  pull.repo.github.actions.push({ type: "enqueue", ...request, pull, head: pull.headOid });
}

export function enableAutoMerge(pull: Pull, request: Request): void {
  requireMergeRequest(pull, request);
  if (canMerge(pull) && !has(pull, "mergeQueue")) {
    throw new Refusal(422, `Pull request is in ${mergeStateStatus(pull).toLowerCase()} status`);
  }
  if (canMerge(pull)) {
    enqueue(pull, request);
    return;
  }
  pull.autoMerge = { by: request.by, method: request.method ?? "MERGE", at: Date.now() };
  pull.repo.github.actions.push({ type: "auto-merge", ...request, pull, head: pull.headOid });
}

/** Fires an armed auto-merge once the rules allow it. */
export function settleAutoMerge(pull: Pull): void {
  if (!pull.autoMerge || pull.draft || !canMerge(pull)) return;
  const request: Request = { by: pull.autoMerge.by, method: pull.autoMerge.method as MergeMethod, via: "auto" };
  if (has(pull, "mergeQueue")) enqueue(pull, request);
  else merge(pull, request);
}

export function updateBranch(pull: Pull, request: Request): void {
  const { repo, headRepo, headOid, baseOid } = pull;
  const { by, pinned, method = "MERGE" } = request;
  if (!headRepo.lentBranches(by).includes(pull.branch)) requireWriter(headRepo, by);
  if (pinned && pinned !== headOid) throw new Refusal(422, "expected head sha didn’t match current head ref.");
  if (pull.queued) throw new Refusal(422, "A pull request in the merge queue cannot be updated.");
  if (pull.conflicts) throw new Refusal(422, "merge conflict between base and head");
  if (pull.behindBy === 0) throw new Refusal(422, "There are no new commits on the base branch.");
  const [ours, theirs] = method === "REBASE" ? [baseOid, headOid] : [headOid, baseOid];
  const oid = combine(repo, ours, theirs, method, `Merge branch '${pull.base}' into ${pull.branch}`);
  if (headRepo !== repo && repo.bare) headRepo.bare?.run("fetch", "--no-auto-gc", repo.bare.dir, oid);
  headRepo.commit(oid).parents = repo.commit(oid).parents;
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
