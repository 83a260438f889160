import { unlessAborted } from "../deadline.ts";
import type { GitHub } from "../github/client.ts";
import type { RepoRef } from "../pr.ts";
import type { Check } from "../readiness/checks.ts";
import type { Facts } from "../readiness/facts.ts";
import { clip, oneLine, quoted } from "../text.ts";
import { CheckCache } from "./cache.ts";
import { allChecks, findCauses } from "./causes.ts";
import { digestLog } from "./digest.ts";
import { checkEvidence, checkLine, EVIDENCE_BYTES, withLog } from "./evidence.ts";
import { excerpt } from "./excerpt.ts";
import { shorten } from "./lines.ts";
import { readLog } from "./logs.ts";

const CONTEXT = 3;
const RANGE = 200;

export interface LogRequest {
  /** A job's name or id. */
  job?: string;
  /** Plain text, in any letter case. */
  search?: string;
  from?: number;
  to?: number;
}

function pickJob(checks: Check[], job: string | undefined): number {
  const jobs = checks.filter(({ id, runId }) => id && runId);
  const named = job ? jobs.filter(({ id, name }) => name === job || String(id) === job) : jobs;
  const failing = named.filter(({ state }) => state === "failing");
  const [only, another] = job && !failing.length ? named : failing;
  if (only?.id && !another) {
    if (only.state !== "running") return only.id;
    throw new Error(`${oneLine(only.name)} is still running. GitHub gives a job's log once the job ends.`);
  }
  if (!jobs.length) throw new Error("This head has no GitHub Actions job. Other CI systems keep their own logs.");
  const choices = (another ? failing : jobs).map(checkLine).join("\n");
  throw new Error(`Set \`job\` to the name or id of one GitHub Actions job. ${quoted(clip(choices, 4000))}`);
}

/** The id of the job that a request without `job` means, where several fail because one did. */
async function onlyCause(github: GitHub, facts: Facts, signal?: AbortSignal): Promise<string | undefined> {
  const failed = allChecks(facts).filter(({ state }) => state === "failing");
  if (failed.length < 2) return undefined;
  const counted = failed.filter(({ counts }) => counts);
  const [only, another] = await unlessAborted(
    findCauses(facts, counted, new CheckCache().sources(github, facts)),
    signal,
  );
  return only?.check.runId && !another ? only.check.id?.toString() : undefined;
}

async function readPart(github: GitHub, repo: RepoRef, job: number, request: LogRequest, signal?: AbortSignal) {
  const search = request.search?.toLowerCase();
  // Some models fill every optional number with 0.
  const from = request.from || 1;
  const to = request.to || (search ? Number.POSITIVE_INFINITY : from + RANGE - 1);
  if (to < from) throw new Error("`to` must not be less than `from`.");
  const shown: string[] = [];
  let before: [string, number][] = [];
  let [left, owed, last, next] = [EVIDENCE_BYTES, 0, 0, 0];
  const take = (text: string, number: number) => {
    last = number;
    if (number < from) return false;
    if (!search || text.toLowerCase().includes(search)) owed = CONTEXT + 1;
    if (before.push([text, number]) > CONTEXT + 1) before.shift();
    if (owed-- > 0) {
      const lines = before.map(([line, at]) => `${at}: ${shorten(line)}`);
      left -= Buffer.byteLength(lines.join("\n")) + 1;
      if (left < 0) next = before[0]?.[1] ?? number;
      else shown.push(...lines);
      before = [];
    }
    return left < 0 || number >= to;
  };
  await readLog(github, repo, job, take, { signal });
  if (!shown.length) return search ? `No line matches, up to line ${last}.` : `The log has only ${last} lines.`;
  return quoted(shown.join("\n")) + (next ? `\nThere is more: ask again with from: ${next}.` : "");
}

/** What the failing checks say, or with a request, a part of one job's log. */
export async function showChecks(
  github: GitHub,
  facts: Facts,
  request: LogRequest,
  signal?: AbortSignal,
): Promise<string> {
  const checks = allChecks(facts);
  if (request.search || request.from || request.to) {
    const job = request.job || (await onlyCause(github, facts, signal));
    return readPart(github, facts.ref, pickJob(checks, job), request, signal);
  }
  if (request.job) {
    const digest = await digestLog(github, facts.ref, pickJob(checks, request.job), signal);
    return quoted(excerpt(withLog([], digest), EVIDENCE_BYTES));
  }
  const evidence = await checkEvidence(github, facts, signal);
  if (evidence) return quoted(evidence);
  return `No check that counts is failing. ${quoted(clip(checks.map(checkLine).join("\n"), EVIDENCE_BYTES))}`;
}
