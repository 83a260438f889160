import { createHash } from "node:crypto";
import { appendFileSync, existsSync, lstatSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { plural } from "../text.ts";
import type { Git } from "./git.ts";

const SAVED = "saved/????-??-??T*";
const OPERATIONS = {
  "rebase-merge": "rebase",
  "rebase-apply/applying": "am",
  "rebase-apply": "rebase",
  MERGE_HEAD: "merge",
  CHERRY_PICK_HEAD: "cherry-pick",
  REVERT_HEAD: "revert",
  sequencer: "cherry-pick",
  BISECT_LOG: "bisect",
};

/** The git command that is under way in `gitDir`, if one is. */
export function operationIn(gitDir: string): string | undefined {
  return Object.entries(OPERATIONS).find(([file]) => existsSync(join(gitDir, file)))?.[1];
}

/** Removes the lock files that a killed git leaves behind. */
function clearLocks(gitDir: string): void {
  const refs = readdirSync(join(gitDir, "refs"), { recursive: true, encoding: "utf8" });
  const files = [...readdirSync(gitDir), ...refs.map((ref) => join("refs", ref))];
  for (const file of files) if (file.endsWith(".lock")) rmSync(join(gitDir, file), { force: true });
}

/** The repository and its submodules at any depth, the innermost first. */
export async function withSubmodules(git: Git): Promise<Git[]> {
  if (!existsSync(join(git.cwd, ".gitmodules"))) return [git];
  const links = (await git.list("ls-files", "-z", "--stage")).filter((entry) => entry.startsWith("160000 "));
  const folders = new Set(links.map((entry) => join(git.cwd, entry.slice(entry.indexOf("\t") + 1))));
  const present = [...folders].filter((folder) => existsSync(join(folder, ".git")));
  return [...(await Promise.all(present.map((folder) => withSubmodules(git.at(folder))))).flat(), git];
}

/** A file that is rewritten every second while `setupCommand` runs. After a crash, its time says when set-up ended. */
export function setupMark(git: Git): string {
  return join(git.cwd, ".git", "setting-up");
}

/**
 * What `setupCommand` makes, such as a .env, is not the agent's to commit, nor work to be saved, so git is told to ignore
 * it. Its edits, such as to a lock file, are undone. What changed after `endedAt` is someone's work, and is left alone.
 */
export async function tidyAfterSetup(clone: Git, endedAt = Number.POSITIVE_INFINITY): Promise<void> {
  for (const git of await withSubmodules(clone)) {
    const isFromSetup = (path: string) =>
      (lstatSync(join(git.cwd, path), { throwIfNoEntry: false })?.ctimeMs ?? 0) <= endedAt;
    const [made, edited, exclude] = await Promise.all([
      git.list("ls-files", "-z", "--others", "--exclude-standard", "--directory", "--no-empty-directory"),
      git.changes("no"),
      git.run("rev-parse", "--path-format=absolute", "--git-path", "info/exclude"),
    ]);
    const pattern = (path: string) => `/${path.replace(/[\\*?[ ]/g, "\\$&").replaceAll("\n", "?")}\n`;
    mkdirSync(dirname(exclude), { recursive: true });
    appendFileSync(exclude, made.filter(isFromSetup).map(pattern).join(""));
    if (edited.length && edited.every(isFromSetup))
      await git.run("reset", "--quiet", "--hard", "--no-recurse-submodules");
  }
  rmSync(setupMark(clone), { force: true });
}

/**
 * Puts uncommitted edits, and commits of HEAD or `branch` that GitHub lacks, on a new local branch, and says so.
 * It leaves the edits staged, so that a forced checkout then clears them. Nothing else may be running in the repository.
 */
export async function saveWork(git: Git, branch: string): Promise<string | undefined> {
  const gitDir = await git.run("rev-parse", "--absolute-git-dir");
  clearLocks(gitDir);
  const operation = operationIn(gitDir);
  const [changes, commits] = await Promise.all([
    git.changes(),
    git.list(
      "rev-list",
      "--ignore-missing",
      "HEAD",
      `refs/heads/${branch}`,
      "--not",
      "--remotes",
      `--branches=${SAVED}`,
    ),
  ]);
  let message: string | undefined;
  if (changes.length || commits.length) {
    await git.run("add", "--all", "--sparse");
    const [tree, head] = await Promise.all([git.run("write-tree"), git.run("rev-parse", "HEAD")]);
    const edited = tree !== (await git.run("rev-parse", "HEAD^{tree}"));
    // In a rebase, HEAD is detached and the branch has commits of its own.
    const tip = await git.ask("rev-parse", "--verify", `refs/heads/${branch}`);
    const parents = [head, ...(tip && !(await git.isAncestor(tip, head)) ? [tip] : [])];
    const commit = () => git.commitAside(tree, parents, "Unfinished work");
    const what = [commits.length && plural(commits.length, "unpushed commit"), edited && "uncommitted edits"];
    if (what.some(Boolean)) {
      const name = `saved/${new Date().toISOString().replace(/[:.]/g, "-")}`;
      await git.run("branch", name, edited || parents.length > 1 ? await commit() : head);
      message = `Saved ${what.filter(Boolean).join(" and ")} on the local branch ${name} in ${git.cwd}`;
    }
  }
  if (operation) await git.ask(...(operation === "bisect" ? ["bisect", "reset", "HEAD"] : [operation, "--quit"]));
  return message;
}

/** Changes when any of the files at `paths` in `folder` does. */
export function fingerprintOf(folder: string, paths: string[], ...more: string[]): string {
  const stats = paths.map((path) => lstatSync(join(folder, path), { throwIfNoEntry: false }));
  const state = [paths, stats.map((stat) => [stat?.size, stat?.mtimeMs]), more];
  return createHash("sha256").update(JSON.stringify(state)).digest("hex").slice(0, 16);
}

async function workIn(git: Git) {
  const [changes, commits, saved, stashes] = await Promise.all([
    git.changes("all"),
    git.list("rev-list", "HEAD", "--branches", "--not", "--remotes", "--"),
    git.list("for-each-ref", "--format=%(refname:short)", `refs/heads/${SAVED}`),
    git.list("stash", "list", "--format=%H"),
  ]);
  return { changes, commits, saved, stashes, fingerprint: fingerprintOf(git.cwd, changes, ...commits, ...stashes) };
}

export interface HeldWork {
  /** In words that follow "holds". */
  text: string;
  /** Changes with the work, even where the words stay the same. */
  fingerprint: string;
}

/** What exists only in this clone and its submodules. Throws if git cannot tell. */
export async function localWork(git: Git): Promise<HeldWork | undefined> {
  const work = await Promise.all((await withSubmodules(git)).map(workIn));
  const [commits, saved] = [work.flatMap((each) => each.commits), work.flatMap((each) => each.saved)];
  const held = [
    work.some(({ changes }) => changes.length) && "uncommitted edits",
    commits.length && `${plural(commits.length, "unpushed commit")}${saved.length ? ` (see ${saved.join(", ")})` : ""}`,
    work.some(({ stashes }) => stashes.length) && "stashed edits",
  ];
  const text = held.filter(Boolean).join(" and ");
  return text ? { text, fingerprint: fingerprintOf(git.cwd, [], ...work.map((each) => each.fingerprint)) } : undefined;
}
