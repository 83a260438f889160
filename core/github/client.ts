import { addAbortListener } from "node:events";
import { Octokit } from "@octokit/core";
import { EnvHttpProxyAgent, fetch as undiciFetch } from "undici";
import * as z from "zod";
import type { Env } from "../paths.ts";
import {
  type GitHubFault,
  type GraphqlError,
  graphqlFault,
  httpFault,
  isRateLimit,
  networkFault,
  outage,
  type ReplyHeaders,
  rateLimited,
} from "./fault.ts";
import { isCloud, readToken } from "./login.ts";
import { withRetries } from "./retry.ts";

// GitHub itself cuts a request off at 10 s.
const DEADLINE_MS = 12_000;
const DOWNLOAD_DEADLINE_MS = 120_000;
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
  /** A token that is already being read, so that `gh` can run while this module loads. */
  early?: { host: string; token: Promise<string> };
}

export interface CallOptions {
  signal?: AbortSignal;
}

type Params = Record<string, unknown>;
type Reply = { data: unknown; headers: ReplyHeaders };

/** The one way to GitHub. Every method throws a GitHubFault, or the signal's reason when cancelled. */
export class GitHub {
  /** What gh and git are run with. The supervisor replaces it at each launch. */
  env: Env;
  /** Each is told of every GraphQL request as it is sent, with the points that it is expected to cost. */
  readonly meters: Set<(host: string, points: number) => void> = new Set();
  readonly #fetch: typeof fetch;
  readonly #tokens = new Map<string, Promise<string>>();
  readonly #holds = new Map<string, GitHubFault>();
  readonly #limits = new Map<string, RateLimit>();
  readonly #octokit = new Octokit({ userAgent: "pi-merge-ready", log: silence() });

  constructor({ env = process.env, fetch = proxiedFetch(env), early }: ClientOptions = {}) {
    if (early) this.#keep(early.host, early.token);
    this.env = env;
    this.#fetch = fetch;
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
  async partial(
    host: string,
    query: string,
    variables: Params,
    { signal, points = 1 }: CallOptions & { points?: number } = {},
  ): Promise<PartialReply> {
    const sent = await this.#send(host, "POST /graphql", { query, variables }, { signal, points });
    const reply = GraphqlReply.safeParse(sent.data).data;
    const errors = reply?.errors ?? [];
    if (errors.some(isRateLimit)) throw this.#hold(`${host} graphql`, rateLimited(sent.headers, Date.now()));
    // The remedy for a refusal is another login, and the token before it stays valid.
    if (errors.some(({ type }) => REFUSALS.includes(type ?? ""))) this.#tokens.delete(host);
    if (reply?.data) return { data: reply.data, errors };
    throw errors[0] ? graphqlFault(errors[0]) : outage(`The reply from ${host} is not the JSON that GitHub sends`);
  }

  /** A query or mutation that must succeed whole and match `schema`. Only queries are retried. */
  graphql<T>(
    host: string,
    query: string,
    variables: Params,
    schema: z.ZodType<T>,
    options: CallOptions = {},
  ): Promise<T> {
    const attempt = async () => {
      const { data, errors } = await this.partial(host, query, variables, options);
      if (errors[0]) throw graphqlFault(errors[0]);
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

  #token(host: string): Promise<string> {
    return this.#tokens.get(host) ?? this.#keep(host, readToken(host, this.env));
  }

  #keep(host: string, token: Promise<string>): Promise<string> {
    token.catch(() => this.#tokens.delete(host));
    this.#tokens.set(host, token);
    return token;
  }

  #hold(budget: string, fault: GitHubFault): GitHubFault {
    if (fault.kind === "rate_limit") this.#holds.set(budget, fault);
    return fault;
  }

  async #send(host: string, route: string, params: Params, options: SendOptions, renewed = false): Promise<Reply> {
    const { signal, points = 0, stream = false } = options;
    // Requests sent into a rate limit risk a ban.
    const budget = `${host} ${points ? "graphql" : "rest"}`;
    const hold = this.#holds.get(budget);
    if (hold?.until && hold.until > Date.now()) throw hold;

    const authorization = `token ${await unlessCancelled(this.#token(host), signal)}`;
    const baseUrl = isCloud(host) ? `https://api.${host}` : `https://${host}/api${points ? "" : "/v3"}`;
    const deadline = AbortSignal.timeout(stream ? DOWNLOAD_DEADLINE_MS : DEADLINE_MS);
    const both = signal ? AbortSignal.any([signal, deadline]) : deadline;
    const request = { fetch: this.#fetch, signal: both, parseSuccessResponseBody: !stream };
    if (points) for (const meter of this.meters) meter(host, points);
    try {
      const reply = await this.#octokit.request(route, { ...params, baseUrl, headers: { authorization }, request });
      // Octokit turns a body that was cut off into an empty one.
      both.throwIfAborted();
      if (points) this.#noteLimit(host, reply.headers);
      return reply;
    } catch (error) {
      signal?.throwIfAborted();
      const { response, message } = error as { response?: Reply & { status: number }; message: string };
      if (!response) throw networkFault(host, deadline.aborted ? deadline.reason : error);
      if (response.status === 401 || response.status === 403) this.#tokens.delete(host);
      if (response.status === 401 && !renewed) return this.#send(host, route, params, options, true);
      throw this.#hold(
        budget,
        httpFault(host, response.status, response.headers, message.replace(/ - https:\S+$/, "")),
      );
    }
  }

  #noteLimit(host: string, headers: ReplyHeaders): void {
    const read = (name: string) => Number(headers[`x-ratelimit-${name}`]);
    if (!read("limit")) return;
    this.#limits.set(host, { limit: read("limit"), remaining: read("remaining"), resetAt: read("reset") * 1000 });
  }
}

type SendOptions = CallOptions & { points?: number; stream?: boolean };

// gh can wait on a keychain's prompt. Other calls share its answer, so it is left to run.
function unlessCancelled(token: Promise<string>, signal?: AbortSignal): Promise<string> {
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

// Node's own fetch ignores HTTPS_PROXY, and drops an idle connection after 4 s.
function proxiedFetch(env: Env): typeof fetch {
  let dispatcher: EnvHttpProxyAgent | undefined;
  return (async (url: string, init: object) => {
    // Made here, so that a malformed proxy is reported as a fault of the request.
    dispatcher ??= new EnvHttpProxyAgent({
      httpsProxy: env.https_proxy ?? env.HTTPS_PROXY,
      noProxy: env.no_proxy ?? env.NO_PROXY,
      keepAliveTimeout: 55_000,
    });
    return undiciFetch(url, { ...init, dispatcher });
  }) as unknown as typeof fetch;
}

// Octokit's deprecation warnings would be written over Pi's screen.
function silence() {
  return { debug() {}, info() {}, warn() {}, error() {} };
}
