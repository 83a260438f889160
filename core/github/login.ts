import { run } from "../exec.ts";
import type { Env } from "../paths.ts";
import { isCloud } from "./connection.ts";
import { GitHubFault, type TokenSource } from "./fault.ts";

const NO_TOKENS = { GH_TOKEN: "", GITHUB_TOKEN: "", GH_ENTERPRISE_TOKEN: "", GITHUB_ENTERPRISE_TOKEN: "" };

export interface Token {
  value: string;
  /** Worked out on demand, because only a fault needs it. */
  source(): Promise<TokenSource>;
}

/** The variables that gh takes a token for `host` from, in its order. */
export function tokenVariables(host: string): [string, string] {
  return isCloud(host) ? ["GH_TOKEN", "GITHUB_TOKEN"] : ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];
}

/** The YAML parser is loaded only here, since a status has no use for it. */
export async function readAccounts(host: string, env: Env): Promise<{ active?: string; all: string[] }> {
  return (await import("./hosts.ts")).accountsOn(host, env);
}

function tokenOf(text: string, source: Token["source"]): Token {
  const value = text.trim();
  // fetch quotes a header that it cannot send, which would put the token in a message.
  if (/^[!-~]+$/.test(value)) return { value, source };
  const message = "The token holds a space or another stray character. Check GH_TOKEN, or run `gh auth login`.";
  throw new GitHubFault("login", message);
}

async function storedToken(host: string, env: Env, account?: string, flags: string[] = []): Promise<string> {
  const stored = await run("gh", ["auth", "token", `--hostname=${host}`, ...flags], { env: { ...env, ...NO_TOKENS } });
  if (stored.ok && stored.stdout.trim()) return stored.stdout;
  const message = stored.missing
    ? "gh is not installed. Get it from https://cli.github.com, then run `gh auth login`."
    : `gh is not signed in to ${host}${account ? ` as ${account}` : ""}. Run \`gh auth login -h ${host}\`.`;
  throw new GitHubFault("login", message);
}

/**
 * The token that `gh` would use for `host`. `gh` hands an environment token to any host that it is asked about,
 * so one counts only for github.com, for GH_HOST, and for a host that also has a stored login.
 */
export async function readToken(host: string, env: Env): Promise<Token> {
  const variable = tokenVariables(host).find((name) => env[name]);
  if (variable) {
    if (host !== "github.com" && host !== env.GH_HOST?.toLowerCase()) await storedToken(host, env);
    return tokenOf(env[variable] ?? "", async () => ({ variable }));
  }
  const token = await storedToken(host, env);
  return tokenOf(token, async () => {
    // After `gh auth switch` the active account is no longer the one that this token came from.
    const isCurrent = (await storedToken(host, env).catch(() => token)) === token;
    return { account: isCurrent ? (await readAccounts(host, env)).active : undefined };
  });
}

/** The stored token of one account, whichever is active and whatever the environment holds. */
export async function readTokenOf(account: string, host: string, env: Env): Promise<Token> {
  const { active, all } = await readAccounts(host, env);
  // gh before 2.40 rejects --user.
  const flags = !all.length && active === account ? [] : [`--user=${account}`];
  return tokenOf(await storedToken(host, env, account, flags), async () => ({ account }));
}
