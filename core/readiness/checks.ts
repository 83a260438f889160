import { type CheckRow, type Facts, meetsRules, type ReportedChecks, type Suite } from "./facts.ts";

export interface Check {
  name: string;
  state: "passing" | "failing" | "running" | "unknown";
  /** GitHub's own value, or MISSING for a required check that has not reported. */
  result: string;
  /** It decides the verdict. */
  counts: boolean;
  url?: string;
  summary?: string;
  /** The check run's id, which for Actions is the job's. */
  id?: number;
  /** Set for GitHub Actions only. */
  runId?: number;
  workflow?: string;
  runIsBusy?: boolean;
  /** It ran on the merge group that the queue dropped, not on the head. */
  inQueue?: boolean;
}

export interface Judged {
  /** The base requires some checks. If it requires none, every check counts. */
  required: boolean;
  /** Without superseded runs, sorted by name. */
  checks: Check[];
}

export const ACTIONS_APP = 15368;
const PASSING = ["SUCCESS", "NEUTRAL", "SKIPPED"];
const FAILING = ["FAILURE", "ERROR", "TIMED_OUT", "CANCELLED", "STALE", "ACTION_REQUIRED", "STARTUP_FAILURE"];
const RUNNING = ["REQUESTED", "QUEUED", "PENDING", "WAITING", "IN_PROGRESS", "EXPECTED"];
// Jobs from other events, such as workflow_dispatch, cannot meet a requirement. CodeQL's default setup is "dynamic".
const PR_EVENTS = /^(push|pull_request(_review|_target)?|deployment(_status)?|dynamic)$/;

export function stateOf(result: string): Check["state"] {
  if (PASSING.includes(result)) return "passing";
  if (FAILING.includes(result)) return "failing";
  return RUNNING.includes(result) ? "running" : "unknown";
}

const fails = ({ result }: { result: string }) => stateOf(result) === "failing";
const isSkipped = ({ result }: CheckRow) => result === "SKIPPED";
const isNewer = (a: { id?: number }, b: { id?: number }) => (a.id ?? 0) > (b.id ?? 0);

