import { type Git, GitError } from "./git.ts";

/**
 * Merges two commits without touching the work tree. A file that conflicts has markers in `tree`.
 * Undefined before git 2.38, which cannot do this.
 */
export async function mergeTree(
  git: Git,
  ours: string,
  theirs: string,
): Promise<{ tree: string; conflicts: string[] } | undefined> {
  const args = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs];
  const result = await git.with([["merge.conflictStyle", "merge"]]).attempt(args);
  const [tree, ...conflicts] = result.stdout.split("\0").filter(Boolean);
  if (tree) return { tree, conflicts };
  if (result.stderr.startsWith("usage:")) return undefined;
  throw new GitError("merge-tree", result);
}

/** The files in which merging `base` into HEAD conflicts. */
export async function conflictingFiles(git: Git, base: string): Promise<string[]> {
  const merged = await mergeTree(git, "HEAD", base);
  if (merged) return merged.conflicts;
  // An older git can name only the files that both sides changed.
  const changed = (range: string) => git.list("diff", "--name-only", "--no-renames", "-z", range, "--");
  const [ours, theirs] = await Promise.all([changed(`${base}...HEAD`), changed(`HEAD...${base}`)]);
  return ours.filter((file) => theirs.includes(file));
}
