import type { GitHub } from "../github/client.ts";
import { type MergeResult, mergePull } from "../github/merge.ts";
import { type PrRef, prName } from "../pr.ts";
import { judgeChecks } from "../readiness/checks.ts";
import type { Reading } from "../readiness/status.ts";
import { blocksAutomated, type ReviewThread, readThreads, type Threads } from "../reviews/threads.ts";
import { readStatus } from "../status/read.ts";
import { messageOf, plural, shortOid } from "../text.ts";
import { audit } from "./audit.ts";
import { listThreads, notReady, unchecked } from "./messages.ts";

/** The automated policy: why `head` may not be merged unattended, if it may not. */
function automatedRefusal({ status, facts }: Reading, read: Threads, head: string): string | undefined {
  const blocked = `Merge blocked: ${prName(read.ref)}`;
  if (!facts || status.state !== "ready") return notReady(read.ref, status);
  if (facts.head.oid !== head || read.head !== head) return `${blocked} has moved on from ${shortOid(head)}.`;
  if (facts.reviewRequests?.length !== 0) return `${blocked} has a review request outstanding.`;
  if (judgeChecks(facts).checks.some((check) => check.state === "running")) return `${blocked} has a check running.`;
  if (read.below?.length) {
    return `${blocked} would also land ${read.below.map(prName).join(", ")}, below it in the stack. Merge those first.`;
  }
  const blocking = read.threads.filter(blocksAutomated);
  if (!blocking.length) return undefined;
  return `${blocked} has ${plural(blocking.length, "open Critical, Major or untagged thread")}.\n${listThreads(blocking)}`;
}

/** The merge of `watch --merge`: reads afresh, applies the automated gate, and merges `head` or nothing. */
export async function mergeAutomated(
  github: GitHub,
  { agentDir, ref, head }: { agentDir: string; ref: PrRef; head: string },
  signal?: AbortSignal,
): Promise<MergeResult> {
  const decide = (refusal?: string, threads?: ReviewThread[]) =>
    audit(agentDir, { gate: "automated", via: "watch --merge", ref, head, threads, refusal });
  let reading: Reading;
  let read: Threads;
  try {
    reading = await readStatus(github, ref, { signal });
    read = await readThreads(github, ref, { signal });
  } catch (error) {
    signal?.throwIfAborted();
    decide(unchecked(error));
    return { outcome: "blocked", text: unchecked(error) };
  }
  const open = read.threads.filter((thread) => !thread.isResolved);
  const refusal = automatedRefusal(reading, read, head);
  decide(refusal, open);
  if (refusal) return { outcome: "blocked", text: refusal };
  try {
    const result = await mergePull(github, { ref: read.ref, head, isStacked: Boolean(read.below) }, signal);
    if (!open.length || result.outcome === "blocked" || result.outcome === "refused") return result;
    const passed = `It passed ${plural(open.length, "open Minor or Nitpick thread")}:\n${listThreads(open)}`;
    return { ...result, text: `${result.text} ${passed}` };
  } catch (error) {
    signal?.throwIfAborted();
    return { outcome: "blocked", text: `Not merged. ${messageOf(error)}` };
  }
}
