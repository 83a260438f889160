import { spawn } from "node:child_process";
import { setMaxListeners } from "node:events";
import { rm } from "node:fs/promises";
import { text } from "node:stream/consumers";
import {
  type Check,
  type Commit,
  isFinished,
  isPassing,
  type Job,
  type JobResult,
  latestChecks,
  type Suite,
} from "./commit.ts";
import { serverEnv } from "./git.ts";

/** Wraps a command's output as Actions does: set-up first, and clean-up after any failure. */
export function actionsLog(
  command: string,
  output: string,
  exitCode = 1,
  tested?: Pick<Suite, "commit" | "base">,
): string {
  const stamp = new Date().toISOString().replace("Z", "0000Z");
  const lines = [
    "Current runner version: '2.330.0'",
    "##[group]Run actions/checkout@v4",
    "Syncing repository",
    ...(tested?.base ? [`HEAD is now at ${tested.base.slice(-7)} Merge ${tested.commit.oid} into ${tested.base}`] : []),
    "##[endgroup]",
    `##[group]Run ${command}`,
    `\u001b[36;1m${command}\u001b[0m`,
    "shell: /usr/bin/bash -e {0}",
    "##[endgroup]",
    ...output.trimEnd().split("\n"),
    ...(exitCode === 0 ? [] : [`##[error]Process completed with exit code ${exitCode}.`]),
    "Post job cleanup.",
    ...Array.from({ length: 40 }, (_, index) => `[command]/usr/bin/git config --local --unset-all cleanup.key${index}`),
    "Cleaning up orphan processes",
  ];
  return `\uFEFF${lines.map((line) => `${stamp} ${line}\n`).join("")}`;
}

/** The checks that a job needs, once all have ended. */
function needed(suite: Suite, { needs = [] }: Job): Check[] | undefined {
  const ended = latestChecks(suite).filter(({ name, state }) => needs.includes(name) && isFinished(state));
  return ended.length >= needs.length ? ended : undefined;
}

/** The one job that many repositories require. It fails when another did, and its log names no cause. */
export function aggregateJob(name: string, needs: string[], options: Partial<Job> = {}): Job {
  const script: Job["script"] = (context) =>
    context.needs.every(({ state }) => isPassing(state)) ? undefined : { state: "FAILURE" };
  return { name, needs, run: 'test "$ALL_PASSED" = true', script, ...options };
}

/** Runs a repository's jobs: by their script, or for real in a temporary checkout. */
export class Runner {
  private readonly running = new Set<Promise<void>>();
  private readonly stopping = new AbortController();

  constructor() {
    // Each running job listens.
    setMaxListeners(0, this.stopping.signal);
  }

  start(commit: Commit, event: string, base?: string): void {
    if (commit.suites.some((suite) => suite.event === event)) return;
    for (const job of commit.repo.jobs.filter(
      ({ on = ["pull_request", "push"], needs }) => on.includes(event) && !needs,
    )) {
      this.launch(commit.check(job.name, "QUEUED", { workflow: job.workflow, event, job, base }));
    }
  }

  /**
   * Starts the next attempt of these checks and of the jobs that need them. A check that was set by hand has no
   * command, so its new attempt stays queued until the test sets it.
   */
  rerun(suite: Suite, checks: Check[]): Check[] {
    suite.attempt += 1;
    suite.state = undefined;
    const again = new Set(checks);
    for (const { name } of again) {
      for (const other of latestChecks(suite)) if (other.job?.needs?.includes(name)) again.add(other);
    }
    const attempts = [...again].map((check) => {
      check.isReplaced = true;
      return Object.assign(suite.commit.addCheck(suite, check.name), { job: check.job });
    });
    for (const check of attempts) this.launch(check);
    return attempts;
  }

  async idle(): Promise<void> {
    while (this.running.size > 0) await Promise.all(this.running);
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await this.idle();
  }

  private launch(check: Check): void {
    if (!check.job || this.stopping.signal.aborted || !needed(check.suite, check.job)) return;
    const done = this.execute(check, check.job).finally(() => this.running.delete(done));
    this.running.add(done);
  }

  private async execute(check: Check, job: Job): Promise<void> {
    const { suite } = check;
    const { repo } = suite.commit;
    Object.assign(check, { state: "IN_PROGRESS", at: Date.now() });
    await (job.duration && this.sleep(job.duration));
    if (this.stopping.signal.aborted) return;
    const result = await this.perform(check, job);
    // A state that the test set meanwhile wins.
    if (!result || check.state !== "IN_PROGRESS") return;
    const { output = "", state = "SUCCESS", code = state === "FAILURE" ? 1 : 0, ...fields } = result;
    check.log = actionsLog(job.run, output, code, suite);
    check.steps = [
      { name: "Set up job", state: "SUCCESS" },
      { name: `Run ${job.run}`, state },
      { name: "Complete job", state: "SUCCESS" },
    ];
    check.annotations = code
      ? [{ path: ".github", line: 1, message: `Process completed with exit code ${code}.` }]
      : [];
    Object.assign(check, fields, { state, endedAt: Date.now() });
    for (const next of repo.jobs.filter(({ needs }) => needs?.includes(job.name))) {
      const row = latestChecks(suite).find((it) => it.job === next);
      if (row?.state === "QUEUED") this.launch(row);
      else if (!row && needed(suite, next)) this.launch(suite.commit.check(next.name, "QUEUED", { suite, job: next }));
    }
    repo.github.settle();
  }

  private async perform(check: Check, job: Job): Promise<(JobResult & { code?: number }) | undefined> {
    const { commit, base } = check.suite;
    const { history, bare } = commit.repo;
    const tree = base && !history.contains(commit.oid, base) && history.mergeTree(base, commit.oid);
    const oid = tree ? history.commitTree(tree, [base, commit.oid], `Merge ${commit.oid} into ${base}`) : commit.oid;
    const needs = needed(check.suite, job) ?? [];
    if (job.script) return job.script({ read: (path) => history.read(oid, path), check, needs }) ?? {};
    if (!bare) return undefined;
    const cwd = bare.checkout(oid);
    const { output, code } = await this.shell(job.run, cwd);
    await rm(cwd, { recursive: true, force: true });
    return { output, code, state: code === 0 ? "SUCCESS" : "FAILURE" };
  }

  /** On the global timer, which a fake clock replaces. */
  private sleep(ms: number): Promise<void> {
    const { signal } = this.stopping;
    return new Promise((resolve) => {
      const wake = () => {
        clearTimeout(timer);
        signal.removeEventListener("abort", wake);
        resolve();
      };
      const timer = setTimeout(wake, ms);
      signal.addEventListener("abort", wake);
    });
  }

  private async shell(command: string, cwd: string): Promise<{ output: string; code: number }> {
    const env = { ...serverEnv, HOME: cwd, CI: "true" };
    const child = spawn("sh", ["-ec", `exec 2>&1\n${command}`], { cwd, env, detached: true, stdio: "pipe" });
    const kill = () => child.pid && child.exitCode === null && process.kill(-child.pid, "SIGKILL");
    this.stopping.signal.addEventListener("abort", kill);
    child.stdin.end();
    const closed = new Promise<number | null>((resolve) => child.on("close", resolve));
    const [output, code] = await Promise.all([text(child.stdout), closed]);
    this.stopping.signal.removeEventListener("abort", kill);
    return { output, code: code ?? 1 };
  }
}
