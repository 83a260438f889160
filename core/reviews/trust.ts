import * as z from "zod";
import type { GitHub } from "../github/client.ts";
import { GitHubFault } from "../github/fault.ts";
import type { RepoRef } from "../pr.ts";
import type { Settings } from "../settings.ts";
import type { Author } from "./threads.ts";

// GitHub reports the maintain role as "write", and triage as "read".
const Access = z.object({ permission: z.string() });

const botName = (login: string) => login.toLowerCase().replace(/\[bot\]$/, "");

/**
 * Whether `author` is the user, can write to `repo`, or is a listed bot. An author's association does not tell:
 * members and collaborators may only be able to read. Throws on a passing fault.
 */
export async function isTrusted(
  github: GitHub,
  { host, owner, repo }: RepoRef,
  { login, isBot, isViewer }: Author,
  settings: Pick<Settings, "trustedBots">,
  signal?: AbortSignal,
): Promise<boolean> {
  if (isViewer) return true;
  if (!login) return false;
  if (isBot) return settings.trustedBots.map(botName).includes(botName(login));
  try {
    const route = "GET /repos/{owner}/{repo}/collaborators/{login}/permission";
    const { permission } = await github.rest(host, route, { owner, repo, login }, Access, { signal });
    return permission === "admin" || permission === "write";
  } catch (error) {
    if (error instanceof GitHubFault && (error.kind === "not_found" || error.kind === "refused")) return false;
    throw error;
  }
}
