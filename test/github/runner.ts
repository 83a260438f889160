import { spawn } from "node:child_process";
import { setMaxListeners } from "node:events";
import { rm } from "node:fs/promises";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import type { Check, Commit, Job, Suite } from "./commit.ts";
import { serverEnv } from "./git.ts";

/** Wraps a command's output as Actions does: set-up first, and clean-up after any failure. */
export function actionsLog(command: string, output: string, exitCode = 1): string {
  const stamp = new Date().toISOString().replace("Z", "0000Z");
  const lines = [
    "Current runner version: '2.330.0'",
    "##[group]Run actions/checkout@v4",
    "Syncing repository",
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

/** Runs a repository's jobs for real, each in a temporary checkout. */
export class Runner {
  private readonly running = new Set<Promise<void>>();
  private readonly stopping = new AbortController();

  constructor() {
    // Each running job listens.
    setMaxListeners(0, this.stopping.signal);
  }

  start(commit: Commit, event: string): void {
    if (commit.suites.some((suite) => suite.event === event)) return;
    for (const job of commit.repo.jobs) {
      this.launch(commit.check(job.name, "QUEUED", { workflow: job.workflow, event, job }));
    }
  }

  /** A check that was set by hand has no command, so its new attempt stays queued until the test sets it. */
  rerun(suite: Suite, checks: Check[]): void {
    suite.attempt += 1;
    suite.state = undefined;
    for (const { name, job } of checks) this.launch(Object.assign(suite.commit.addCheck(suite, name), { job }));
  }

  async idle(): Promise<void> {
    while (this.running.size > 0) await Promise.all(this.running);
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await this.idle();
  }

  private launch(check: Check): void {
    if (!check.job || this.stopping.signal.aborted) return;
    const done = this.execute(check, check.job).finally(() => this.running.delete(done));
    this.running.add(done);
  }

  private async execute(check: Check, job: Job): Promise<void> {
    check.state = "IN_PROGRESS";
    if (job.duration) await sleep(job.duration, undefined, { signal: this.stopping.signal }).catch(() => {});
    const { repo, oid } = check.suite.commit;
    if (this.stopping.signal.aborted || !repo.bare) return;
    const cwd = repo.bare.checkout(oid);
    const { output, code } = await this.shell(job.run, cwd);
    await rm(cwd, { recursive: true, force: true });
    // A state that the test set meanwhile wins.
    if (check.state !== "IN_PROGRESS") return;
    check.state = code === 0 ? "SUCCESS" : "FAILURE";
    check.log = actionsLog(job.run, output, code);
    check.steps = [
      { name: "Set up job", state: "SUCCESS" },
      { name: `Run ${job.run}`, state: check.state },
      { name: "Complete job", state: "SUCCESS" },
    ];
    check.annotations = code
      ? [{ path: ".github", line: 1, message: `Process completed with exit code ${code}.` }]
      : [];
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
