import { type Check, type CheckOptions, type Commit, latestChecks } from "./commit.ts";
import type { Change, Files } from "./history.ts";
import { defined, type Repo } from "./repo.ts";
import { has, type Rules } from "./rules.ts";

export const QUEUE_BOT = "github-merge-queue[bot]";

/** `oid` is the head when it was written. */
export type Comment = {
  id: number;
  author: string;
  body: string;
  oid: string;
  at: number;
  pending?: boolean;
  editedAt?: number;
  minimized?: boolean;
};
export type Review = Comment & { state: string };
export type Reaction = { id: number; content: string; author: string; at: number };
/** An entry of the timeline. `type` is its GraphQL type, `before` and `after` are commits, and `fields` are shown as they are. */
export type PullEvent = {
  id: number;
  type: string;
  by: string;
  at: number;
  before?: string;
  after?: string;
  label?: string;
  reviewer?: ReviewRequest;
  fields?: Record<string, string>;
};
export type ReviewRequest = { login?: string; team?: string; asCodeOwner?: boolean };
export type Thread = {
  id: string;
  pull: Pull;
  path: string;
  line: number;
  resolved: boolean;
  outdated: boolean;
  comments: Comment[];
};

export type ThreadOptions = Partial<Pick<Thread, "path" | "line" | "resolved" | "outdated">> & {
  author?: string;
  pending?: boolean;
};

export type PullOptions = Partial<
  Pick<Pull, "number" | "title" | "body" | "author" | "branch" | "base" | "draft" | "headRepo" | "maintainerCanModify">
> & { files?: Files; labels?: string[] };

export class Pull {
  readonly repo: Repo;
  readonly id: string;
  readonly createdAt = Date.now();
  number: number;
  title: string;
  branch: string;
  base: string;
  headRepo: Repo;
  headOid = "";
  body = "";
  author = "me";
  draft = false;
  maintainerCanModify = true;
  state: "OPEN" | "CLOSED" | "MERGED" = "OPEN";
  updatedAt = Date.now();
  ended?: { at: number; baseOid: string; mergeOid?: string; by?: string };
  threads: Thread[] = [];
  reviews: Review[] = [];
  reviewRequests: ReviewRequest[] = [];
  /** The merge queue entry's state. */
  queued?: string;
  /** The merge group's commit, while it is in the queue. */
  group?: Commit;
  labels: string[] = [];
  reactions: Reaction[] = [];
  comments: Comment[] = [];
  events: PullEvent[] = [];
  autoMerge?: { by: string; method: string; at: number; headline?: string; body?: string };
  /** The members of a native stack, from the bottom. */
  stack?: Pull[];
  /** While true, `headOid` does not follow the branch. */
  lagging = false;
  /** How many more reads find mergeability still being computed. */
  unknownReads = 0;
  /** GraphQL fields of the pull request that replace the computed ones. */
  override: { mergeable?: string; mergeStateStatus?: string; [field: string]: unknown } = {};

  constructor(repo: Repo, { files, labels = [], ...options }: PullOptions) {
    this.repo = repo;
    this.id = `PR_${repo.github.nextId()}`;
    this.number = options.number ?? (repo.pulls.at(-1)?.number ?? 0) + 1;
    this.title = `Change ${this.number}`;
    this.branch = `feature-${this.number}`;
    this.base = repo.defaultBranch;
    this.headRepo = repo;
    Object.assign(this, defined(options));
    for (const name of labels) this.label(name);
    if (files || !this.headRepo.branches.has(this.branch)) {
      const content = files ?? { [`${this.branch}.txt`]: `${this.title}\n` };
      this.headRepo.push(this.branch, content, { message: this.title, by: this.author, from: this.base });
    }
  }

  get url(): string {
    return `${this.repo.url}/pull/${this.number}`;
  }

  get head(): Commit {
    return this.repo.commit(this.headOid);
  }

