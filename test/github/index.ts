import { randomBytes } from "node:crypto";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Action, Refusal, settleAutoMerge } from "./actions.ts";
import type { Commit } from "./commit.ts";
import { MemoryHistory } from "./history.ts";
import type { Pull, Thread } from "./pull.ts";
import { settleQueue } from "./queue.ts";
import { Repo, type RepoOptions } from "./repo.ts";
import { Runner } from "./runner.ts";
import { type Fault, type Logged, serve } from "./wire.ts";

export const GHES = "ghe.example.com";
export const GHE_COM = "acme.ghe.com";
export const HOSTS = ["github.com", GHES, GHE_COM];
const HOUR = 3_600_000;

export type FieldFault = { message?: string; type?: string; extensions?: object; pull?: Pull };

/** GitHub's state. `fetch` reaches it with no socket, and `startProxy` puts it on loopback. */
export class GitHub {
  readonly repos: Repo[] = [];
  readonly nodes = new Map<string, Repo | Pull | Thread | Commit>();
  readonly runner = new Runner();
  /** The history of every repository that has no git. */
  readonly memory = new MemoryHistory();
  readonly requests: Logged[] = [];
  readonly actions: Action[] = [];
  /** Fields, mutations, inputs and routes that were asked for but are not simulated. */
  readonly unmodelled: string[] = [];
  readonly tokens = new Map<string, { host: string; login: string }>();
  readonly faults = new Set<Fault>();
  readonly fieldFaults = new Set<FieldFault & { field: string }>();
  /** `Type.field` names that a host's older schema lacks. */
  readonly missingFields: Record<string, string[]> = {
    [GHES]: ["PullRequest.stack", "PullRequest.stackEntry"],
  };
  /** Milliseconds added to each new connection and to each request. */
  delay = { connection: 0, request: 0 };
  hourlyLimit = 5000;
  /** A query that reads more pull requests than this gets the first ones, and a resource-limit error for the rest. */
  maxPullsPerQuery = Number.POSITIVE_INFINITY;
  private readonly budgets = new Map<string, { used: number; resetAt: number }>();
  private folder?: string;
  // Real ids no longer fit in 32 bits.
  private lastId = 50_000_000_000;

  readonly fetch = (input: string | URL | Request, init?: RequestInit): Promise<Response> => serve(this, input, init);

  get root(): string {
    this.folder ??= realpathSync(mkdtempSync(join(tmpdir(), "github-")));
    return this.folder;
  }

  nextId(): number {
    return ++this.lastId;
  }

  repo(fullName = `acme/app-${this.repos.length + 1}`, options: RepoOptions = {}): Repo {
    if (this.find(options.host ?? "github.com", fullName)?.fullName === fullName)
      throw new Error(`${fullName} already exists`);
    const repo = new Repo(this, fullName, options);
    this.repos.push(repo);
    this.nodes.set(repo.id, repo);
    return repo;
  }

  /** By its name, or else by a name that it once had. */
  find(host: string, fullName: string): Repo | undefined {
    const here = this.repos.filter((repo) => repo.host === host);
    const isIt = (name: string) => name.toLowerCase() === fullName.toLowerCase();
    return here.find((repo) => isIt(repo.fullName)) ?? here.findLast((repo) => repo.formerNames.some(isIt));
  }

  /** Notes what the simulator lacks, and gives the error for the client. */
  lacks(what: string): Refusal {
    this.unmodelled.push(what);
    return new Refusal(501, `The simulator does not model ${what}`);
  }

  /** Throws if `input` has a value outside the space-separated `fields`. */
  expectOnly(kind: string, input: object, fields: string): void {
    const other = Object.entries(input).find(([name, value]) => value !== null && !fields.split(" ").includes(name));
    if (other) throw this.lacks(`${kind} ${other[0]}`);
  }

  /** The login's token for that host, and a new one after `revoke`. */
  token(host = "github.com", login = "me"): string {
    for (const [token, owner] of this.tokens) if (owner.host === host && owner.login === login) return token;
    const token = `gho_${randomBytes(18).toString("hex")}`;
    this.tokens.set(token, { host, login });
    return token;
  }

  revoke(token = this.token()): void {
    this.tokens.delete(token);
  }

  /** Consults `fault` on every request, until it has struck `times` times. Returns its removal. */
  fault(fault: Fault, times = Number.POSITIVE_INFINITY): () => void {
    let left = times;
    const counted: Fault = (request) => {
      const outcome = fault(request);
      if (outcome && --left <= 0) this.faults.delete(counted);
      return outcome;
    };
    this.faults.add(counted);
    return () => this.faults.delete(counted);
  }

  /** Fails a GraphQL field (`Ref.rules`), or each list entry of a type (`CheckRun`). Returns its removal. */
  failField(field: string, options: FieldFault = {}): () => void {
    const fault = { field, ...options };
    this.fieldFaults.add(fault);
    return () => this.fieldFaults.delete(fault);
  }

  budget(resource: "graphql" | "core" = "graphql", host = "github.com", login = "me") {
    const key = `${resource} ${host} ${login}`;
    const known = this.budgets.get(key);
    const budget = known && known.resetAt > Date.now() ? known : { used: 0, resetAt: Date.now() + HOUR };
    this.budgets.set(key, budget);
    return budget;
  }

  /** Uses up the GraphQL rate limit for `ms`. Zero restores it. */
  exhaust(ms: number): void {
    Object.assign(this.budget(), { used: this.hourlyLimit, resetAt: Date.now() + ms });
  }

  did(type: Action["type"], pull?: Pull): Action[] {
    const concerns = (action: Action) =>
      action.pull === pull || (action.repo === pull?.headRepo && action.branch === pull?.branch);
    return this.actions.filter((action) => action.type === type && (!pull || concerns(action)));
  }

  /** Resolves when no job is running. */
  async idle(): Promise<void> {
    await this.runner.idle();
    this.settle();
    await this.runner.idle();
  }

  /** Lets auto-merge and the merge queue act. It happens by itself after each job and before each API request. */
  settle(): void {
    for (const repo of this.repos) {
      repo.pulls.forEach(settleAutoMerge);
      settleQueue(repo);
    }
  }

  /** Forgets faults, delay, spent points and the logs. Repositories stay. */
  reset(): void {
    for (const store of [this.faults, this.fieldFaults, this.budgets]) store.clear();
    for (const log of [this.requests, this.actions]) log.length = 0;
    this.delay = { connection: 0, request: 0 };
    this.maxPullsPerQuery = Number.POSITIVE_INFINITY;
  }

  async stop(): Promise<void> {
    await this.runner.stop();
    if (this.folder) rmSync(this.folder, { recursive: true, force: true, maxRetries: 3 });
  }
}
