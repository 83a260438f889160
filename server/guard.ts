import { createHash, randomBytes, timingSafeEqual } from "node:crypto";
import type { IncomingMessage } from "node:http";

const MAX_BODY_BYTES = 1 << 20;
const TICKET_MS = 120_000;
// The page's shell and its assets, which hold nothing about any PR. A browser cannot send a header for them.
const PUBLIC = /^\/(?:_next\/static\/[\w~.@/%[\]-]+|(?!api\b|_next\b)[\w~.-][\w~./-]*)?$/i;

export interface Answer {
  status: number;
  text?: string;
  location?: string;
}

export function newSecret(): string {
  return randomBytes(24).toString("base64url");
}

function isSame(given: string, expected: string): boolean {
  const digest = (text: string) => createHash("sha256").update(text).digest();
  return timingSafeEqual(digest(given), digest(expected));
}

/** Stands before Next, so that no route can forget a check. */
export class Guard {
  readonly #port: number;
  readonly #token: string;
  readonly #proxyOrigin: () => string | undefined;
  readonly #tickets = new Set<string>();

  constructor(port: number, token: string, proxyOrigin: () => string | undefined) {
    this.#proxyOrigin = proxyOrigin;
    this.#port = port;
    this.#token = token;
  }

  /** `/open/TICKET` leads to the page with its token, once. */
  ticket(): string {
    const ticket = newSecret();
    this.#tickets.add(ticket);
    setTimeout(() => this.#tickets.delete(ticket), TICKET_MS);
    return ticket;
  }

  /** The answer to a request that Next is not to see. */
  intercept({ method, url = "", headers }: Pick<IncomingMessage, "method" | "url" | "headers">): Answer | undefined {
    const { host, origin, authorization = "" } = headers;
    if (!this.#isOwnPage(host, origin)) {
      return {
        status: 403,
        text: "This server answers only its own page, on 127.0.0.1 or at the proxyOrigin setting.",
      };
    }
    if (headers["transfer-encoding"]) return { status: 411, text: "A request body needs a Content-Length." };
    if (Number(headers["content-length"]) > MAX_BODY_BYTES) return { status: 413, text: "A request may hold 1 MB." };

    const [path = ""] = url.split("?");
    const isRead = method === "GET" || method === "HEAD";
    if (isRead && path.startsWith("/open/")) {
      const isValid = this.#tickets.delete(path.slice("/open/".length));
      return { status: 303, location: isValid ? `/#token=${this.#token}` : "/" };
    }
    const isPublic = isRead && PUBLIC.test(path) && !/(^|\/)\.|%2[ef]|%5c/i.test(path);
    if (isPublic || isSame(authorization, `Bearer ${this.#token}`)) return undefined;
    return {
      status: 401,
      text: "The token is missing or wrong. `merge-ready ui`, or `/merge-ready watch-ui` in Pi, shows the page's address.",
    };
  }

  #isOwnPage(host: string | undefined, origin: string | undefined): boolean {
    const isLoopback = host === `127.0.0.1:${this.#port}` || host === `localhost:${this.#port}`;
    if (isLoopback && (origin === undefined || origin === `http://${host}`)) return true;
    // Some proxies pass the browser's Host on, and others put ours in its place. None changes Origin.
    const proxy = URL.parse(this.#proxyOrigin() ?? "");
    return Boolean(proxy && (isLoopback || host === proxy.host) && (origin === undefined || origin === proxy.origin));
  }
}