  get baseOid(): string {
    return this.ended?.baseOid ?? this.repo.branches.get(this.base) ?? this.repo.tip.oid;
  }

  get rules(): Rules[] {
    return this.repo.rulesFor(this.stack?.[0]?.base ?? this.base);
  }

  get conflicts(): boolean {
    return this.override.mergeable === "CONFLICTING" || this.repo.compare(this.baseOid, this.headOid).conflicts;
  }

  get behindBy(): number {
    return this.repo.compare(this.baseOid, this.headOid).behindBy;
  }

  get commits(): Commit[] {
    const { commits } = this.repo.compare(this.baseOid, this.headOid);
    return commits.length > 0 ? commits.map((oid) => this.repo.commit(oid)) : [this.head];
  }

  get changes(): Change[] {
    return this.repo.changes(this.baseOid, this.headOid);
  }

  check(name: string, state?: string, options?: CheckOptions) {
    return this.head.check(name, state, options);
  }

  /** Someone else re-runs the head's last job of that name. Gives the new attempt. */
  rerun(name: string, state?: string, fields: Partial<Check> = {}): Check {
    const check = this.head.suites.flatMap(latestChecks).findLast((it) => it.name === name) as Check;
    const [attempt] = this.repo.github.runner.rerun(check.suite, [check]);
    return Object.assign(attempt as Check, defined({ state }), fields);
  }

  /** Someone else replaces the branch with one commit of these files on the base's tip. */
  forcePush(files: Files, { message = "Start again", by = "teammate" } = {}): Commit {
    this.headRepo.move(this.branch, this.headRepo.history.commit(this.baseOid, files, message), by);
    return this.head;
  }

  /** Someone else pushes to the head branch. */
  push(files?: Files, options?: { message?: string; by?: string }): Commit {
    return this.repo.commit(this.headRepo.push(this.branch, files, options).oid);
  }

  read(path: string): string | undefined {
    return this.repo.read(this.headOid, path);
  }

  thread(body = "Please look at this.", { author = "reviewer", pending, ...options }: ThreadOptions = {}): Thread {
    const id = `PRRT_${this.repo.github.nextId()}`;
    const place = { path: "value.txt", line: 1, resolved: false, outdated: false };
    const thread: Thread = { id, pull: this, comments: [], ...place, ...defined(options) };
    this.threads.push(thread);
    this.repo.github.nodes.set(id, thread);
    this.reply(thread, body, author, pending);
    return thread;
  }

  reply(thread: Thread, body: string, author = "reviewer", pending = false): Comment {
    const comment = { ...this.write(body, author), pending };
    thread.comments.push(comment);
    return comment;
  }

  /** APPROVED, CHANGES_REQUESTED, COMMENTED, DISMISSED, or PENDING for an unsubmitted review. */
  review(state: string, author = "reviewer", body = ""): Review {
    const review = { ...this.write(body, author), state };
    this.reviews.push(review);
    this.reviewRequests = this.reviewRequests.filter((request) => request.login !== author);
    return review;
  }

  requestReview(reviewer: ReviewRequest, by = this.author): void {
    const others = this.reviewRequests.filter(({ login, team }) => login !== reviewer.login || team !== reviewer.team);
    this.reviewRequests = [...others, reviewer];
    this.record("ReviewRequestedEvent", by, { reviewer });
  }

  /** A comment on the pull request itself, outside any thread. */
  comment(body: string, author = "reviewer"): Comment {
    const comment = this.write(body, author);
    this.comments.push(comment);
    return comment;
  }

  /** `content` is EYES, THUMBS_UP and so on. It leaves `updatedAt` alone. Returns its removal. */
  react(content: string, author: string): () => void {
    const reaction = { id: this.repo.github.nextId(), content, author, at: Date.now() };
    this.reactions.push(reaction);
    return () => {
      this.reactions = this.reactions.filter((it) => it !== reaction);
    };
  }

