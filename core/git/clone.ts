import { existsSync, lstatSync, readdirSync, renameSync, rmSync, statSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { findProgram, portableEnv } from "../env.ts";
import { ifPresent, writePrivate } from "../files.ts";
import type { Env, WatchPaths } from "../paths.ts";
import { slugOf } from "../pr.ts";
import type { Facts } from "../readiness/facts.ts";
import { messageOf, shortOid } from "../text.ts";
import { borrowConfig, borrowHooks, configText, ghCredentials, remotesFor, urlStyle } from "./access.ts";
import { type Checkout, checkoutOf } from "./checkouts.ts";
import { type Config, Git, GitError } from "./git.ts";
import { fetchInto, headRepoOf, type LocalBranch } from "./local.ts";
import {
  fingerprintOf,
  type HeldWork,
  localWork,
  operationIn,
  saveWork,
  setupMark,
  tidyAfterSetup,
  withSubmodules,
} from "./saved.ts";

// Left out of the clone: .pi/, whose extensions Pi would run (in any letter case, for macOS), and .agents/skills, which
// old Pi would prefer to the user's own skills.
const SPARSE = "/*\n!/.[pP][iI]\n!/.agents/skills\n";
// The hooks are for the agent's commits and pushes, not for housekeeping.
const NO_HOOKS: Config = [["core.hooksPath", "/dev/null"]];
// How long set-up can have gone on after its last mark, when the process that ran it died.
const SETUP_SLACK_MS = 3000;
const LFS: Config = [
  ["filter.lfs.process", "git-lfs filter-process"],
  ["filter.lfs.required", "true"],
];

interface CloneRequest {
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
  local: LocalBranch;
  baseUrl: string;
  /** What a submodule needs too, since it does not read the clone's config. */
  transport: Config;
}

function hasClone(paths: WatchPaths): boolean {
  return Boolean(ifPresent(() => readdirSync(paths.worktree))?.length);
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
    (async () => urlStyle(git, own ? await remotesFor(own, facts) : [], [facts.ref, head]))(),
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
  const base = `refs/remotes/origin/${facts.base.name}`;
  const local = { git, branch, remote, url, baseRemote: "origin", base, isShared: false };
  return { ...request, checkout, baseUrl, transport, local };
}

function fetchBranch(git: Git, remote: string, ...names: string[]): Promise<void> {
  return fetchInto(
    git,
    remote,
    ...names.map((name): [string, string] => [`refs/heads/${name}`, `refs/remotes/${remote}/${name}`]),
  );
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

/**
 * The clone is made aside and moved in whole, so that an interrupted one is never taken for work. It has no old versions
 * of files until they are needed, and borrows no objects from the user's checkout, which can be pruned or deleted.
 */
async function clone({ paths, local, baseUrl, facts, progress }: Plan): Promise<void> {
  progress?.(`Cloning ${slugOf(facts.ref)}`);
  const partial = `${paths.worktree}.partial`;
  await rm(partial, { recursive: true, force: true });
  const flags = ["--quiet", "--filter=blob:none", "--no-checkout", "--origin=origin"];
  const include = `--config=include.path=${join(paths.folder, "gitconfig")}`;
  await local.git.at(paths.folder).run("clone", ...flags, include, "--", baseUrl, partial);
  const git = local.git.at(partial).with(NO_HOOKS);
  // A local copy of the default branch would go stale, and an agent would merge it.
  await Promise.all([
    git.run("update-ref", "-d", "HEAD"),
    local.remote === "fork" && fetchBranch(git, "fork", local.branch),
  ]);
  writePrivate(join(partial, ".git/info/exclude"), "node_modules/\n.venv/\n");
  await checkOut(git, local);
  renameSync(partial, paths.worktree);
}

async function refresh({ paths, local, baseUrl, facts, progress, report }: Plan): Promise<void> {
  progress?.("Updating the worktree");
  const git = local.git.with(NO_HOOKS);
  const mark = statSync(setupMark(git), { throwIfNoEntry: false });
  if (mark) await tidyAfterSetup(git, mark.mtimeMs + SETUP_SLACK_MS);
  // Before the fetch: after a force push, the old head would look like unpushed work.
  for (const repository of await withSubmodules(git)) {
    const saved = await saveWork(repository, local.branch);
    if (saved) report?.(saved);
  }
  // The repository can have been renamed.
  await git.run("config", "remote.origin.url", baseUrl);
  await fetchBranch(git, "origin", facts.base.name, ...(local.remote === "origin" ? [local.branch] : []));
  if (local.remote === "fork") await fetchBranch(git, "fork", local.branch);
  await checkOut(git, local);
  // The sparse checkout leaves .pi/ out, but an earlier repair's commands may have made one, which Pi would load.
  const pi = join(paths.worktree, ".pi");
  if (lstatSync(pi, { throwIfNoEntry: false })) renameSync(pi, join(paths.worktree, ".git", `pi-${Date.now()}`));
}

/** A crash can leave the index empty. It holds no work that the files lack, so it is made again from HEAD. */
async function mendIndex(git: Git): Promise<void> {
  if (await git.ask("ls-files")) return;
  for (const file of ["index", "index.lock"]) rmSync(join(git.cwd, ".git", file), { force: true });
  await git.with(NO_HOOKS).run("reset", "--quiet", "--no-recurse-submodules");
}

/** Whether there is a usable clone. Whatever else is at its path is moved aside, never deleted. */
async function recover({ paths, local, report }: Plan): Promise<boolean> {
  if (!hasClone(paths)) return false;
  const result = await local.git.attempt(["rev-parse", "--verify", "HEAD^{tree}"]);
  if (result.missing) throw new GitError("rev-parse", result);
  if (result.ok) {
    await mendIndex(local.git);
    return true;
  }
  const aside = `${paths.worktree}-damaged-${Date.now()}`;
  renameSync(paths.worktree, aside);
  report?.(`The worktree was damaged, and is made again. Its files are kept in ${aside}`);
  return false;
}

async function furnish({ paths, checkout, local, transport, progress }: Plan): Promise<void> {
  if (checkout) await borrowHooks(local.git.at(checkout.path), paths.worktree);
  if (!existsSync(join(paths.worktree, ".gitmodules"))) return;
  progress?.("Checking out submodules");
  const git = local.git.with(transport);
  // git resolves a submodule's relative URL against the branch's remote, and a fork's owner seldom has that repository.
  const fromBase = git.with([[`branch.${local.branch}.remote`, "origin"]]);
  // Submodules take no notice of a sparse checkout.
  const notPi = ["--", ":(exclude,icase).pi"];
  for (const step of ["init", "sync"]) await fromBase.run("submodule", "--quiet", step, ...notPi);
  await git.run("submodule", "--quiet", "update", "--init", "--recursive", "--checkout", "--force", ...notPi);
  // A submodule's commit need not be on any of its branches, and must not pass for unpushed work.
  for (const submodule of (await withSubmodules(git)).slice(0, -1)) {
    await submodule.run("update-ref", "refs/remotes/superproject/pinned", "HEAD");
  }
}

/** Brings the PR's clone to the tip of its branch, having saved any work in it. The caller has the watch's lock. */
export async function resetClone(
  request: CloneRequest,
): Promise<{ local: LocalBranch; fresh: boolean; checkout?: Checkout }> {
  const planned = await plan(request);
  const fresh = !(await recover(planned));
  await (fresh ? clone(planned) : refresh(planned));
  await furnish(planned);
  return { local: planned.local, fresh, checkout: planned.checkout };
}

/** Whether a person has the clone in some state of their own, which a reset would take from them. */
async function isInUse(git: Git, { head }: Facts): Promise<boolean> {
  const isOnBranch = (await git.ask("symbolic-ref", "--quiet", "HEAD")) === `refs/heads/${head.name}`;
  return !isOnBranch || Boolean(operationIn(join(git.cwd, ".git")) ?? (await localWork(git)));
}

/**
 * For a person who takes over: makes the clone if it is missing, and brings it to the PR's head unless it holds work.
 * `facts` is absent while GitHub cannot be read.
 */
export async function ensureClone(
  request: Omit<CloneRequest, "facts"> & { facts?: Facts },
): Promise<{ path: string; warning?: string }> {
  const { facts, paths, env, signal } = request;
  const path = paths.worktree;
  if (!facts) {
    if (!hasClone(paths))
      throw new Error("There is no worktree yet, and GitHub cannot be read to make one. Try again later.");
    return {
      path,
      warning: "GitHub cannot be read, so the worktree may be behind the PR. Run `git pull` there first.",
    };
  }
  const git = gitIn(paths, env, signal);
  const behind = `The worktree is behind the PR, which is at ${shortOid(facts.head.oid)}`;
  let warning = `${behind}. It has work of its own, so it was left as it is: run \`git pull\` there.`;
  try {
    const planned = await plan({ ...request, facts });
    if (!(await recover(planned)) || !(await isInUse(git, facts))) {
      await resetClone({ ...request, facts });
      return { path };
    }
  } catch (error) {
    if (!hasClone(paths)) throw error;
    warning = `${behind}, and could not be updated: ${messageOf(error)}`;
  }
  return (await git.isAncestor(facts.head.oid, "HEAD")) ? { path } : { path, warning };
}

/** The work that exists only in the clone, as it is now. */
export async function heldWork(paths: WatchPaths, env: Env): Promise<HeldWork | undefined> {
  if (!hasClone(paths)) return undefined;
  return localWork(gitIn(paths, portableEnv(env, "/"))).catch((error) => ({
    text: `files that git cannot account for (${messageOf(error)})`,
    fingerprint: fingerprintOf(paths.worktree, readdirSync(paths.worktree, { recursive: true, encoding: "utf8" })),
  }));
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
  // It is moved first, since a half-deleted clone would seem to hold uncommitted edits.
  ifPresent(() => renameSync(paths.worktree, partial));
  await rm(partial, { recursive: true, force: true, maxRetries: 3 });
  return undefined;
}
