import * as z from "zod";
import { stateOf } from "../readiness/checks.ts";
import type { Facts } from "../readiness/facts.ts";
import type { CallOptions, GitHub } from "./client.ts";
import { LAST_EVENT } from "./pull/fields.ts";
import { LastRemoval } from "./pull/schema.ts";

/** Enough to tell that a PR has changed. It is never a verdict. */
export interface Fingerprint {
  /** State, draft, `updatedAt`, head, base, mergeability, review decision, auto-merge and the merge queue. */
  pr: string;
  baseTip?: string;
  checks: { failing: number; running: number; total: number };
}

/** "progress" is a check that started or passed while others still run. */
export type Change = "failure" | "changed" | "progress";

// It asks for the PR's own rollup, which is the head's, because the last commit listed is not always the head.
const QUERY = `query($ids:[ID!]!){nodes(ids:$ids){...on PullRequest{
  state isDraft updatedAt headRefOid mergeable mergeStateStatus reviewDecision baseRefName baseRef{target{oid}}
  autoMergeRequest{enabledAt} isMergeQueueEnabled mergeQueueEntry{state} ${LAST_EVENT}
  statusCheckRollup{contexts(first:1){checkRunCountsByState{state count} statusContextCountsByState{state count}}}
}}}`;

const Counts = z.array(z.object({ state: z.string(), count: z.number() })).nullable();
const Rollup = z.object({ contexts: z.object({ checkRunCountsByState: Counts, statusContextCountsByState: Counts }) });
const Probed = z.object({
  state: z.string(),
  isDraft: z.boolean(),
  updatedAt: z.string(),
  headRefOid: z.string(),
  mergeable: z.string(),
  mergeStateStatus: z.string(),
  reviewDecision: z.string().nullable(),
  baseRef: z.object({ target: z.object({ oid: z.string() }) }).nullable(),
  baseRefName: z.string(),
  autoMergeRequest: z.object({}).nullable(),
  isMergeQueueEnabled: z.boolean(),
  mergeQueueEntry: z.object({ state: z.string() }).nullable(),
  timelineItems: LastRemoval,
  statusCheckRollup: Rollup.nullable(),
});
type Probed = z.infer<typeof Probed>;

function summary(pr: Facts | Probed, ...more: unknown[]): string {
  return [pr.state, pr.isDraft, pr.updatedAt, pr.mergeable, pr.mergeStateStatus, pr.reviewDecision, ...more].join();
}

function summaryOfRead(facts: Facts): string {
  const { head, base, autoMerge, queue } = facts;
  return summary(facts, head.oid, base.name, autoMerge, queue.state, queue.ejection?.at);
}

function summaryOfProbe(pr: Probed): string {
  const { mergeQueueEntry: entry, timelineItems: removal } = pr;
  const ejectedAt = pr.isMergeQueueEnabled && !entry && removal ? Date.parse(removal.createdAt) : undefined;
  return summary(pr, pr.headRefOid, pr.baseRefName, Boolean(pr.autoMergeRequest), entry?.state, ejectedAt);
}

function tally(counts: { state: string; count: number }[]): Fingerprint["checks"] {
  const checks = { failing: 0, running: 0, total: 0 };
  for (const { state, count } of counts) {
    const kind = stateOf(state);
    if (kind === "failing" || kind === "running") checks[kind] += count;
    checks.total += count;
  }
  return checks;
}

function fingerprintOf(pr: Probed): Fingerprint {
  const contexts = pr.statusCheckRollup?.contexts;
  const counts = [...(contexts?.checkRunCountsByState ?? []), ...(contexts?.statusContextCountsByState ?? [])];
  return { pr: summaryOfProbe(pr), baseTip: pr.baseRef?.target.oid, checks: tally(counts) };
}

/** One request of one point, not retried. A PR that could not be probed has no fingerprint. */
export async function probe(
  github: GitHub,
  host: string,
  ids: string[],
  options: CallOptions = {},
): Promise<(Fingerprint | undefined)[]> {
  const { data, errors } = await github.partial(host, QUERY, { ids }, options);
  const nodes = z.array(z.unknown()).catch([]).parse(data.nodes);
  return ids.map((_, index) => {
    const pr = errors.some(({ path }) => path?.[1] === index) ? undefined : Probed.safeParse(nodes[index]).data;
    return pr && fingerprintOf(pr);
  });
}

/**
 * How the probe `now` differs from the last full read. GitHub's counts of checks need not match the rows that it lists.
 * `answered` is an earlier probe whose counts a full read proved to be such a mismatch, and those are no change.
 */
export function changeSince(facts: Facts, now: Fingerprint, answered?: Fingerprint): Change | undefined {
  const read = tally(facts.checks?.rows.map((row) => ({ state: row.result, count: 1 })) ?? []);
  const isAnswered = answered?.pr === now.pr && JSON.stringify(answered.checks) === JSON.stringify(now.checks);
  const checks = isAnswered ? read : now.checks;
  const isSamePr = now.pr === summaryOfRead(facts);
  if (checks.failing > (now.pr.includes(facts.head.oid) ? read.failing : 0)) return "failure";
  // BLOCKED and CLEAN can hide BEHIND, so only the base's tip shows that such a branch has fallen behind.
  const fellBehind = facts.rules.strict && !facts.behindBy && now.baseTip !== facts.base.tip;
  if (!isSamePr || fellBehind || checks.failing !== read.failing || !checks.running !== !read.running) return "changed";
  if (checks.running === read.running && checks.total === read.total) {
    // A workflow run can end with no change to any job, and the counts are of jobs only.
    const awaitsRun = facts.checks?.suites.some(({ run, result }) => run && stateOf(result) === "running");
    return awaitsRun && !read.running ? "progress" : undefined;
  }
  return checks.running ? "progress" : "changed";
}
