import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { plural } from "../text.ts";
import type { Config, Git } from "./git.ts";

const SAVED = "saved/????-??-??T*";
// Saving must not depend on the user's identity or key.
const SAVER: Config = [
  ["user.name", "pi-merge-ready"],
  ["user.email", "pi-merge-ready@localhost"],
];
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

/** A git that was killed leaves these. Only for a clone in which nothing is running. */
export function clearLocks(gitDir: string): void {
  const refs = readdirSync(join(gitDir, "refs"), { recursive: true, encoding: "utf8" });
  const files = [...readdirSync(gitDir), ...refs.map((ref) => join("refs", ref))];
  for (const file of files) if (file.endsWith(".lock")) rmSync(join(gitDir, file), { force: true });
}

/**
 * Puts uncommitted edits, and commits of HEAD or `branch` that GitHub lacks, on a new local branch, and says so.
 * It leaves the edits staged, so that a hard reset then clears them.
 */
export async function saveWork(git: Git, branch: string): Promise<string | undefined> {
  const operation = operationIn(join(git.cwd, ".git"));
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
    const parents = [head, ...(tip && !(await git.isAncestor(tip, head)) ? [tip] : [])].flatMap((oid) => ["-p", oid]);
    const commit = () => git.with(SAVER).run("commit-tree", "--no-gpg-sign", ...parents, "-m", "Unfinished work", tree);
    const what = [commits.length && plural(commits.length, "unpushed commit"), edited && "uncommitted edits"];
    if (what.some(Boolean)) {
      const name = `saved/${new Date().toISOString().replace(/[:.]/g, "-")}`;
      await git.run("branch", name, edited || parents.length > 2 ? await commit() : head);
      message = `Saved ${what.filter(Boolean).join(" and ")} on the local branch ${name} in ${git.cwd}`;
    }
  }
  if (operation) await git.ask(...(operation === "bisect" ? ["bisect", "reset", "HEAD"] : [operation, "--quit"]));
  return message;
}

/** What exists only in this clone, in words. Throws if git cannot tell. */
export async function localWork(git: Git): Promise<string | undefined> {
  const unpushed = ["rev-list", "HEAD", "--branches", "--not", "--remotes"];
  const [changes, commits, saved, stashes, inSubmodules] = await Promise.all([
    git.changes(),
    git.list(...unpushed),
    git.list("for-each-ref", "--format=%(refname:short)", `refs/heads/${SAVED}`),
    git.list("stash", "list"),
    git.list("submodule", "foreach", "--quiet", "--recursive", "git rev-list --branches --not --remotes"),
  ]);
  const count = commits.length + inSubmodules.length;
  const held = [
    changes.length && "uncommitted edits",
    count && `${plural(count, "unpushed commit")}${saved.length ? ` (see ${saved.join(", ")})` : ""}`,
    stashes.length && "stashed edits",
  ];
  return held.filter(Boolean).join(" and ") || undefined;
}
