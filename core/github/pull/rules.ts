import * as z from "zod";
import type { Gap, Rules } from "../../readiness/facts.ts";

import type { GraphqlError } from "../fault.ts";

const count = z.number().nullable();
// -1 is how a requirement says "from any app".
const pin = (appId?: number | null) => (appId && appId > 0 ? appId : undefined);
const when = (applies: boolean, words: string) => (applies ? [words] : []);

const OnViewer = z
  .object({
    requiredStatusCheckContexts: z.array(z.string()).nullable(),
    requiredApprovingReviewCount: count,
    requiresCodeOwnerReviews: z.boolean(),
    requiresConversationResolution: z.boolean(),
    requiresSignatures: z.boolean(),
    viewerCanPush: z.boolean(),
  })
  .transform((rule): Partial<Rules>[] => [
    {
      checks: rule.requiredStatusCheckContexts?.map((name) => ({ name })),
      approvals: rule.requiredApprovingReviewCount ?? 0,
      codeOwners: rule.requiresCodeOwnerReviews,
      conversations: rule.requiresConversationResolution,
      signatures: rule.requiresSignatures,
      others: [
        ...when(!rule.viewerCanPush, "you may not push to the base"),
        "branch protection that only an admin can read (up-to-date branch, last-push approval, deployments, a lock)",
      ],
    },
  ]);

const Classic = z
  .object({
    requiresStatusChecks: z.boolean(),
    requiresStrictStatusChecks: z.boolean(),
    requiredStatusChecks: z
      .array(z.object({ context: z.string(), app: z.object({ databaseId: count }).nullable() }))
      .nullable(),
    requiresApprovingReviews: z.boolean(),
    requiredApprovingReviewCount: count,
    requiresCodeOwnerReviews: z.boolean(),
    requireLastPushApproval: z.boolean(),
    requiresConversationResolution: z.boolean(),
    requiresCommitSignatures: z.boolean(),
    requiresDeployments: z.boolean(),
    lockBranch: z.boolean(),
    restrictsPushes: z.boolean(),
  })
  .transform((rule): Partial<Rules>[] => {
    // The list and the strict flag keep their values while status checks are switched off.
    const checks = (rule.requiresStatusChecks && rule.requiredStatusChecks) || [];
    return [
      {
        checks: checks.map(({ context, app }) => ({ name: context, appId: pin(app?.databaseId) })),
        strict: rule.requiresStrictStatusChecks && checks.length > 0,
        approvals: (rule.requiresApprovingReviews && rule.requiredApprovingReviewCount) || 0,
        codeOwners: rule.requiresCodeOwnerReviews,
        lastPushApproval: rule.requireLastPushApproval,
        conversations: rule.requiresConversationResolution,
        signatures: rule.requiresCommitSignatures,
        others: [
          ...when(rule.requiresDeployments, "required deployments"),
          ...when(rule.lockBranch, "the base is locked"),
          ...when(rule.restrictsPushes, "restricted pushes"),
        ],
      },
    ];
  });

const ReviewRule = z
  .object({
    requiredApprovingReviewCount: z.number(),
    requireCodeOwnerReview: z.boolean(),
    requireLastPushApproval: z.boolean(),
    requiredReviewThreadResolution: z.boolean(),
  })
  .transform((rule) => ({
    approvals: rule.requiredApprovingReviewCount,
    codeOwners: rule.requireCodeOwnerReview,
    lastPushApproval: rule.requireLastPushApproval,
    conversations: rule.requiredReviewThreadResolution,
  }));

const ChecksRule = z
  .object({
    strictRequiredStatusChecksPolicy: z.boolean(),
    requiredStatusChecks: z.array(z.object({ context: z.string(), integrationId: count })),
  })
  .transform((rule) => ({
    checks: rule.requiredStatusChecks.map(({ context, integrationId }) => ({
      name: context,
      appId: pin(integrationId),
    })),
    strict: rule.strictRequiredStatusChecksPolicy && rule.requiredStatusChecks.length > 0,
  }));