  label(label: string, by = "teammate"): void {
    if (this.labels.includes(label)) return;
    this.repo.labels.add(label);
    this.labels.push(label);
    this.record("LabeledEvent", by, { label });
  }

  unlabel(label: string, by = "teammate"): void {
    this.labels = this.labels.filter((it) => it !== label);
    this.record("UnlabeledEvent", by, { label });
  }

  retitle(title: string, by = this.author): void {
    this.record("RenamedTitleEvent", by, { fields: { previousTitle: this.title, currentTitle: title } });
    this.title = title;
  }

  /** Changes the base. That starts no workflow. */
  retarget(base: string, by = this.author): void {
    this.record("BaseRefChangedEvent", by, { fields: { previousRefName: this.base, currentRefName: base } });
    this.base = base;
  }

  markReady(by = this.author): void {
    this.draft = false;
    this.record("ReadyForReviewEvent", by);
  }

  markDraft(by = this.author): void {
    Object.assign(this, { draft: true, autoMerge: undefined });
    this.record("ConvertToDraftEvent", by);
  }

  /** Takes it out of the merge queue, which also disarms auto-merge. Gives the merge group's commit. */
  eject(reason = "failed_checks", by = reason === "manual" ? "teammate" : QUEUE_BOT): Commit {
    const { repo, baseOid, headOid } = this;
    const tree = () => repo.history.mergeTree(baseOid, headOid) ?? `${headOid}^{tree}`;
    const group = this.group ?? repo.commit(repo.history.commitTree(tree(), [baseOid, headOid], this.title));
    this.leaveQueue();
    this.record("RemovedFromMergeQueueEvent", by, { before: group.oid, fields: { reason } });
    return group;
  }

  end(state: "CLOSED" | "MERGED" = "CLOSED", mergeOid?: string, by = "teammate"): void {
    this.ended = { at: Date.now(), baseOid: this.baseOid, mergeOid, by };
    this.state = state;
    this.leaveQueue();
    this.record(state === "MERGED" ? "MergedEvent" : "ClosedEvent", by, { after: mergeOid });
  }

  reopen(by = this.author): void {
    Object.assign(this, { state: "OPEN", ended: undefined });
    this.record("ReopenedEvent", by);
    this.follow(by);
  }

  record(type: string, by: string, details: Partial<PullEvent> = {}): void {
    this.events.push({ id: this.repo.github.nextId(), type, by, at: Date.now(), ...details });
    this.updatedAt = Date.now();
  }

  /** Brings the head up to its branch, and starts its checks unless it conflicts. */
  follow(by = this.author): void {
    const { repo, headRepo } = this;
    const oid = headRepo.branches.get(this.branch);
    if (!oid) this.end();
    if (!oid || this.lagging || oid === this.headOid) return;
    const ref = `refs/pull/${this.number}/head`;
    if (headRepo === repo) repo.bare?.run("update-ref", ref, oid);
    else if (headRepo.bare) repo.bare?.run("fetch", "--no-auto-gc", headRepo.bare.dir, `+${oid}:${ref}`);
    if (this.queued) this.eject("head_changed");
    const pushed = { before: this.headOid || undefined, after: oid };
    this.headOid = oid;
    this.record("PullRequestCommit", by, pushed);
    if (pushed.before && !repo.history.contains(oid, pushed.before)) this.record("HeadRefForcePushedEvent", by, pushed);
    for (const review of this.reviews) {
      if (review.state === "APPROVED" && has(this, "dismissStale")) review.state = "DISMISSED";
    }
    if (!this.conflicts) repo.github.runner.start(this.head, "pull_request", this.baseOid);
  }

  private write(body: string, author: string): Comment {
    this.updatedAt = Date.now();
    return { id: this.repo.github.nextId(), author, body, oid: this.headOid, at: Date.now() };
  }

  private leaveQueue(): void {
    this.repo.queue = this.repo.queue.filter((it) => it !== this);
    Object.assign(this, { queued: undefined, group: undefined, autoMerge: undefined });
  }
}
