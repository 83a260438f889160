// `merge-ready doctor URL`: every kind of read that a watch makes, tried on one PR. Nothing is changed.
import * as z from "zod";
import { CheckCache } from "../core/checks/cache.ts";
import { readCommitChecks, readHistory } from "../core/checks/commits.ts";
import { diagnose } from "../core/checks/diagnose.ts";
import { readAnnotations, readFailedSteps, readLog } from "../core/checks/logs.ts";
import { run } from "../core/exec.ts";
import { parseJson } from "../core/files.ts";
import { readMergeContext } from "../core/gate/context.ts";
import { whySharedBranch } from "../core/github/branches.ts";
import type { GitHub } from "../core/github/client.ts";
import { GitHubFault } from "../core/github/fault.ts";
import { commitsAhead, pullsLandingOn, readCommits } from "../core/github/landing.ts";
import { readMergeSettings } from "../core/github/merge.ts";
import { readMine } from "../core/github/mine.ts";
import { changeSince, probe } from "../core/github/probe.ts";
import { type PrRef, prUrl } from "../core/pr.ts";
import { judgeChecks } from "../core/readiness/checks.ts";
import type { Facts } from "../core/readiness/facts.ts";
import { headline } from "../core/readiness/render.ts";
import { readFeedback } from "../core/reviews/feedback.ts";
import type { Settings } from "../core/settings.ts";
import { readStatus } from "../core/status/read.ts";
import { messageOf, oneLine, plural } from "../core/text.ts";

export type Finding = [level: "ok" | "warning" | "failure", subject: string, text: string];

/** GitHub cuts a request off at 10 s. */
const SLOW_MS = 5000;

const Row = z.record(z.string(), z.unknown());
const View = z.object({
  state: z.string(),
  isDraft: z.boolean(),
  headRefOid: z.string(),
  baseRefName: z.string(),
  mergeable: z.string(),
  mergeStateStatus: z.string(),
  reviewDecision: z.string(),
  statusCheckRollup: z.array(Row),
});

/** `read` may say what it found. */
async function attempt(subject: string, url: string, read: () => Promise<unknown>): Promise<Finding> {
  const report = `run \`merge-ready status ${url} --record FILE\`, and attach FILE to a bug report`;
  const start = performance.now();
  try {
    const found = await read();
    const ms = performance.now() - start;
    const text = `${typeof found === "string" ? `${found}, ` : ""}read in ${(ms / 1000).toFixed(1)} s`;
    if (ms < SLOW_MS) return ["ok", subject, text];
    return [
      "warning",
      subject,
      `${text}, which is slow. Check the network and HTTPS_PROXY. If they are fine, ${report}.`,
    ];
  } catch (error) {
    const hasRemedy = error instanceof GitHubFault && error.kind !== "outage";
    return ["failure", subject, `${messageOf(error)}${hasRemedy ? "" : ` If this happens again, ${report}.`}`];
  }
}

async function differencesFromGh(github: GitHub, facts: Facts): Promise<string[]> {
  const env = { ...github.env, GH_FORCE_TTY: undefined, CLICOLOR_FORCE: undefined };
  const said = await run("gh", ["pr", "view", prUrl(facts.ref), "--json", Object.keys(View.shape).join()], { env });
  const view = View.safeParse(parseJson(said.stdout)).data;
  if (!view) throw new Error(`gh gave no answer: ${oneLine(said.stderr)}. Check \`gh auth status\`.`);
  const { statusCheckRollup, ...theirs } = view;
  const ours = {
    ...facts,
    headRefOid: facts.head.oid,
    baseRefName: facts.base.name,
    reviewDecision: facts.reviewDecision ?? "",
  };
  const fields = (Object.keys(theirs) as (keyof typeof theirs)[])
    .filter((field) => ours[field] !== theirs[field])
    .map((field) => oneLine(`${field} is ${ours[field]} here and ${theirs[field]} in gh`));
  if (!facts.checks) return fields;

  const here = facts.checks.rows.map(({ name, result }) => `${name} ${result}`);
  const inGh = statusCheckRollup.map(
    (row) => `${row.name ?? row.context} ${row.conclusion || row.status || row.state}`,
  );
  const only = (where: string, rows: string[], others: string[]) =>
    rows.filter((row) => !others.includes(row)).map((row) => `the check "${oneLine(row, 80)}" is only ${where}`);
  return [...fields, ...only("here", here, inGh), ...only("in gh", inGh, here)];
}

