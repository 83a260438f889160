import { cpSync, existsSync } from "node:fs";
import { isAbsolute, join, resolve } from "node:path";
import type { Git } from "./git.ts";

/** Gives a clone the hooks that were installed in the user's checkout. Tracked hooks come with the PR's own files. */
export async function borrowHooks(checkout: Git, clone: string): Promise<void> {
  const [configured, folder] = await Promise.all([
    checkout.ask("config", "--type=path", "core.hooksPath"),
    checkout.ask("rev-parse", "--git-path", "hooks"),
  ]);
  if (!folder || (configured && (isAbsolute(configured) || configured.startsWith("..")))) return;
  const from = resolve(checkout.cwd, folder);
  // husky generates a folder that ignores itself.
  if (!existsSync(configured ? join(from, ".gitignore") : from)) return;
  const filter = (path: string) => !path.endsWith(".sample") && existsSync(path);
  cpSync(from, join(clone, configured || ".git/hooks"), { recursive: true, force: false, dereference: true, filter });
}
