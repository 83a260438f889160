import { mergeTree } from "./conflicts.ts";
import { type FileChange, isGenerated, loosensChecks, needsTexts, undoesMost } from "./flags.ts";
import type { Git } from "./git.ts";

const MAX_DIFF = 200_000;
const MAX_GENERATED = 10_000;
const MAX_FILES = 500;

export interface Changes {
  files: string[];
  /** What needs a person's look: paths, or short phrases. */
  flagged: string[];
  diff: string;
}

/** Commits that a repair put on the branch with nobody else's between them. */
export interface Range {
  from: string;
  to: string;
}

async function diffTrees(git: Git, before: string, after: string): Promise<FileChange[]> {
  // The plumbing command takes no notice of the user's diff settings.
  const diff = (...format: string[]) =>
    git
      .with([["core.quotePath", "false"]])
      .run("diff-tree", "-r", "--no-renames", "--ignore-submodules=none", ...format, before, after, "--");
  const [names, patch] = await Promise.all([diff("--name-status", "-z"), diff("--patch")]);
  const patches = `${patch}\n`.split(/(?<=\n)(?=diff --git )/);
  return [...names.matchAll(/([A-Z])\0([^\0]+)\0/g)].map(([, status = "", path = ""]) => {
    // A change of type is shown as a deletion and an addition.
    return { path, status, patch: patches.splice(0, status === "T" ? 2 : 1).join("") };
  });
}

/** What git alone makes of merging `commits` into `from`, conflict markers and all. What differs from it is the repair's. */
async function mergedByGit(git: Git, from: string, commits: string[]): Promise<string> {
  let result = from;
  for (const commit of commits) {
    const merged = (await git.isAncestor(commit, result)) ? undefined : await mergeTree(git, result, commit);
    if (merged) result = await git.commitAside(merged.tree, [result, commit], "The base, merged in");
  }
  return result;
}

async function readRange(git: Git, { from, to }: Range, base: string, stack: string) {
  const [forkPoint, hasStack] = await Promise.all([git.ask("merge-base", to, base), git.isAncestor(stack, to)]);
  const start = await mergedByGit(git, from, [...(hasStack ? [stack] : []), ...(forkPoint ? [forkPoint] : [])]);
  const changes = await diffTrees(git, start, to);
  for (const change of changes.filter(needsTexts)) {
    const text = async (commit: string, isAbsent: boolean) =>
      isAbsent ? "" : `${await git.run("cat-file", "blob", `${commit}:${change.path}`)}\n`;
    change.texts = await Promise.all([text(start, change.status === "A"), text(to, change.status === "D")]);
  }
  const ofPr = forkPoint && (await Promise.all([diffTrees(git, forkPoint, start), diffTrees(git, forkPoint, to)]));
  return { changes, isUndone: Boolean(ofPr && undoesMost(...ofPr)) };
}

function cut(patch: string, length: number): string {
  const header = patch.indexOf("\n@@");
  if (patch.length <= length || header < 0) return patch;
  const end = Math.max(header, patch.lastIndexOf("\n", length));
  return `${patch.slice(0, end)}\n\\ The rest of this file's diff is left out.\n`;
}

/** Every file keeps its header. Short diffs are whole, the long ones share what is left, and generated ones get little. */
function boundedDiff(changes: FileChange[]): string {
  const patches = changes.map(({ path, patch }) => (isGenerated(path) ? cut(patch, MAX_GENERATED) : patch));
  const lengths = patches.map(({ length }) => length).sort((a, b) => a - b);
  let [left, share] = [MAX_DIFF, MAX_DIFF];
  for (const [index, length] of lengths.entries()) {
    share = Math.floor(left / (lengths.length - index));
    if (length > share) break;
    left -= length;
  }
  return patches.map((patch) => cut(patch, share)).join("");
}

/**
 * What a repair changed, from trees, so that no shape of history hides anything. What came in with `base` is left out,
 * and a conflict's resolution is not. `stack` names the base with a squash-merged parent recorded, and need not exist.
 */
export async function readChanges(git: Git, ranges: Range[], base: string, stack: string): Promise<Changes> {
  const read = await Promise.all(ranges.map((range) => readRange(git, range, base, stack)));
  const changes = read.flatMap((each) => each.changes);
  const paths = (some: FileChange[]) => [...new Set(some.map(({ path }) => path))].slice(0, MAX_FILES);
  const undone = read.some(({ isUndone }) => isUndone) ? ["most of the PR's own change, which it undid"] : [];
  return {
    files: paths(changes),
    flagged: [...undone, ...paths(changes.filter(loosensChecks))],
    diff: boundedDiff(changes),
  };
}
