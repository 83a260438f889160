import { stat } from "node:fs/promises";
import { resolve } from "node:path";
import { run } from "../exec.ts";
import type { Env } from "../paths.ts";
import type { RepoRef } from "../pr.ts";

export interface NamedRemote {
  name: string;
  url: string;
  pushes: boolean;
  repo?: RepoRef;
}

interface Remote extends RepoRef {
  name: string;
}

/** What git knows about where the current branch lives. */
export interface Branch {
  /** The top of the work tree. */
  root: string;
  /** Absent when HEAD is detached. */
  name?: string;
  /** Absent before the first commit. */
  oid?: string;
  /** In the order in which gh prefers them as the base. A remote with a push URL of its own appears twice, that one last. */
  remotes: Remote[];
  /** Chosen with GH_REPO or `gh repo set-default`. */
  chosenBase?: RepoRef;
  /** The upstream, with its full ref: refs/heads/NAME, or refs/pull/N/head after `gh pr checkout`. */
  upstream?: { repo: RepoRef; ref: string };
  /** Where the configuration sends a push, if it says. */
  push?: { repo: RepoRef; name: string };
  /** Remotes whose branch of this name is at HEAD. */
  pushedTo: RepoRef[];
}

export type NoBranch = "no_git" | "no_repository" | { error: string };

const REMOTE_ORDER = ["origin", "github", "upstream"];

/** The repository behind a remote's URL. Whether its host is GitHub is for the client to say. */
export async function parseRemote(text: string, env: Env): Promise<RepoRef | undefined> {
  const url = URL.parse(text.includes("://") ? text : text.replace(/^([^/:]+):\/?/, "ssh://$1/"));
  const [, owner, repo] = /^\/([\w.-]+)\/([\w.-]+?)(?:\.git)?\/*$/.exec(url?.pathname ?? "") ?? [];
  if (!url?.hostname || !owner || !repo) return undefined;
  const host = url.protocol.startsWith("http") ? url.host : await sshHost(url.hostname, env);
  return { host: host.toLowerCase().replace(/^(ssh|www)\.(?=github\.com$)/, ""), owner, repo };
}

async function sshHost(alias: string, env: Env): Promise<string> {
  if (alias === "github.com") return alias;
  // -G prints the configuration for an alias, and connects to nothing.
  const { stdout } = await run("ssh", ["-G", "--", alias], { env, timeoutMs: 3000 });
  return /^hostname (\S+)$/m.exec(stdout)?.[1] ?? alias;
}

/** "OWNER/REPO", "HOST/OWNER/REPO" or a URL, as gh takes it in -R and GH_REPO. */
async function parseRepo(text: string, host: string, env: Env): Promise<RepoRef | undefined> {
  return parseRemote(text.includes(":") ? text : `https://${text.split("/").length > 2 ? "" : `${host}/`}${text}`, env);
}

/** Each remote twice: for fetching, and then for pushing. */
export async function listRemotes(cwd: string, env: Env): Promise<NamedRemote[]> {
  const { stdout } = await run("git", ["remote", "-v"], { cwd, env: { ...env, LC_ALL: "C" } });
  const repos = new Map<string, Promise<RepoRef | undefined>>();
  return Promise.all(
    [...stdout.matchAll(/^(.+)\t(.+) \((fetch|push)\)/gm)].map(async ([, name = "", url = "", use]) => {
      // An SSH alias takes a process to resolve.
      repos.set(url, repos.get(url) ?? parseRemote(url, env));
      return { name, url, pushes: use === "push", repo: await repos.get(url) };
    }),
  );
}

export async function readRemotes(cwd: string, env: Env): Promise<Remote[]> {
  const distinct = new Map((await listRemotes(cwd, env)).map((remote) => [`${remote.name} ${remote.url}`, remote]));
  return [...distinct.values()]
    .flatMap(({ name, repo }) => (repo ? { ...repo, name } : []))
    .sort((a, b) => REMOTE_ORDER.indexOf(b.name) - REMOTE_ORDER.indexOf(a.name));
}

export async function readBranch(cwd: string, env: Env): Promise<Branch | NoBranch> {
  const git = (...args: string[]) => run("git", args, { cwd, env: { ...env, LC_ALL: "C" } });
  const [top, head, remotes, settings] = await Promise.all([
    git("rev-parse", "--show-toplevel", "--verify", "--quiet", "HEAD"),
    git("symbolic-ref", "--quiet", "HEAD"),
    readRemotes(cwd, env),
    git("config", "-z", "--get-regexp", "^(branch|remote|push)\\."),
  ]);
  const [root, oid] = top.stdout.split("\n");
  if (top.missing) return "no_git";
  if (!root) return /not a git repository|work tree/.test(top.stderr) ? "no_repository" : { error: top.stderr };

  const config = new Map(settings.stdout.split("\0").map((entry) => entry.split("\n", 2) as [string, string]));
  const name = head.stdout.trim().replace(/^refs\/heads\//, "") || undefined;
  const branch: Branch = { root, name, oid: oid || undefined, remotes, pushedTo: [] };
  const marked = remotes.find((remote) => config.has(`remote.${remote.name}.gh-resolved`));
  const chosen = env.GH_REPO || (marked && config.get(`remote.${marked.name}.gh-resolved`));
  if (chosen) {
    const host = (env.GH_REPO ? env.GH_HOST : marked?.host) ?? "github.com";
    branch.chosenBase = chosen === "base" ? marked : await parseRepo(chosen, host, env);
  }
  if (!name) return branch;

  // After `gh pr checkout` of a fork, these hold a URL in place of a remote's name.
  const repoOf = async (remote?: string) =>
    remote ? (remotes.findLast((other) => other.name === remote) ?? parseRemote(remote, env)) : undefined;
  const [tracked, ref] = [config.get(`branch.${name}.remote`), config.get(`branch.${name}.merge`)];
  const upstream = ref?.startsWith("refs/pull/") ? remotes.find((remote) => remote.name === tracked) : undefined;
  const upstreamRepo = upstream ?? (await repoOf(tracked));
  if (upstreamRepo && ref) branch.upstream = { repo: upstreamRepo, ref };

  const pushRemote = config.get(`branch.${name}.pushremote`) ?? config.get("remote.pushdefault");
  const remote = pushRemote ?? tracked ?? "origin";
  // Only a push refspec can give the branch a name that neither it nor its upstream has.
  const mapped = config.has(`remote.${remote}.push`)
    ? await git("rev-parse", "--symbolic-full-name", "@{push}")
    : undefined;
  const pushName = mapped?.ok ? mapped.stdout.trim().slice(`refs/remotes/${remote}/`.length) : pushRemote && name;
  const pushRepo = pushName && (await repoOf(remote));
  if (pushRepo && pushName) branch.push = { repo: pushRepo, name: pushName };

  if (remotes.length > 1 && oid && !branch.push && ref !== `refs/heads/${name}`) {
    const refs = remotes.map((other) => `refs/remotes/${other.name}/${name}`);
    const atHead = (await git("for-each-ref", `--points-at=${oid}`, "--format=%(refname)", ...refs)).stdout.split("\n");
    branch.pushedTo = remotes.filter((_, index) => atHead.includes(refs[index] ?? ""));
  }
  return branch;
}

/** Whether the branch was ever at `oid`, as far as its reflog goes. */
export async function wasAt({ root, name, oid: head }: Branch, oid: string, env: Env): Promise<boolean> {
  if (head === oid) return true;
  return (await run("git", ["reflog", "--format=%H", `refs/heads/${name}`, "--"], { cwd: root, env })).stdout.includes(
    oid,
  );
}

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
