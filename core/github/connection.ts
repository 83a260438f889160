// Opens a process's first connection to GitHub while the client is still loading. It imports as little as it can.
import { once } from "node:events";
import { connect, type Socket } from "node:net";
import type { TLSSocket } from "node:tls";
import type { Env } from "../paths.ts";

const REPO_URL = /^(?:--url=)?https:\/\/(\w[\w.-]*)\/[^/]+\/[^/]+($|\/pull\/)/;
export const UNUSED_MS = 5000;

/** By API host. An entry stays, emptied, once it is taken: only a process's first connection is opened here. */
const connections = new Map<string, { socket: Socket; secure: Promise<TLSSocket | undefined> } | undefined>();

/** github.com and ghe.com, as against GitHub Enterprise Server. */
export function isCloud(host: string): boolean {
  return host === "github.com" || host.endsWith(".ghe.com");
}

export function apiHost(host: string): string {
  return isCloud(host) ? `api.${host}` : host;
}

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

/** The host of the first of `words` that is the URL of a repository or a PR. */
export function hostIn(words: string[]): string | undefined {
  return words.map((word) => REPO_URL.exec(word)?.[1]).find(Boolean);
}

/** Resolves once the connection is under way, if `words` name a host. */
export async function preconnectFor(words: string[], env: Env): Promise<void> {
  const host = hostIn(words);
  if (!host || connections.has(apiHost(host))) return;
  preconnect(host, env);
  // Loading blocks the event loop, which must turn for the connection to get under way.
  await new Promise((resolve) => setImmediate(() => setImmediate(resolve)));
}
