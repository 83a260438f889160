import { createHash, randomUUID } from "node:crypto";
import { appendFileSync, existsSync, rmSync } from "node:fs";
import * as z from "zod";
import { parseJson, readText, writePrivate } from "../files.ts";
import type { Env } from "../paths.ts";
import { type RepoRef, repoUrl } from "../pr.ts";
import type { Facts } from "../readiness/facts.ts";
import { messageOf, oneLine } from "../text.ts";
import { ghCredentials } from "./access.ts";
import { type Changes, type Range, readChanges } from "./changes.ts";
import { type Config, Git, withConfig } from "./git.ts";
import { fetchBase, fetchHead, headRepoOf, type LocalBranch, ownRef, trackingRef } from "./local.ts";

// The push log is shared with bin/shims/git/git, which explains its lines. The first is a LogHeader, in JSON.

/** Each push starts a CI run. */
export const MAX_PUSHES = 5;
const FETCH_MS = 30_000;
const BLOCKED_PUSH = "url.merge-ready-allows-only-plain-git-push://.pushInsteadOf";

const LogHeader = z.object({
  head: z.string(),
  cwd: z.string(),
  branch: z.string(),
  remote: z.string(),
  baseRemote: z.string(),
  base: z.string(),
});

export interface Effects extends Changes {
  pushed: { oid: string; subject: string }[];
  raced: boolean;
  unpushed: number;
  dirty: boolean;
}

export const NO_EFFECTS: Effects = {
  pushed: [],
  raced: false,
  unpushed: 0,
  dirty: false,
  files: [],
  flagged: [],
  diff: "",
};

const secretsFile = (log: string) => `${log}.secrets`;

/** Salted hashes, by which bin/shims/find-secret.mjs recognises the secrets without their being on disk. */
function hashed(secrets: string[]): string {
  const salt = randomUUID();
  const hashes = secrets.map((secret) => {
    const bytes = Buffer.from(secret);
    const sum = bytes.reduce((total, byte) => total + byte, 0);
    return { length: bytes.length, sum, hash: createHash("sha256").update(salt).update(bytes).digest("hex") };
  });
  return JSON.stringify({ salt, hashes });
}

/** The remote-tracking refs that the user's `--force-with-lease` goes by, each with its local branch. */
async function leasedRefs({ git, remote, baseRemote, branch }: LocalBranch, { head, base }: Facts): Promise<string[]> {
  const branches = await git.list("for-each-ref", "--format=%(refname:lstrip=2) %(upstream)", "refs/heads");
  const pairs = branches.flatMap((line) => {
    const [name = "", upstream] = line.split(" ");
    return [upstream, trackingRef(remote, name)].map((ref) => [ref, name]);
  });
  // Nobody force-pushes the default branch, and an agent expects to be able to fetch and merge it.
  const free = base.isDefault && trackingRef(baseRemote, base.name);
  return [[trackingRef(remote, head.name), branch], ...pairs]
    .filter(([ref]) => ref?.startsWith("refs/remotes/") && ref !== free)
    .map(([ref, name]) => `keep ${ref} refs/heads/${name}`);
}

/** How a URL of the repository can begin. */
function urlsOf(ref: RepoRef): string[] {
  const { host, owner, repo } = ref;
  return [repoUrl(ref), `git@${host}:${owner}/${repo}`, `ssh://git@${host}/${owner}/${repo}`];
}

/** The variables that, added to `env`, make the git shim confine a repair's pushes to the PR's branch. */
export async function confinePushes(
  local: LocalBranch,
  facts: Facts,
  { log, env, secrets }: { log: string; env: Env; secrets: string[] },
): Promise<Env> {
  const { git, remote, url, branch, baseRemote, base, isShared } = local;
  const start: z.infer<typeof LogHeader> = { head: facts.head.oid, cwd: git.cwd, branch, remote, baseRemote, base };
  const bases = [base, ownRef(facts, "stack"), trackingRef(baseRemote, facts.base.name) ?? base];
  const kept = isShared ? new Set(await leasedRefs(local, facts)) : [];
  writePrivate(log, [JSON.stringify(start), ...bases.map((ref) => `base ${ref}`), ...kept, ""].join("\n"));
  if (secrets.length) writePrivate(secretsFile(log), hashed(secrets));
  const config = ghCredentials(facts.ref.host);
  const before = Number(env.GIT_CONFIG_COUNT) || 0;
  // The shim takes no notice of another copy that the agent clones, so no URL of these repositories may work there.
  const remotes = (await git.ask("config", "--get-regexp", "^remote\\..*\\.url$"))?.match(/(?<=\.url ).+/g) ?? [];
  const urls = new Set([url, ...remotes, ...[facts.ref, headRepoOf(facts)].flatMap(urlsOf)]);
  const block: Config = [...urls].map((each) => [BLOCKED_PUSH, each]);
  return {
    ...withConfig({ GIT_CONFIG_COUNT: String(before) }, [...config, ...block]),
    MERGE_READY_PUSH_CONFIGS: String(before + config.length),
    MERGE_READY_PUSH_REPOSITORY: await git.run("rev-parse", "--path-format=absolute", "--git-common-dir"),
    MERGE_READY_PUSH_REMOTE: remote,
    MERGE_READY_PUSH_URL: url,
    MERGE_READY_PUSH_BRANCH: facts.head.name,
    MERGE_READY_PUSH_BASE: facts.base.name,
    MERGE_READY_PUSH_START: facts.head.oid,
    MERGE_READY_PUSH_LOCAL: branch,
    MERGE_READY_PUSH_SHARED: isShared ? "1" : "",
    MERGE_READY_PUSH_COPIES: ownRef(facts, "edits"),
    MERGE_READY_PUSH_LIMIT: String(MAX_PUSHES),
    MERGE_READY_PUSH_LOG: log,
    MERGE_READY_PUSH_HASHES: secrets.length ? secretsFile(log) : "",
  };
}

