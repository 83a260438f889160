import { cpSync, existsSync } from "node:fs";
import { isAbsolute, join, resolve } from "node:path";
import { run } from "../exec.ts";
import { type RepoRef, repoKey, repoUrl } from "../pr.ts";
import type { Facts } from "../readiness/facts.ts";
import { listRemotes, type NamedRemote } from "./branch.ts";
import type { Config, Git } from "./git.ts";

// Nothing here can hold a token, as url.*, http.* and credential.* can.
const BORROWED = "^(user|author|committer|gpg|filter\\.lfs)\\.|^commit\\.gpgsign$|^core\\.(sshcommand|hookspath)$";

export function leadsTo({ repo }: NamedRemote, other: RepoRef): boolean {
  return repo !== undefined && repoKey(repo) === repoKey(other);
}

/** The checkout's remotes. One that reaches the PR's repository by a former name, which GitHub redirects, gets its present one. */
export async function remotesFor(git: Git, { ref, head }: Facts): Promise<NamedRemote[]> {
  const remotes = await listRemotes(git.cwd, git.env);
  if (remotes.some((remote) => leadsTo(remote, ref))) return remotes;
  for (const remote of remotes) {
    const { repo, url, pushes } = remote;
    if (pushes || repo?.host !== ref.host || leadsTo(remote, { ...ref, ...head.repository })) continue;
    const listed = await git
      .with(ghCredentials(ref.host))
      .attempt(["ls-remote", url, `refs/pull/${ref.number}/head`], 30_000);
    if (listed.stdout.startsWith(head.oid))
      return remotes.map((each) => (leadsTo(each, repo) ? { ...each, repo: ref } : each));
  }
  return remotes;
}

/** Gives the URLs of repositories on the host of `repos`: over SSH if the user's remotes, or else gh, use it. */
export async function urlStyle(git: Git, remotes: NamedRemote[], repos: RepoRef[]): Promise<(repo: RepoRef) => string> {
  const leading = remotes.filter((remote) => repos.some((repo) => leadsTo(remote, repo)));
  const own = leading.find((remote) => !/^https?:/.test(remote.url));
  // The user's spelling is kept, since an alias can select a key.
  if (own) return ({ owner, repo }) => own.url.replace(/[\w.-]+\/[\w.-]+\/*$/, `${owner}/${repo}.git`);
  const args = ["config", "get", "git_protocol", `--host=${repos[0]?.host}`];
  const preferred = leading.length ? undefined : await run("gh", args, { env: git.env, signal: git.signal });
  if (preferred?.stdout.trim() !== "ssh") return (repo) => `${repoUrl(repo)}.git`;
  return ({ host, owner, repo }) =>
    `${host.endsWith(".ghe.com") ? host.split(".")[0] : "git"}@${host}:${owner}/${repo}.git`;
}

/** Makes git use gh's login for `host`. Other helpers are switched off, since git would have them store the token. */
export function ghCredentials(host: string): Config {
  return ["", "!gh auth git-credential"].map((helper) => [`credential.https://${host}.helper`, helper]);
}

/** The identity, signing and transport that are in effect in the user's checkout, `includeIf` and all. */
export async function borrowConfig(checkout: Git): Promise<Config> {
  const entries = (await checkout.ask("config", "-z", "--get-regexp", BORROWED))?.split("\0").filter(Boolean) ?? [];
  return entries.map((entry) => {
    const [key = "", ...lines] = entry.split("\n");
    const value = lines.length ? lines.join("\n") : "true";
    const file = /signingkey|file$|program$/.test(key) && value && resolve(checkout.cwd, value);
    return [key, file && existsSync(file) ? file : value];
  });
}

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

/** As the text of a git config file. */
export function configText(config: Config): string {
  const quote = (text: string) => `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
  const entries = config.map(([key, value]) => {
    const [, section, subsection, name] = /^([^.]+)\.(?:(.*)\.)?([^.]+)$/.exec(key) ?? [];
    return `[${section}${subsection ? ` ${quote(subsection)}` : ""}]\n\t${name} = ${quote(value)}\n`;
  });
  return entries.join("");
}
