import type { GitHub } from "../github/client.ts";
import { type MergeMethod, type MergeResult, mergePull } from "../github/merge.ts";
import { prName } from "../pr.ts";
import { judgeChecks } from "../readiness/checks.ts";
import type { Facts } from "../readiness/facts.ts";
import type { Reading } from "../readiness/status.ts";
import { blocksAutomated, type ReviewThread, readThreads, type Threads } from "../reviews/threads.ts";
import { messageOf, plural, shortOid } from "../text.ts";
import { audit } from "./audit.ts";
import { listThreads, notReady, unchecked } from "./messages.ts";

export interface AutomatedMerge {
  agentDir: string;
  /** Made just now, and found free of holds. Its head is merged, or nothing. */
  reading: Reading & { facts: Facts };
  method?: MergeMethod;
  /** Puts a head back in the merge queue, although it failed there. */
  again?: boolean;
}

/** Why the head may not be merged unattended, if it may not. */
function automatedRefusal({ reading: { status, facts }, again }: AutomatedMerge, read: Threads): string | undefined {
  const blocked = `Merge blocked: ${prName(read.ref)}`;
  const failedOnlyInQueue =
    status.openItems.map(({ id }) => id).join() === "ci_failing" &&
    judgeChecks(facts).checks.every(({ counts, state, inQueue }) => !counts || inQueue || state === "passing");
  if (status.state !== "ready" && !(again && failedOnlyInQueue)) return notReady(read.ref, status);
  if (read.head !== facts.head.oid) return `${blocked} has moved on from ${shortOid(facts.head.oid)}.`;
  if (read.below?.length) {
    return `${blocked} would also land ${read.below.map(prName).join(", ")}, below it in the stack. Merge those first.`;
  }
  const blocking = read.threads.filter(blocksAutomated);
  if (!blocking.length) return undefined;
  return `${blocked} has ${plural(blocking.length, "open Critical, Major or untagged thread")}.\n${listThreads(blocking)}`;
}

/** A watch's merge: reads the threads afresh, applies the automated gate, and merges. */
export async function mergeAutomated(
  github: GitHub,
  request: AutomatedMerge,
  signal?: AbortSignal,
): Promise<MergeResult> {
  const { agentDir, method, reading } = request;
  const [ref, head] = [reading.facts.ref, reading.facts.head.oid];
  const decide = (refusal?: string, threads?: ReviewThread[]) =>
    audit(agentDir, { gate: "automated", via: "watch --merge", ref, head, threads, refusal });
  let read: Threads;
  try {
    read = await readThreads(github, ref, { signal });
  } catch (error) {
    signal?.throwIfAborted();
    decide(unchecked(error));
    return { outcome: "blocked", text: unchecked(error) };
  }
  const open = read.threads.filter((thread) => !thread.isResolved);
  const refusal = automatedRefusal(request, read);
  decide(refusal, open);
  if (refusal) return { outcome: "blocked", text: refusal };
  try {
    const result = await mergePull(github, { ref: read.ref, head, method, isStacked: Boolean(read.below) }, signal);
    if (!open.length || result.outcome === "blocked" || result.outcome === "refused") return result;
    const passed = `It passed ${plural(open.length, "open Minor or Nitpick thread")}:\n${listThreads(open)}`;
    return { ...result, text: `${result.text} ${passed}` };
  } catch (error) {
    signal?.throwIfAborted();
    return { outcome: "blocked", text: `Not merged. ${messageOf(error)}` };
  }
}
