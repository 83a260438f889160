import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { devNull, tmpdir } from "node:os";
import { join } from "node:path";
import type { Change, Files, Header, History } from "./history.ts";

export type { Files };

export const NO_COMMIT = "0".repeat(40);

const EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";

export const serverEnv = {
  PATH: process.env.PATH,
  GIT_CONFIG_GLOBAL: devNull,
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_AUTHOR_NAME: "GitHub",
  GIT_AUTHOR_EMAIL: "noreply@github.com",
  GIT_COMMITTER_NAME: "GitHub",
  GIT_COMMITTER_EMAIL: "noreply@github.com",
};

function git(cwd: string, args: string[], input?: string, env = {}): string {
  return execFileSync("git", args, { cwd, input, env: { ...serverEnv, ...env }, encoding: "utf8", stdio: "pipe" });
}

/** A bare repository on disk. Every call is local, so it can be synchronous. */
export class Bare implements History {
  dir: string;

  constructor(dir: string, defaultBranch: string, parent?: Bare) {
    this.dir = dir;
    mkdirSync(dir, { recursive: true });
    if (parent) this.run("clone", "--bare", "--template=", parent.dir, ".");
    else this.run("init", "--bare", "--template=", "-b", defaultBranch);
    this.run("config", "uploadpack.allowFilter", "true");
    this.run("config", "uploadpack.allowAnySHA1InWant", "true");
    this.run("config", "receive.hideRefs", "refs/pull");
    this.run("config", "receive.autoGc", "false");
  }

  run(...args: string[]): string {
    return git(this.dir, args).trim();
  }

  /** The exact output, or undefined when git fails. */
  attempt(...args: string[]): string | undefined {
    const { status, stdout } = spawnSync("git", args, { cwd: this.dir, env: serverEnv, encoding: "utf8" });
    return status === 0 ? stdout : undefined;
  }

  branches(): Map<string, string> {
    const lines = this.run("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads").split("\n");
    return new Map(lines.filter(Boolean).map((line) => line.split(" ") as [string, string]));
  }

  contains(tip: string, oid: string): boolean {
    return this.attempt("merge-base", "--is-ancestor", oid, tip) !== undefined;
  }

  commit(parent: string | undefined, files: Files, message: string): string {
    const env = { GIT_INDEX_FILE: join(this.dir, "scratch-index") };
    const entries = Object.entries(files).map(([path, content]) => `${this.entry(content)}\t${path}\0`);
    git(this.dir, ["read-tree", parent ?? "--empty"], undefined, env);
    git(this.dir, ["update-index", "-z", "--index-info"], entries.join(""), env);
    return this.commitTree(git(this.dir, ["write-tree"], undefined, env).trim(), parent ? [parent] : [], message);
  }

  commitTree(tree: string, parents: string[], message: string): string {
    const date = `${Math.floor(Date.now() / 1000)} +0000`;
    const args = ["commit-tree", tree, ...parents.flatMap((parent) => ["-p", parent]), "-m", message];
    return git(this.dir, args, undefined, { GIT_AUTHOR_DATE: date, GIT_COMMITTER_DATE: date }).trim();
  }

  header(oid: string): Header | undefined {
    const raw = this.attempt("cat-file", "commit", oid);
    if (!raw) return undefined;
    const header = raw.slice(0, raw.indexOf("\n\n"));
    const second = Number(/^committer .* (\d+) \S+$/m.exec(header)?.[1]);
    return {
      parents: [...header.matchAll(/^parent (\w+)/gm)].map((match) => match[1] as string),
      message: raw.slice(header.length).trim(),
      // Git keeps whole seconds, and a test does many things within one.
      at: Math.min(Date.now(), second * 1000 + 999),
      signed: /^(gpgsig|committer GitHub) /m.test(header),
    };
  }

  read(oid: string, path: string): string | undefined {
    return this.attempt("show", `${oid}:${path}`);
  }

  mergeBase(one: string, other: string): string {
    return this.run("merge-base", one, other);
  }

  between(from: string | undefined, to: string): string[] {
    return this.run("rev-list", "--reverse", from ? `${from}..${to}` : to)
      .split("\n")
      .filter(Boolean);
  }

  changes(from: string | undefined, to: string): Change[] {
    const diff = (...args: string[]) =>
      this.run("--literal-pathspecs", "diff-tree", "-r", from ?? EMPTY_TREE, to, ...args);
    return [...diff("-z").matchAll(/ (\w+) (\w)\0([^\0]+)/g)].map(([, blob = "", letter, path = ""]) => ({
      path,
      status: letter === "A" ? "added" : letter === "D" ? "removed" : "modified",
      blob,
      patch: /^@@.*/ms.exec(diff("-p", "--", path))?.[0] ?? "",
    }));
  }

  mergeTree(ours: string, theirs: string): string | undefined {
    return this.attempt("merge-tree", "--write-tree", ours, theirs)?.trim();
  }

  rebase(head: string, onto: string): string {
    const dir = this.checkout(head);
    try {
      git(dir, ["rebase", onto]);
      this.run("fetch", dir, "HEAD");
      return git(dir, ["rev-parse", "HEAD"]).trim();
    } finally {
      rmSync(dir, { recursive: true, force: true });
    }
  }

  /** A temporary checkout, which the caller removes. */
  checkout(oid: string): string {
    const dir = mkdtempSync(join(tmpdir(), "checkout-"));
    git(dir, ["clone", "--shared", "--no-checkout", "--template=", this.dir, "."]);
    git(dir, ["checkout", "--detach", oid]);
    return dir;
  }

  private entry(content: Files[string]): string {
    if (content === null) return `0 ${NO_COMMIT}`;
    if (typeof content === "object") return `160000 ${content.submodule}`;
    const blob = git(this.dir, ["hash-object", "-w", "--stdin"], content).trim();
    return `${content.startsWith("#!") ? 100755 : 100644} ${blob}`;
  }
}
