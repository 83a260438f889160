import * as z from "zod";
import { mergeAutomated } from "../gate/automated.ts";
import type { GitHub } from "../github/client.ts";
import { orFault } from "../github/fault.ts";
import type { Facts } from "../readiness/facts.ts";
import { oneLine, shortOid } from "../text.ts";
import { rerunFailed } from "./rerun.ts";
import type { Store } from "./store.ts";

// The steps that need no model. Each is counted before it is sent, so that a crash cannot repeat it.

export interface Scene {
  github: GitHub;
  agentDir: string;
  store: Store;
  facts: Facts;
  signal: AbortSignal;
}

export async function updateBranch({ github, store, facts, signal }: Scene): Promise<void> {
  const { updates } = store.record.counts;
  const request = { head: facts.head.oid, at: Date.now() };
  store.count({ updates: [...updates, request] });
  const { host, owner, repo, number } = facts.ref;
  const params = { owner, repo, number, expected_head_sha: request.head };
  try {
    await github.rest(host, "PUT /repos/{owner}/{repo}/pulls/{number}/update-branch", params, z.unknown(), { signal });
    store.log({
      kind: "action",
      text: `Asked GitHub to merge ${oneLine(facts.base.name)} into ${shortOid(request.head)}`,
    });
  } catch (error) {
    const fault = orFault(error);
    const isRefusal = fault.kind === "refused" || fault.kind === "not_found";
    // The expected head makes a second request harmless, so one that got no answer is given back.
    store.count({ updates: isRefusal ? [...updates, { ...request, refused: fault.message }] : updates });
    if (!isRefusal) throw fault;
    store.log({ kind: "action", text: `The branch update was refused. ${fault.message}` });
  }
}

export async function rerunJobs({ github, agentDir, store, facts, signal }: Scene): Promise<void> {
  const names = await rerunFailed(github, agentDir, facts, signal);
  store.log({ kind: "action", text: `Re-ran ${oneLine(names.join(", "))}` });
}

/** Returns what the automated gate said, and whether it held the merge back. */
export async function merge({
  github,
  agentDir,
  store,
  facts,
  signal,
}: Scene): Promise<{ text: string; blocked: boolean }> {
  const { merges } = store.record.counts;
  const request = { head: facts.head.oid, at: Date.now() };
  store.count({ merges: [...merges, request] });
  const { outcome, text } = await mergeAutomated(github, { agentDir, ref: facts.ref, head: request.head }, signal);
  if (outcome === "blocked") store.count({ merges });
  if (outcome === "refused") store.count({ merges: [...merges, { ...request, refused: text }] });
  return { text, blocked: outcome === "blocked" };
}
