import { run } from "../exec.ts";
import type { Env } from "../paths.ts";
import { GitHubFault } from "./fault.ts";

const NO_TOKENS = { GH_TOKEN: "", GITHUB_TOKEN: "", GH_ENTERPRISE_TOKEN: "", GITHUB_ENTERPRISE_TOKEN: "" };

/** github.com and ghe.com, as against GitHub Enterprise Server. */
export function isCloud(host: string): boolean {
  return host === "github.com" || host.endsWith(".ghe.com");
}

// fetch quotes a header that it cannot send, which would put the token in a message.
function sendable(token: string): string {
  if (/^[!-~]+$/.test(token)) return token;
  throw new GitHubFault(
    "login",
    "The token holds a space or another stray character. Check GH_TOKEN, or run `gh auth login`.",
  );
}

/**
 * The token that `gh` would use for `host`. `gh` hands an environment token to any host that it is asked about,
 * so one counts only for github.com, for GH_HOST, and for a host that also has a stored login.
 */
export async function readToken(host: string, env: Env): Promise<string> {
  const given = isCloud(host)
    ? env.GH_TOKEN || env.GITHUB_TOKEN
    : env.GH_ENTERPRISE_TOKEN || env.GITHUB_ENTERPRISE_TOKEN;
  if (given && (host === "github.com" || host === env.GH_HOST?.toLowerCase())) return sendable(given.trim());

  const stored = await run("gh", ["auth", "token", `--hostname=${host}`], { env: { ...env, ...NO_TOKENS } });
  if (stored.missing) {
    throw new GitHubFault(
      "login",
      "gh is not installed. Get it from https://cli.github.com, then run `gh auth login`.",
    );
  }
  if (!stored.ok || !stored.stdout.trim()) {
    throw new GitHubFault("login", `gh is not signed in to ${host}. Run \`gh auth login -h ${host}\`.`);
  }
  return sendable((given || stored.stdout).trim());
}
