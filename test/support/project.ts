import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import type { Files } from "../github/git.ts";
import type { GitHub } from "../github/index.ts";
import type { Pull, PullOptions } from "../github/pull.ts";
import type { Repo, RepoOptions } from "../github/repo.ts";
import type { Machine } from "./machine.ts";

const CHECK = `#!/bin/sh
echo "checking value.txt"
if [ "$(cat value.txt)" != ok ]; then
  printf '\\033[31mFAIL\\033[0m value.txt: expected ok, got %s\\n' "$(cat value.txt)"
  exit 1
fi
echo "1 passed"
`;

/** What an agent runs to repair the failing check, and the conflict. */
export const FIX = "echo ok > value.txt && git commit -qam 'Fix the value' && git push";
export const RESOLVE =
  "git fetch -q origin main && { git merge --no-edit FETCH_HEAD || true; } && echo both > notes.txt && git commit -qam 'Merge main' && git push";

export type ProjectOptions = Omit<RepoOptions, "files" | "parent"> &
  Omit<PullOptions, "headRepo"> & {
    name?: string;
    /** Opens the pull request in a repository that another project made. */
    repo?: Repo;
    /** Extra files on the base. `files` go on the pull request. */
    baseFiles?: Files;
    /** True unless `conflict` or `behind` is set. */
    failing?: boolean;
    conflict?: boolean;
    behind?: boolean;
    /** The head is in the author's fork. */
    fork?: boolean;
    /** The base has a merge queue, which runs the check too. */
    queue?: boolean;
    /** How long the check is seen running, in milliseconds. */
    duration?: number;
  };

function createRepo(github: GitHub, options: ProjectOptions): Repo {
  const {
    host,
    archived,
    defaultBranch,
    permissions,
    mergeMethods,
    deleteBranchOnMerge,
    autoMergeAllowed,
    duration,
    queue,
  } = options;
  return github.repo(options.name, {
    ...{
      host,
      archived,
      defaultBranch,
      permissions,
      mergeMethods,
      deleteBranchOnMerge,
      autoMergeAllowed,
      private: options.private,
    },
    files: { "check.sh": CHECK, "value.txt": "ok\n", "notes.txt": "notes\n", ...options.baseFiles },
    jobs: options.jobs ?? [
      { name: "test", run: "sh check.sh", duration, on: queue ? ["pull_request", "push", "merge_group"] : undefined },
    ],
    rules: options.rules ?? [{ checks: ["test"], strict: !queue, mergeQueue: queue }],
  });
}

/** A pull request in a real repository, whose required check `test` passes when value.txt says "ok". */
export async function project(github: GitHub, options: ProjectOptions = {}): Promise<Pull> {
  const { conflict, behind, failing = !conflict && !behind, author = "me" } = options;
  const { number, title, body, branch, base, draft, labels, maintainerCanModify } = options;
  const repo = options.repo ?? createRepo(github, options);
  const headRepo = options.fork ? (github.find(repo.host, `${author}/${repo.name}`) ?? repo.fork(author)) : repo;
  const serial = repo.pulls.length + 1;
  const files = {
    [`feature-${serial}.txt`]: "a feature\n",
    ...(failing && { "value.txt": "broken\n" }),
    ...(conflict && { "notes.txt": `notes from change ${serial}\n` }),
    ...options.files,
  };
  const pull = repo.open({
    number,
    title,
    body,
    branch,
    base,
    draft,
    labels,
    maintainerCanModify,
    author,
    headRepo,
    files,
  });
  if (conflict) repo.push(pull.base, { "notes.txt": `notes from the base, ${serial}\n` });
  if (behind) repo.push(pull.base, { [`other-${serial}.txt`]: "other work\n" });
  if (!repo.jobs.some((job) => job.duration)) await github.idle();
  return pull;
}

/** The user's checkout of the pull request's branch. For a fork, `origin` is the fork and `upstream` the base. */
export async function clone(machine: Machine, pull: Pull): Promise<string> {
  const dir = mkdtempSync(join(machine.home, `${pull.repo.name}-`));
  const helper = "credential.helper=!gh auth git-credential";
  await machine.git(dir, "clone", "-c", helper, "--branch", pull.branch, `${pull.headRepo.url}.git`, ".");
  if (pull.headRepo !== pull.repo) await machine.git(dir, "remote", "add", "-f", "upstream", `${pull.repo.url}.git`);
  return dir;
}
