import { oneLine, plural } from "../text.ts";
import { type Check, type Judged, needsApproval } from "./checks.ts";
import { canMerge, type Facts, openThreads } from "./facts.ts";
import type { Detail, OpenItem } from "./status.ts";

// Each item is worked out on its own, because BLOCKED and BEHIND hide each other.

// Always in the same order, whichever way GitHub listed the rows.
const sorted = (details: Detail[]) =>
  details.toSorted((a, b) => `${a.label} ${a.url}`.localeCompare(`${b.label} ${b.url}`, "en", { numeric: true }));

const words = (value: string) => oneLine(value, 40).toLowerCase().replaceAll("_", " ");

export function checkDetail(check: Check): Detail {
  const plain = ["FAILURE", "ERROR", "IN_PROGRESS", "PENDING", "SUCCESS"].includes(check.result);
  const why =
    check.result === "MISSING"
      ? "required, never reported"
      : needsApproval(check)
        ? "awaiting approval"
        : words(check.result);
  const notes = [...(plain ? [] : [why]), ...(check.inQueue ? ["in the merge queue"] : [])].join(", ");
  return { label: oneLine(check.name, 120) + (notes && ` (${notes})`), status: check.state, url: check.url };
}

export function conflicts(facts: Facts): OpenItem | undefined {
  if (facts.mergeable !== "CONFLICTING" && facts.mergeStateStatus !== "DIRTY") return;
  return { id: "merge_conflicts", summary: "Merge conflicts detected" };
}

export function outOfDate({ mergeStateStatus, rules, behindBy, base, queue }: Facts): OpenItem | undefined {
  // BLOCKED hides BEHIND, and so does CLEAN for a viewer who may bypass. A merge queue brings its PRs up to date itself.
  const hidden = mergeStateStatus !== "DIRTY" && rules.strict && behindBy && !queue.enabled;
  if (queue.state || (mergeStateStatus !== "BEHIND" && !hidden)) return;
  const details = behindBy ? [{ label: `${plural(behindBy, "commit")} behind ${oneLine(base.name)}` }] : undefined;
  return { id: "branch_out_of_date", summary: "Branch is out of date with base", details };
}

export function draft({ isDraft }: Facts): OpenItem | undefined {
  return isDraft ? { id: "draft", summary: "Pull request is still a draft" } : undefined;
}

export function ciFailing({ checks, required }: Judged): OpenItem | undefined {
  const failing = checks.filter((check) => check.counts && check.state === "failing");
  if (!failing.length) return;
  const onHead = required ? "Required checks are failing" : "Checks are failing";
  const summary = failing.every((check) => check.inQueue) ? "Checks failed in the merge queue" : onHead;
  return { id: "ci_failing", summary, details: failing.map(checkDetail) };
}

const GRACE_MS = 120_000;

/** Just after a push GitHub can say CLEAN, exactly as it does where there is no CI. */
export function awaitsFirstCheck(facts: Facts, { checks, required }: Judged, now: number): boolean {
  const isRecent = now - Date.parse(facts.updatedAt) < GRACE_MS;
  return (
    isRecent && Boolean(facts.checks) && !checks.some((check) => check.counts) && (facts.expectsChecks || required)
  );
}

export function ciRunning(facts: Facts, judged: Judged, now: number): OpenItem | undefined {
  const { state, position } = facts.queue;
  if (state) {
    const details = [{ label: `Position ${position} in the merge queue (${words(state)})`, status: "running" }];
    return { id: "ci_running", summary: "Waiting in the merge queue", details };
  }
  const details = judged.checks.filter((check) => check.counts && check.state === "running").map(checkDetail);
  if (awaitsFirstCheck(facts, judged, now))
    details.push({
      label: `No ${judged.required ? "required " : ""}check has reported since the push`,
      status: "running",
    });
  return details.length ? { id: "ci_running", summary: "Checks are still running", details } : undefined;
}

export function changesRequested({ reviews = [], reviewDecision }: Facts): OpenItem | undefined {
  const details = reviews
    .filter((review) => review.state === "CHANGES_REQUESTED")
    .map(({ login = "ghost", url }) => ({ label: `@${oneLine(login)}`, url }));
  if (!details.length && reviewDecision !== "CHANGES_REQUESTED") return;
  return { id: "changes_requested", summary: "Changes requested by a reviewer", details: sorted(details) };
}

export function unresolved(facts: Facts): OpenItem | undefined {
  const details = openThreads(facts).map(({ path, line, isOutdated, url }) => ({
    label: `${path}${line ? `:${line}` : ""}${isOutdated ? " (outdated)" : ""}`,
    url,
  }));
  if (!details.length || !facts.rules.conversations) return;
  const summary = plural(details.length, "unresolved review conversation");
  return { id: "unresolved_conversations", summary, details: sorted(details) };
}

export function reviewPending(facts: Facts): OpenItem | undefined {
  const { reviewDecision, reviews, reviewRequests = [], rules } = facts;
  const approvals = reviews?.filter((review) => review.state === "APPROVED").length;
  const lacking = approvals !== undefined && approvals < rules.approvals;
  // Requests stay listed after one owner's approval, so they mean something only while the rules are unmet.
  const isUnmet = !canMerge(facts) || (facts.mayBypass && !approvals);
  const ownerAwaited = rules.codeOwners && isUnmet && reviewRequests.some((request) => request.asCodeOwner);
  // A null decision means neither "approved" nor "no review needed".
  const inferred = reviewDecision === null && !changesRequested(facts) && (lacking || ownerAwaited);
  if (reviewDecision !== "REVIEW_REQUIRED" && !inferred) return;

  const details = sorted(
    reviewRequests.map(({ name, isTeam, asCodeOwner }) => ({
      label: `${name ? `@${oneLine(name)}` : isTeam ? "a team" : "a reviewer"}${asCodeOwner ? " (code owner)" : ""}`,
    })),
  );
  if (lacking) details.push({ label: `${approvals} of ${plural(rules.approvals, "required approval")}` });
  else if (rules.lastPushApproval) details.push({ label: "Someone other than the last pusher must approve" });
  return { id: "review_pending", summary: "Required review is still pending", details };
}

/** A block that no other item explains. */
export function blocked({ base, rules, queue: { ejection }, mergeStateStatus }: Facts): OpenItem | undefined {
  if (base.isArchived) return { id: "merge_blocked", summary: "The repository is archived" };
  // A PR that the queue dropped reads CLEAN.
  if (ejection && !ejection.byHand) {
    const details = [{ label: `GitHub's reason: ${ejection.reason}. Push a fix, or queue it again.` }];
    return { id: "merge_blocked", summary: "Dropped from the merge queue", details };
  }
  if (mergeStateStatus !== "BLOCKED") return;
  // GitHub never names the rule that failed, so these are only candidates.
  const candidates = [
    ...(rules.signatures ? ["signed commits are required, and one may lack a valid signature"] : []),
    ...(rules.lastPushApproval ? ["someone other than the last pusher must approve"] : []),
    ...(rules.codeOwners ? ["a code owner's review"] : []),
    ...rules.others,
    ...(rules.gap ? ["a rule that could not be read"] : []),
  ];
  if (!candidates.length)
    candidates.push("a review on another PR with the same head, or a rule hidden from this token");
  const details = candidates.map((cause) => ({ label: `Possible cause: ${cause}` }));
  return { id: "merge_blocked", summary: "GitHub blocks the merge", details };
}
