import { setTimeout as sleep } from "node:timers/promises";
import * as z from "zod";
import { type PrRef, prName } from "../pr.ts";
import { messageOf, oneLine, shortOid } from "../text.ts";
import type { GitHub } from "./client.ts";
import { isCloud } from "./connection.ts";
import { GitHubFault } from "./fault.ts";
import { Query } from "./query.ts";
import { withRetries } from "./retry.ts";

export const MERGE_METHODS = ["squash", "merge", "rebase"] as const;
export type MergeMethod = (typeof MERGE_METHODS)[number];

export interface MergeResult {
  /** "blocked" means that no merge was sent, and "refused" that GitHub did not carry it out. */
  outcome: "merged" | "queued" | "blocked" | "refused";
  text: string;
}

export interface MergeRequest {
  ref: PrRef;
  /** GitHub merges this commit or nothing. */
  head: string;
  isStacked: boolean;
  method?: MergeMethod;
  /** Merges directly where the base has a queue. */
  admin?: boolean;
}

const STACK_POLLS = 120;
const Linear = z.object({ requiresLinearHistory: z.boolean() }).nullish().catch(null);
const Rule = z.object({
  type: z.string(),
  parameters: z.object({ allowedMergeMethods: z.array(z.string()).nullish() }).nullish(),
});
const Base = z.object({
  refUpdateRule: Linear,
  branchProtectionRule: Linear,
  rules: z.object({ nodes: z.array(Rule) }).catch({ nodes: [] }),
});
const Repository = z.object({
  squash: z.boolean(),
  merge: z.boolean(),
  rebase: z.boolean(),
  viewerDefaultMergeMethod: z.string(),
  pullRequest: z.object({
    id: z.string(),
    state: z.string(),
    isMergeQueueEnabled: z.boolean(),
    isInMergeQueue: z.boolean(),
    baseRef: Base.nullish(),
  }),
});
type Repository = z.infer<typeof Repository>;

const StackMerge = z.object({
  status: z.string(),
  details: z.object({ message: z.string().optional(), uuid: z.string().optional() }).optional(),
});

export async function readMergeSettings(github: GitHub, ref: PrRef, signal?: AbortSignal): Promise<Repository> {
  const query = new Query();
  const methods = isCloud(ref.host) ? "parameters{...on PullRequestParameters{allowedMergeMethods}}" : "";
  const fields = `squash:squashMergeAllowed merge:mergeCommitAllowed rebase:rebaseMergeAllowed viewerDefaultMergeMethod
    pullRequest(number:${query.bind("Int!", ref.number)}){id state isMergeQueueEnabled isInMergeQueue baseRef{
      refUpdateRule{requiresLinearHistory} branchProtectionRule{requiresLinearHistory}
      rules(first:100){nodes{type ${methods}}}}}`;
  const text = query.text(query.repository(ref, fields));
  // An unreadable rule is no fault here: at worst a method is tried that GitHub then refuses.
  const { data, errors } = await withRetries(() => github.partial(ref.host, text, query.variables, { signal }), signal);
  const repository = Repository.safeParse(data.repository).data;
  if (!repository) throw new Error(`The merge settings could not be read: ${oneLine(errors[0]?.message ?? "no data")}`);
  return repository;
}

/** The user's usual method first. */
function allowedMethods(repository: Repository): MergeMethod[] {
  const base = repository.pullRequest.baseRef;
  const rules = base?.rules.nodes ?? [];
  const isLinear =
    base?.refUpdateRule?.requiresLinearHistory ||
    base?.branchProtectionRule?.requiresLinearHistory ||
    rules.some((rule) => rule.type === "REQUIRED_LINEAR_HISTORY");
  const isUsual = (method: MergeMethod) => Number(method.toUpperCase() === repository.viewerDefaultMergeMethod);
  return MERGE_METHODS.filter((method) => repository[method] && !(isLinear && method === "merge"))
    .filter((method) =>
      rules.every((rule) => rule.parameters?.allowedMergeMethods?.includes(method.toUpperCase()) ?? true),
    )
    .sort((a, b) => isUsual(b) - isUsual(a));
}

