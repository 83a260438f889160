import * as z from "zod";
import type { GitHub } from "../github/client.ts";
import { GitHubFault } from "../github/fault.ts";
import type { RepoRef } from "../pr.ts";
import type { Settings } from "../settings.ts";
import type { Author, ReviewThread } from "./threads.ts";

// GitHub reports the maintain role as "write", and triage as "read".
const Access = z.object({ permission: z.string() });

export type TrustSettings = Pick<Settings, "trustedBots">;

const botName = (login: string) => login.toLowerCase().replace(/\[bot\]$/, "");

export function isTrustedBot(login: string, { trustedBots }: TrustSettings): boolean {
  return trustedBots.map(botName).includes(botName(login));
}

/**
 * Whether `author` is the user, can write to `repo`, or is a listed bot. An author's association does not tell:
 * members and collaborators may only be able to read. Throws on a temporary fault.
 */
export async function isTrusted(
  github: GitHub,
  { host, owner, repo }: RepoRef,
  { login, isBot, isViewer }: Author,
  settings: TrustSettings,
  signal?: AbortSignal,
): Promise<boolean> {
  if (isViewer) return true;
  if (!login) return false;
  if (isBot) return isTrustedBot(login, settings);
  try {
    const route = "GET /repos/{owner}/{repo}/collaborators/{login}/permission";
    const { permission } = await github.rest(host, route, { owner, repo, login }, Access, { signal });
    return permission === "admin" || permission === "write";
  } catch (error) {
    if (error instanceof GitHubFault && (error.kind === "not_found" || error.kind === "refused")) return false;
    throw error;
  }
}

/** Those of `said` whose author is trusted. Each author is looked up once. */
export async function onlyTrusted<T extends { author: Author }>(
  github: GitHub,
  repo: RepoRef,
  said: T[],
  settings: TrustSettings,
  signal?: AbortSignal,
): Promise<T[]> {
  const keyOf = ({ login, isBot }: Author) => `${login} ${isBot}`;
  const authors = new Map(said.map(({ author }) => [keyOf(author), author]));
  const trusted = new Set<string>();
  for (const [key, author] of authors) if (await isTrusted(github, repo, author, settings, signal)) trusted.add(key);
  return said.filter(({ author }) => trusted.has(keyOf(author)));
}

/** The threads that trusted authors opened, without anyone else's replies. */
export async function trustedThreads(
  github: GitHub,
  repo: RepoRef,
  threads: ReviewThread[],
  settings: TrustSettings,
  signal?: AbortSignal,
): Promise<ReviewThread[]> {
  const all = threads.flatMap(({ comments }) => comments);
  const trusted = new Set(await onlyTrusted(github, repo, all, settings, signal));
  return threads
    .filter(({ comments: [opening] }) => opening && trusted.has(opening))
    .map((thread) => ({ ...thread, comments: thread.comments.filter((comment) => trusted.has(comment)) }));
}
