import pLimit from "p-limit";
import { type Check, judgeChecks } from "../readiness/checks.ts";
import type { Facts } from "../readiness/facts.ts";
import { anyOf } from "../text.ts";
import type { CommitChecks } from "./commits.ts";
import type { Job } from "./jobs.ts";
import { kindOf } from "./lines.ts";

/** Further jobs are listed with their errors unknown. */
const MAX_READ = 60;
const CLOCK_SLACK_MS = 10_000;

// An aggregate's name ends in an outcome, as in all-green and "CI passed". Other names only suggest one.
const AGGREGATE_NAME = /^required\b|green$|\b(ok|pass(ed|ing)?|success(ful)?|required|conclusion|status|results?)$/i;
const LIKELY_NAME =
  /\b(all|status|complete|done|final|finish(ed)?|summary|gate(keeper)?|aggregat\w+|rollup)\b|^(ci|check)$/i;
const AGGREGATE_OUTPUT = anyOf(
  [
    /\b(needed|required|dependent|upstream|previous|preceding|other|some|more|all)( \w+){0,4} jobs?\b/,
    /\bjobs? .{0,60}(failed|cancell?ed|succe|result)|alls-green/,
    // The `needs` context, printed or tested.
    /\bneeds\b[.:]|"result": *"(failure|cancelled)"|\b(failure|cancelled)['"]? *[!=]=? *['"]?(success|failure)/,
    /^(if )?(test|\[+) "?\$\{?\w*(passed|result)/,
    // A script of nothing else, which the runner prints twice. Its `if` did the testing.
    /^exit 1\nexit 1$/,
  ],
  "im",
);
const ABOUT_JOBS = /\b(jobs?|checks?|needs|needed|dependenc\w+|upstream|workflows?|results?|failure|cancell?ed)\b/i;
// A source file or a thrown error: the job ran code of its own.
const OWN_WORK =
  /(?<!\bneeds\.\S*|https?:\S*)[a-z]\.[a-z]{1,5}\b(?<!\.ya?ml|needs\.\w+|node\.js)|\w(Error|Exception)\b/;

export interface Found {
  check: Check;
  job: Job;
}

export interface Sources {
  job(check: Check): Promise<Job>;
  /** The checks on the commit that `check` ran on. */
  checksBeside(check: Check): Promise<CommitChecks | undefined>;
}

/** The head's checks, and all those of the merge group that was dropped, which has jobs behind its aggregates too. */
export function allChecks(facts: Facts): Check[] {
  const { ejection, ...queue } = facts.queue;
  const { checks } = judgeChecks(facts);
  const group = ejection?.checks ? judgeChecks({ ...facts, queue, checks: ejection.checks }).checks : [];
  const more = group.filter(({ id }) => id && !checks.some((check) => check.id === id));
  return [...checks, ...more.map((check) => ({ ...check, counts: false, inQueue: true }))];
}

/** The commit that a check ran on. */
export function commitOf(facts: Facts, check: Check): string {
  return (check.inQueue && facts.queue.ejection?.commit) || facts.head.oid;
}

/** A job's name without its matrix values. */
export function stemOf(name: string): string {
  return name.replace(/ \(.*$/, "");
}

const wordsOf = (text: string) => ` ${text.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, " ")} `;

/** Whether the text names the job, or the job that calls its reusable workflow. */
function names(text: string, { name }: Check): boolean {
  return name.split(" / ").some((part) => wordsOf(text).includes(wordsOf(stemOf(part))));
}

/** The step's output and variables. Its script comes first, and is apt to name every job. */
function reportOf({ whole = "" }: Job): string {
  const lines = whole.split("\n");
  const script = lines.findIndex((line) => line.startsWith("shell: "));
  return lines.slice(script < 0 ? 2 : script + 1).join("\n");
}

/** Whether the job only reports the results of others. GitHub's API does not give a job's `needs`. */
function isAggregate({ check, job }: Found, others: Check[]): boolean {
  if (!check.runId || job.cause === "timeout") return false;
  const { errors, whole = "" } = job;
  if (errors.some((error) => OWN_WORK.test(error))) return false;
  const name = check.name.replaceAll("_", " ");
  if (AGGREGATE_NAME.test(name) && !job.tests.length) return true;
  const namesOther = (error: string) => others.some((other) => names(error, other));
  const isAboutOthers = (error: string) => ABOUT_JOBS.test(error) || namesOther(error);
  const isWorded =
    AGGREGATE_OUTPUT.test(whole) ||
    errors.some((error) => /[:=] *(failure|cancelled)$/.test(error) && namesOther(error));
  if (LIKELY_NAME.test(name)) return isWorded || errors.every(isAboutOthers);
  return isWorded && errors.every((error) => isAboutOthers(error) || !kindOf(error));
}

const isSameRun = (a: Check, b: Check) => a.runId !== undefined && a.runId === b.runId;
const hasResult = ({ job }: Found) => job.cause === "error" || job.cause === "timeout";

/** The failed checks that an aggregate may stand for: those that it names, or else those of its run that ended before it. */
async function behind({ check, job }: Found, failed: Check[], sources: Sources): Promise<Check[]> {
  const report = reportOf(job);
  // One that waits for other workflows through the API names them.
  const near = failed.filter((other) => isSameRun(check, other) || names(report, other));
  if (!near.length) return [];
  const ends = new Map((await sources.checksBeside(check))?.checks.map(({ id, completedAt }) => [id, completedAt]));
  const end = ends.get(check.id);
  // The times may have been read before a slower job ended.
  const earlier = near.filter(
    ({ id }) => !end || !id || (ends.get(id) ?? Number.POSITIVE_INFINITY) <= end + CLOCK_SLACK_MS,
  );
  const named = earlier.filter((other) => names(report, other));
  // The log has the jobs' ids, which need not be their names. Any job that is not named may be one of those.
  const reported = report.match(/"result": *"(failure|cancelled)"/g)?.length ?? 1;
  return new Set(named.map(({ name }) => stemOf(name))).size >= reported ? named : earlier;
}

/**
 * The jobs that made `failing` fail. An aggregate gives way to the jobs behind it, and a job that was cancelled gives
 * way to a real failure in its run.
 */
export async function findCauses(facts: Facts, failing: Check[], sources: Sources): Promise<Found[]> {
  const all = allChecks(facts);
  const limit = pLimit(4);
  const identity = ({ id, name }: Check) => `${id} ${name}`;
  const visited = new Set<string>();
  const found: Found[] = [];
  const aggregates: (Found & { isExplained: boolean })[] = [];
  let reads = 0;

  async function visit(check: Check): Promise<void> {
    if (visited.has(identity(check))) return;
    visited.add(identity(check));
    const unread: Job = { cause: check.result === "CANCELLED" ? "cancelled" : "error", errors: [], tests: [] };
    const job = reads++ < MAX_READ ? await limit(() => sources.job(check)) : unread;
    const others = all.filter((other) => identity(other) !== identity(check) && other.inQueue === check.inQueue);
    const failed = others.filter(({ state }) => state === "failing");
    if (isAggregate({ check, job }, others)) {
      const causes = await behind({ check, job }, failed, sources);
      // Its errors are the same whatever failed, so they must match nothing. In a run that goes on, the jobs behind
      // it are being run again.
      const cause = check.runIsBusy && job.cause === "error" ? "cancelled" : job.cause;
      aggregates.push({ check, job: { ...job, cause, errors: [], tests: [] }, isExplained: causes.length > 0 });
      await visitAll(causes);
      return;
    }
    found.push({ check, job });
    if (job.cause !== "cancelled") return;
    const isKin = (other: Check) => stemOf(other.name) === stemOf(check.name);
    const run = failed.filter((other) => isSameRun(check, other));
    await visitAll(run.some(isKin) || !job.failedFast ? run.filter(isKin) : run);
  }

  const isCancelled = ({ result }: Check) => Number(result === "CANCELLED");
  const visitAll = (checks: Check[]) =>
    Promise.all(checks.toSorted((a, b) => isCancelled(a) - isCancelled(b)).map(visit));
  await visitAll(failing);

  const causes = [...found, ...aggregates.filter(({ isExplained }) => !isExplained || !found.length)];
  return causes
    .filter(
      ({ check, job }) =>
        job.cause !== "cancelled" || !causes.some((other) => hasResult(other) && isSameRun(check, other.check)),
    )
    .map(({ check, job }) => ({ check, job }))
    .sort((a, b) => a.check.name.localeCompare(b.check.name));
}
