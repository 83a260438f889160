// A new process takes about as long to load the client as to connect to GitHub and to get gh's token. This file has no
// dependencies, so that those two can start first.
import type { Env } from "../paths.ts";
import { hostIn, preconnectFor, UNUSED_MS } from "./connection.ts";
import { readToken, type Token } from "./login.ts";

const tokens = new Map<string, { env: Env; token: Promise<Token> }>();

/** Starts what the first request will wait for, if `words` name a host. Load the client once this resolves. */
export async function startEarlyFor(words: string[], env: Env): Promise<void> {
  const host = hostIn(words);
  if (!host) return;
  await preconnectFor(words, env);
  const token = readToken(host, env);
  // The first request meets the same failure, and reports it.
  token.catch(() => {});
  tokens.set(host, { env, token });
  setTimeout(() => tokens.delete(host), UNUSED_MS).unref();
}

/** The token that `startEarlyFor` asked gh for, once. */
export function takeToken(host: string, env: Env): Promise<Token> | undefined {
  const early = tokens.get(host);
  tokens.delete(host);
  return early?.env === env ? early.token : undefined;
}
