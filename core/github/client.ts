import { addAbortListener } from "node:events";
import { Octokit } from "@octokit/core";
import * as z from "zod";
import { ghCredentials } from "../git/access.ts";
import { withConfig } from "../git/git.ts";
import type { Env } from "../paths.ts";
import { apiHost, isCloud, preconnect } from "./connection.ts";
import { takeToken } from "./early.ts";
import {
  type GitHubFault,
  type GraphqlError,
  graphqlFault,
  httpFault,
  isRateLimit,
  isResourceLimit,
  networkFault,
  outage,
  type ReplyHeaders,
  rateLimited,
  type TokenSource,
} from "./fault.ts";
import { readAccounts, readToken, readTokenOf, type Token, tokenVariables } from "./login.ts";
import { withRetries } from "./retry.ts";
import { proxiedFetch } from "./transport.ts";

// GitHub itself cuts a request off at 10 s.
const DEADLINE_MS = 12_000;
const DOWNLOAD_DEADLINE_MS = 120_000;
const GRAPHQL = "POST /graphql";
const REFUSALS = ["FORBIDDEN", "INSUFFICIENT_SCOPES", "NOT_FOUND"];

const GraphqlReply = z.object({
  data: z.record(z.string(), z.unknown()).nullish(),
  errors: z
    .array(
      z.object({
        message: z.string().catch("no message"),
        type: z.string().nullish(),
        path: z.array(z.union([z.string(), z.number()])).nullish(),
        extensions: z.object({ saml_failure: z.boolean().optional(), code: z.string().optional() }).nullish(),
      }),
    )
    .default([]),
});

const Cost = z.object({ cost: z.int().min(1) });

export interface PartialReply {
  data: Record<string, unknown>;
  errors: GraphqlError[];
}

export interface RateLimit {
  limit: number;
  remaining: number;
  /** Epoch ms. */
  resetAt: number;
}

export interface ClientOptions {
  env?: Env;
  fetch?: typeof fetch;
}

export interface CallOptions {
  signal?: AbortSignal;
}

type Params = Record<string, unknown>;
type Reply = { data: unknown; headers: ReplyHeaders; token: Token };
type SendOptions = CallOptions & { stream?: boolean };

/** Sends `host` the token of `login`, and shares everything else with `parent`. */
type Account = { parent: GitHub; host: string; login: string };

/** The one way to GitHub. Every method throws a GitHubFault, or the signal's reason when cancelled. */
export class GitHub {
  /** Each is told of every GraphQL request when it ends, with the points that GitHub says it cost, or else 1. */
  readonly meters: Set<(host: string, points: number) => void> = new Set();
  readonly #shared: { env: Env; fetch: typeof fetch; ownsSockets: boolean; accounts: Map<string, GitHub> };
  readonly #account?: Account;
  readonly #tokens = new Map<string, Promise<Token>>();
  /** The rate limits that were hit, by host and API. */
  readonly #exhausted = new Map<string, GitHubFault>();
  readonly #limits = new Map<string, RateLimit>();
  readonly #octokit = new Octokit({ userAgent: "pi-merge-ready", log: silence() });

  constructor({ env = process.env, fetch }: ClientOptions = {}, account?: Account) {
    this.#shared = account
      ? account.parent.#shared
      : { env, fetch: fetch ?? proxiedFetch(env), ownsSockets: !fetch, accounts: new Map([["", this]]) };
    this.#account = account;
  }

  /** What gh and git are run with. The supervisor replaces it at each launch. */
  get env(): Env {
    return this.#shared.env;
  }

  set env(env: Env) {
    this.#shared.env = env;
  }

