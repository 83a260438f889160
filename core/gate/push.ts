import { run } from "../exec.ts";
import { parseRemote } from "../git/branch.ts";
import { pullsLandingOn } from "../github/landing.ts";
import type { PrRef, RepoRef } from "../pr.ts";
import { Blocked, type Gate } from "./check.ts";
import type { Place } from "./find/attempt.ts";

// A line of `git push --porcelain` for a branch that moves, with its old and new commits.
const MOVE = /^[ +]\t.*:refs\/heads\/(\S+)\t([0-9a-f]+)\.{2,3}([0-9a-f]+)/gm;
const DRY_RUN = ["--dry-run", "--porcelain", "--no-quiet", "--no-verify", "--recurse-submodules=no"];

async function onGitHub({ github }: Gate, url: string): Promise<RepoRef | undefined> {
  const repo = await parseRemote(url, github.env);
  return repo && (await github.knows(repo.host)) ? repo : undefined;
}

/** The open PRs whose head a `git push` would land. A dry run says what it would move, however it is spelled. */
export async function pullsInPush(
  gate: Gate,
  { globals, args }: { globals: string[]; args: string[] },
  place: Place,
): Promise<PrRef[]> {
  const { github, signal } = gate;
  if (args.some((arg) => /^(-n|--dry-run|-h|--help)$/.test(arg))) return [];
  const git = (...words: string[]) => run("git", [...globals, ...words], { ...place, signal });
  const remotes = [...(await git("remote", "-v")).stdout.matchAll(/\t(\S+) \(push\)/g)].map(([, url = ""]) => url);
  const urls = [...remotes, ...args.filter((arg) => /:\/\/|@.*:/.test(arg))];
  if (!(await Promise.all(urls.map((url) => onGitHub(gate, url)))).some(Boolean)) return [];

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
    for (const [, branch = "", from = "", to = ""] of section.matchAll(MOVE)) {
      const pulls = await pullsLandingOn(github, repo, branch, { signal });
      if (!pulls.length) continue;
      // A forced push may replace a commit that was never fetched.
      const listed = await git("rev-list", "--ignore-missing", to, `^${from}`, "--");
      if (!listed.ok) throw new Error(listed.stderr);
      const carried = new Set(listed.stdout.split("\n"));
      // The PR may have moved on since this clone last fetched it.
      const fetched = (await git("for-each-ref", "--format=%(objectname) %(refname:lstrip=3)", "refs/remotes")).stdout;
      const names = fetched
        .split("\n")
        .flatMap((line) => (carried.has(line.split(" ")[0] ?? "") ? line.split(" ")[1] : []));
      const landed = pulls.filter(
        (pull) => carried.has(pull.headRefOid) || (!pull.isCrossRepository && names.includes(pull.headRefName)),
      );
      refs.push(...landed.map(({ number }) => ({ ...repo, number })));
    }
  }
  return refs;
}
