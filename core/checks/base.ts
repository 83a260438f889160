import type { GitHub } from "../github/client.ts";
import { type Check, stateOf } from "../readiness/checks.ts";
import type { Facts } from "../readiness/facts.ts";
import { type CheckCache, isRunning } from "./cache.ts";
import { commitOf, type Found, stemOf } from "./causes.ts";
import type { CommitChecks, PastCommit } from "./commits.ts";

/** How long a new tip may take to get its checks. */
const STARTING_MS = 120_000;
/** A check that has run this long is not waited for. */
const STUCK_MS = 2 * 60 * 60_000;
/** How far back a job's last result is sought, past commits that skipped or cancelled it. */
const MAX_SKIPPED = 4;
/** How many of the base's red commits are searched for the PR's failure. */
const MAX_RED = 10;

/**
 * - same: the base has this failure too, or had it and is still red.
 * - running: the base's result is awaited, and may make it "same" or "fixed".
 * - fixed: the base had this failure when the PR was tested or since, and passes now. The PR needs an update.
 * - differs: the failure is the PR's own, or cannot be compared.
 */
export type Comparison = "same" | "running" | "fixed" | "differs";

/** How one commit of the base did on a job that the PR fails. "red" is a failure whose errors cannot be compared. */
type Result = "green" | "same" | "other" | "red" | "running" | "none";

const isFailure = (result: Result) => result === "same" || result === "other" || result === "red";

export interface AgainstBase {
  base: Comparison;
  /** The base's tip fails this job too, with whatever errors. */
  failsOnBase: boolean;
  /** The base failed this job when the PR was tested, with whatever errors, and passes it now. */
  baseRecovered: boolean;
}

/** One failure, and the base that it is compared with. */
class Comparer {
  readonly #github: GitHub;
  readonly #cache: CheckCache;
  readonly #facts: Facts;
  readonly #tip: string;
  readonly #failure: Found;
  #failedOnTestedBase = false;
  /** A job of another workflow has stood in for this one, and may have no more in common with it than its name. */
  #metNamesake = false;

  constructor(github: GitHub, cache: CheckCache, facts: Facts, tip: string, failure: Found) {
    this.#github = github;
    this.#cache = cache;
    this.#facts = facts;
    this.#tip = tip;
    this.#failure = failure;
  }

