import type { FaultKind } from "../readiness/facts.ts";
import { oneLine } from "../text.ts";

/** Why GitHub gave no usable answer. The message names the cause and the remedy. */
export class GitHubFault extends Error {
  readonly kind: FaultKind;
  /** The HTTP status, where there was a reply. */
  readonly status?: number;
  /** When a rate limit ends, in epoch ms. */
  readonly until?: number;
  /** The query asked for more than GitHub does in one request, so a smaller one may work. */
  readonly isTooLarge: boolean;

  constructor(kind: FaultKind, message: string, more: { status?: number; until?: number; isTooLarge?: boolean } = {}) {
    super(message);
    this.kind = kind;
    this.status = more.status;
    this.until = more.until;
    this.isTooLarge = more.isTooLarge ?? false;
  }
}

/** For a `catch` that handles only GitHub's faults: anything else is thrown on. */
export function orFault(error: unknown): GitHubFault {
  if (error instanceof GitHubFault) return error;
  throw error;
}

/** A fault as plain data. */
export function gapOf({ kind, message, until }: GitHubFault): Pick<GitHubFault, "kind" | "message" | "until"> {
  return { kind, message, until };
}

export type ReplyHeaders = Record<string, string | number | undefined>;

/** Where a token came from: an account of gh's, or an environment variable. */
export interface TokenSource {
  account?: string;
  variable?: string;
}

export interface GraphqlError {
  /** Of the token that was refused. The client adds it. */
  source?: TokenSource;
  message: string;
  type?: string | null;
  path?: (string | number)[] | null;
  extensions?: { saml_failure?: boolean; code?: string } | null;
}

export function outage(cause: string, status?: number): GitHubFault {
  return new GitHubFault("outage", `${cause}. Try again in a moment.`, { status });
}

function tokenName({ account, variable }: TokenSource = {}): string {
  return variable ? `the token in ${variable}` : account ? `the token of ${oneLine(account, 60)}` : "the token";
}

export function rateLimited(headers: ReplyHeaders, now: number, source?: TokenSource): GitHubFault {
  const retryAfter = Number(headers["retry-after"]) * 1000;
  const reset = String(headers["x-ratelimit-remaining"]) === "0" ? Number(headers["x-ratelimit-reset"]) * 1000 : 0;
  // With neither header, GitHub asks for a wait of at least a minute.
  const until = retryAfter > 0 ? now + retryAfter : reset > now ? reset : now + 60_000;
  const when = `${new Date(until).toISOString().slice(11, 19)} UTC (in ${Math.ceil((until - now) / 60_000)} min)`;
  const whose = source?.account ? ` for ${oneLine(source.account, 60)}` : "";
  const message = `GitHub's rate limit is reached${whose} until ${when}. Try again then.`;
  return new GitHubFault("rate_limit", message, { until });
}

function samlRefusal(source?: TokenSource, url?: string): GitHubFault {
  const remedy = url ? `Authorize it at ${oneLine(url, 400)}` : "Authorize it on GitHub, or run `gh auth refresh`.";
  return new GitHubFault(
    "refused",
    `The organization's SAML single sign-on (SSO) refuses ${tokenName(source)}. ${remedy}`,
  );
}

export interface FailedReply {
  status: number;
  headers: ReplyHeaders;
  said: string;
}

export function httpFault(host: string, { status, headers, said }: FailedReply, source: TokenSource): GitHubFault {
  const message = oneLine(said);
  const exhausted = String(headers["x-ratelimit-remaining"]) === "0" || headers["retry-after"] !== undefined;
  if (status === 429 || (status === 403 && (exhausted || /rate limit/i.test(said)))) {
    return rateLimited(headers, Date.now(), source);
  }
  if (status === 401) {
    const login = `\`gh auth login -h ${host}\``;
    const remedy = source.variable
      ? `Renew or unset ${source.variable}: ${login} does not help while it is set.`
      : `Run ${login}.`;
    const cause = `${host} rejected ${tokenName(source)} as expired or revoked.`;
    return new GitHubFault("login", `${cause} ${remedy}`, { status });
  }
  if (status === 403 && (headers["x-github-sso"] || /SAML/.test(said))) {
    return samlRefusal(source, /url=(\S+)/.exec(String(headers["x-github-sso"]))?.[1]);
  }
  if (status >= 500 || status === 408) return outage(`GitHub answered HTTP ${status}`, status);
  const kind = status === 404 || status === 410 ? "not_found" : "refused";
  const remedy =
    status === 403 || status === 404 ? ` Check the access of ${tokenName(source)} with \`gh auth status\`.` : "";
  return new GitHubFault(kind, `GitHub answered HTTP ${status}: ${message.replace(/\.?$/, ".")}${remedy}`, { status });
}

export function networkFault(host: string, error: unknown): GitHubFault {
  let cause = error as { cause?: unknown; code?: unknown; message?: string; name?: string };
  while (cause.cause instanceof Error) cause = cause.cause;
  if (/CERT|SELF_SIGNED|UNABLE_TO_VERIFY/.test(String(cause.code))) {
    const remedy = "Point NODE_EXTRA_CA_CERTS at your organization's CA file.";
    return new GitHubFault("refused", `The certificate of ${host} is not trusted (${cause.code}). ${remedy}`);
  }
  const reason = cause.name === "TimeoutError" ? "timed out" : oneLine(cause.message || String(cause.code));
  return new GitHubFault(
    "outage",
    `No answer from ${host} (${reason}). Check the network and HTTPS_PROXY, then retry.`,
  );
}

/** A secondary limit can come as HTTP 200, with nothing but its message. */
export function isRateLimit({ type, message, extensions }: GraphqlError): boolean {
  return /^RATE_LIMIT/.test(type ?? "") || extensions?.code === "graphql_rate_limit" || /rate limit/i.test(message);
}

export function isResourceLimit({ type, message }: GraphqlError): boolean {
  return (
    /^(RESOURCE_LIMITS|MAX_NODE_LIMIT)_EXCEEDED$/.test(type ?? "") || /resource limits?\b.*exceeded/i.test(message)
  );
}

export function graphqlFault(error: GraphqlError): GitHubFault {
  if (isResourceLimit(error)) {
    const message = "The request exceeded GitHub's resource limits for one query. Try again in a moment.";
    return new GitHubFault("outage", message, { isTooLarge: true });
  }
  const token = tokenName(error.source);
  const said = oneLine(error.message).replace(/\.$/, "");
  if (error.extensions?.saml_failure || /SAML/.test(said)) return samlRefusal(error.source);
  switch (error.type) {
    case "NOT_FOUND":
      return new GitHubFault(
        "not_found",
        `${said}. Check the address, and the access of ${token} with \`gh auth status\`.`,
      );
    case "FORBIDDEN":
    case "INSUFFICIENT_SCOPES":
      return new GitHubFault(
        "refused",
        `${said}. GitHub wants more access than ${token} has: \`gh auth login\` makes a token that has it.`,
      );
    case "UNPROCESSABLE":
      return new GitHubFault("refused", `${said}.`);
    default:
      // Only a query that GitHub's schema rejects carries a code.
      return error.extensions?.code
        ? new GitHubFault("refused", `GitHub rejected the query: ${said}. Update pi-merge-ready.`)
        : outage(`GitHub reported an error: ${said}`);
  }
}
