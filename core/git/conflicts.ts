import type { Git } from "./git.ts";

/** The files in which merging `base` into HEAD conflicts, found without touching the work tree. */
export async function conflictingFiles(git: Git, base: string): Promise<string[]> {
  const { stdout } = await git.attempt([
    "merge-tree",
    "--write-tree",
    "--name-only",
    "--no-messages",
    "-z",
    "HEAD",
    base,
  ]);
  if (stdout) return stdout.split("\0").slice(1).filter(Boolean);
  // Before 2.38, git can name only the files that both sides changed.
  const changed = (range: string) => git.list("diff", "--name-only", "--no-renames", "-z", range, "--");
  const [ours, theirs] = await Promise.all([changed(`${base}...HEAD`), changed(`HEAD...${base}`)]);
  return ours.filter((file) => theirs.includes(file));
}