  async compare(): Promise<AgainstBase> {
    const now = await this.#resultAt(this.#tip);
    const failsOnBase = now === "same" || (isFailure(now) && !this.#metNamesake);
    const base = now === "same" ? now : now === "none" ? "differs" : await this.#fromHistory(now);
    return { base, failsOnBase, baseRecovered: now === "green" && this.#failedOnTestedBase };
  }

  async #fromHistory(now: Result): Promise<Comparison> {
    const [github, cache, { ref, base }, { check }] = [this.#github, this.#cache, this.#facts, this.#failure];
    const commit = commitOf(this.#facts, check);
    const mergeBase = await cache.mergeBase(github, ref, { name: base.name, tip: this.#tip }, commit);
    const hasTip = mergeBase === this.#tip || (this.#facts.behindBy === 0 && !check.inQueue);
    if (hasTip) return now === "running" ? now : "differs";
    const [history, ours] = await Promise.all([this.#history(), cache.after(github, ref, commit, check.id)]);

    // A pull_request run tests the merge with the base as it was then, and any other run tests the commit itself.
    // GitHub does not say which base that was, so this is the oldest that it can have been.
    const event = this.#facts.checks?.suites.find(({ run }) => run && run.id === check.runId)?.run?.event;
    const isOldest = ({ oid, committedAt }: PastCommit) =>
      oid === mergeBase || (event === "pull_request" && committedAt < ours.committedAt);
    const index = history.findIndex(isOldest);
    const tested = index < 0 ? mergeBase : history[index]?.oid;
    if (!tested || tested === this.#tip) return now === "running" ? now : "differs";

    const then = await this.#resultAt(tested);
    this.#failedOnTestedBase = isFailure(then);
    const since = history.slice(1, index < 0 ? undefined : index).filter(({ mayBeRed }) => mayBeRed);
    // Where the errors cannot be compared, an update costs less than a model turn.
    const wasInherited = then === "same" || (then === "red" && now !== "red" && now !== "other");
    if (wasInherited || (await this.#anyFailsAlike(since.slice(-MAX_RED)))) {
      return now === "green" ? "fixed" : now === "running" ? now : "same";
    }
    // A busy base is always running. Its result is awaited only if the run may have tested that very commit.
    const startedAt = ours.checks.find(({ id }) => id && id === check.id)?.startedAt ?? 0;
    const mayHaveTestedTip = now === "running" && (history[0]?.committedAt ?? 0) <= startedAt;
    return mayHaveTestedTip || (then === "running" && now !== "other") ? "running" : "differs";
  }

  async #anyFailsAlike(commits: PastCommit[]): Promise<boolean> {
    for (const { oid } of commits.toReversed()) if ((await this.#resultOn(oid)) === "same") return true;
    return false;
  }

  #history(): Promise<PastCommit[]> {
    return this.#cache.history(this.#github, this.#facts.ref, this.#tip);
  }

  /** The job's result on this commit, or on the last one before it that has one. */
  async #resultAt(oid: string): Promise<Result> {
    const own = await this.#resultOn(oid);
    if (own !== "none") return own;
    const history = await this.#history();
    const next = history.findIndex((commit) => commit.oid === oid) + 1;
    for (const earlier of next ? history.slice(next, next + MAX_SKIPPED) : []) {
      const result = await this.#resultOn(earlier.oid);
      if (result !== "none") return result;
    }
    return "none";
  }

  async #resultOn(oid: string): Promise<Result> {
    const [github, cache, { ref }, { check, job }] = [this.#github, this.#cache, this.#facts, this.#failure];
    const commit = await (oid === this.#tip ? cache.tip(github, ref, oid) : cache.past(github, ref, oid));
    const twin = twinOf(check, commit);
    if (!twin) return oid === this.#tip && mayYetStart(check, commit) ? "running" : "none";
    this.#metNamesake ||= twin.workflow !== check.workflow;
    if (isRunning(twin)) return Date.now() - (twin.startedAt ?? commit.committedAt) < STUCK_MS ? "running" : "none";
    if (twin.result === "SUCCESS") return "green";
    if (stateOf(twin.result) !== "failing") return "none";
    let theirs = await cache.job(github, ref, twin);
    if (theirs.cause === "cancelled") {
      // Which job of a matrix fails first, and cancels the rest, is chance.
      const first = commit.checks.find(
        ({ name, result }) => result === "FAILURE" && stemOf(name) === stemOf(twin.name),
      );
      if (first) theirs = await cache.job(github, ref, first);
    }
    if (theirs.cause === "cancelled" || theirs.cause === "billing") return "none";
    if (!job.errors.length || !theirs.errors.length) return "red";
    const known = new Set(theirs.errors);
    return job.errors.every((error) => known.has(error)) ? "same" : "other";
  }
}

/** The newest run of the same job, from the same workflow if there is one. */
function twinOf({ name, workflow }: Check, { checks }: CommitChecks): CommitChecks["checks"][number] | undefined {
  const named = checks.filter((other) => other.name === name);
  const kin = named.filter((other) => other.workflow === workflow);
  return (kin.length ? kin : named).toSorted((a, b) => (b.id ?? 0) - (a.id ?? 0))[0];
}

/** A job has no check until the jobs that it needs have ended. */
function mayYetStart({ workflow }: Check, { checks, committedAt }: CommitChecks): boolean {
  const age = Date.now() - committedAt;
  if (workflow && checks.some((other) => other.workflow === workflow && isRunning(other))) return age < STUCK_MS;
  return checks.some(isRunning) && age < STARTING_MS;
}

/** How the base does on a job that the PR fails. */
export async function compareWithBase(
  github: GitHub,
  cache: CheckCache,
  facts: Facts,
  failure: Found,
): Promise<AgainstBase> {
  const { tip } = facts.base;
  const { cause } = failure.job;
  if (!tip || cause === "cancelled" || cause === "billing")
    return { base: "differs", failsOnBase: false, baseRecovered: false };
  return new Comparer(github, cache, facts, tip, failure).compare();
}
