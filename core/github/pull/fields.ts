import type { PrRef } from "../../pr.ts";
import { isCloud } from "../connection.ts";
import { PAGE_INFO } from "../paging.ts";
import type { Query } from "../query.ts";

const PAGE = `totalCount ${PAGE_INFO}`;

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

/** The last thing that happened to the PR, of those that make or end an ejection from the merge queue. */
export const LAST_EVENT = `timelineItems(last:1,itemTypes:[PULL_REQUEST_COMMIT,HEAD_REF_FORCE_PUSHED_EVENT,
  BASE_REF_CHANGED_EVENT,REMOVED_FROM_MERGE_QUEUE_EVENT]){
  nodes{__typename ...on RemovedFromMergeQueueEvent{reason createdAt beforeCommit{oid}}}}`;

// Each of these takes `range` as a connection's paging arguments.
export const FIRST_PAGE = "first:100";

export function threadsField(range: string, openers: boolean): string {
  return `reviewThreads(${range}){${PAGE}
    nodes{id isResolved isOutdated path line originalLine ${openers ? OPENER : ""}}}`;
}

export function reviewsField(range: string): string {
  return `latestOpinionatedReviews(${range},writersOnly:true){${PAGE} nodes{state url author{login}}}`;
}

export function suitesField(range: string, host: string): string {
  // GitHub Enterprise Server may lack the field.
  const attempt = isCloud(host) ? "runAttempt" : "";
  return `checkSuites(${range}){${PAGE}
    nodes{databaseId status conclusion workflowRun{databaseId url event ${attempt} workflow{databaseId name}}}}`;
}

export function rollupField(range: string, number: string): string {
  const required = `isRequired(pullRequestNumber:${number})`;
  return `statusCheckRollup{contexts(${range}){${PAGE} nodes{__typename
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
  // Asking GitHub Enterprise Server for stacks would cost each new process a rejected request.
  const stack = isCloud(ref.host) ? STACK : "";
  return query.repository(
    ref,
    `nameWithOwner isArchived viewerPermission defaultBranchRef{name} pullRequest(number:${number}){
      id number url title state isDraft updatedAt mergeable mergeStateStatus reviewDecision ${stack}
      author{__typename login} authorAssociation viewerDidAuthor maintainerCanModify
      headRefName headRefOid headRef{target{oid}} headRepository{nameWithOwner viewerPermission}
      baseRefName baseRef{target{oid ...on Commit{statusCheckRollup{state}}} ${depth.rulesets ? RULES : CLASSIC}}
      isMergeQueueEnabled mergeQueueEntry{state position} autoMergeRequest{enabledAt}
      ${LAST_EVENT} viewerCanMergeAsAdmin potentialMergeCommit{statusCheckRollup{state}}
      reviewRequests(first:100){nodes{asCodeOwner requestedReviewer{__typename ...on Actor{login}}}}
      ${reviewsField(FIRST_PAGE)} ${threadsField(FIRST_PAGE, depth.openers)}
      firstCommit:commits(first:1){nodes{commit{parents(first:1){nodes{oid}}}}}
      commits(last:1){nodes{commit{oid parents(first:2){nodes{oid statusCheckRollup{state}}}
        ${suitesField(FIRST_PAGE, ref.host)} ${rollupField(FIRST_PAGE, number)}}}}}`,
  );
}
