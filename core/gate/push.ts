import { type RunResult, run } from "../exec.ts";
import { parseRemote } from "../git/branch.ts";
import { GitHubFault } from "../github/fault.ts";
import { pullsLandingOn } from "../github/landing.ts";
import type { PrRef, RepoRef } from "../pr.ts";
import { Blocked, type Gate } from "./check.ts";
import type { Place } from "./find/attempt.ts";

// A line of `git push --porcelain` for a branch that moves, with its old and new commits.
const MOVE = /^[ +]\t.*:refs\/heads\/(\S+)\t([0-9a-f]+)\.{2,3}([0-9a-f]+)/gm;
const DRY_RUN = ["--dry-run", "--porcelain", "--no-quiet", "--no-verify", "--recurse-submodules=no"];
// What the reflog says of a commit that was made in this clone.
const MADE_HERE =
  /^\S+ ((commit|revert|am|cherry-pick)\b[^:]*: (?!fast-forward$)|[^:]*\((pick|reword|squash|fixup|continue)\): |[^:]*: Merge made by)/;

type Git = (...words: string[]) => Promise<RunResult>;

async function onGitHub({ github }: Gate, url: string): Promise<RepoRef | undefined> {
  const repo = await parseRemote(url, github.env);
  return repo && (await github.knows(repo.host)) ? repo : undefined;
}

export async function isAnyOnGitHub(gate: Gate, urls: string[]): Promise<boolean> {
  return (await Promise.all(urls.map((url) => onGitHub(gate, url)))).some(Boolean);
}

async function linesOf(git: Git, ...words: string[]): Promise<string[]> {
  const { ok, stdout, stderr } = await git(...words);
  if (!ok) throw new Error(stderr);
  return stdout.split("\n").filter(Boolean);
}

/**
 * Whether a PR could have one of the pushed commits as its head, by local refs alone. It could not if they were all made
 * here and no other branch has them. It is unlikely if only a local branch does, since a push would have left a trace.
 */
async function chanceOfPull(git: Git, branch: string, range: string[], carried: string[]) {
  const [reflog, unpublished, unshared, fetched] = await Promise.all([
    git("log", "--walk-reflogs", "--all", "--max-count=5000", "--no-show-signature", "--format=%H %gs"),
    linesOf(git, "rev-list", ...range, "--not", "--remotes", "--"),
    linesOf(git, "rev-list", ...range, "--not", `--exclude=${branch}`, "--branches", "--"),
    git("config", "--get-regexp", "^remote\\..*\\.fetch$"),
  ]);
  const madeHere = new Set(
    reflog.stdout.split("\n").flatMap((line) => (MADE_HERE.test(line) ? line.split(" ", 1) : [])),
  );
  if (unpublished.length < carried.length || !carried.every((oid) => madeHere.has(oid))) return "possible";
  // A clone of a single branch keeps no trace of the other branches that it pushes.
  return unshared.length === carried.length && fetched.stdout.includes("refs/heads/*") ? "none" : "unlikely";
}

async function pullsInMove(gate: Gate, git: Git, repo: RepoRef, [, branch = "", from = "", to = ""]: string[]) {
  // A forced push may replace a commit that was never fetched.
  const range = ["--ignore-missing", to, `^${from}`];
  const commits = await linesOf(git, "rev-list", ...range, "--");
  const chance = await chanceOfPull(git, branch, range, commits);
  if (chance === "none") return [];
  const pulls = await pullsLandingOn(gate.github, repo, branch, { signal: gate.signal }).catch((error) => {
    if (chance === "unlikely" && error instanceof GitHubFault) return [];
    throw error;
  });
  const carried = new Set(commits);
  // The PR may have moved on since this clone last fetched it.
  const fetched = await linesOf(git, "for-each-ref", "--format=%(objectname) %(refname:lstrip=3)", "refs/remotes");
  const names = fetched.map((line) => line.split(" ")).flatMap(([oid = "", name]) => (carried.has(oid) ? name : []));
  return pulls
    .filter((pull) => carried.has(pull.headRefOid) || (!pull.isCrossRepository && names.includes(pull.headRefName)))
    .map(({ number }) => ({ ...repo, number }));
}

/** The open PRs whose head a `git push` would land. A dry run says what it would move, however it is spelled. */
export async function pullsInPush(
  gate: Gate,
  { globals, args }: { globals: string[]; args: string[] },
  place: Place,
): Promise<PrRef[]> {
  const { signal } = gate;
  if (args.some((arg) => /^(-n|--dry-run|-h|--help)$/.test(arg))) return [];
  const git = (...words: string[]) => run("git", [...globals, ...words], { ...place, signal });
  const remotes = [...(await git("remote", "-v")).stdout.matchAll(/\t(\S+) \(push\)/g)].map(([, url = ""]) => url);
  const urls = [...remotes, ...args.filter((arg) => /:\/\/|@.*:/.test(arg))];
  if (!(await isAnyOnGitHub(gate, urls))) return [];

  const trial = await git(
    "push",
    ...args.toSpliced(args.includes("--") ? args.indexOf("--") : args.length, 0, ...DRY_RUN),
  );
  const sections = trial.stdout.split(/^To /m).slice(1);
  if (!trial.ok && !sections.length) throw new Blocked(trial.stderr.trim());
  const refs: PrRef[] = [];
  for (const section of sections) {
    const repo = await onGitHub(gate, section.slice(0, section.indexOf("\n")));
    if (!repo) continue;
    for (const move of section.matchAll(MOVE)) refs.push(...(await pullsInMove(gate, git, repo, move)));
  }
  return refs;
}
