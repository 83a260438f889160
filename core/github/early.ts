// A new process takes about as long to load the client as to connect to GitHub and to get gh's token. This file has no
// dependencies, so that those two can start first.
import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { TLSSocket } from "node:tls";
import type { Env } from "../paths.ts";
import { apiHost, readToken, type Token } from "./login.ts";

const PR_URL = /^(?:--url=)?https:\/\/(\w[\w.-]*)\/[^/]+\/[^/]+\/pull\//;
const UNUSED_MS = 5000;

/** By API host. An entry stays, emptied, once it is taken: only a process's first connection is opened here. */
const connections = new Map<string, { socket: Socket; secure: Promise<TLSSocket | undefined> } | undefined>();
const tokens = new Map<string, { env: Env; token: Promise<Token> }>();

/** The proxy, null for none, or undefined where it takes undici to follow the environment's settings. */
function routeTo(hostname: string, env: Env): URL | null | undefined {
  const given = env.https_proxy || env.HTTPS_PROXY || env.http_proxy || env.HTTP_PROXY;
  if (!given) return null;
  const exempt = `${env.no_proxy ?? ""},${env.NO_PROXY ?? ""}`
    .toLowerCase()
    .split(/[,\s]+/)
    .filter(Boolean);
  const mayBeExempt = exempt.some((entry) => hostname.endsWith(entry.replace(/^\*?\.?|:\d+$/g, "")));
  const proxy = URL.parse(given);
  return proxy?.protocol === "http:" && !proxy.username && !mayBeExempt ? proxy : undefined;
}

async function handshake(socket: Socket, hostname: string, isProxy: boolean): Promise<TLSSocket> {
  if (isProxy) socket.write(`CONNECT ${hostname}:443 HTTP/1.1\r\nHost: ${hostname}:443\r\n\r\n`);
  await once(socket, "connect");
  // Both take milliseconds, which are spent here while the other end answers.
  const tls = process.getBuiltinModule("node:tls");
  const secureContext = tls.createSecureContext();
  if (isProxy && !/^HTTP\/1\.[01] 200\b.*\r\n\r\n$/s.test(String((await once(socket, "data"))[0]))) {
    throw new Error("The proxy refused the tunnel");
  }
  const secure = tls.connect({ socket, host: hostname, servername: hostname, secureContext }).on("error", () => {});
  await once(secure, "secureConnect");
  return secure;
}

/** Other hosts are not contacted before gh says that it is signed in to them. */
function isExpected(host: string, env: Env): boolean {
  return host === "github.com" || host === env.GH_HOST?.toLowerCase();
}

/** Opens the process's first connection to `host`. If that fails, the request opens its own and reports the cause. */
export function preconnect(host: string, env: Env): void {
  const hostname = apiHost(host);
  const proxy = routeTo(hostname, env);
  // Bun replaces undici with its own fetch, which cannot be given a socket.
  if (proxy === undefined || connections.has(hostname) || process.versions.bun) return;
  if (!isExpected(host, env) || host.includes(":")) return;
  const socket = connect(proxy ? Number(proxy.port) || 80 : 443, proxy?.hostname ?? hostname);
  socket.setNoDelay().unref();
  const secure = new Promise<TLSSocket | undefined>((resolve) => {
    socket.on("error", () => {}).on("close", () => resolve(undefined));
    handshake(socket, hostname, Boolean(proxy)).then(resolve, () => socket.destroy());
  });
  connections.set(hostname, { socket, secure });
  setTimeout(() => {
    connections.get(hostname)?.socket.destroy();
    connections.set(hostname, undefined);
  }, UNUSED_MS).unref();
}

/** The connection that `preconnect` opened, once. */
export async function takeConnection(hostname: string): Promise<TLSSocket | undefined> {
  const early = connections.get(hostname);
  connections.set(hostname, undefined);
  if (!early) return undefined;
  const timer = setTimeout(() => early.socket.destroy(), UNUSED_MS);
  const secure = await early.secure;
  clearTimeout(timer);
  return secure?.destroyed ? undefined : secure?.ref();
}

/** Starts what the first request will wait for, if one of `words` is a PR's URL. Load the client once this resolves. */
export async function startEarlyFor(words: string[], env: Env): Promise<void> {
  const host = words.map((word) => PR_URL.exec(word)?.[1]).find(Boolean);
  if (!host) return;
  preconnect(host, env);
  const token = readToken(host, env);
  // The first request meets the same failure, and reports it.
  token.catch(() => {});
  tokens.set(host, { env, token });
  setTimeout(() => tokens.delete(host), UNUSED_MS).unref();
  // Loading blocks the event loop, which must turn for the connection to get under way.
  await nextTurn();
  await nextTurn();
}

/** The token that `startEarlyFor` asked gh for, once. */
export function takeToken(host: string, env: Env): Promise<Token> | undefined {
  const early = tokens.get(host);
  tokens.delete(host);
  return early?.env === env ? early.token : undefined;
}
