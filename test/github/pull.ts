import type { CheckOptions, Commit } from "./commit.ts";
import type { Files } from "./git.ts";
import { defined, type Repo } from "./repo.ts";
import { has, type Rules } from "./rules.ts";

export type Comment = { id: number; author: string; body: string; pending?: boolean; at: number };
export type Review = { id: number; author: string; state: string; oid: string; at: number };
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
> & { files?: Files };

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
  ended?: { at: number; baseOid: string; mergeOid?: string };
  threads: Thread[] = [];
  reviews: Review[] = [];
  reviewRequests: ReviewRequest[] = [];
  /** The merge queue entry's state. */
  queued?: string;
  ejections: { reason: string; oid: string; at: number }[] = [];
  autoMerge?: { by: string; method: string; at: number };
  /** The members of a native stack, from the bottom. */
  stack?: Pull[];
  /** While true, `headOid` does not follow the branch. */
  lagging = false;
  /** How many more reads find mergeability still being computed. */
  unknownReads = 0;
  /** GraphQL fields of the pull request that replace the computed ones. */
  override: { mergeable?: string; mergeStateStatus?: string; [field: string]: unknown } = {};

  constructor(repo: Repo, { files, ...options }: PullOptions) {
    this.repo = repo;
    this.id = `PR_${repo.github.nextId()}`;
    this.number = options.number ?? (repo.pulls.at(-1)?.number ?? 0) + 1;
    this.title = `Change ${this.number}`;
    this.branch = `feature-${this.number}`;
    this.base = repo.defaultBranch;
    this.headRepo = repo;
    Object.assign(this, defined(options));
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

  check(name: string, state?: string, options?: CheckOptions) {
    return this.head.check(name, state, options);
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
    const comment = { id: this.repo.github.nextId(), author, body, pending, at: Date.now() };
    thread.comments.push(comment);
    this.updatedAt = Date.now();
    return comment;
  }

  /** APPROVED, CHANGES_REQUESTED, COMMENTED, DISMISSED, or PENDING for an unsubmitted review. */
  review(state: string, author = "reviewer"): void {
    this.reviews.push({ id: this.repo.github.nextId(), author, state, oid: this.headOid, at: Date.now() });
    this.reviewRequests = this.reviewRequests.filter((request) => request.login !== author);
    this.updatedAt = Date.now();
  }

  eject(reason = "CI_FAILURE"): void {
    this.queued = undefined;
    this.ejections.push({ reason, oid: this.headOid, at: Date.now() });
    this.updatedAt = Date.now();
  }

  end(state: "CLOSED" | "MERGED" = "CLOSED", mergeOid?: string): void {
    this.ended = { at: Date.now(), baseOid: this.baseOid, mergeOid };
    Object.assign(this, { state, queued: undefined, autoMerge: undefined, updatedAt: Date.now() });
  }

  /** Brings the head up to its branch, and starts its checks unless it conflicts. */
  follow(): void {
    const { repo, headRepo } = this;
    const oid = headRepo.branches.get(this.branch);
    if (!oid) this.end();
    if (!oid || this.lagging || oid === this.headOid) return;
    const ref = `refs/pull/${this.number}/head`;
    if (headRepo === repo) repo.bare?.run("update-ref", ref, oid);
    else if (headRepo.bare) repo.bare?.run("fetch", "--no-auto-gc", headRepo.bare.dir, `+${oid}:${ref}`);
    else repo.commit(oid).parents = headRepo.commit(oid).parents;
    this.headOid = oid;
    this.updatedAt = Date.now();
    if (this.queued) this.eject("HEAD_CHANGED");
    for (const review of this.reviews) {
      if (review.state === "APPROVED" && has(this, "dismissStale")) review.state = "DISMISSED";
    }
    if (!this.conflicts) repo.github.runner.start(this.head, "pull_request");
  }
}
