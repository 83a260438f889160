import type { GitHub } from "../github/client.ts";
import { readCommits } from "../github/landing.ts";
import { type PrRef, prName } from "../pr.ts";
import { messageOf, oneLine } from "../text.ts";
import { placeOf, postReply, type ReviewThread, resolveThread } from "./threads.ts";

const MAX_REPLY = 8000;
const MIN_REASON = 15;

export interface Answer {
  thread: ReviewThread;
  body?: string;
  /** A commit on the PR that fixes the thread. */
  commit?: string;
  /** Why the code stays as it is. */
  reason?: string;
  resolve: boolean;
  /** Unattended, only a bot's thread is resolved. */
  inRepair: boolean;
}

async function commitOn(github: GitHub, ref: PrRef, given: string, signal?: AbortSignal): Promise<string> {
  const prefix = given.toLowerCase();
  const oid = prefix.length >= 7 && (await readCommits(github, ref, { signal })).find((it) => it.startsWith(prefix));
  if (oid) return oid;
  throw new Error(
    `"${oneLine(given, 50)}" is not the SHA of a commit on ${prName(ref)}. Push the fix first, and pass at least 7 characters of its SHA. Nothing was posted.`,
  );
}

function requireGrounds({ resolve, body, commit, reason }: Answer): void {
  if (!resolve && !body && !commit && !reason) throw new Error("A reply needs a `body`.");
  if (resolve && !commit && (reason?.length ?? 0) < MIN_REASON) {
    throw new Error(
      "To resolve a thread, pass the pushed `commit` that fixes it, or a `reason`: a sentence that tells the reviewer why the code stays as it is. Nothing was posted.",
    );
  }
  if (`${body}${reason}`.length > MAX_REPLY) throw new Error(`Keep a reply under ${MAX_REPLY} characters.`);
}

/** Replies to one thread, and resolves it if that is asked and allowed. Says what happened, or throws the reason. */
export async function answerThread(github: GitHub, ref: PrRef, answer: Answer, signal?: AbortSignal): Promise<string> {
  const { thread, body, commit, reason } = answer;
  const place = placeOf(thread);
  if (answer.resolve && thread.isResolved) return `The thread at ${place} is already resolved. Nothing was posted.`;
  if (thread.isPending) throw new Error("That thread is in the user's unsubmitted review. Only they can submit it.");
  requireGrounds(answer);
  const fixed = commit && `Fixed in ${await commitOn(github, ref, commit, signal)}.`;
  const text = [fixed, reason && (fixed ? reason : `Leaving this as it is: ${reason}`), body]
    .filter(Boolean)
    .join("\n\n");

  // A second try, after a failure to resolve, does not say the same thing twice.
  const last = thread.comments.at(-1);
  if (!last?.isOurs || !last.body.startsWith(`${text}\n\n<sub>`)) {
    const { isPending, url } = await postReply(github, ref.host, { id: thread.id, text }, { signal });
    if (isPending) {
      throw new Error(
        `The reply landed in the user's unsubmitted review (${url}), where nobody else sees it. The thread stays open. Ask the user to submit or delete that review.`,
      );
    }
  }
  if (!answer.resolve) return `Replied to the thread at ${place}.`;
  if (answer.inRepair && !thread.author.isBot) {
    return `Replied to the thread at ${place}. It stays open: during a repair, a person's thread is theirs to resolve.`;
  }
  await resolveThread(github, ref.host, thread.id, { signal }).catch((error) => {
    throw new Error(`The reply is posted, but the thread stays open. ${messageOf(error)}`);
  });
  return `Replied to the thread at ${place}, and resolved it.`;
}
