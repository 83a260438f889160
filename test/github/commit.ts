import type { Change } from "./history.ts";
import type { Repo } from "./repo.ts";

export const ACTIONS_APP = 15368;
export const CLAUDE_APP = 1236702;
const UNFINISHED = ["REQUESTED", "QUEUED", "PENDING", "WAITING", "IN_PROGRESS"];
const PASSING = ["SUCCESS", "NEUTRAL", "SKIPPED"];

export type Annotation = { path: string; line: number; message: string; level?: string; title?: string };
/** A function gives chunks, so that a huge log is never held. "expired" answers 410 and null answers 404. */
export type Log = string | null | (() => Iterable<string> | AsyncIterable<string>);
/** What a scripted job sees. For a pull request, `read` gives files of the merge with the base. */
export type JobContext = { read(path: string): string | undefined; check: Check; needs: Check[] };
/** Fields of the check. `output` becomes a log. */
export type JobResult = Partial<Pick<Check, "state" | "log" | "annotations" | "steps">> & { output?: string };
export type Job = {
  name: string;
  /** The step's shell command. It runs for real, unless there is a `script` to say how it ends. */
  run: string;
  script?: (context: JobContext) => JobResult | undefined;
  workflow?: string;
  duration?: number;
  /** By default `pull_request` and `push`. */
  on?: string[];
  /** It has no row until these jobs have ended, and then runs however they ended. */
  needs?: string[];
};
export type Status = { id: number; context: string; state: string; url?: string; description?: string; at: number };

export type Suite = {
  id: number;
  commit: Commit;
  app: number;
  /** Only Actions suites have a workflow and a run. */
  workflow?: string;
  runId: number;
  attempt: number;
  event: string;
  /** The base commit that a `pull_request` run was merged with. Its re-runs use the same one. */
  base?: string;
  /** A status or a conclusion. Without it, the suite's state follows from its checks. */
  state?: string;
  checks: Check[];
  at: number;
};

export type Check = {
  id: number;
  suite: Suite;
  name: string;
  /** A status such as IN_PROGRESS, or a conclusion such as FAILURE. */
  state: string;
  at: number;
  endedAt?: number;
  attempt: number;
  /** A re-run has taken its place. */
  isReplaced?: boolean;
  url?: string;
  title?: string;
  summary?: string;
  text?: string;
  log?: Log;
  annotations?: Annotation[];
  steps?: { name: string; state: string }[];
  job?: Job;
};

export type SuiteOptions = Partial<Pick<Suite, "app" | "workflow" | "event" | "state" | "base">>;
export type CheckOptions = Partial<Omit<Check, "id" | "name" | "state">> &
  Omit<SuiteOptions, "state"> & {
    /** Adds a second job of that name to the same attempt. */
    twin?: boolean;
  };

const failure = (message: string): Annotation => ({ path: ".github", line: 1, message });

/** What a CANCELLED job carries when its `timeout-minutes` ran out. */
export const TIMEOUT = {
  annotations: [
    failure("The job has exceeded the maximum execution time of 10m0s"),
    failure("The operation was canceled."),
  ],
};

/** What a FAILURE carries when the account could not pay for the job. */
export const BILLING_STOP = {
  log: null,
  steps: [],
  annotations: [
    failure(
      "The job was not started because recent account payments have failed or your spending limit needs to be increased. Please check the 'Billing & plans' section in your settings",
    ),
  ],
};

export const isFinished = (state: string) => !UNFINISHED.includes(state);
export const isPassing = (state: string) => PASSING.includes(state);

/** A re-run replaces the earlier attempt within its suite. */
export const latestChecks = (suite: Suite) => suite.checks.filter((check) => !check.isReplaced);

export function suiteState(suite: Suite): string {
  const states = latestChecks(suite).map((check) => check.state);
  if (suite.state) return suite.state;
  if (states.length === 0) return "QUEUED";
  if (!states.every(isFinished)) return "IN_PROGRESS";
  if (states.every((state) => state === "SKIPPED")) return "SKIPPED";
  return states.find((state) => state === "FAILURE") ?? states.find((state) => !isPassing(state)) ?? "SUCCESS";
}

export const runUrl = (suite: Suite) => `${suite.commit.repo.url}/actions/runs/${suite.runId}`;

export function checkUrl({ url, suite, id }: Check): string {
  return url ?? (suite.workflow ? `${runUrl(suite)}/job/${id}` : `https://ci.example.com/builds/${id}`);
}

/** A commit as one repository knows it, with the checks and statuses reported on it there. */
export class Commit {
  readonly repo: Repo;
  readonly oid: string;
  parents: string[] = [];
  message = "";
  signed = true;
  at = Date.now();
  suites: Suite[] = [];
  statuses: Status[] = [];

  constructor(repo: Repo, oid: string) {
    this.repo = repo;
    this.oid = oid;
  }

  /** Starts a new suite, which supersedes earlier ones of the same workflow and event. */
  suite({ app = ACTIONS_APP, workflow = "CI", event = "pull_request", state, base }: SuiteOptions = {}): Suite {
    const { github } = this.repo;
    const suite: Suite = {
      id: github.nextId(),
      runId: github.nextId(),
      commit: this,
      app,
      workflow: app === ACTIONS_APP ? workflow : undefined,
      attempt: 1,
      event,
      base,
      state,
      checks: [],
      at: Date.now(),
    };
    this.suites.push(suite);
    return suite;
  }

  /** Sets the check of that name in the newest matching suite, and creates either when missing. */
  check(name: string, state = "SUCCESS", options: CheckOptions = {}): Check {
    const { app = ACTIONS_APP, workflow = "CI", event = "pull_request", suite: given, base, twin, ...fields } = options;
    const matches = (suite: Suite) =>
      suite.app === app && suite.event === event && (suite.workflow ?? workflow) === workflow;
    const suite = given ?? this.suites.findLast(matches) ?? this.suite({ app, workflow, event, base });
    const known = twin ? undefined : suite.checks.findLast((other) => other.name === name);
    return Object.assign(known ?? this.addCheck(suite, name), { endedAt: Date.now() }, fields, { state });
  }

  addCheck(suite: Suite, name: string): Check {
    const id = this.repo.github.nextId();
    const check: Check = { id, suite, name, state: "QUEUED", attempt: suite.attempt, at: Date.now() };
    suite.checks.push(check);
    return check;
  }

  status(context: string, state = "SUCCESS", fields: Pick<Status, "url" | "description"> = {}): Status {
    const status = { id: this.repo.github.nextId(), context, state, at: Date.now(), ...fields };
    this.statuses = [...this.statuses.filter((other) => other.context !== context), status];
    return status;
  }

  /** What this commit changed against its first parent. */
  get changes(): Change[] {
    return this.repo.history.changes(this.parents[0], this.oid);
  }

  /** Every row of the rollup, superseded ones included. */
  get checks(): Check[] {
    return this.suites.flatMap((suite) => suite.checks);
  }

  /** What GitHub judges: the statuses, and the newest suite of each workflow and event. */
  results(): { name: string; state: string; app?: number }[] {
    const newest = new Map(this.suites.map((suite) => [`${suite.app}/${suite.workflow}/${suite.event}`, suite]));
    const checks = [...newest.values()].filter((suite) => suite.event !== "workflow_dispatch").flatMap(latestChecks);
    return [
      ...checks.map(({ name, state, suite }) => ({ name, state, app: suite.app })),
      ...this.statuses.map(({ context, state }) => ({ name: context, state })),
    ];
  }
}
