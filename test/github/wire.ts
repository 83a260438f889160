import { serveGit } from "./git-http.ts";
import { serveGraphql } from "./graphql.ts";
import { type GitHub, HOSTS } from "./index.ts";
import { LOG_HOST, serveLog, serveRest } from "./rest.ts";

// biome-ignore lint/suspicious/noExplicitAny: wire data, which tests read freely
export type Json = any;

export type Logged = {
  at: number;
  kind: "graphql" | "rest" | "git" | "log" | "refused";
  method: string;
  host: string;
  path: string;
  headers: Record<string, string>;
  token?: string;
  login?: string;
  query?: string;
  variables?: Json;
  /** GraphQL points charged. */
  points: number;
  status?: number;
};

export type Outcome =
  | "reset"
  | "hang"
  | { status: number; body?: string | object; headers?: Record<string, string> }
  | { until: Promise<unknown> }
  /** Edits the real JSON reply in place. */
  | { edit: (body: Json) => void };

export type Fault = (request: Logged) => Outcome | undefined | false;

/** A request that has been routed: `host` is the GitHub site, and `path` has no API prefix. */
export type Call = { github: GitHub; log: Logged; host: string; path: string; url: URL; body: Buffer };

export const json = (body: unknown, status = 200, headers = {}) => Response.json(body, { status, headers });

export function route(url: URL): { kind: Logged["kind"]; host: string; path: string } {
  const host = url.hostname.replace(/^api\./, "");
  if (host === LOG_HOST) return { kind: "log", host, path: url.pathname };
  if (!HOSTS.includes(host)) return { kind: "refused", host, path: url.pathname };
  const prefix = host === "github.com" || host.endsWith(".ghe.com") ? undefined : /^\/api(\/v3|(?=\/graphql$))/;
  const isApi = prefix ? prefix.test(url.pathname) : host !== url.hostname;
  if (prefix && host !== url.hostname) return { kind: "refused", host, path: url.pathname };
  const path = prefix ? url.pathname.replace(prefix, "") : url.pathname;
  if (!isApi) return { kind: "git", host, path };
  return { kind: path === "/graphql" && !url.pathname.startsWith("/api/v3") ? "graphql" : "rest", host, path };
}

function tokenOf(authorization: string | undefined): string | undefined {
  const [scheme = "", value] = authorization?.split(" ") ?? [];
  if (scheme.toLowerCase() !== "basic") return value;
  return atob(value ?? "").split(":")[1];
}

function wait(ms: number, signal?: AbortSignal | null): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    signal?.addEventListener("abort", () => reject(signal.reason), { once: true });
    if (Number.isFinite(ms)) setTimeout(resolve, ms);
  });
}

async function receive(github: GitHub, request: Request): Promise<Call> {
  const url = new URL(request.url);
  const { kind, host, path } = route(url);
  const body = Buffer.from(await request.arrayBuffer());
  const headers = Object.fromEntries(request.headers);
  const token = tokenOf(headers.authorization);
  const owner = github.tokens.get(token ?? "");
  const { query, variables } = kind === "graphql" && body.length > 0 ? JSON.parse(body.toString()) : ({} as Json);
  const login = owner?.host === host ? owner.login : undefined;
  const where = { method: request.method, host: url.hostname, path: url.pathname + url.search };
  const log: Logged = { at: Date.now(), kind, ...where, headers, token, login, query, variables, points: 0 };
  github.requests.push(log);
  return { github, log, host, path, url, body };
}

export async function serve(github: GitHub, input: string | URL | Request, init?: RequestInit): Promise<Response> {
  init?.signal?.throwIfAborted();
  const request = new Request(input, { ...init, signal: undefined });
  const call = await receive(github, request);
  if (github.delay.request) await wait(github.delay.request, init?.signal);
  const response = await misbehave(call, init?.signal);
  call.log.status = response.status;
  const location = response.headers.get("location");
  if (!location || request.redirect !== "follow") return response;
  if (new URL(location).origin === call.url.origin) {
    const body = call.body.length > 0 ? new Uint8Array(call.body) : undefined;
    return serve(github, location, { method: request.method, headers: request.headers, body, signal: init?.signal });
  }
  // Like fetch, this drops Authorization when the redirect leaves the origin.
  return serve(github, location, { signal: init?.signal });
}

async function misbehave(call: Call, signal?: AbortSignal | null): Promise<Response> {
  let outcome: ReturnType<Fault>;
  for (const fault of call.github.faults) outcome ||= fault(call.log);
  if (!outcome) return answer(call);
  if (outcome === "reset") {
    throw new TypeError("fetch failed", { cause: Object.assign(new Error("read ECONNRESET"), { code: "ECONNRESET" }) });
  }
  if (outcome === "hang" || "until" in outcome) {
    await (outcome === "hang" ? wait(Number.POSITIVE_INFINITY, signal) : outcome.until);
    return answer(call);
  }
  if ("status" in outcome) {
    const { status, body = { message: "Simulated fault" }, headers } = outcome;
    return typeof body === "string" ? new Response(body, { status, headers }) : json(body, status, headers);
  }
  const real = await answer(call);
  const body = await real.json();
  outcome.edit(body);
  return json(body, real.status, real.headers);
}

async function answer(call: Call): Promise<Response> {
  const { github, log, host } = call;
  if (log.kind === "refused") throw new TypeError("fetch failed", { cause: new Error(`${log.host} is not simulated`) });
  if (log.kind === "log") return serveLog(call);
  if (log.kind === "git") return serveGit(call);
  if (!log.login) return json({ message: log.token ? "Bad credentials" : "Requires authentication" }, 401);
  github.settle();
  const resource = log.kind === "graphql" ? "graphql" : "core";
  const budget = github.budget(resource, host, log.login);
  const response = budget.used >= github.hourlyLimit ? limited(log) : await spend(call, budget);
  const headers = {
    "x-ratelimit-limit": github.hourlyLimit,
    "x-ratelimit-used": budget.used,
    "x-ratelimit-remaining": Math.max(0, github.hourlyLimit - budget.used),
    "x-ratelimit-reset": Math.ceil(budget.resetAt / 1000),
    "x-ratelimit-resource": resource,
    "x-oauth-scopes": "gist, read:org, repo, workflow",
  };
  for (const [name, value] of Object.entries(headers)) response.headers.set(name, String(value));
  return response;
}

async function spend(call: Call, budget: { used: number }): Promise<Response> {
  if (call.log.kind === "graphql") return serveGraphql(call, budget);
  budget.used += 1;
  return serveRest(call);
}

function limited({ kind, login }: Logged): Response {
  const message = `API rate limit already exceeded for user ${login}.`;
  if (kind === "rest") return json({ message }, 403);
  return json({ errors: [{ type: "RATE_LIMIT", code: "graphql_rate_limit", message }] });
}
