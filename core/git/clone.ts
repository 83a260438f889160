import { existsSync, lstatSync, readdirSync, renameSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { findProgram, portableEnv } from "../env.ts";
import { ifPresent, writePrivate } from "../files.ts";
import type { Env, WatchPaths } from "../paths.ts";
import type { RepoRef } from "../pr.ts";
import type { Facts } from "../readiness/facts.ts";
import { messageOf } from "../text.ts";
import { borrowConfig, configText, ghCredentials, listRemotes, urlStyle } from "./access.ts";
import { type Checkout, checkoutOf } from "./checkouts.ts";
import { type Config, Git, GitError } from "./git.ts";
import { borrowHooks } from "./hooks.ts";
import { clearLocks, localWork, saveWork } from "./saved.ts";

// Pi runs what it finds in .pi/, and macOS ignores letter case. Old Pi puts .agents/skills before the user's own.
const SPARSE = "/*\n!/.[pP][iI]\n!/.agents/skills\n";
// The hooks are for the agent's commits and pushes, not for housekeeping.
const NO_HOOKS: Config = [["core.hooksPath", "/dev/null"]];
const LFS: Config = [
  ["filter.lfs.process", "git-lfs filter-process"],
  ["filter.lfs.required", "true"],
];

/** A clone with the PR's branch checked out, and how that branch reaches GitHub. */
export interface LocalBranch {
  git: Git;
  /** The local branch. */
  branch: string;
  /** The name or URL of the remote that has the PR's branch. */
  remote: string;
  url: string;
  /** The name or URL of the remote that has the base. */
  baseRemote: string;
}

export interface CloneRequest {
  agentDir: string;
  paths: WatchPaths;
  facts: Facts;
  env: Env;
  signal?: AbortSignal;
  progress?(text: string): void;
  /** Told where work was saved. */
  report?(text: string): void;
}

interface Plan extends CloneRequest {
  checkout?: Checkout;
  space: LocalBranch;
  baseUrl: string;
  /** What a submodule needs too, since it does not read the clone's config. */
  transport: Config;
}

export function headRepoOf({ ref, head }: Facts): RepoRef {
  if (!head.repository) throw new Error("The PR's fork was deleted, so there is no branch to push to.");
  return { host: ref.host, ...head.repository };
}

function gitIn(paths: WatchPaths, env: Env, signal?: AbortSignal): Git {
  // A damaged clone must not pass for a repository above it, such as one of dotfiles.
  return new Git(paths.worktree, { ...env, GIT_CEILING_DIRECTORIES: paths.folder }, signal);
}

/** Writes the settings that the clone includes. They are made afresh each time, and so follow the user's checkout. */
async function plan(request: CloneRequest): Promise<Plan> {
  const { agentDir, paths, facts, env, signal } = request;
  const head = headRepoOf(facts);
  const checkout = checkoutOf(agentDir, facts.ref) ?? checkoutOf(agentDir, head);
  const own = checkout && new Git(checkout.path, env, signal);
  const git = gitIn(paths, env, signal);
  const [borrowed = [], urlOf] = await Promise.all([
    own && borrowConfig(own),
    (async () => urlStyle(git, own ? await listRemotes(own) : [], [facts.ref, head]))(),
  ]);
  const [baseUrl, url, branch] = [urlOf(facts.ref), urlOf(head), facts.head.name];
  const remote = url === baseUrl ? "origin" : "fork";
  const fork: Config = [
    ["remote.fork.url", url],
    ["remote.fork.fetch", `+refs/heads/${branch}:refs/remotes/fork/${branch}`],
    ["remote.fork.promisor", "true"],
    ["remote.fork.partialclonefilter", "blob:none"],
  ];
  const credentials = ghCredentials(facts.ref.host);
  const config: Config = [
    ...(findProgram("git-lfs", env) ? LFS : []),
    ...borrowed,
    ...credentials,
    ...(remote === "fork" ? fork : []),
    [`branch.${branch}.remote`, remote],
    [`branch.${branch}.pushRemote`, remote],
    [`branch.${branch}.merge`, `refs/heads/${branch}`],
    [`branch.${branch}.rebase`, "false"],
    ["pull.ff", "true"],
    ["merge.ff", "true"],
    ["push.default", "current"],
    ["fetch.prune", "false"],
    ["core.sparseCheckout", "true"],
    ["core.sparseCheckoutCone", "false"],
  ];
  writePrivate(join(paths.folder, "gitconfig"), configText(config));
  const transport = [...credentials, ...borrowed.filter(([key]) => key === "core.sshcommand")];
  return { ...request, paths, checkout, baseUrl, transport, space: { git, branch, remote, url, baseRemote: "origin" } };
}

function fetchBranch(git: Git, remote: string, ...branches: string[]): Promise<string> {
  const refspecs = branches.map((name) => `+refs/heads/${name}:refs/remotes/${remote}/${name}`);
  return git.run("fetch", "--quiet", "--no-recurse-submodules", "--no-auto-gc", remote, ...refspecs);
}

async function checkOut(git: Git, { branch, remote }: LocalBranch): Promise<void> {
  writePrivate(join(git.cwd, ".git/info/sparse-checkout"), SPARSE);
  // LFS downloads from the remote of the branch that is being left, unless it is told otherwise.
  const told = git.with([...NO_HOOKS, ["remote.lfsdefault", remote]]);
  await told.run(
    "checkout",
    "--quiet",
    "--force",
    "--no-recurse-submodules",
    "--no-track",
    "-B",
    branch,
    `refs/remotes/${remote}/${branch}`,
    "--",
  );
}

/** The clone is made aside and moved in whole, so that an interrupted one is never taken for work. */
async function clone({ paths, checkout, space, baseUrl, facts, progress }: Plan): Promise<void> {
  progress?.(`Cloning ${facts.ref.owner}/${facts.ref.repo}`);
  const partial = `${paths.worktree}.partial`;
  const attempt = async (...reference: string[]) => {
    await rm(partial, { recursive: true, force: true });
    const flags = ["--quiet", "--filter=blob:none", "--no-checkout", "--origin=origin", ...reference];
    const include = `--config=include.path=${join(paths.folder, "gitconfig")}`;
    await space.git.at(paths.folder).run("clone", ...flags, include, "--", baseUrl, partial);
  };
  if (!checkout) await attempt();
  else {
    // A checkout that is itself partial, or damaged, cannot lend its objects.
    await attempt("--reference-if-able", checkout.path, "--dissociate").catch((error) => {
      if (error instanceof GitError && !error.isTemporary) return attempt();
      throw error;
    });
  }
  const git = space.git.at(partial).with(NO_HOOKS);
  // A local copy of the default branch would go stale, and an agent would merge it.
  await Promise.all([
    git.run("update-ref", "-d", "HEAD"),
    space.remote === "fork" && fetchBranch(git, "fork", space.branch),
  ]);
  writePrivate(join(partial, ".git/info/exclude"), "node_modules/\n.venv/\n");
  await checkOut(git, space);
  renameSync(partial, paths.worktree);
}

async function refresh({ paths, space, baseUrl, facts, progress, report }: Plan): Promise<void> {
  progress?.("Updating the worktree");
  const git = space.git.with(NO_HOOKS);
  clearLocks(join(paths.worktree, ".git"));
  // Before the fetch: after a force push, the old head would look like unpushed work.
  const saved = await saveWork(git, space.branch);
  if (saved) report?.(saved);
  await git.run("config", "remote.origin.url", baseUrl);
  await fetchBranch(git, "origin", facts.base.name, ...(space.remote === "origin" ? [space.branch] : []));
  if (space.remote === "fork") await fetchBranch(git, "fork", space.branch);
  await checkOut(git, space);
  // Something that ran here can have written it.
  const pi = join(paths.worktree, ".pi");
  if (lstatSync(pi, { throwIfNoEntry: false })) renameSync(pi, join(paths.worktree, ".git", `pi-${Date.now()}`));
}

/** Whether there is a usable clone. Whatever else is at its path is moved aside, never deleted. */
async function recover({ paths, space, report }: Plan): Promise<boolean> {
  if (!ifPresent(() => readdirSync(paths.worktree))?.length) return false;
  const result = await space.git.attempt(["rev-parse", "--verify", "HEAD^{tree}"]);
  if (result.missing) throw new GitError("rev-parse", result);
  if (result.ok) return true;
  const aside = `${paths.worktree}-damaged-${Date.now()}`;
  renameSync(paths.worktree, aside);
  report?.(`The worktree was damaged, and is made again. Its files are kept in ${aside}`);
  return false;
}

async function furnish({ paths, checkout, space, transport, progress }: Plan): Promise<void> {
  if (checkout) await borrowHooks(space.git.at(checkout.path), paths.worktree);
  if (!existsSync(join(paths.worktree, ".gitmodules"))) return;
  progress?.("Checking out submodules");
  const git = space.git.with(transport);
  // A relative URL is taken from the remote of the current branch, and a fork seldom has siblings.
  const fromBase = git.with([[`branch.${space.branch}.remote`, "origin"]]);
  // Submodules take no notice of a sparse checkout.
  const notPi = ["--", ":(exclude,icase).pi"];
  for (const step of ["init", "sync"]) await fromBase.run("submodule", "--quiet", step, ...notPi);
  await git.run("submodule", "--quiet", "update", "--init", "--recursive", "--checkout", ...notPi);
}

/** Brings the PR's worktree to the tip of its branch, having saved any work in it. The caller holds the watch. */
export async function resetClone(
  request: CloneRequest,
): Promise<LocalBranch & { fresh: boolean; checkout?: Checkout }> {
  const planned = await plan(request);
  const fresh = !(await recover(planned));
  await (fresh ? clone(planned) : refresh(planned));
  await furnish(planned);
  return { ...planned.space, fresh, checkout: planned.checkout };
}

/** For a person who takes over: makes the clone if it is missing. */
export async function ensureClone(
  request: Omit<CloneRequest, "facts"> & { facts?: Facts },
): Promise<{ path: string; warning?: string }> {
  const { facts, paths } = request;
  if (!facts) return { path: paths.worktree, warning: "GitHub could not be read, so it may be behind the PR." };
  const planned = await plan({ ...request, facts });
  if (!(await recover(planned))) {
    await clone(planned);
    await furnish(planned);
  }
  return { path: paths.worktree };
}

/** The work that exists only in the clone, in words that follow "holds". */
export async function heldWork(
  paths: WatchPaths,
  env: Env,
): Promise<{ text: string; fingerprint: string } | undefined> {
  if (!ifPresent(() => readdirSync(paths.worktree))?.length) return undefined;
  const git = gitIn(paths, portableEnv(env, "/"));
  const text = await localWork(git).catch((error) => `files that git cannot account for (${messageOf(error)})`);
  return text ? { text, fingerprint: text } : undefined;
}

/** Deletes the clone. One that holds work stays, and the result says so, unless `discard` is that work's fingerprint. */
export async function releaseClone(
  paths: WatchPaths,
  { env, discard }: { env: Env; discard?: string },
): Promise<string | undefined> {
  const held = await heldWork(paths, env);
  if (held && discard === undefined) return `The worktree holds ${held.text}, so it is kept: ${paths.worktree}`;
  if (held && discard !== held.fingerprint) {
    throw new Error(`The worktree has changed, and now holds ${held.text}. Nothing was discarded. Look at it again.`);
  }
  const partial = `${paths.worktree}.partial`;
  await rm(partial, { recursive: true, force: true });
  // Half a deletion would look like uncommitted edits.
  ifPresent(() => renameSync(paths.worktree, partial));
  await rm(partial, { recursive: true, force: true, maxRetries: 3 });
  return undefined;
}