  /** The gh login that work started now belongs to. Undefined for a token from the environment. */
  async account(host: string): Promise<string | undefined> {
    if (this.#account?.host === host) return this.#account.login;
    if (tokenVariables(host).some((name) => this.env[name])) return undefined;
    return (await readAccounts(host, this.env)).active;
  }

  /** The client that keeps to `login` on `host`, whatever `gh auth switch` does. With no login, the default client. */
  as(host: string, login: string | undefined): GitHub {
    const { accounts } = this.#shared;
    const key = login ? `${host} ${login}` : "";
    const client = accounts.get(key) ?? new GitHub({}, { parent: this, host, login: login ?? "" });
    accounts.set(key, client);
    return client;
  }

  /** What to add to `env` so that a child's gh, and its git over HTTPS, act as this client's account. It can hold a token. */
  async envFor(host: string): Promise<Env> {
    if (this.#account?.host !== host) return {};
    const { active, all } = await readAccounts(host, this.env);
    const [variable, other] = tokenVariables(host);
    // With nothing else to choose from, the token stays out of the child's environment.
    if (active === this.#account.login && all.length < 2 && !this.env[variable] && !this.env[other]) return {};
    const config = withConfig({ GIT_CONFIG_COUNT: this.env.GIT_CONFIG_COUNT }, ghCredentials(host));
    return { ...config, [variable]: (await this.#token(host)).value };
  }

  /** This client's token for `host`, and those of gh's other accounts there, so that a repair can mask them. */
  async tokens(host: string): Promise<string[]> {
    const others = (await readAccounts(host, this.env)).all.map((login) => this.as(host, login));
    const read = await Promise.allSettled([this, ...others].map((client) => client.#token(host)));
    return read.flatMap((token) => (token.status === "fulfilled" ? token.value.value : []));
  }

  /** Whether `host` is github.com or one that gh is signed in to. */
  async knows(host: string): Promise<boolean> {
    return host === "github.com" || this.#token(host).then(Boolean, () => false);
  }

  /** The GraphQL budget as the last reply from `host` gave it. */
  rateLimit(host: string): RateLimit | undefined {
    return this.#limits.get(host);
  }

  /** One GraphQL request, not retried. Errors that leave some data are the caller's to weigh. */
  async partial(host: string, query: string, variables: Params, options: CallOptions = {}): Promise<PartialReply> {
    const priced = query.replace(/^\s*(query\b[^{]*)?\{/, "$&rateLimit{cost} ");
    const sent = await this.#send(host, GRAPHQL, { query: priced, variables }, options);
    const reply = GraphqlReply.safeParse(sent.data).data;
    const { rateLimit, ...data } = reply?.data ?? {};
    this.#charge(host, Cost.safeParse(rateLimit).data?.cost);
    this.#noteLimit(host, sent.headers);

    const errors: GraphqlError[] = reply?.errors.filter(({ path }) => path?.[0] !== "rateLimit") ?? [];
    if (errors.some(isRateLimit)) {
      throw this.#noteFault(`${host} graphql`, rateLimited(sent.headers, Date.now(), await sourceOf(sent.token)));
    }
    const refusals = errors.filter(({ type }) => REFUSALS.includes(type ?? ""));
    if (refusals.length) {
      // The user may answer a refusal by signing in anew, which leaves this token valid. So ask gh again next time.
      this.#tokens.delete(host);
      const source = await sourceOf(sent.token);
      for (const refusal of refusals) refusal.source = source;
    }
    // Such a reply is cut at a place of GitHub's choosing, so none of it is used.
    const tooLarge = errors.find(isResourceLimit);
    if (reply?.data && !tooLarge) return { data, errors };
    const error = tooLarge ?? errors[0];
    throw error ? graphqlFault(error) : outage(`The reply from ${host} is not the JSON that GitHub sends`);
  }

  /**
   * A query or mutation that must succeed whole and match `schema`. Only queries are retried. `mayBeForbidden` names a
   * field under which the token may be refused, which leaves nulls there.
   */
  graphql<T>(
    host: string,
    query: string,
    variables: Params,
    schema: z.ZodType<T>,
    options: CallOptions & { mayBeForbidden?: string } = {},
  ): Promise<T> {
    const attempt = async () => {
      const { data, errors } = await this.partial(host, query, variables, options);
      const error = errors.find(
        ({ type, path }) => type !== "FORBIDDEN" || !path?.includes(options.mayBeForbidden ?? ""),
      );
      if (error) throw graphqlFault(error);
      return checked(schema, data);
    };
    return /^\s*mutation/.test(query) ? attempt() : withRetries(attempt, options.signal);
  }

  /** A REST call, with `route` as Octokit writes it: "GET /repos/{owner}/{repo}". Only a GET is retried. */
  rest<T>(host: string, route: string, params: Params, schema: z.ZodType<T>, options: CallOptions = {}): Promise<T> {
    const attempt = async () => checked(schema, (await this.#send(host, route, params, options)).data);
    return route.startsWith("GET ") ? withRetries(attempt, options.signal) : attempt();
  }

  /** Whose token it is. Only classic and OAuth tokens have scopes. */
  async identity(host: string): Promise<{ login: string; scopes?: string[] }> {
    const { data, headers } = await this.#send(host, "GET /user", {}, {});
    const scopes = headers["x-oauth-scopes"]?.toString().split(/,\s*/);
    return { ...checked(z.object({ login: z.string() }), data), scopes };
  }

  /** The body of a REST GET, as it arrives. fetch drops the token when a redirect leaves the host. */
  async download(host: string, route: string, params: Params, options: CallOptions = {}): Promise<ReadableStream> {
    const attempt = () => this.#send(host, route, params, { ...options, stream: true });
    return (await withRetries(attempt, options.signal)).data as ReadableStream;
  }

  #token(host: string): Promise<Token> {
    const known = this.#tokens.get(host);
    if (known) return known;
    const { env } = this;
    const login = this.#account?.host === host && this.#account.login;
    const token = login ? readTokenOf(login, host, env) : (takeToken(host, env) ?? readToken(host, env));
    token.catch(() => this.#tokens.delete(host));
    this.#tokens.set(host, token);
    return token;
  }

  #noteFault(budget: string, fault: GitHubFault): GitHubFault {
    if (fault.kind === "rate_limit") this.#exhausted.set(budget, fault);
    return fault;
  }

  #charge(host: string, points = 1): void {
    for (const meter of this.meters) meter(host, points);
  }

  async #send(host: string, route: string, params: Params, options: SendOptions, renewed = false): Promise<Reply> {
    const { signal, stream = false } = options;
    const isGraphql = route === GRAPHQL;
    // Requests sent into a rate limit risk a ban.
    const budget = `${host} ${isGraphql ? "graphql" : "rest"}`;
    const limit = this.#exhausted.get(budget);
    if (limit?.until && limit.until > Date.now()) throw limit;

    if (this.#shared.ownsSockets) preconnect(host, this.env);
    const token = await unlessCancelled(this.#token(host), signal);
    const headers = { authorization: `token ${token.value}` };
    const baseUrl = `https://${apiHost(host)}${isCloud(host) ? "" : isGraphql ? "/api" : "/api/v3"}`;
    const deadline = AbortSignal.timeout(stream ? DOWNLOAD_DEADLINE_MS : DEADLINE_MS);
    const both = signal ? AbortSignal.any([signal, deadline]) : deadline;
    const request = { fetch: this.#shared.fetch, signal: both, parseSuccessResponseBody: !stream };
    try {
      const reply = await this.#octokit.request(route, { ...params, baseUrl, headers, request });
      // Octokit turns a body that was cut off into an empty one.
      both.throwIfAborted();
      return { ...reply, token };
    } catch (error) {
      if (isGraphql) this.#charge(host);
      signal?.throwIfAborted();
      const { response, message } = error as { response?: { status: number; headers: ReplyHeaders }; message: string };
      if (!response) throw networkFault(host, deadline.aborted ? deadline.reason : error);
      if (response.status === 401 || response.status === 403) this.#tokens.delete(host);
      if (response.status === 401 && !renewed) return this.#send(host, route, params, options, true);
      const reply = { ...response, said: message.replace(/ - https:\S+$/, "") };
      throw this.#noteFault(budget, httpFault(host, reply, response.status < 500 ? await sourceOf(token) : {}));
    }
  }

  #noteLimit(host: string, headers: ReplyHeaders): void {
    const read = (name: string) => Number(headers[`x-ratelimit-${name}`]);
    if (!read("limit")) return;
    this.#limits.set(host, { limit: read("limit"), remaining: read("remaining"), resetAt: read("reset") * 1000 });
  }
}

// A fault is worth reporting even where its account cannot be named.
function sourceOf(token: Token): Promise<TokenSource> {
  return token.source().catch(() => ({}));
}

// gh can wait at a keychain's prompt. A cancelled call stops waiting, but leaves gh running for the other calls.
function unlessCancelled(token: Promise<Token>, signal?: AbortSignal): Promise<Token> {
  return new Promise((resolve, reject) => {
    const listener = signal && addAbortListener(signal, () => reject(signal.reason));
    token.then(resolve, reject).finally(() => listener?.[Symbol.dispose]());
  });
}

function checked<T>(schema: z.ZodType<T>, data: unknown): T {
  const result = schema.safeParse(data);
  if (result.success) return result.data;
  throw outage(`GitHub's reply is incomplete at "${result.error.issues[0]?.path.join(".")}"`);
}

// Octokit's deprecation warnings would be written over Pi's screen.
function silence() {
  return { debug() {}, info() {}, warn() {}, error() {} };
}
