import { unlessAborted } from "../deadline.ts";
import type { GitHub } from "../github/client.ts";
import { repoKey } from "../pr.ts";
import { type Check, judgeChecks, stateOf } from "../readiness/checks.ts";
import type { Facts } from "../readiness/facts.ts";
import { digestLog } from "./digest.ts";
import { type CommitChecks, readCommitChecks } from "./logs.ts";

const CHECKS_MS = 60_000;
const RUNNING_MS = 10_000;
/** How long a new tip may take to get its checks. */
const STARTING_MS = 120_000;
const MAX_ENTRIES = 300;

export type Comparison = "same" | "running" | "green" | "differs";

class Memo<T> {
  readonly #entries = new Map<string, { value: Promise<T>; until: number }>();

  get(key: string, read: () => Promise<T>, keepMs: (value: T) => number): Promise<T> {
    const known = this.#entries.get(key);
    if (known && known.until > Date.now()) return known.value;
    const entry = { value: read(), until: Number.POSITIVE_INFINITY };
    entry.value.then(
      (value) => Object.assign(entry, { until: Date.now() + keepMs(value) }),
      () => this.#entries.delete(key),
    );
    this.#entries.set(key, entry);
    for (const oldest of [...this.#entries.keys()].slice(0, -MAX_ENTRIES)) this.#entries.delete(oldest);
    return entry.value;
  }
}

/** Shared by all watches, since 30 PRs may sit on one red base. */
export class BaseCache {
  readonly checks: Memo<CommitChecks> = new Memo();
  /** By job id. A finished job's log never changes. */
  readonly errors: Memo<string[]> = new Memo();
}

function isSettled({ checks }: CommitChecks): boolean {
  return checks.length > 0 && checks.every(({ result }) => stateOf(result) !== "running");
}

async function compare(
  check: Check,
  base: CommitChecks,
  errorsOf: (job: number) => Promise<string[]>,
): Promise<Comparison> {
  const named = base.checks.filter(({ name }) => name === check.name);
  const kin = named.filter(({ workflow }) => workflow === check.workflow);
  const twin = (kin.length ? kin : named).toSorted((a, b) => (b.id ?? 0) - (a.id ?? 0))[0];
  if (!twin) return !isSettled(base) && Date.now() - base.committedAt < STARTING_MS ? "running" : "differs";
  const state = stateOf(twin.result);
  if (state === "running") return "running";
  if (twin.result === "SUCCESS") return "green";
  if (state !== "failing" || !check.runId || !check.id || !twin.workflow || !twin.id) return "differs";
  const [ours, theirs] = await Promise.all([errorsOf(check.id), errorsOf(twin.id)]);
  return ours.length && ours.every((error) => theirs.includes(error)) ? "same" : "differs";
}

/**
 * How the base's tip does on the checks that the PR fails. "same" means that the PR has no error which the base lacks.
 * What cannot be read or compared "differs", so that a PR is never left waiting on a guess.
 */
export async function compareWithBase(
  github: GitHub,
  facts: Facts,
  cache: BaseCache,
  signal?: AbortSignal,
): Promise<Comparison> {
  const { ref, base } = facts;
  const tip = base.tip;
  const failing = judgeChecks(facts).checks.filter((check) => check.counts && check.state === "failing");
  if (!tip || !failing.length) return "differs";
  const errorsOf = (job: number) =>
    cache.errors.get(
      `${ref.host} ${job}`,
      async () => (await digestLog(github, ref, job)).errors,
      () => Number.POSITIVE_INFINITY,
    );
  const comparisons = cache.checks
    .get(
      `${repoKey(ref)} ${tip}`,
      () => readCommitChecks(github, ref, tip),
      (read) => (isSettled(read) ? CHECKS_MS : RUNNING_MS),
    )
    .then((checks) => Promise.all(failing.map((check) => compare(check, checks, errorsOf))))
    .catch((): Comparison[] => ["differs"]);
  const found = new Set(await unlessAborted(comparisons, signal));
  if (found.has("differs") || (found.has("green") && found.has("same"))) return "differs";
  return found.has("running") ? "running" : found.has("same") ? "same" : "green";
}
