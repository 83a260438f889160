import { type Branch, type NoBranch, readBranch, wasAt } from "../git/branch.ts";
import type { CallOptions, GitHub } from "../github/client.ts";
import { GitHubFault, gapOf } from "../github/fault.ts";
import { readCommits } from "../github/landing.ts";
import { agentDirOf } from "../paths.ts";
import { type PrRef, prKey, type RepoRef } from "../pr.ts";
import { classify, noPullRequest, undecided } from "../readiness/classify.ts";
import type { Reading, Target } from "../readiness/status.ts";
import { oneLine } from "../text.ts";
import { Hints } from "./hints.ts";
import { Lookup, type Match } from "./lookup.ts";
import { Batch, readMany, settle } from "./read.ts";

export interface CurrentReading extends Reading {
  /** Absent outside a GitHub checkout. Its remotes are those on the PR's host. */
  branch?: Branch;
}

function outside(reason: NoBranch): Reading {
  const target: Target = { mode: "current_branch" };
  if (reason === "no_repository") {
    return noPullRequest(target, Date.now(), "This folder is not in a git repository. Pass a pull request URL.");
  }
  const message =
    reason === "no_git" ? "git is not installed, or not on PATH. Install it." : oneLine(reason.error, 400);
  return undecided(target, { kind: "refused", message }, Date.now());
}

async function baseOf(github: GitHub, { chosenBase, remotes }: Branch): Promise<RepoRef | undefined> {
  const preferred = remotes.filter((remote) => remote.host === github.env.GH_HOST);
  for (const repo of [...(chosenBase ? [chosenBase] : []), ...preferred, ...remotes]) {
    if (await github.knows(repo.host)) return repo;
  }
}

const NO_REMOTE =
  "No remote is on github.com or on a host that gh is signed in to. Run `gh auth login -h HOST`, or pass a pull request URL.";

/** The repository that a bare PR number means in `cwd`, by gh's rule. Throws where there is none. */
export async function currentRepo(github: GitHub, cwd: string): Promise<RepoRef> {
  const local = await readBranch(cwd, github.env);
  if (typeof local === "string" || "error" in local)
    throw new Error(outside(local).status.openItems[0]?.details?.[0]?.label);
  const base = await baseOf(github, local);
  if (!base) throw new Error(NO_REMOTE);
  return base;
}

/** The verdict on the PR of the branch that is checked out in `cwd`, afresh. Rejects only when cancelled. */
export async function readCurrent(github: GitHub, cwd: string, { signal }: CallOptions = {}): Promise<CurrentReading> {
  const local = await readBranch(cwd, github.env);
  if (typeof local === "string" || "error" in local) return outside(local);
  const base = await baseOf(github, local);
  const target: Target = {
    mode: "current_branch",
    owner: base?.owner,
    repo: base?.repo,
    branch: local.name && oneLine(local.name, 255),
  };
  if (!base) return noPullRequest(target, Date.now(), NO_REMOTE);

  const branch = { ...local, remotes: local.remotes.filter((remote) => remote.host === base.host) };
  const { name } = branch;
  if (!name) {
    const message = "HEAD is detached, so there is no current branch. Check out a branch, or pass a pull request URL.";
    return { ...undecided(target, { kind: "refused", message }, Date.now()), branch };
  }
  const result = await settle(
    github,
    (options) => find({ github, branch, name, host: base.host, target }, options),
    signal,
  );
  if (result instanceof GitHubFault) return { ...undecided(target, gapOf(result), Date.now()), branch };
  if (!result.facts) return { ...result, status: { ...result.status, target }, branch };
  const { owner, repo } = result.facts.ref;
  return { ...classify(result.facts, { ...target, owner, repo }, result.at), branch };
}

interface Search {
  github: GitHub;
  branch: Branch;
  name: string;
  host: string;
  target: Target;
}

async function find(search: Search, options: CallOptions & { rulesets: boolean }): Promise<Reading> {
  const { github, branch, name, host, target } = search;
  const read = async (ref: PrRef) => (await readMany(github, [ref], [], options))[0] as Reading;
  const number = Number(/^refs\/pull\/(\d+)\/head$/.exec(branch.upstream?.ref ?? "")?.[1]);
  if (branch.upstream && number) {
    const { host, owner, repo } = branch.upstream.repo;
    return read({ host, owner, repo, number });
  }

  const key = `${host} ${branch.root} ${name}`;
  const hints = new Hints(agentDirOf(github.env));
  const hint = hints.get(key);
  const lookup = new Lookup(branch, name, host);
  const batch = new Batch(github, hint ? [hint] : [], options);
  batch.fields.push(lookup.fields(batch.query));
  const reply = await batch.send(host);
  const matches = lookup.matches(reply);

  const [match, second] = matches;
  const isFound = match && !second && (match.isOpen || (await isOwn(search, match, options)));
  hints.set(key, isFound ? match.ref : undefined);
  if (second) {
    const message = `${matches.length} open pull requests come from this branch. Pass the URL of the one that you mean.`;
    const details = matches.map(({ ref, url }) => ({ label: `#${ref.number}`, url }));
    return undecided(target, { kind: "refused", message }, Date.now(), details);
  }
  if (!isFound) return noPullRequest(target, Date.now());
  return hint && prKey(hint) === prKey(match.ref) ? ((await batch.readings(reply))[0] as Reading) : read(match.ref);
}

/** A closed PR may come from an earlier branch of the same name. It is this one's only if they share a head. */
async function isOwn({ github, branch }: Search, { ref, headOid }: Match, options: CallOptions): Promise<boolean> {
  if (await wasAt(branch, headOid, github.env)) return true;
  return (await readCommits(github, ref, options)).includes(branch.oid ?? "");
}
