import type { PrRef } from "../../pr.ts";
import { isCloud } from "../login.ts";
import type { Query } from "../query.ts";

const PAGE = "totalCount pageInfo{hasNextPage endCursor}";

export const OPENER = "comments(first:1){nodes{url state}}";

// GitHub hides `branchProtectionRule` from non-admins and may hide `refUpdateRule` from admins. Neither has rulesets.
const CLASSIC = `
  refUpdateRule{requiredStatusCheckContexts requiredApprovingReviewCount requiresCodeOwnerReviews
    requiresConversationResolution requiresSignatures viewerCanPush}
  branchProtectionRule{requiresStatusChecks requiresStrictStatusChecks requiredStatusChecks{context app{databaseId}}
    requiresApprovingReviews requiredApprovingReviewCount requiresCodeOwnerReviews requireLastPushApproval
    requiresConversationResolution requiresCommitSignatures requiresDeployments lockBranch restrictsPushes}`;

const RULESETS = `
  rules(first:100){pageInfo{hasNextPage} nodes{type parameters{
    ...on PullRequestParameters{requiredApprovingReviewCount requireCodeOwnerReview requireLastPushApproval
      requiredReviewThreadResolution}
    ...on RequiredStatusChecksParameters{strictRequiredStatusChecksPolicy requiredStatusChecks{context integrationId}}}}}`;

export const STACK = "stack{baseRefName}";

export const RULES: string = CLASSIC + RULESETS;

// Each of these takes `after` as "" or as ",after:$cursor".

export function threadsField(after: string, openers: boolean): string {
  return `reviewThreads(first:100${after}){${PAGE}
    nodes{id isResolved isOutdated path line originalLine ${openers ? OPENER : ""}}}`;
}

export function reviewsField(after: string): string {
  return `latestOpinionatedReviews(first:100,writersOnly:true${after}){${PAGE} nodes{state url author{login}}}`;
}

export function suitesField(after: string): string {
  return `checkSuites(first:100${after}){${PAGE}
    nodes{databaseId status conclusion workflowRun{databaseId url event workflow{databaseId name}}}}`;
}

export function rollupField(after: string, number: string): string {
  const required = `isRequired(pullRequestNumber:${number})`;
  return `statusCheckRollup{contexts(first:100${after}){${PAGE} nodes{__typename
    ...on StatusContext{context state targetUrl description creator{login} ${required}}
    ...on CheckRun{databaseId name status conclusion detailsUrl title checkSuite{databaseId app{databaseId}} ${required}}}}}`;
}

export interface Depth {
  /** Each thread's opening comment. It adds a point per PR, so a batch fetches it later for new open threads only. */
  openers: boolean;
  /** A rule type in preview has been seen to fail a whole query. */
  rulesets: boolean;
}

export function pullFields(query: Query, ref: PrRef, depth: Depth): string {
  const number = query.bind("Int!", ref.number);
  // One unknown field rejects a whole query, and GitHub Enterprise Server has no stacks.
  const stack = isCloud(ref.host) ? STACK : "";
  return query.repository(
    ref,
    `nameWithOwner isArchived viewerPermission defaultBranchRef{name} pullRequest(number:${number}){
      id number url title state isDraft updatedAt mergeable mergeStateStatus reviewDecision ${stack}
      author{__typename login} authorAssociation viewerDidAuthor maintainerCanModify
      headRefName headRefOid headRef{target{oid}} headRepository{nameWithOwner viewerPermission}
      baseRefName baseRef{target{oid ...on Commit{statusCheckRollup{state}}} ${depth.rulesets ? RULES : CLASSIC}}
      isMergeQueueEnabled mergeQueueEntry{state position} autoMergeRequest{enabledAt}
      timelineItems(last:1,itemTypes:[PULL_REQUEST_COMMIT,HEAD_REF_FORCE_PUSHED_EVENT,REMOVED_FROM_MERGE_QUEUE_EVENT]){
        nodes{...on RemovedFromMergeQueueEvent{reason}}}
      reviewRequests(first:100){nodes{asCodeOwner requestedReviewer{__typename ...on Actor{login}}}}
      ${reviewsField("")} ${threadsField("", depth.openers)}
      commits(last:1){nodes{commit{oid parents(first:1){nodes{statusCheckRollup{state}}}
        ${suitesField("")} ${rollupField("", number)}}}}}`,
  );
}