/** Makes the shim refuse every later push, and says whether one that it has already sent may still be running. */
export function endPushes(log: string): boolean {
  appendFileSync(log, "over\n");
  const count = (pattern: RegExp) => readText(log)?.match(pattern)?.length ?? 0;
  return count(/^(landed|failed) /gm) < count(/^sent /gm);
}

/** The pushes in the log that landed, joined where one follows another. `tip` is the branch now, if it could be read. */
async function landedRanges(git: Git, lines: string[], tip?: string): Promise<Range[]> {
  const ranges: Range[] = [];
  for (const line of new Set(lines.filter((each) => each.startsWith("sent ")))) {
    const [, from = "", to = ""] = line.split(" ");
    const says = (word: string) => lines.includes(`${word} ${from} ${to}`);
    // A push can land although its reply was lost, or the shim was killed before it could say so.
    const landed = says("landed") || (tip ? await git.isAncestor(to, tip) : !says("failed"));
    const last = ranges.at(-1);
    // A push that failed can have been followed by one that carried its commits too.
    if (landed && last && [last.from, last.to].includes(from)) last.to = to;
    else if (landed) ranges.push({ from, to });
  }
  return ranges;
}

async function commitsIn(git: Git, { from, to }: Range): Promise<Effects["pushed"]> {
  const format = ["--first-parent", "--reverse", "--no-show-signature", "--format=%H %s"];
  return ((await git.ask("log", ...format, `${from}..${to}`, "--"))?.split("\n") ?? [to]).map((line) => {
    const [oid = "", ...subject] = line.split(" ");
    return { oid, subject: oneLine(subject.join(" ")) };
  });
}

/**
 * What the turn that began at the head `from` did to the branch, from the push log and from git.
 * Undefined if the log is not that turn's, or its repository is gone.
 */
export async function readEffects(log: string, facts: Facts, from: string, env: Env): Promise<Effects | undefined> {
  rmSync(secretsFile(log), { force: true });
  const [first = "", ...lines] = (readText(log) ?? "").split("\n");
  const start = LogHeader.safeParse(parseJson(first)).data;
  if (start?.head !== from || !existsSync(start.cwd)) return undefined;
  const git = new Git(start.cwd, env).with(ghCredentials(facts.ref.host));
  const hurried = () => ({ ...start, git: git.until(AbortSignal.timeout(FETCH_MS)) });
  const [tip, edits] = await Promise.all([
    fetchHead(hurried(), facts).catch(() => undefined),
    git.changes().catch(() => ["unreadable"]),
  ]);
  const ranges = await landedRanges(git, lines, tip);
  const last = ranges.at(-1)?.to ?? from;
  // The agent can have merged a newer base than was fetched for it. If this fails, what that brought counts as its own.
  if (await git.ask("rev-list", "--merges", `${from}..${last}`, "--"))
    await fetchBase(hurried(), facts).catch(() => {});
  const known = ["--not", last, tip ?? last, "--remotes", "--"];
  const [pushed, unpushed, changes] = await Promise.all([
    Promise.all(ranges.map((range) => commitsIn(git, range))),
    git.ask(
      "rev-list",
      "--count",
      "--first-parent",
      "--ignore-missing",
      "HEAD",
      `refs/heads/${start.branch}`,
      ...known,
    ),
    readChanges(git, ranges, start.base, ownRef(facts, "stack")).catch((error): Changes => {
      return { files: [], flagged: [`files that could not be read (${oneLine(messageOf(error))})`], diff: "" };
    }),
  ]);
  const raced = ranges.some((range) => range.from !== from) || (tip ?? last) !== last;
  return { pushed: pushed.flat(), raced, unpushed: Number(unpushed ?? 0), dirty: edits.length > 0, ...changes };
}
