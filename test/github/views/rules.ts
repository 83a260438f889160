import type { Repo } from "../repo.ts";
import { type Rules, requiredChecks } from "../rules.ts";
import type { View } from "./common.ts";

function classic(rules: Rules, pattern: string) {
  return {
    pattern,
    allowsDeletions: false,
    allowsForcePushes: false,
    requiredApprovingReviewCount: rules.approvals ?? null,
    requiredStatusCheckContexts: requiredChecks([rules]).map((check) => check.context),
    requiresCodeOwnerReviews: Boolean(rules.codeOwners),
    requiresConversationResolution: Boolean(rules.conversations),
    requiresLinearHistory: false,
  };
}

function forAdmin(rules: Rules, pattern: string): View {
  return {
    ...classic(rules, pattern),
    id: `BPR_${pattern}`,
    isAdminEnforced: Boolean(rules.enforceAdmins),
    dismissesStaleReviews: Boolean(rules.dismissStale),
    lockBranch: false,
    restrictsPushes: Boolean(rules.restrictUpdates),
    requireLastPushApproval: false,
    requiresDeployments: false,
    requiredDeploymentEnvironments: [],
    requiresApprovingReviews: Boolean(rules.approvals),
    requiresCommitSignatures: Boolean(rules.signatures),
    requiresStatusChecks: Boolean(rules.checks?.length),
    requiresStrictStatusChecks: Boolean(rules.strict),
    requiredStatusChecks: requiredChecks([rules]).map(({ context, app }) => {
      return { context, app: app ? { databaseId: app } : null };
    }),
  };
}

function ruleset(rules: Rules, index: number): View[] {
  const list: View[] = (rules.unmet ?? []).map((type) => ({ type }));
  if (rules.signatures) list.push({ type: "REQUIRED_SIGNATURES" });
  if (rules.restrictUpdates) list.push({ type: "UPDATE" });
  if (rules.mergeQueue) {
    const mergeMethod = rules.mergeQueue === true ? "MERGE" : rules.mergeQueue;
    list.push({ type: "MERGE_QUEUE", parameters: { __typename: "MergeQueueParameters", mergeMethod } });
  }
  if (rules.checks) {
    const parameters = {
      __typename: "RequiredStatusChecksParameters",
      strictRequiredStatusChecksPolicy: Boolean(rules.strict),
      requiredStatusChecks: requiredChecks([rules]).map(({ context, app }) => ({ context, integrationId: app })),
    };
    list.push({ type: "REQUIRED_STATUS_CHECKS", parameters });
  }
  if (rules.approvals !== undefined || rules.conversations || rules.codeOwners) {
    const parameters = {
      __typename: "PullRequestParameters",
      requiredApprovingReviewCount: rules.approvals ?? 0,
      requireCodeOwnerReview: Boolean(rules.codeOwners),
      requireLastPushApproval: false,
      dismissStaleReviewsOnPush: Boolean(rules.dismissStale),
      requiredReviewThreadResolution: Boolean(rules.conversations),
    };
    list.push({ type: "PULL_REQUEST", parameters });
  }
  const repositoryRuleset = { name: `Ruleset ${index + 1}`, enforcement: "ACTIVE" };
  return list.map((rule) => ({ id: `RR_${index}_${rule.type}`, repositoryRuleset, ...rule }));
}

/** Admins see classic protection whole, others see the part that binds them, and all see rulesets. */
export function rulesView(repo: Repo, branch: string, login: string): View {
  const all = repo.rulesFor(branch);
  const found = all.filter((rules) => rules.via === "classic");
  const rules: Rules | undefined = found.length > 0 ? Object.assign({}, ...found) : undefined;
  const isAdmin = repo.permission(login) === "ADMIN";
  const binding = rules && !rules.isHidden && (!isAdmin || rules.enforceAdmins) ? rules : undefined;
  return {
    branchProtectionRule: () => (rules && isAdmin ? forAdmin(rules, branch) : null),
    refUpdateRule: binding && {
      ...classic(binding, branch),
      requiresSignatures: Boolean(binding.signatures),
      viewerCanPush: repo.canWrite(login) && !binding.restrictUpdates,
    },
    rules: () => all.filter((it) => it.via !== "classic").flatMap(ruleset),
  };
}