async function differencesFromProbe(github: GitHub, facts: Facts): Promise<string[]> {
  const [fingerprint] = await probe(github, facts.ref.host, [facts.id]);
  if (!fingerprint) throw new Error("GitHub's answer to the probe is incomplete.");
  const change = changeSince(facts, fingerprint);
  return change && change !== "progress" ? ["the probe sees a change that a full read does not"] : [];
}

/** The PR can change between two reads, so only a difference that shows twice counts. */
async function compare(github: GitHub, facts: Facts, differences: typeof differencesFromGh): Promise<string> {
  if (!(await differences(github, facts)).length) return "agrees";
  const found = await differences(github, (await readStatus(github, facts.ref)).facts ?? facts);
  if (found.length) throw new Error(`It disagrees: ${found.slice(0, 5).join("; ")}.`);
  return "agrees";
}

function readsOf(github: GitHub, facts: Facts, settings: Settings): Record<string, () => Promise<unknown>> {
  const { ref, head, base } = facts;
  const { checks } = judgeChecks(facts);
  const failing = checks.filter(({ state }) => state === "failing");
  const job = [...failing, ...checks].find(
    ({ id, runId, result }) => id && runId && /SUCCESS|FAILURE/.test(result),
  )?.id;
  const { tip } = base;
  return {
    "gh pr view": () => compare(github, facts, differencesFromGh),
    ...(facts.checks && { polling: () => compare(github, facts, differencesFromProbe) }),
    "threads and reviews": () => readFeedback(github, facts, settings),
    "labels and timeline": () => readMergeContext(github, facts, settings),
    "the head's rules": async () => void (await whySharedBranch(github, facts)),
    "merge settings": () => readMergeSettings(github, ref),
    commits: () =>
      Promise.all([readCommits(github, ref, {}), commitsAhead(github, ref, { base: base.name, head: head.oid }, {})]),
    "the repository's open PRs": () => pullsLandingOn(github, ref, base.name, {}),
    "your open PRs": () => readMine(github, ref.host, 100),
    ...(tip && {
      "the base's checks": () => Promise.all([readCommitChecks(github, ref, tip), readHistory(github, ref, tip)]),
    }),
    ...(job && {
      "a job's steps and annotations": () =>
        Promise.all([readFailedSteps(github, ref, job, {}), readAnnotations(github, ref, job, {})]),
      "a job's log": () => readLog(github, ref, job, () => {}),
    }),
    ...(failing.length && {
      "failing checks": async () =>
        plural((await diagnose(github, facts, failing, new CheckCache())).failures.length, "failure"),
    }),
  };
}

/** One read at a time, as GitHub asks, and so that each one's time is its own. */
export async function checkReads(github: GitHub, ref: PrRef, settings: Settings): Promise<Finding[]> {
  const url = prUrl(ref);
  let facts: Facts | undefined;
  const findings = [
    await attempt("status", url, async () => {
      const { status, gaps, ...reading } = await readStatus(github, ref);
      facts = reading.facts;
      const gap = gaps[0] ?? facts?.rules.gap;
      if (gap) throw new GitHubFault(gap.kind === "unsettled" ? "outage" : gap.kind, gap.message);
      if (!facts) throw new GitHubFault("not_found", `${headline(status)}. Check the address.`);
      return status.summary;
    }),
  ];
  if (!facts) return findings;
  const reads = readsOf(github, facts, settings);
  for (const [subject, read] of Object.entries(reads)) findings.push(await attempt(subject, url, read));
  if (!reads["a job's log"]) {
    findings.push(["warning", "a job's log", "not tried. Name an open PR with a finished GitHub Actions job."]);
  }
  return findings;
}
