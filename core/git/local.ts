import type { RepoRef } from "../pr.ts";
import type { Facts } from "../readiness/facts.ts";
import type { Git } from "./git.ts";

/** A repository with the PR's branch checked out, and how that branch reaches GitHub. */
export interface LocalBranch {
  git: Git;
  /** The local branch's name. */
  branch: string;
  /** The name or URL of the remote that has the PR's branch. */
  remote: string;
  url: string;
  /** The name or URL of the remote that has the base. */
  baseRemote: string;
  /** The ref that the base is fetched into. */
  base: string;
  /** It is the user's checkout, where they may commit or push at any moment. */
  isShared: boolean;
}

export function headRepoOf({ ref, head }: Facts): RepoRef {
  if (!head.repository) throw new Error("The PR's fork was deleted, so there is no branch to push to.");
  return { host: ref.host, ...head.repository };
}

/** A ref that only we move. "stack" is the base with a squash-merged parent recorded as merged. */
export function ownRef({ ref }: Facts, name: "head" | "base" | "parent" | "stack" | "edits"): string {
  return `refs/merge-ready/${ref.number}/${name}`;
}

/** Fetches each of the remote's refs into the local one that it is paired with, and moves no other. */
export async function fetchInto(git: Git, remote: string, ...pairs: [from: string, to: string][]): Promise<void> {
  // Without the empty refmap, git would move the remote-tracking ref as well.
  const flags = ["--quiet", "--refmap=", "--no-tags", "--no-prune", "--no-recurse-submodules", "--no-auto-gc"];
  await git.run("fetch", ...flags, "--no-write-fetch-head", remote, ...pairs.map(([from, to]) => `+${from}:${to}`));
}

export function fetchBase(
  { git, baseRemote, base }: Pick<LocalBranch, "git" | "baseRemote" | "base">,
  facts: Facts,
): Promise<void> {
  return fetchInto(git, baseRemote, [`refs/heads/${facts.base.name}`, base]);
}

/** Gives the commit that the PR's branch is at now. */
export async function fetchHead({ git, remote }: Pick<LocalBranch, "git" | "remote">, facts: Facts): Promise<string> {
  await fetchInto(git, remote, [`refs/heads/${facts.head.name}`, ownRef(facts, "head")]);
  return git.run("rev-parse", ownRef(facts, "head"));
}

/** Undefined for a remote that is only a URL. */
export function trackingRef(remote: string, branch: string): string | undefined {
  return remote.includes(":") ? undefined : `refs/remotes/${remote}/${branch}`;
}
