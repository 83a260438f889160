import type * as z from "zod";
import { splitSlug } from "../../pr.ts";
import { stateOf } from "../../readiness/checks.ts";
import { type Ejection, type Facts, failedInQueue, type Gap, isTemporary } from "../../readiness/facts.ts";
import { oneLine } from "../../text.ts";
import { type GraphqlError, gapOf, graphqlFault, orFault, outage } from "../fault.ts";
import { allChecks, allReviews, allThreads, commitAt, linkOf, type Source } from "./pages.ts";
import { ruleError, toRules } from "./rules.ts";
import { BaseTip, LastCommit, LastRemoval, matters, Repository, Reviews, Threads } from "./schema.ts";

const PARTS = ["baseRef", "commits", "reviewThreads", "latestOpinionatedReviews", "timelineItems"] as const;
type Part = (typeof PARTS)[number];

/** Facts, with the branch whose rules apply where that is not the PR's own base. */
export type Decoded = Facts & { stackBase?: string; bypassesWithoutAdmin: boolean };

const canWrite = (permission?: string | null) => ["ADMIN", "MAINTAIN", "WRITE"].includes(permission ?? "");

export function rulesGap(errors: GraphqlError[]): Gap | undefined {
  const error = ruleError(errors);
  return error && gapOf(graphqlFault(error));
}

/**
 * One repository's part of a reply as facts, with any further pages fetched. Null means that the repository is
 * visible and has no such PR. Throws where not even the PR's own fields can be trusted.
 */
export async function decode(
  source: Source,
  data: unknown,
  errors: GraphqlError[],
  { openers, previous }: { openers: boolean; previous: Facts[] },
): Promise<Decoded | null> {
  const repository = Repository.safeParse(data).data;
  if (!repository) {
    if (errors.length === 1 && errors[0]?.type === "NOT_FOUND" && errors[0].path?.at(-1) === "pullRequest") return null;
    throw errors[0] ? graphqlFault(errors[0]) : outage("GitHub's reply lacks part of the pull request");
  }
  const pull = repository.pullRequest;
  const errorsIn = (part?: Part) =>
    errors.filter(({ path }) => PARTS.find((name) => name === path?.[2]) === part).filter(matters);
  const gaps = errorsIn().map((error) => gapOf(graphqlFault(error)));
  const tip = BaseTip.safeParse(pull.baseRef).data?.target;
  const own = ownFacts(source, repository, tip?.oid);
  const unreadRules = rulesGap(errorsIn("baseRef").filter(({ path }) => path?.[3] !== "target"));
  const facts: Decoded = {
    ...own,
    rules: toRules(pull.baseRef, unreadRules, own.bypassesWithoutAdmin),
    expectsChecks: true,
    gaps,
  };
  if (pull.state !== "OPEN") return facts;

  async function read<Wire, T>(part: Part, noun: string, schema: z.ZodType<Wire>, rest: (wire: Wire) => Promise<T>) {
    try {
      const wire = schema.safeParse(pull[part]).data;
      const error = wire !== undefined ? errorsIn(part)[0] : errors.find(({ path }) => path?.[2] === part);
      if (error) throw graphqlFault(error);
      if (wire === undefined) throw outage("GitHub left some out, which can mean that the token may not read them");
      return await rest(wire);
    } catch (error) {
      const gap = gapOf(orFault(error));
      gaps.push({ ...gap, message: `The ${noun} could not be read. ${gap.message}` });
    }
  }

  const before = previous.find(({ id }) => id === pull.id)?.queue.ejection;
  const mayBeEjected = pull.isMergeQueueEnabled && !pull.mergeQueueEntry;
  [facts.checks, facts.threads, facts.reviews, facts.queue.ejection] = await Promise.all([
    read("commits", "checks", LastCommit, async ({ nodes: [{ commit: last }] }) => {
      // Commits are listed as they joined the PR, so after a change of base the last need not be the head.
      const commit = last.oid === pull.headRefOid ? last : await commitAt(source, pull.headRefOid);
      if (!commit) throw outage("GitHub has not yet caught up with the last push");
      const parents = [...(commit.parents?.nodes ?? []), ...(pull.firstCommit?.nodes[0]?.commit.parents.nodes ?? [])];
      // Most branches that are up to date show it here, which saves the request for the distance.
      if (parents.some(({ oid }) => oid === tip?.oid)) facts.behindBy = 0;
      const earlier = [tip, ...(commit.parents?.nodes.slice(0, 1) ?? [undefined])];
      const unread = errors.some(({ path }) => path?.includes("parents") || path?.includes("target"));
      facts.expectsChecks = unread || earlier.some((other) => !other || other.statusCheckRollup);
      return allChecks(source, commit);
    }),
    read("reviewThreads", "review threads", Threads, (first) => allThreads(source, first, openers)),
    read("latestOpinionatedReviews", "reviews", Reviews, (first) => allReviews(source, first)),
    mayBeEjected
      ? read("timelineItems", "merge queue's history", LastRemoval, async (removal) =>
          removal ? withGroupChecks(source, toEjection(removal), before) : undefined,
        )
      : undefined,
  ]);
  return facts;
}

