// gh's hosts.yml: which hosts and accounts it is signed in to.
import { homedir } from "node:os";
import { join } from "node:path";
import { parse } from "yaml";
import * as z from "zod";
import { readText } from "../files.ts";
import type { Env } from "../paths.ts";
import { messageOf, oneLine } from "../text.ts";
import { GitHubFault } from "./fault.ts";

// `user` is the active account. gh 2.40 added `users`, and with it several accounts on one host.
const Hosts = z.record(
  z.string(),
  z.object({ user: z.coerce.string().optional(), users: z.record(z.string(), z.unknown()).nullish() }).nullable(),
);

function hostsFile(env: Env): string {
  const folder = env.GH_CONFIG_DIR || join(env.XDG_CONFIG_HOME || join(env.HOME ?? homedir(), ".config"), "gh");
  return join(folder, "hosts.yml");
}

function readHosts(env: Env): z.infer<typeof Hosts> {
  try {
    const hosts = Hosts.parse(parse(readText(hostsFile(env)) ?? "", { logLevel: "error", prettyErrors: false }) ?? {});
    return Object.fromEntries(Object.entries(hosts).map(([host, entry]) => [host.toLowerCase(), entry]));
  } catch (error) {
    // The parser's own message can quote the file, which holds tokens.
    const cause = (error as NodeJS.ErrnoException).syscall ? oneLine(messageOf(error)) : "it is not gh's YAML";
    throw new GitHubFault("login", `${hostsFile(env)} cannot be read (${cause}). Fix it, or run \`gh auth login\`.`);
  }
}

/** The accounts that gh has on `host`. `all` is empty before gh 2.40, which keeps only one. */
export function accountsOn(host: string, env: Env): { active?: string; all: string[] } {
  const entry = readHosts(env)[host];
  return { active: entry?.user || undefined, all: Object.keys(entry?.users ?? {}) };
}

/** The hosts that gh has a login for, or github.com if it has none. */
export function signedInHosts(env: Env): string[] {
  const given = [env.GH_HOST, (env.GH_TOKEN || env.GITHUB_TOKEN) && "github.com"];
  const hosts = [...Object.keys(readHosts(env)), ...given].flatMap((host) => host || []);
  return hosts.length ? [...new Set(hosts.map((host) => host.toLowerCase()))] : ["github.com"];
}
