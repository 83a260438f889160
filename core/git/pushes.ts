import { rmSync } from "node:fs";
import { readText, writePrivate } from "../files.ts";
import type { Env } from "../paths.ts";
import type { Facts } from "../readiness/facts.ts";
import { oneLine } from "../text.ts";
import { ghCredentials } from "./access.ts";
import type { LocalBranch } from "./clone.ts";
import { type Config, Git, withConfig } from "./git.ts";

const MAX_DIFF = 200_000;
const MAX_FILES = 500;
const BLOCKED_PUSH = "url.merge-ready-allows-only-plain-git-push://.pushInsteadOf";
const GUARDED = [
  /^\.github\/(workflows|actions)\/|^\.(circleci|buildkite)\/|^\.(gitlab-ci|travis)\.yml$|(^|\/)Jenkinsfile$/,
  /(^|\/)(tests?|specs?|e2e|testdata|__(tests|snapshots)__)\//i,
  /(^|\/)(test[_.-][^/]*|tests?|conftest\.py|[^/]*[._-](tests?|spec|cy)\.\w+|[^/]*\.snap)$/i,
  /[a-z](Tests?|Spec)\.\w+$/,
];

export interface Effects {
  pushed: { oid: string; subject: string }[];
  raced: boolean;
  unpushed: number;
  dirty: boolean;
  files: string[];
  flagged: string[];
  diff: string;
}

export function isTestOrWorkflow(path: string): boolean {
  return GUARDED.some((pattern) => pattern.test(path));
}

/** The variables that, added to `env`, confine a repair's pushes to the PR's branch. The git shim reads them, and writes `log`. */
export async function confinePushes(space: LocalBranch, facts: Facts, log: string, env: Env): Promise<Env> {
  const { git, remote, url, branch } = space;
  writePrivate(log, "");
  const config = ghCredentials(facts.ref.host);
  const before = Number(env.GIT_CONFIG_COUNT) || 0;
  // A fork's clone has the base as a remote too.
  const others = (await git.ask("config", "--get-regexp", "^remote\\..*\\.url$"))?.match(/(?<=\.url ).+/g) ?? [];
  const block: Config = [...new Set([url, ...others])].map((each) => [BLOCKED_PUSH, each]);
  return {
    ...withConfig({ GIT_CONFIG_COUNT: String(before) }, [...config, ...block]),
    MERGE_READY_PUSH_CONFIGS: String(before + config.length),
    MERGE_READY_PUSH_REPOSITORY: await git.run("rev-parse", "--path-format=absolute", "--git-common-dir"),
    MERGE_READY_PUSH_REMOTE: remote,
    MERGE_READY_PUSH_URL: url,
    MERGE_READY_PUSH_BRANCH: facts.head.name,
    MERGE_READY_PUSH_START: facts.head.oid,
    MERGE_READY_PUSH_LOCAL: branch,
    MERGE_READY_PUSH_LOG: log,
  };
}

async function describe(git: Git, oids: string[]): Promise<Pick<Effects, "files" | "flagged" | "diff">> {
  if (!oids.length) return { files: [], flagged: [], diff: "" };
  const show = async (...format: string[]) => {
    const args = ["log", "--no-walk=unsorted", "--no-renames", "--no-color", "--no-show-signature", ...format, ...oids];
    // --remerge-diff shows what was done to resolve a merge, without what the base brought. It needs git 2.36.
    const { ok, stdout } = await git.attempt([...args, "--remerge-diff", "--"]);
    return ok || stdout ? stdout : (await git.attempt([...args, "--cc", "--"])).stdout;
  };
  const [names, patch] = await Promise.all([
    show("--format=", "--name-status", "-z"),
    show("--format=commit %H%n%s%n", "--patch", "--no-ext-diff", "--no-textconv"),
  ]);
  const first = new Map<string, string>();
  for (const [, status = "", path = ""] of names.matchAll(/([A-Z]+)\0([^\0]+)\0/g)) {
    if (!first.has(path)) first.set(path, status);
  }
  const files = [...first.keys()];
  return {
    files: files.slice(0, MAX_FILES),
    flagged: files.filter((path) => first.get(path) !== "A" && isTestOrWorkflow(path)).slice(0, MAX_FILES),
    diff: patch.length > MAX_DIFF ? `${patch.slice(0, MAX_DIFF)}\n[The rest of the diff is left out.]\n` : patch,
  };
}

/** What a turn that began at the PR's head did to the branch, from the shim's `log` and from git. */
export async function readEffects(space: LocalBranch, facts: Facts, log: string): Promise<Effects> {
  // It is read after a cancellation too.
  const git = new Git(space.git.cwd, space.git.env);
  const lines = (readText(log) ?? "").split("\n").map((line) => line.split(" "));
  rmSync(log, { force: true });
  const [listed, changes] = await Promise.all([
    git.attempt(["ls-remote", space.remote, `refs/heads/${facts.head.name}`], 10_000),
    git.changes().catch(() => ["unreadable"]),
  ]);
  const tip = /^\w+/.exec(listed.stdout)?.[0];
  // A push can land although the shim was killed before it could say so.
  const landed = lines.filter(([word, , to]) => word === "landed" || (word === "sent" && to === tip));
  const pushes = new Map(landed.filter(([, from, to]) => from !== to).map(([, from = "", to = ""]) => [to, from]));

  const pushed: Effects["pushed"] = [];
  let [last, raced] = [facts.head.oid, false];
  for (const [to, from] of pushes) {
    const format = ["--first-parent", "--reverse", "--no-show-signature", "--format=%H %s"];
    for (const line of (await git.ask("log", ...format, `${from}..${to}`, "--"))?.split("\n") ?? [to]) {
      const [oid = "", ...subject] = line.split(" ");
      pushed.push({ oid, subject: oneLine(subject.join(" ")) });
    }
    raced ||= from !== last;
    last = to;
  }
  const known = ["--not", last, ...(tip ? [tip] : []), "--remotes", "--"];
  const tips = ["HEAD", `refs/heads/${space.branch}`];
  const [unpushed, changed] = await Promise.all([
    git.ask("rev-list", "--count", "--first-parent", "--ignore-missing", ...tips, ...known),
    describe(
      git,
      pushed.map(({ oid }) => oid),
    ),
  ]);
  raced ||= tip !== undefined && tip !== last;
  return { pushed, raced, unpushed: Number(unpushed ?? 0), dirty: changes.length > 0, ...changed };
}
