import { mkdirSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { Commit, type Job } from "./commit.ts";
import { Bare } from "./git.ts";
import type { Change, Files, History } from "./history.ts";
import type { GitHub } from "./index.ts";
import { Pull, type PullOptions } from "./pull.ts";
import type { Rules } from "./rules.ts";

export type Permission = "ADMIN" | "MAINTAIN" | "WRITE" | "TRIAGE" | "READ";
export type MergeMethod = "MERGE" | "SQUASH" | "REBASE";
export type Comparison = { aheadBy: number; behindBy: number; conflicts: boolean; commits: string[] };

export type RepoOptions = Partial<
  Pick<
    Repo,
    | "host"
    | "private"
    | "archived"
    | "defaultBranch"
    | "parent"
    | "rules"
    | "jobs"
    | "mergeMethods"
    | "deleteBranchOnMerge"
    | "autoMergeAllowed"
  >
> & {
  /** The first commit. Without it there is no git repository, and history is kept in memory. */
  files?: Files;
  /** Added to the defaults: `me`, `teammate` and `reviewer` can write. */
  permissions?: Repo["permissions"];
};

export class Repo {
  readonly github: GitHub;
  readonly id: string;
  readonly bare?: Bare;
  readonly history: History;
  readonly lfs: Map<string, Buffer>;
  readonly branches = new Map<string, string>();
  readonly commits = new Map<string, Commit>();
  readonly pulls: Pull[] = [];
  /** The merge queue's entries, first to land first. */
  queue: Pull[] = [];
  readonly formerNames: string[] = [];
  /** The labels that exist, whether or not a pull request has them. */
  readonly labels = new Set<string>();
  owner: string;
  name: string;
  deleteBranchOnMerge = false;
  autoMergeAllowed = true;
  host = "github.com";
  private = false;
  archived = false;
  defaultBranch = "main";
  parent?: Repo;
  rules: Rules[] = [];
  jobs: Job[] = [];
  mergeMethods: MergeMethod[] = ["MERGE", "SQUASH", "REBASE"];
  permissions: Record<string, Permission | null>;
  private readonly comparisons = new Map<string, Comparison>();

  constructor(github: GitHub, fullName: string, { files, permissions, ...options }: RepoOptions) {
    Object.assign(this, defined(options));
    this.github = github;
    this.id = `R_${github.nextId()}`;
    [this.owner, this.name] = fullName.split("/") as [string, string];
    this.lfs = this.parent?.lfs ?? new Map();
    const team: Repo["permissions"] = this.parent ? {} : { me: "WRITE", teammate: "WRITE", reviewer: "WRITE" };
    this.permissions = { ...team, [this.owner]: "ADMIN", ...permissions };
    if (files || this.parent?.bare) {
      this.bare = new Bare(this.claimFolder(), this.defaultBranch, this.parent?.bare);
    }
    this.history = this.bare ?? github.memory;
    if (this.parent) for (const [branch, oid] of this.parent.branches) this.branches.set(branch, oid);
    else this.push(this.defaultBranch, files, { message: "Start the project" });
  }

  get fullName(): string {
    return `${this.owner}/${this.name}`;
  }

  get url(): string {
    return `https://${this.host}/${this.fullName}`;
  }

  permission(login: string | undefined): Permission | null {
    const inherited = this.private && this.parent?.permission(login) ? "READ" : null;
    return this.permissions[login ?? ""] ?? (this.private ? inherited : "READ");
  }

  canWrite(login: string | undefined): boolean {
    return ["ADMIN", "MAINTAIN", "WRITE"].includes(this.permission(login) ?? "");
  }

  /** Branches of this fork that `login` may push to as a maintainer of a pull request's base. */
  lentBranches(login: string | undefined): string[] {
    return this.openPulls()
      .filter((pull) => pull.headRepo === this && pull.maintainerCanModify && pull.repo.canWrite(login))
      .map((pull) => pull.branch);
  }

  rulesFor(branch: string): Rules[] {
    const matches = (pattern: string) =>
      pattern.endsWith("*") ? branch.startsWith(pattern.slice(0, -1)) : pattern === branch;
    return this.rules.filter((rules) => matches(rules.branch ?? this.defaultBranch));
  }

  isRestricted(branch: string, login: string | undefined): boolean {
    const isAdmin = this.permission(login) === "ADMIN";
    return this.rulesFor(branch).some((rules) => rules.restrictUpdates && (!isAdmin || rules.enforceAdmins));
  }

  /** Renames or transfers it. Every id stays, and the old name leads here until a new repository takes it. */
  rename(fullName: string): void {
    this.formerNames.push(this.fullName);
    [this.owner, this.name] = fullName.split("/") as [string, string];
    this.permissions[this.owner] = "ADMIN";
    if (!this.bare) return;
    const [before, after] = [this.bare.dir, this.claimFolder()];
    renameSync(before, after);
    symlinkSync(after, before);
    this.bare.dir = after;
  }

  fork(owner: string, options: RepoOptions = {}): Repo {
    const inherited = { host: this.host, private: this.private, defaultBranch: this.defaultBranch, parent: this };
    return this.github.repo(`${owner}/${this.name}`, { ...inherited, ...options });
  }

  /** Opens a pull request, and first makes its branch when that is missing or `files` are given. */
  open(options: PullOptions = {}): Pull {
    const pull = new Pull(this, options);
    this.pulls.push(pull);
    this.github.nodes.set(pull.id, pull);
    pull.follow();
    return pull;
  }

  /** Commits on the server, as someone else's push would. */
  push(branch: string, files: Files = {}, { message = `Change ${branch}`, by = "teammate", from = "" } = {}): Commit {
    const parent = this.branches.get(branch) ?? this.branches.get(from || this.defaultBranch);
    const oid = this.history.commit(parent, files, message);
    this.move(branch, oid, by);
    return this.commit(oid);
  }

  /** Points a branch at a commit, or deletes it, with all that follows from a push. */
  move(branch: string, oid: string | undefined, by: string): void {
    this.bare?.run("update-ref", ...(oid ? [`refs/heads/${branch}`, oid] : ["-d", `refs/heads/${branch}`]));
    if (oid) this.branches.set(branch, oid);
    else this.branches.delete(branch);
    if (oid && branch === this.defaultBranch) this.github.runner.start(this.commit(oid), "push");
    for (const pull of this.openPulls()) {
      if (pull.headRepo === this && pull.branch === branch) pull.follow(by);
      if (pull.repo !== this || pull.base !== branch) continue;
      if (!oid) this.loseBase(pull, by);
      else if (this.history.contains(oid, pull.headOid)) {
        pull.end("MERGED", oid, by);
        this.github.actions.push({ type: "merge", by, pull, via: "push", head: pull.headOid });
      }
    }
  }

  /** A pull request on a merged one's deleted branch moves to that one's base. On any other, it closes. */
  private loseBase(pull: Pull, by: string): void {
    const parent = this.pulls.findLast(
      (it) => it.state === "MERGED" && it.headRepo === this && it.branch === pull.base,
    );
    if (!parent) {
      pull.end("CLOSED", undefined, by);
      return;
    }
    pull.record("AutomaticBaseChangeSucceededEvent", by, { fields: { oldBase: pull.base, newBase: parent.base } });
    pull.base = parent.base;
  }

  /** Takes in what a real `git push` changed. */
  sync(by: string): void {
    const now = this.bare?.branches() ?? this.branches;
    for (const branch of new Set([...now.keys(), ...this.branches.keys()])) {
      const [before, head] = [this.branches.get(branch), now.get(branch)];
      if (before === head) continue;
      const forced = Boolean(before && head && !this.bare?.contains(head, before));
      this.github.actions.push({ type: "push", by, repo: this, branch, head, forced });
      this.move(branch, head, by);
    }
  }

  commit(oid: string): Commit {
    const known = this.commits.get(oid);
    if (known) return known;
    const commit = Object.assign(new Commit(this, oid), this.history.header(oid));
    this.commits.set(oid, commit);
    this.github.nodes.set(`C_${this.id}_${oid}`, commit);
    return commit;
  }

  /** Resolves a branch, `owner:branch`, `refs/pull/N/head` or a commit id. */
  find(name: string): Commit | undefined {
    const number = /^(?:refs\/)?pull\/(\d+)\/head$/.exec(name)?.[1];
    const pull = this.pulls.find((it) => `${it.number}` === number || `${it.headRepo.owner}:${it.branch}` === name);
    const oid = pull?.headOid ?? this.branches.get(name.replace(/^refs\/heads\/|^[^:]+:/, ""));
    if (oid || this.commits.has(name) || (!this.bare && this.history.header(name))) return this.commit(oid ?? name);
    const found = this.bare?.attempt("rev-parse", "--verify", "--end-of-options", `${name}^{commit}`);
    return found ? this.commit(found.trim()) : undefined;
  }

  get tip(): Commit {
    return this.commit(this.branches.get(this.defaultBranch) as string);
  }

  /** A file's content at a branch or commit. */
  read(ref: string, path: string): string | undefined {
    return this.history.read(this.branches.get(ref) ?? ref, path);
  }

  compare(base: string, head: string): Comparison {
    const key = `${base}...${head}`;
    const known = this.comparisons.get(key);
    if (known) return known;
    const commits = this.history.between(base, head);
    const behindBy = this.history.between(head, base).length;
    const conflicts = behindBy > 0 && this.history.mergeTree(base, head) === undefined;
    this.comparisons.set(key, { aheadBy: commits.length, behindBy, conflicts, commits });
    return this.compare(base, head);
  }

  /** What `head` changed since it parted from `base`, as a pull request shows it. */
  changes(base: string, head: string): Change[] {
    return this.history.changes(this.history.mergeBase(base, head), head);
  }

  /** The commit and its ancestors, newest first. */
  log(tip: string, { path, since, until }: { path?: string; since?: string; until?: string } = {}): Commit[] {
    const isWithin = ({ at }: Commit) => !(at < Date.parse(since ?? "") || at > Date.parse(until ?? ""));
    const touches = (commit: Commit) => commit.changes.some((change) => `${change.path}/`.startsWith(`${path}/`));
    const all = this.history.between(undefined, tip).map((oid) => this.commit(oid));
    return all.filter((commit) => isWithin(commit) && (!path || touches(commit))).reverse();
  }

  /** The stand-in for ssh finds a repository by this path, where a renamed one may have left a link. */
  private claimFolder(): string {
    const folder = join(this.github.root, this.host, `${this.fullName}.git`);
    mkdirSync(dirname(folder), { recursive: true });
    rmSync(folder, { force: true, recursive: true });
    return folder;
  }

  private openPulls(): Pull[] {
    return [...this.pulls, ...(this.parent?.pulls ?? [])].filter((pull) => pull.state === "OPEN");
  }
}

/** Drops undefined options, so that they leave the defaults alone. */
export function defined(options: object): object {
  return Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));
}