function toEjection({ reason, createdAt, beforeCommit }: NonNullable<z.infer<typeof LastRemoval>>): Ejection {
  const byHand = /manual/i.test(reason ?? "");
  return { reason: oneLine(reason ?? "none given"), byHand, at: Date.parse(createdAt), commit: beforeCommit?.oid };
}

/** The queue runs checks on a commit of its own. Where they are gone or hidden, the ejection stands without them. */
async function withGroupChecks(source: Source, ejection: Ejection, before?: Ejection): Promise<Ejection> {
  if (!ejection.commit || !failedInQueue(ejection)) return ejection;
  const known = before?.commit === ejection.commit ? before.checks : undefined;
  // A job's log can be read only once the job has ended.
  if (known?.suites.every(({ run, result }) => !run || stateOf(result) !== "running"))
    return { ...ejection, checks: known };
  try {
    const commit = await commitAt(source, ejection.commit);
    return { ...ejection, checks: commit && (await allChecks(source, commit)) };
  } catch (error) {
    if (isTemporary(orFault(error))) throw error;
    return ejection;
  }
}

function ownFacts(
  { ref }: Source,
  repository: Repository,
  tip?: string,
): Omit<Decoded, "rules" | "expectsChecks" | "gaps"> {
  const { pullRequest: pull, viewerPermission } = repository;
  const { id, state, isDraft, updatedAt, mergeable, mergeStateStatus, reviewDecision, headRepository: fork } = pull;
  return {
    ...{ id, state, isDraft, updatedAt, mergeable, mergeStateStatus, reviewDecision },
    ref: { ...ref, ...splitSlug(repository.nameWithOwner) },
    title: oneLine(pull.title, 256),
    url: linkOf(pull.url) ?? "",
    author: {
      login: pull.author?.login,
      isBot: pull.author?.__typename === "Bot",
      isViewer: pull.viewerDidAuthor,
      association: pull.authorAssociation,
    },
    head: {
      name: pull.headRefName,
      oid: pull.headRefOid,
      tip: pull.headRef?.target.oid,
      repository: fork ? splitSlug(fork.nameWithOwner) : undefined,
      viewerCanPush:
        Boolean(fork) && (canWrite(fork?.viewerPermission) || (pull.maintainerCanModify && canWrite(viewerPermission))),
    },
    base: {
      name: pull.baseRefName,
      tip,
      isDefault: pull.baseRefName === repository.defaultBranchRef?.name,
      isArchived: repository.isArchived,
      viewerCanPush: canWrite(viewerPermission),
    },
    stackBase: pull.stack?.baseRefName === pull.baseRefName ? undefined : pull.stack?.baseRefName,
    queue: { enabled: pull.isMergeQueueEnabled, ...pull.mergeQueueEntry },
    mayBypass: pull.viewerCanMergeAsAdmin && !pull.potentialMergeCommit?.statusCheckRollup,
    bypassesWithoutAdmin: pull.viewerCanMergeAsAdmin && viewerPermission !== "ADMIN",
    autoMerge: Boolean(pull.autoMergeRequest),
    reviewRequests: pull.reviewRequests?.nodes.map(({ asCodeOwner, requestedReviewer: reviewer }) => ({
      asCodeOwner,
      name: reviewer?.login,
      isTeam: Boolean(reviewer?.__typename?.endsWith("Team")),
    })),
  };
}
