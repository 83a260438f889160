import type { GitHub } from "../github/client.ts";
import { orFault } from "../github/fault.ts";
import { type RepoRef, repoKey } from "../pr.ts";
import { stateOf } from "../readiness/checks.ts";
import type { Facts } from "../readiness/facts.ts";
import { commitOf, type Sources } from "./causes.ts";
import {
  type CommitCheck,
  type CommitChecks,
  type PastCommit,
  readCommitChecks,
  readHistory,
  readMergeBase,
} from "./commits.ts";
import { type Job, readJob } from "./jobs.ts";

const MINUTE = 60_000;
const FOREVER = Number.POSITIVE_INFINITY;
/** A log that cannot be fetched for this long is taken as missing: a firewall may block its host for good. */
const PATIENCE_MS = 30 * MINUTE;

/** Keeps the most recently used answers, and shares a read that is under way. A read that throws is not kept. */
class Memo<T> {
  readonly #entries = new Map<string, { value: Promise<T>; done?: { at: number; result: T } }>();
  readonly #size: number;

  constructor(size: number) {
    this.#size = size;
  }

  get(key: string, read: () => Promise<T>, maxAge: (value: T) => number = () => FOREVER): Promise<T> {
    let entry = this.#entries.get(key);
    if (!entry || (entry.done && Date.now() - entry.done.at >= maxAge(entry.done.result))) {
      const fresh = { value: read() };
      fresh.value.then(
        (result) => Object.assign(fresh, { done: { at: Date.now(), result } }),
        () => this.#entries.delete(key),
      );
      entry = fresh;
    }
    this.#entries.delete(key);
    this.#entries.set(key, entry);
    const [oldest = ""] = this.#entries.keys();
    if (this.#entries.size > this.#size) this.#entries.delete(oldest);
    return entry.value;
  }
}

/** Throws a fault that waiting or signing in will cure. Anything else that GitHub refuses stays refused. */
function unlessTemporary(error: unknown): string {
  const { kind, message } = orFault(error);
  if (kind === "not_found" || kind === "refused") return message;
  throw error;
}

function orElse<T>(read: Promise<T>, refused: T): Promise<T> {
  return read.catch((error) => {
    unlessTemporary(error);
    return refused;
  });
}

export function isRunning({ result }: CommitCheck): boolean {
  return stateOf(result) === "running";
}

/** What has been read about checks. One serves all watches, since 30 PRs may sit on one red base. */
export class CheckCache {
  readonly #jobs = new Memo<{ job: Job; keepMs: number }>(2000);
  readonly #commits = new Memo<CommitChecks>(400);
  readonly #histories = new Memo<PastCommit[]>(50);
  readonly #mergeBases = new Memo<string | undefined>(500);
  /** When each job first could not be read for an outage. */
  readonly #failingSince = new Map<string, number>();

  sources(github: GitHub, facts: Facts): Sources {
    return {
      job: (check) => this.job(github, facts.ref, check),
      checksBeside: (check) => this.after(github, facts.ref, commitOf(facts, check), check.id),
    };
  }

  /** A finished job never changes. A re-run has another id. */
  async job(github: GitHub, repo: RepoRef, check: Pick<CommitCheck, "id" | "result" | "workflow">): Promise<Job> {
    const key = `${repoKey(repo)} ${check.id} ${check.result}`;
    const read = async () => {
      let keepMs = FOREVER;
      const excuse = (error: unknown) => {
        const { kind, status, message } = orFault(error);
        // A log can be missing just after its job ends. One that has expired stays so.
        if (status !== 410) keepMs = 10 * MINUTE;
        if (kind !== "outage") return unlessTemporary(error);
        if (!this.#failingSince.has(key)) this.#failingSince.set(key, Date.now());
        return Date.now() - (this.#failingSince.get(key) ?? 0) < PATIENCE_MS ? unlessTemporary(error) : message;
      };
      const { job } = await readJob(github, repo, check, excuse);
      if (keepMs === FOREVER) this.#failingSince.delete(key);
      return { job, keepMs };
    };
    return (await this.#jobs.get(key, read, ({ keepMs }) => keepMs)).job;
  }

  /** The checks on a branch's tip, which are read again soon while they may change. */
  tip(github: GitHub, repo: RepoRef, oid: string): Promise<CommitChecks> {
    const isStarting = ({ checks, committedAt }: CommitChecks) =>
      checks.some(isRunning) || (!checks.length && Date.now() - committedAt < 10 * MINUTE);
    return this.#commit(github, repo, oid, (read) => (isStarting(read) ? 10_000 : MINUTE));
  }

  /** The checks on a commit that its branch has left behind. */
  past(github: GitHub, repo: RepoRef, oid: string): Promise<CommitChecks> {
    return this.#commit(github, repo, oid, ({ checks }) => (checks.some(isRunning) ? MINUTE : 60 * MINUTE));
  }

  /** The checks on a commit, as they were at some time after the check `id` ended. */
  after(github: GitHub, repo: RepoRef, oid: string, id: number | undefined): Promise<CommitChecks> {
    const hasEnded = ({ checks }: CommitChecks) => !id || checks.some((check) => check.id === id && !isRunning(check));
    return this.#commit(github, repo, oid, (read) => (hasEnded(read) ? FOREVER : MINUTE));
  }

  history(github: GitHub, repo: RepoRef, tip: string): Promise<PastCommit[]> {
    return this.#histories.get(`${repoKey(repo)} ${tip}`, () => orElse(readHistory(github, repo, tip), []));
  }

  /** It stays the same while the base moves on. */
  mergeBase(
    github: GitHub,
    repo: RepoRef,
    base: { name: string; tip: string },
    head: string,
  ): Promise<string | undefined> {
    const read = () => orElse(readMergeBase(github, repo, base.tip, head), undefined);
    return this.#mergeBases.get(`${repoKey(repo)} ${base.name} ${head}`, read);
  }

  #commit(github: GitHub, repo: RepoRef, oid: string, maxAge: (read: CommitChecks) => number): Promise<CommitChecks> {
    const read = async () => {
      const { committedAt, checks } = await orElse(readCommitChecks(github, repo, oid), { committedAt: 0, checks: [] });
      // A summary can be 64 KB, and only the evidence shows it.
      return { committedAt, checks: checks.map((check) => ({ ...check, summary: undefined })) };
    };
    return this.#commits.get(`${repoKey(repo)} ${oid}`, read, maxAge);
  }
}
