import { createHash } from "node:crypto";
import { join } from "node:path";
import { Commit, type Job } from "./commit.ts";
import { Bare, type Files } from "./git.ts";
import type { GitHub } from "./index.ts";
import { Pull, type PullOptions } from "./pull.ts";
import type { Rules } from "./rules.ts";

export type Permission = "ADMIN" | "MAINTAIN" | "WRITE" | "TRIAGE" | "READ";
export type MergeMethod = "MERGE" | "SQUASH" | "REBASE";
export type Comparison = { aheadBy: number; behindBy: number; conflicts: boolean; commits: string[] };

export type RepoOptions = Partial<
  Pick<Repo, "host" | "private" | "archived" | "defaultBranch" | "parent" | "rules" | "jobs" | "mergeMethods">
> & {
  /** The first commit. Without it there is no git repository, and commits are only ids. */
  files?: Files;
  /** Added to the defaults: `me`, `teammate` and `reviewer` can write. */
  permissions?: Repo["permissions"];
};

export class Repo {
  readonly github: GitHub;
  readonly id: string;
  readonly owner: string;
  readonly name: string;
  readonly bare?: Bare;
  readonly lfs: Map<string, Buffer>;
  readonly branches = new Map<string, string>();
  readonly commits = new Map<string, Commit>();
  readonly pulls: Pull[] = [];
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
      this.bare = new Bare(join(github.root, this.host, `${fullName}.git`), this.defaultBranch, this.parent?.bare);
    }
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
    return this.rules.filter((rules) => (rules.branch ?? this.defaultBranch) === branch);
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
    const oid = this.bare?.commit(parent, files, message) ?? this.invent(parent ? [parent] : [], message);
    this.move(branch, oid, by);
    return this.commit(oid);
  }

  /** A commit id with no git object behind it. */
  invent(parents: string[], message: string): string {
    const oid = createHash("sha1").update(String(this.github.nextId())).digest("hex");
    Object.assign(this.commit(oid), { parents, message });
    return oid;
  }

  /** Points a branch at a commit, or deletes it, with all that follows from a push. */
  move(branch: string, oid: string | undefined, by: string): void {
    this.bare?.run("update-ref", ...(oid ? [`refs/heads/${branch}`, oid] : ["-d", `refs/heads/${branch}`]));
    if (oid) this.branches.set(branch, oid);
    else this.branches.delete(branch);
    if (oid && branch === this.defaultBranch) this.github.runner.start(this.commit(oid), "push");
    for (const pull of this.openPulls()) {
      if (pull.headRepo === this && pull.branch === branch) pull.follow();
      if (pull.repo !== this || pull.base !== branch || !oid || !this.bare?.contains(oid, pull.headOid)) continue;
      pull.end("MERGED", oid);
      this.github.actions.push({ type: "merge", by, pull, via: "push", head: pull.headOid });
    }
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
    const commit = new Commit(this, oid);
    const raw = this.bare?.attempt("cat-file", "commit", oid);
    if (raw) {
      const header = raw.slice(0, raw.indexOf("\n\n"));
      commit.parents = [...header.matchAll(/^parent (\w+)/gm)].map((match) => match[1] as string);
      commit.message = raw.slice(header.length).trim();
      commit.signed = /^(gpgsig|committer GitHub) /m.test(header);
    }
    this.commits.set(oid, commit);
    this.github.nodes.set(`C_${this.id}_${oid}`, commit);
    return commit;
  }

  /** Resolves a branch, `owner:branch`, `refs/pull/N/head` or a commit id. */
  find(name: string): Commit | undefined {
    const number = /^(?:refs\/)?pull\/(\d+)\/head$/.exec(name)?.[1];
    const pull = this.pulls.find((it) => `${it.number}` === number || `${it.headRepo.owner}:${it.branch}` === name);
    const oid = pull?.headOid ?? this.branches.get(name.replace(/^refs\/heads\/|^[^:]+:/, ""));
    if (oid || this.commits.has(name)) return this.commit(oid ?? name);
    const found = this.bare?.attempt("rev-parse", "--verify", "--end-of-options", `${name}^{commit}`);
    return found ? this.commit(found.trim()) : undefined;
  }

  get tip(): Commit {
    return this.commit(this.branches.get(this.defaultBranch) as string);
  }

  /** A file's content at a branch or commit. */
  read(ref: string, path: string): string | undefined {
    return this.bare?.attempt("show", `${ref}:${path}`);
  }

  compare(base: string, head: string): Comparison {
    const key = `${base}...${head}`;
    const known = this.comparisons.get(key);
    if (known) return known;
    const commits = this.between(base, head);
    const behindBy = this.between(head, base).length;
    const conflicts = behindBy > 0 && this.bare !== undefined && this.bare.mergeTree(base, head) === undefined;
    this.comparisons.set(key, { aheadBy: commits.length, behindBy, conflicts, commits });
    return this.compare(base, head);
  }

  /** Commits that `to` has and `from` lacks, oldest first. */
  private between(from: string, to: string): string[] {
    if (this.bare) return this.bare.run("rev-list", "--reverse", `${from}..${to}`).split("\n").filter(Boolean);
    const shared = this.ancestors(from);
    return [...this.ancestors(to)].filter((oid) => !shared.has(oid)).reverse();
  }

  private ancestors(tip: string): Set<string> {
    const seen = new Set([tip]);
    for (const oid of seen) for (const parent of this.commit(oid).parents) seen.add(parent);
    return seen;
  }

  private openPulls(): Pull[] {
    return [...this.pulls, ...(this.parent?.pulls ?? [])].filter((pull) => pull.state === "OPEN");
  }
}

/** Drops undefined options, so that they leave the defaults alone. */
export function defined(options: object): object {
  return Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));
}
