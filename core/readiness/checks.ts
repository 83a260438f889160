import { type CheckRow, canMerge, type Facts, type Suite } from "./facts.ts";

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

function newestOf<T extends { id?: number }>(items: T[], keyOf: (item: T) => string): T[] {
  const newest = new Map<string, number>();
  for (const item of items) newest.set(keyOf(item), Math.max(item.id ?? 0, newest.get(keyOf(item)) ?? 0));
  return items.filter((item) => (item.id ?? 0) === newest.get(keyOf(item)));
}

/** GitHub judges only the newest suite of each workflow and event, and in it the newest run of each name. */
function survivors({ rows, suites }: NonNullable<Facts["checks"]>): { rows: CheckRow[]; suites: Suite[] } {
  const actions = suites.filter((suite) => suite.run);
  const kept = newestOf(actions, ({ run }) => `${run?.workflowId} ${run?.event}`);
  const [actionIds, keptIds] = [new Set(actions.map(({ id }) => id)), new Set(kept.map(({ id }) => id))];
  const current = rows.filter(({ suiteId = -1 }) => !actionIds.has(suiteId) || keptIds.has(suiteId));
  const source = ({ id, suiteId = -1, appId }: CheckRow) =>
    id === undefined ? "status" : appId === ACTIONS_APP || actionIds.has(suiteId) ? `suite ${suiteId}` : `app ${appId}`;
  return { rows: newestOf(current, (row) => `${source(row)} ${row.name}`), suites: kept };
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

/** A workflow run that its jobs do not speak for: it awaits approval, failed at startup, or has jobs yet to create. */
function fromSuite({ result, run }: Suite, jobs: CheckRow[]): Omit<Check, "counts">[] {
  const state = result === "ACTION_REQUIRED" ? "running" : stateOf(result);
  const hasMore =
    state === "running" && result !== "ACTION_REQUIRED" && jobs.every((job) => stateOf(job.result) !== "running");
  if (!run || state === "passing" || (jobs.length && !hasMore)) return [];
  const runId = result === "STARTUP_FAILURE" ? undefined : run.id;
  return [{ name: run.workflow, workflow: run.workflow, url: run.url, runId, state, result }];
}

/** Which checks there are on the head, and which of them count. */
export function judgeChecks(facts: Facts): Judged {
  const { rows, suites } = survivors(facts.checks ?? { rows: [], suites: [] });
  const rules = facts.rules.checks;
  const required = rules.length > 0 || rows.some((row) => row.isRequired);
  const suiteOf = new Map(suites.map((suite) => [suite.id, suite]));
  const eligible = rows.filter((row) => PR_EVENTS.test(suiteOf.get(row.suiteId ?? -1)?.run?.event ?? "push"));
  const isRequired = (row: CheckRow) =>
    rules.some((rule) => meets(row, rule)) || (row.isRequired && !rules.some((rule) => rule.name === row.name));
  const needed = new Set(eligible.filter(isRequired));

  // Where GitHub would merge although a required name both passed and failed, it is judging the one that passed.
  const passed = new Set([...needed].filter((row) => stateOf(row.result) === "passing").map((row) => row.name));
  const overruled = (row: CheckRow) => canMerge(facts) && stateOf(row.result) === "failing" && passed.has(row.name);
  const jobs = rows.map((row) =>
    fromRow(row, suiteOf.get(row.suiteId ?? -1), !required || (needed.has(row) && !overruled(row))),
  );

  // GitHub knows of results that the head's rollup lacks, such as those on the test merge commit.
  const owed =
    facts.checks && !canMerge(facts) ? rules.filter((rule) => !eligible.some((row) => meets(row, rule))) : [];
  const missing = [...new Set(owed.map((rule) => rule.name))].map(
    (name): Check => ({ name, state: "running", result: "MISSING", counts: true }),
  );

  // A run without jobs has no name to require. It counts when it can be the reason that a required check is missing.
  // The rollup leaves out the jobs of a manual run, so that it only looks empty.
  const own = suites.filter(({ run }) => PR_EVENTS.test(run?.event ?? ""));
  const anyRunning = own.some((suite) => stateOf(suite.result) === "running");
  const runs = own
    .flatMap((suite) =>
      fromSuite(
        suite,
        rows.filter((row) => row.suiteId === suite.id),
      ),
    )
    .map((run) => ({ ...run, counts: !required || (missing.length > 0 && (run.state !== "failing" || !anyRunning)) }));

  const order = (check: Check) => `${check.name}\0${check.result}\0${check.url}`;
  return { required, checks: [...jobs, ...missing, ...runs].sort((a, b) => (order(a) < order(b) ? -1 : 1)) };
}

/** It waits for a person to approve a fork's run, a deployment, or an app's request. */
export function needsApproval({ result }: Check): boolean {
  return result === "ACTION_REQUIRED" || result === "WAITING";
}

/** It ended without a result of its own, so that a re-run may be all it needs. */
export function wasInterrupted({ result }: Check): boolean {
  return result === "CANCELLED" || result === "TIMED_OUT" || result === "STALE";
}
