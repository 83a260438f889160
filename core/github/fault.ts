import type { FaultKind } from "../readiness/facts.ts";
import { oneLine } from "../text.ts";

/** Why GitHub gave no usable answer. The message names the cause and the remedy. */
export class GitHubFault extends Error {
  readonly kind: FaultKind;
  /** The HTTP status, where there was a reply. */
  readonly status?: number;
  /** When a rate limit ends, in epoch ms. */
  readonly until?: number;

  constructor(kind: FaultKind, message: string, more: { status?: number; until?: number } = {}) {
    super(message);
    this.kind = kind;
    this.status = more.status;
    this.until = more.until;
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

export interface GraphqlError {
  message: string;
  type?: string | null;
  path?: (string | number)[] | null;
  extensions?: { saml_failure?: boolean; code?: string } | null;
}

export function outage(cause: string, status?: number): GitHubFault {
  return new GitHubFault("outage", `${cause}. Try again in a moment.`, { status });
}

export function rateLimited(headers: ReplyHeaders, now: number): GitHubFault {
  const retryAfter = Number(headers["retry-after"]) * 1000;
  const reset = String(headers["x-ratelimit-remaining"]) === "0" ? Number(headers["x-ratelimit-reset"]) * 1000 : 0;
  // With neither header, GitHub asks for a wait of at least a minute.
  const until = retryAfter > 0 ? now + retryAfter : reset > now ? reset : now + 60_000;
  const when = `${new Date(until).toISOString().slice(11, 19)} UTC (in ${Math.ceil((until - now) / 60_000)} min)`;
  return new GitHubFault("rate_limit", `GitHub's rate limit is reached until ${when}. Try again then.`, { until });
}

function samlRefusal(url?: string): GitHubFault {
  const remedy = url ? `Authorize it at ${oneLine(url, 400)}` : "Authorize it on GitHub, or run `gh auth refresh`.";
  return new GitHubFault("refused", `The organization's SAML single sign-on (SSO) refuses this token. ${remedy}`);
}

export function httpFault(host: string, status: number, headers: ReplyHeaders, said: string): GitHubFault {
  const message = oneLine(said);
  const exhausted = String(headers["x-ratelimit-remaining"]) === "0" || headers["retry-after"] !== undefined;
  if (status === 429 || (status === 403 && (exhausted || /rate limit/i.test(said)))) {
    return rateLimited(headers, Date.now());
  }
  if (status === 401) {
    const remedy = `Run \`gh auth login -h ${host}\`, or renew the token in GH_TOKEN.`;
    return new GitHubFault("login", `${host} rejected the token as expired or revoked. ${remedy}`, { status });
  }
  if (status === 403 && (headers["x-github-sso"] || /SAML/.test(said))) {
    return samlRefusal(/url=(\S+)/.exec(String(headers["x-github-sso"]))?.[1]);
  }
  if (status >= 500 || status === 408) return outage(`GitHub answered HTTP ${status}`, status);
  const kind = status === 404 || status === 410 ? "not_found" : "refused";
  const remedy = status === 403 || status === 404 ? " Check the token's access with `gh auth status`." : "";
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

export function graphqlFault(error: GraphqlError): GitHubFault {
  const said = oneLine(error.message).replace(/\.$/, "");
  if (error.extensions?.saml_failure || /SAML/.test(said)) return samlRefusal();
  switch (error.type) {
    case "NOT_FOUND":
      return new GitHubFault(
        "not_found",
        `${said}. Check the address, and the token's access with \`gh auth status\`.`,
      );
    case "FORBIDDEN":
    case "INSUFFICIENT_SCOPES":
      return new GitHubFault("refused", `${said}. Use a token with more access: \`gh auth login\` makes one.`);
    case "UNPROCESSABLE":
      return new GitHubFault("refused", `${said}.`);
    default:
      // Only a query that GitHub's schema rejects carries a code.
      return error.extensions?.code
        ? new GitHubFault("refused", `GitHub rejected the query: ${said}. Update pi-merge-ready.`)
        : outage(`GitHub reported an error: ${said}`);
  }
}
