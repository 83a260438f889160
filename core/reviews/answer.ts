import * as z from "zod";
import type { GitHub } from "../github/client.ts";
import { prName } from "../pr.ts";
import { messageOf, oneLine, shortOid } from "../text.ts";
import { commitsSince, type PullCommit, type Reviews } from "./read.ts";
import { placeOf, postReply, type Raised, type ReviewThread, resolveThread, signed } from "./threads.ts";

const MAX_REPLY = 8000;
const MIN_REASON = 15;

/** Matches an answer that leaves the code as it is. */
export const DECLINED = /^Leaving this as it is: /m;

export interface Answer {
  body?: string;
  /** A commit on the PR that has the fix. */
  commit?: string;
  /** Why the code stays as it is. */
  reason?: string;
  resolve: boolean;
}

/** Whether one of `answers` says that one of `commits` has the fix. */
export function fixNamedIn(answers: { body: string }[], commits: PullCommit[]): boolean {
  const named = answers.flatMap(({ body }) => [...body.matchAll(/^Fixed (?:in|by) `?(?:\S+\/)?([0-9a-f]{7,40})\b/gim)]);
  return named.some(([, prefix = ""]) => commits.some(({ oid }) => oid.startsWith(prefix.toLowerCase())));
}

function fixingCommit({ ref, commits }: Reviews, subject: { raised: Raised }, given: string): string {
  const commit = given.length >= 7 && commits.find(({ oid }) => oid.startsWith(given.toLowerCase()));
  if (!commit) {
    throw new Error(
      `"${oneLine(given, 50)}" is not the SHA of a commit on ${prName(ref)}. Push the fix first, and pass at least 7 characters of its SHA. Nothing was posted.`,
    );
  }
  if (commitsSince(commits, subject).includes(commit)) return commit.oid;
  const why = commit.hasOwnChanges ? "was there when the reviewer wrote this" : "is a merge or an empty commit";
  throw new Error(
    `${shortOid(commit.oid)} ${why}, so it is not the fix. Pass the commit that you pushed to fix it, or the \`reason\` why the code stays as it is. Nothing was posted.`,
  );
}

/** The words to post. Throws if the answer lacks its grounds. */
function textOf(reviews: Reviews, subject: { raised: Raised }, { resolve, body, commit, reason }: Answer): string {
  if (!resolve && !body && !commit && !reason) throw new Error("A reply needs a `body`.");
  if (resolve && !commit && (reason?.length ?? 0) < MIN_REASON) {
    throw new Error(
      "To resolve it, pass the pushed `commit` that fixes it, or a `reason`: a sentence that tells the reviewer why the code stays as it is. Nothing was posted.",
    );
  }
  if (`${body}${reason}`.length > MAX_REPLY) throw new Error(`Keep a reply under ${MAX_REPLY} characters.`);
  const fixed = commit && `Fixed in ${fixingCommit(reviews, subject, commit)}.`;
  return [fixed, reason && (fixed ? reason : `Leaving this as it is: ${reason}`), body].filter(Boolean).join("\n\n");
}

/**
 * Replies to one thread, and resolves it if that is asked and allowed: in a repair, only a bot's thread is resolved.
 * Says what happened, or throws the reason.
 */
export async function answerThread(
  github: GitHub,
  reviews: Reviews,
  { thread, inRepair, ...answer }: Answer & { thread: ReviewThread; inRepair: boolean },
  signal?: AbortSignal,
): Promise<string> {
  const { host } = reviews.ref;
  const place = placeOf(thread);
  if (answer.resolve && thread.isResolved) return `The thread at ${place} is already resolved. Nothing was posted.`;
  if (thread.isPending) throw new Error("That thread is in the user's unsubmitted review. Only they can submit it.");
  const text = textOf(reviews, thread, answer);

  // A second try, after a failure to resolve, does not say the same thing twice.
  const last = thread.comments.at(-1);
  if (!last?.isOurs || last.body !== signed(text)) {
    const { isPending, url } = await postReply(github, host, { id: thread.id, text }, { signal });
    if (isPending) {
      throw new Error(
        `The reply landed in the user's unsubmitted review (${url}), where nobody else sees it. The thread stays open. Ask the user to submit or delete that review.`,
      );
    }
  }
  if (!answer.resolve) return `Replied to the thread at ${place}.`;
  if (inRepair && !thread.author.isBot) {
    return `Replied to the thread at ${place}. It stays open: during a repair, a person's thread is theirs to resolve.`;
  }
  await resolveThread(github, host, thread.id, { signal }).catch((error) => {
    throw new Error(`The reply is posted, but the thread stays open. ${messageOf(error)}`);
  });
  return `Replied to the thread at ${place}, and resolved it.`;
}

/** Answers what has no thread, a finding or a review, in a comment on the PR that names it. */
export async function answerInComment(
  github: GitHub,
  reviews: Reviews,
  { subject, ...answer }: Answer & { subject: { id: string; title: string; url: string; raised: Raised } },
  signal?: AbortSignal,
): Promise<void> {
  const { id, title, url } = subject;
  // As code, a bot's title can neither link nor mention anyone.
  const body = signed(`> \`${title.replaceAll("`", "")}\` ([${id}](${url}))\n\n${textOf(reviews, subject, answer)}`);
  if (reviews.posts.some((post) => post.isOurs && post.body === body)) return;
  const mutation =
    "mutation($id:ID!,$body:String!){added:addComment(input:{subjectId:$id,body:$body}){clientMutationId}}";
  await github.graphql(reviews.ref.host, mutation, { id: reviews.id, body }, z.object({ added: z.object({}) }), {
    signal,
  });
}
