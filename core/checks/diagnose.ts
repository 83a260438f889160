import { unlessAborted } from "../deadline.ts";
import type { GitHub } from "../github/client.ts";
import type { Check } from "../readiness/checks.ts";
import type { Facts } from "../readiness/facts.ts";
import { type AgainstBase, type Comparison, compareWithBase } from "./base.ts";
import type { CheckCache } from "./cache.ts";
import { findCauses } from "./causes.ts";
import type { Job } from "./jobs.ts";
import { hash } from "./lines.ts";

export { CheckCache } from "./cache.ts";

/** One failed job. It is an aggregate only if the jobs behind that are not known. */
export interface Failure extends Pick<Job, "cause" | "errors" | "tests">, AgainstBase {
  check: Check;
}

export interface Diagnosis {
  failures: Failure[];
  /** Equal for PRs that fail alike. Undefined if some failure's errors are unknown. */
  signature?: string;
  /** "differs" if any failure is the PR's own, and "fixed" only if all are. Cancelled jobs have no say. */
  base: Comparison;
}

const PRECEDENCE: Comparison[] = ["differs", "running", "same", "fixed"];

async function examine(github: GitHub, facts: Facts, failing: Check[], cache: CheckCache): Promise<Failure[]> {
  const found = await findCauses(facts, failing, cache.sources(github, facts));
  return Promise.all(
    found.map(async (failure) => {
      const { cause, errors, tests } = failure.job;
      return { check: failure.check, cause, errors, tests, ...(await compareWithBase(github, cache, facts, failure)) };
    }),
  );
}

/**
 * Why the checks in `failing` fail. They may be optional, or the merge group's. A temporary fault of GitHub's is thrown,
 * so that the caller waits, while what GitHub refuses or has deleted only leaves the errors unknown.
 */
export async function diagnose(
  github: GitHub,
  facts: Facts,
  failing: Check[],
  cache: CheckCache,
  signal?: AbortSignal,
): Promise<Diagnosis> {
  const failures = await unlessAborted(examine(github, facts, failing, cache), signal);
  const own = failures.filter(({ cause }) => cause !== "cancelled");
  const isComparable = own.length > 0 && own.every(({ errors }) => errors.length);
  return {
    failures,
    signature: isComparable ? hash(own.flatMap(({ errors }) => errors)) : undefined,
    base: PRECEDENCE.find((comparison) => own.some(({ base }) => base === comparison)) ?? "differs",
  };
}
