import * as z from "zod";
import type { RepoRef } from "../pr.ts";

const Name = z
  .string()
  .trim()
  .transform((name) => name.replace(/^https:\/\/[^/]+\/|^@|(\.git|\/\*?)$/g, ""))
  .pipe(z.string().regex(/^[\w.-]+(\/[\w.-]+)?$/, "Name an owner or a repository, like acme or acme/app"));
const Names = z.array(Name).max(100).default([]);

/** Which of the user's PRs `--mine` and `--follow` take. With nothing to include, that is all that are not left out. */
export const Scope = z.object({ include: Names, exclude: Names });
export type Scope = z.infer<typeof Scope>;

export function isInScope({ include, exclude }: Scope, { owner, repo }: RepoRef): boolean {
  const names = [owner, `${owner}/${repo}`].map((name) => name.toLowerCase());
  const isListed = (list: string[]) => list.some((name) => names.includes(name.toLowerCase()));
  return (!include.length || isListed(include)) && !isListed(exclude);
}