const PLAIN_RULES: Record<string, Partial<Rules>> = {
  REQUIRED_REVIEW_THREAD_RESOLUTION: { conversations: true },
  REQUIRED_SIGNATURES: { signatures: true },
  UPDATE: { others: ["restricted updates"] },
  WORKFLOWS: { others: ["required workflows"] },
  CREATION: {},
  DELETION: {},
  NON_FAST_FORWARD: {},
};

const Rule = z.union([
  z.object({ type: z.literal("PULL_REQUEST"), parameters: ReviewRule }).transform((rule) => rule.parameters),
  z.object({ type: z.literal("REQUIRED_STATUS_CHECKS"), parameters: ChecksRule }).transform((rule) => rule.parameters),
  // New types keep arriving. Each is kept by its name, as a possible cause of a block.
  z
    .object({
      type: z.string().regex(/^(?!PULL_REQUEST$|REQUIRED_STATUS_CHECKS$)[A-Z_]+$/),
      parameters: z.strictObject({}).nullable(),
    })
    .transform(
      ({ type }) => PLAIN_RULES[type] ?? { others: [`the rule "${type.toLowerCase().replaceAll("_", " ")}"`] },
    ),
]);

const CUT_SHORT: Gap = { kind: "refused", message: "The base has more than 100 rules. Check the PR on GitHub." };

const UNREAD: Gap = { kind: "outage", message: "GitHub did not give the base's rules. Try again in a moment." };

const Rulesets = z
  .object({ pageInfo: z.object({ hasNextPage: z.boolean() }), nodes: z.array(z.unknown()) })
  .transform(({ nodes, pageInfo }): Partial<Rules>[] => [
    ...nodes.map((node) => Rule.safeParse(node).data ?? { gap: UNREAD }),
    { gap: pageInfo.hasNextPage ? CUT_SHORT : undefined },
  ]);

const SOURCES = { refUpdateRule: OnViewer, branchProtectionRule: Classic, rules: Rulesets };

/** The first error that hides a rule. Private repositories on the free plan can have none, and say so with an error. */
export function ruleError(errors: GraphqlError[]): GraphqlError | undefined {
  return errors.find(({ message }) => !/Upgrade to GitHub Pro/i.test(message));
}

/**
 * A custom role can bypass classic protection, which only an admin can read whole. GitHub may then say CLEAN over a rule
 * that is hidden, so the strictest that it could be is assumed.
 */
function assumedForBypasser(sources: Record<string, unknown>): Partial<Rules> {
  if (sources.branchProtectionRule) return {};
  const [onViewer] = OnViewer.safeParse(sources.refUpdateRule).data ?? [];
  // Protection that does not bind the viewer is hidden altogether, also where a ruleset is in view beside it.
  return onViewer ? { strict: Boolean(onViewer.checks?.length) } : { strict: true, conversations: true };
}

/** Joins the three sources on a ref. One that is null requires nothing, unless `gap` says that an error made it so. */
export function toRules(ref: unknown, gap: Gap | undefined, bypassesWithoutAdmin: boolean): Rules {
  const sources = z.record(z.string(), z.unknown()).safeParse(ref).data ?? {};
  const parts = Object.entries(SOURCES).flatMap(([name, schema]): Partial<Rules>[] =>
    sources[name] === null ? [] : (schema.safeParse(sources[name]).data ?? [{ gap: UNREAD }]),
  );
  if (bypassesWithoutAdmin && !gap && !parts.some((part) => part.gap)) parts.push(assumedForBypasser(sources));
  const any = (key: keyof Rules) => parts.some((part) => part[key]);
  const checks = parts.flatMap((part) => part.checks ?? []);
  return {
    // `refUpdateRule` repeats a pinned requirement without its app.
    checks: checks.filter((check) => check.appId || !checks.some((other) => other.name === check.name && other.appId)),
    strict: any("strict"),
    approvals: Math.max(0, ...parts.map((part) => part.approvals ?? 0)),
    codeOwners: any("codeOwners"),
    lastPushApproval: any("lastPushApproval"),
    conversations: any("conversations"),
    signatures: any("signatures"),
    others: [...new Set(parts.flatMap((part) => part.others ?? []))].sort(),
    gap: gap ?? parts.find((part) => part.gap)?.gap,
  };
}
