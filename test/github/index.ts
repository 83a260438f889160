import { randomBytes } from "node:crypto";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Action, settleAutoMerge } from "./actions.ts";
import type { Commit } from "./commit.ts";
import type { Pull, Thread } from "./pull.ts";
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
  readonly requests: Logged[] = [];
  readonly actions: Action[] = [];
  /** Non-null GraphQL fields and REST routes that were asked for but are not simulated. */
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
    if (this.find(options.host ?? "github.com", fullName)) throw new Error(`${fullName} already exists`);
    const repo = new Repo(this, fullName, options);
    this.repos.push(repo);
    this.nodes.set(repo.id, repo);
    return repo;
  }

  find(host: string, fullName: string): Repo | undefined {
    return this.repos.find((repo) => repo.host === host && repo.fullName.toLowerCase() === fullName.toLowerCase());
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
  }

  settle(): void {
    for (const repo of this.repos) repo.pulls.forEach(settleAutoMerge);
  }

  /** Forgets faults, delay, spent points and the logs. Repositories stay. */
  reset(): void {
    for (const store of [this.faults, this.fieldFaults, this.budgets]) store.clear();
    for (const log of [this.requests, this.actions]) log.length = 0;
    this.delay = { connection: 0, request: 0 };
  }

  async stop(): Promise<void> {
    await this.runner.stop();
    if (this.folder) rmSync(this.folder, { recursive: true, force: true, maxRetries: 3 });
  }
}
