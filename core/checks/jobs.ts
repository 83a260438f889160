import type { GitHub } from "../github/client.ts";
import type { RepoRef } from "../pr.ts";
import type { CommitCheck } from "./commits.ts";
import { type Digest, digestLog } from "./digest.ts";
import { kindOf, stable } from "./lines.ts";
import { type Annotation, readAnnotations } from "./logs.ts";

/** "cancelled" is any end without a result of the job's own, such as a lost runner. */
export type Cause = "error" | "timeout" | "cancelled" | "billing";

/** Why a check failed. */
export interface Job {
  cause: Cause;
  /** Bounded, and the same for two runs of one failure. Empty if unknown. */
  errors: string[];
  /** The failing tests, where the log names them. */
  tests: string[];
  /** GitHub cancelled it because another job of its matrix failed. */
  failedFast?: boolean;
  /** The failed step's script, variables and output, if it printed little. */
  whole?: string;
}

export interface JobDetails {
  job: Job;
  annotations: Annotation[];
  /** Or why there is none. */
  log?: Digest | string;
}

// GitHub tells these causes only in an annotation. A job that reaches `timeout-minutes` ends as CANCELLED.
const BILLING = /^The job was not started because.*(payment|spending|billing|budget)/is;
const TIMEOUT = /^The job .*has exceeded the maximum execution time|^The action .*has timed out/i;
const NO_RUNNER =
  /runner.* lost communication with the server|^The runner has received a shutdown|^The job was not acquired/i;
const FAILED_FAST = /^The (job|strategy configuration) was cancell?ed because .* failed/i;

function causeOf(result: string, says: (pattern: RegExp) => boolean): Cause {
  if (says(BILLING)) return "billing";
  if (result === "TIMED_OUT" || says(TIMEOUT)) return "timeout";
  return result === "CANCELLED" || result === "STALE" || says(NO_RUNNER) ? "cancelled" : "error";
}

function errorsOf(cause: Cause, annotations: Annotation[], log?: Digest): string[] {
  if (cause === "timeout") {
    // Two hangs are the same only if they stop at the same place.
    return log?.last ? [...log.errors, `Timed out after: ${stable(log.last)}`] : [];
  }
  if (cause !== "error") return [];
  if (log?.errors.length) return log.errors;
  const failures = annotations.filter((note) => note.annotation_level === "failure" && note.message);
  const messages = failures.filter(({ message }) => kindOf(message ?? "") !== "exit");
  return [...new Set(messages.map(({ path, message }) => stable(`${path}: ${message?.slice(0, 2000)}`)))].sort();
}

/** Reads a failed check. `excuse` is given each fault, and throws it or says in words why that part is missing. */
export async function readJob(
  github: GitHub,
  repo: RepoRef,
  { id, result, workflow }: Pick<CommitCheck, "id" | "result" | "workflow">,
  excuse: (error: unknown) => string,
  signal?: AbortSignal,
): Promise<JobDetails> {
  const notes = id ? await readAnnotations(github, repo, id, { signal }).catch(excuse) : [];
  const annotations = typeof notes === "string" ? [] : notes;
  const says = (pattern: RegExp) => annotations.some(({ message }) => pattern.test(message ?? ""));
  const cause = causeOf(result, says);
  const hasLog = id && workflow && (cause === "error" || cause === "timeout");
  const log = hasLog ? await digestLog(github, repo, id, signal).catch(excuse) : undefined;
  const digest = typeof log === "object" ? log : undefined;
  const errors = errorsOf(cause, annotations, digest);
  const job = { cause, errors, tests: digest?.tests ?? [], failedFast: says(FAILED_FAST), whole: digest?.whole };
  return { job, annotations, log };
}
