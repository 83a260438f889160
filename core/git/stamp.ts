import { stat } from "node:fs/promises";
import { resolve } from "node:path";
import { run } from "../exec.ts";
import type { Env } from "../paths.ts";
import type { Branch } from "./branch.ts";

/** The files that git touches on a branch switch, a push or a change of remotes, wherever those are made. */
export async function filesToWatch({ root, name, remotes, upstream }: Branch, env: Env): Promise<string[]> {
  const names = new Set([name, upstream?.ref.replace("refs/heads/", "")].filter(Boolean));
  const tracking = remotes.flatMap((remote) => [...names].map((branch) => `refs/remotes/${remote.name}/${branch}`));
  const args = ["HEAD", "config", "reftable/tables.list", ...tracking].flatMap((path) => ["--git-path", path]);
  const { stdout } = await run("git", ["rev-parse", ...args], { cwd: root, env });
  return stdout.split("\n").flatMap((path) => (path ? resolve(root, path) : []));
}

/** Changes when any of `files` does. It costs no process, so it can be taken every second. */
export async function stampOf(files: string[]): Promise<string> {
  const stats = await Promise.all(files.map((file) => stat(file).catch(() => undefined)));
  return stats.map((entry) => `${entry?.ino}:${entry?.mtimeMs}`).join(" ");
}