async function mergeStack(github: GitHub, request: MergeRequest, signal?: AbortSignal): Promise<"merged" | "queued"> {
  const { host, ...pull } = request.ref;
  const path = "/repos/{owner}/{repo}/pulls/{number}/merge-async";
  const body = { sha: request.head, merge_method: request.method, merge_action: "default" };
  let result = await github.rest(host, `PUT ${path}`, { ...pull, ...body }, StackMerge, { signal });
  const uuid = result.details?.uuid;
  for (let polls = 0; result.status === "pending" && polls < STACK_POLLS; polls++) {
    await sleep(1000, undefined, { signal });
    result = await github.rest(host, `GET ${path}/{uuid}`, { ...pull, uuid }, StackMerge, { signal });
  }
  if (result.status === "failed") throw new GitHubFault("refused", oneLine(result.details?.message ?? "It failed."));
  return result.status === "merged" ? "merged" : "queued";
}

async function send(
  github: GitHub,
  request: MergeRequest,
  { id, queue }: { id: string; queue: boolean },
  signal?: AbortSignal,
): Promise<"merged" | "queued"> {
  if (request.isStacked) return mergeStack(github, request, signal);
  const input = { pullRequestId: id, expectedHeadOid: request.head };
  const { host } = request.ref;
  if (queue) {
    const mutation = "mutation($input:EnqueuePullRequestInput!){enqueuePullRequest(input:$input){clientMutationId}}";
    await github.graphql(host, mutation, { input }, z.object({ enqueuePullRequest: z.object({}) }), { signal });
    return "queued";
  }
  const mutation = "mutation($input:MergePullRequestInput!){mergePullRequest(input:$input){pullRequest{merged}}}";
  const merged = z.object({ mergePullRequest: z.object({ pullRequest: z.object({ merged: z.literal(true) }) }) });
  const variables = { input: { ...input, mergeMethod: request.method?.toUpperCase() } };
  await github.graphql(host, mutation, variables, merged, { signal });
  return "merged";
}

/** Asks GitHub to merge, with no gate of ours, and reports what it did. Throws only before anything is sent. */
export async function mergePull(github: GitHub, request: MergeRequest, signal?: AbortSignal): Promise<MergeResult> {
  const { ref, head } = request;
  const repository = await readMergeSettings(github, ref, signal);
  const { id, isMergeQueueEnabled } = repository.pullRequest;
  const queue = isMergeQueueEnabled && !request.admin;
  const allowed = allowedMethods(repository);
  const method = request.method ?? allowed[0];
  // A queue merges by its own method.
  if (!queue && !(method && allowed.includes(method))) {
    const choice = allowed.map((name) => `--${name}`).join(" or ") || "none";
    return { outcome: "blocked", text: `${prName(ref)} cannot be merged by that method. Its base allows: ${choice}.` };
  }
  const texts = {
    merged: `Merged ${prName(ref)} at ${shortOid(head)} (${method}).`,
    queued: `Queued ${prName(ref)} at ${shortOid(head)}. It is not merged yet: GitHub merges it in its turn.`,
  };
  try {
    const outcome = await send(github, { ...request, method: queue ? undefined : method }, { id, queue }, signal);
    return { outcome, text: texts[outcome] };
  } catch (error) {
    signal?.throwIfAborted();
    if (!(error instanceof GitHubFault) || error.kind !== "outage") {
      return { outcome: "refused", text: `GitHub refused to merge ${prName(ref)}: ${messageOf(error)}` };
    }
    // A merge whose reply was lost may still have happened.
    const now = (await readMergeSettings(github, ref, signal).catch(() => undefined))?.pullRequest;
    if (now?.state === "MERGED") return { outcome: "merged", text: texts.merged };
    if (now?.isInMergeQueue) return { outcome: "queued", text: texts.queued };
    return { outcome: "refused", text: `GitHub did not confirm the merge of ${prName(ref)}. ${error.message}` };
  }
}
