import type { GitHub } from "../github/client.ts";
import { type MergeMethod, type MergeResult, mergePull } from "../github/merge.ts";
import { type PrRef, prName } from "../pr.ts";
import { ignoringEjection } from "../readiness/classify.ts";
import { readThreads } from "../reviews/threads.ts";
import { loadSettings } from "../settings.ts";
import { readStatus } from "../status/read.ts";
import { messageOf } from "../text.ts";
import { allow, Blocked, block, type Gate, requireResolved } from "./check.ts";
import { aboutFindings, IN_REPAIR, notReady } from "./messages.ts";

export interface DeliberateMerge {
  agentDir: string;
  ref: PrRef;
  method?: MergeMethod;
  /** Merges a PR that is not ready, where GitHub lets the user. It does not pass an open thread. */
  admin?: boolean;
  /** The commit that the user was looking at. Any other is not merged. */
  head?: string;
  /** For the audit log, where it is not the slash command. */
  via?: string;
  onPage?: boolean;
}

async function merge(gate: Gate, request: DeliberateMerge): Promise<MergeResult> {
  const { agentDir, ref: asked, method, admin } = request;
  const { github, signal } = gate;
  if (github.env.MERGE_READY_REPAIR) throw block(gate, IN_REPAIR, { ref: asked });
  const reading = await readStatus(github, asked, { signal });
  const [status, facts] = [ignoringEjection(reading), reading.facts];
  const { ref, head, below, findings } = loadSettings(agentDir).settings.mergeGate
    ? await requireResolved(gate, asked)
    : { ...(await readThreads(github, asked, { signal })), findings: [] };
  const isEnded = status.pr !== null && status.pr.lifecycle !== "open";
  if (isEnded || (!admin && status.state !== "ready")) throw block(gate, notReady(ref, status), { ref, head });
  if ((facts && facts.head.oid !== head) || (request.head ?? head) !== head) {
    throw block(gate, `Merge blocked: ${prName(ref)} got a push while it was checked. Look at it again.`, {
      ref,
      head,
    });
  }
  for (const lower of admin ? [] : (below ?? [])) {
    const own = ignoringEjection(await readStatus(github, lower, { signal }));
    if (own.state !== "ready") throw block(gate, notReady(lower, own), { ref, head });
  }
  allow(gate, { ref, head });
  const result = await mergePull(github, { ref, head, isStacked: Boolean(below), method, admin }, signal);
  return gate.onPage ? result : { ...result, text: result.text + aboutFindings(findings) };
}

/** A person's merge: the deliberate gate, then a merge pinned to the head that was checked. */
export async function mergeDeliberately(
  github: GitHub,
  request: DeliberateMerge,
  signal?: AbortSignal,
): Promise<MergeResult> {
  const { agentDir, onPage, via = "/merge-ready merge" } = request;
  try {
    return await merge({ github, agentDir, via, onPage, signal }, request);
  } catch (error) {
    signal?.throwIfAborted();
    return { outcome: "blocked", text: error instanceof Blocked ? error.message : `Not merged. ${messageOf(error)}` };
  }
}
