import type { GitHub } from "../github/client.ts";
import type { RepoRef } from "../pr.ts";
import { type Facts, openThreads } from "../readiness/facts.ts";
import type { Settings } from "../settings.ts";
import { type Author, blocksAutomated, type ReviewThread, readThreads } from "./threads.ts";
import { isTrusted } from "./trust.ts";

/** The threads that trusted authors opened, without anyone else's replies. */
export async function trustedThreads(
  github: GitHub,
  repo: RepoRef,
  threads: ReviewThread[],
  settings: Pick<Settings, "trustedBots">,
  signal?: AbortSignal,
): Promise<ReviewThread[]> {
  const keyOf = ({ login, isBot }: Author) => `${login} ${isBot}`;
  const authors = new Map(threads.flatMap(({ comments }) => comments.map(({ author }) => [keyOf(author), author])));
  const trusted = new Set<string>();
  for (const [key, author] of authors) if (await isTrusted(github, repo, author, settings, signal)) trusted.add(key);
  const byTrusted = ({ author }: { author: Author }) => trusted.has(keyOf(author));
  return threads.filter(byTrusted).map((thread) => ({ ...thread, comments: thread.comments.filter(byTrusted) }));
}

/** What `watch --reviews` hands to the agent: open Critical, Major and untagged threads that await our answer. */
export async function threadsToWork(
  github: GitHub,
  facts: Facts,
  settings: Pick<Settings, "trustedBots">,
  signal?: AbortSignal,
): Promise<ReviewThread[]> {
  if (!openThreads(facts).length) return [];
  const { threads } = await readThreads(github, facts.ref, { signal });
  const loud = threads.filter((thread) => blocksAutomated(thread) && !thread.isPending);
  const trusted = await trustedThreads(github, facts.ref, loud, settings, signal);
  return trusted.filter((thread) => !thread.comments.at(-1)?.isOurs);
}