function groupBy<T, K>(items: T[], keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

/**
 * The jobs of one workflow run, without those that a later attempt replaced. A job does not say which attempt it is
 * from, and two jobs of one attempt can share a name, so the run's own attempt and conclusion decide. A run passes
 * over a job that fails with `continue-on-error`, and then only UNSTABLE says that the failure stands.
 */
function lastAttempt(suite: Suite, jobs: CheckRow[], isUnstable: boolean): CheckRow[] {
  const hasPassed = suite.result === "SUCCESS";
  if (suite.run?.attempt === 1 && (!hasPassed || isUnstable)) return jobs;
  const named = groupBy(jobs, (job) => job.name);
  const isReplaced = (job: CheckRow) =>
    stateOf(job.result) !== "running" &&
    named.get(job.name)?.some((other) => isNewer(other, job) && (hasPassed || !isSkipped(other)));
  const kept = jobs.filter((job) => !isReplaced(job));
  return fails(suite) && !kept.some(fails) ? jobs : kept;
}

interface Run {
  suite: Suite;
  jobs: CheckRow[];
}

const ranNothing = ({ suite, jobs }: Run) => stateOf(suite.result) === "passing" && jobs.every(isSkipped);

/** A newer run that skipped a job says nothing about it. Only for a required check does GitHub take the skip instead. */
function supersedes(newer: Run, job: CheckRow): boolean {
  const twins = newer.jobs.filter(({ name }) => name === job.name);
  return job.isRequired || !(twins.length ? twins.every(isSkipped) : ranNothing(newer));
}

/** Rows with one key are results of one check. An app that the token may not see is known by its suite. */
function keyOf({ id, name, appId, suiteId }: CheckRow): string {
  if (id === undefined) return `status ${name}`;
  if (appId === ACTIONS_APP) return `job ${id}`;
  return appId ? `app ${appId} ${name}` : `suite ${suiteId} ${name}`;
}

/** Apps other than Actions report a re-run as a new check run of the same name. */
function latestOfApps(rows: CheckRow[]): CheckRow[] {
  const replaces = (newer: CheckRow, row: CheckRow) => isNewer(newer, row) && (row.isRequired || !isSkipped(newer));
  const groups = [...groupBy(rows, keyOf).values()];
  return groups.flatMap((group) => group.filter((row) => !group.some((other) => replaces(other, row))));
}

/** The rows and workflow runs that nothing later has superseded. */
function current({ rows, suites }: ReportedChecks, isUnstable = false): { rows: CheckRow[]; runs: Run[] } {
  const bySuite = groupBy(rows, (row) => row.suiteId);
  const runs = suites.filter(({ run }) => run).map((suite) => ({ suite, jobs: bySuite.get(suite.id) ?? [] }));
  const workflowOf = ({ suite }: Run) => `${suite.run?.workflowId} ${suite.run?.event}`;
  const byWorkflow = groupBy(runs, workflowOf);
  const newerThan = (run: Run) =>
    byWorkflow.get(workflowOf(run))?.filter(({ suite }) => isNewer(suite, run.suite)) ?? [];
  const jobs = runs.flatMap((run) => {
    const newer = newerThan(run);
    return lastAttempt(run.suite, run.jobs, isUnstable).filter((job) => !newer.some((other) => supersedes(other, job)));
  });

  const inRuns = new Set(runs.flatMap((run) => run.jobs));
  const others = latestOfApps(rows.filter((row) => !inRuns.has(row)));
  return { rows: [...jobs, ...others], runs: runs.filter((run) => newerThan(run).every(ranNothing)) };
}

function meets(row: CheckRow, rule: Facts["rules"]["checks"][number]): boolean {
  const isTravis = rule.name === "continuous-integration/travis-ci" && /\/(pr|push)$/.test(row.name);
  const named = isTravis ? row.name.startsWith(`${rule.name}/`) : row.name === rule.name && row.isRequired;
  // A commit status does not say which app made it, unless that was Actions.
  const fromApp = !rule.appId || row.appId === rule.appId || (row.appId === undefined && rule.appId !== ACTIONS_APP);
  return named && fromApp;
}

function fromRow(row: CheckRow, suite: Suite | undefined, counts: boolean): Check {
  const { name, result, url, summary, id } = row;
  const run = suite?.run && {
    runId: suite.run.id,
    workflow: suite.run.workflow,
    runIsBusy: stateOf(suite.result) === "running",
  };
  return { name, result, url, summary, id, counts, state: stateOf(result), ...run };
}

/**
 * A workflow run whose jobs do not show its state: it awaits approval, has jobs yet to create, or failed at startup or
 * in a job that is not listed.
 */
function fromRun({ suite: { result, run }, jobs }: Run): Omit<Check, "counts">[] {
  const state = result === "ACTION_REQUIRED" ? "running" : stateOf(result);
  const isShown = jobs.some((job) => job.result === result || stateOf(job.result) === state);
  if (!run || state === "passing" || isShown) return [];
  const runId = result === "STARTUP_FAILURE" ? undefined : run.id;
  return [{ name: run.workflow, workflow: run.workflow, url: run.url, runId, state, result }];
}

/** What failed on the merge group: the required checks, which are why it was dropped, or else any. */
function failuresInQueue({ queue: { ejection } }: Facts): Check[] {
  if (!ejection?.checks) return [];
  const { suites } = ejection.checks;
  const { rows, runs } = current(ejection.checks);
  const failed = rows.filter(fails);
  const required = failed.filter((row) => row.isRequired);
  const suiteOf = (row: CheckRow) => suites.find(({ id }) => id === row.suiteId);
  const jobs = (required.length ? required : failed).map((row) => fromRow(row, suiteOf(row), true));
  const checks = jobs.length ? jobs : runs.flatMap(fromRun).filter(({ state }) => state === "failing");
  return checks.map((check) => ({ ...check, counts: true, inQueue: true }));
}

/** Which checks there are on the head, and which of them count. */
export function judgeChecks(facts: Facts): Judged {
  const { rows, runs } = current(facts.checks ?? { rows: [], suites: [] }, facts.mergeStateStatus === "UNSTABLE");
  const rules = facts.rules.checks;
  const required = rules.length > 0 || rows.some((row) => row.isRequired);
  const suiteOf = new Map(facts.checks?.suites.map((suite) => [suite.id, suite]));
  const eligible = rows.filter((row) => PR_EVENTS.test(suiteOf.get(row.suiteId ?? -1)?.run?.event ?? "push"));
  const isRequired = (row: CheckRow) =>
    rules.some((rule) => meets(row, rule)) || (row.isRequired && !rules.some((rule) => rule.name === row.name));
  const needed = new Set(eligible.filter(isRequired));

  // Where GitHub would merge although a required name failed in one run and passed in another, it judges the pass.
  const passed = [...needed].filter((row) => stateOf(row.result) === "passing");
  const isOverruled = (row: CheckRow) =>
    meetsRules(facts) && fails(row) && passed.some(({ name, suiteId }) => name === row.name && suiteId !== row.suiteId);
  const jobs = rows.map((row) =>
    fromRow(row, suiteOf.get(row.suiteId ?? -1), !required || (needed.has(row) && !isOverruled(row))),
  );

  // GitHub knows of results that the head's rollup lacks, such as those on the test merge commit.
  const unmet =
    facts.checks && !meetsRules(facts) ? rules.filter((rule) => !eligible.some((row) => meets(row, rule))) : [];
  const missing = [...new Set(unmet.map((rule) => rule.name))].map(
    (name): Check => ({ name, state: "running", result: "MISSING", counts: true }),
  );

  // A run has no name to require. It counts when it can be the reason that a required check is missing.
  // The rollup leaves out the jobs of a manual run, so that it only looks empty.
  const own = runs.filter(({ suite }) => PR_EVENTS.test(suite.run?.event ?? ""));
  const anyRunning = own.some(({ suite }) => stateOf(suite.result) === "running");
  const whole = own
    .flatMap(fromRun)
    .map((run) => ({ ...run, counts: !required || (missing.length > 0 && (run.state !== "failing" || !anyRunning)) }));

  const order = (check: Check) => `${check.name}\0${check.result}\0${check.url}`;
  const checks = [...jobs, ...missing, ...whole, ...failuresInQueue(facts)];
  return { required, checks: checks.sort((a, b) => (order(a) < order(b) ? -1 : 1)) };
}

/** It waits for a person to approve a fork's run, a deployment, or an app's request. */
export function needsApproval({ result }: Check): boolean {
  return result === "ACTION_REQUIRED" || result === "WAITING";
}
