import { oneLine, shortOid } from "../text.ts";
import type { Judged } from "./checks.ts";
import { canMerge, type Facts, type Gap, openThreads } from "./facts.ts";

const KNOWN = {
  state: ["OPEN"],
  mergeable: ["MERGEABLE", "CONFLICTING", "UNKNOWN"],
  mergeStateStatus: ["CLEAN", "UNSTABLE", "HAS_HOOKS", "BEHIND", "BLOCKED", "DIRTY", "UNKNOWN", "DRAFT"],
  reviewDecision: ["APPROVED", "CHANGES_REQUESTED", "REVIEW_REQUIRED", null],
};
const REVIEW_STATES = ["APPROVED", "CHANGES_REQUESTED", "COMMENTED", "DISMISSED", "PENDING"];

/** GitHub still shows an earlier commit, with that commit's checks. */
export function headLags({ head }: Facts): boolean {
  return head.tip !== undefined && head.tip !== head.oid;
}

function newValues(facts: Facts, { checks }: Judged): string[] {
  const fields = Object.keys(KNOWN) as (keyof typeof KNOWN)[];
  return [
    ...fields
      .filter((field) => !KNOWN[field].some((value) => value === facts[field]))
      .map((field) => `${field} ${facts[field]}`),
    ...checks
      .filter((check) => check.counts && check.state === "unknown")
      .map((check) => `${check.result} for the check ${check.name}`),
    ...(facts.reviews ?? [])
      .filter(({ state }) => !REVIEW_STATES.includes(state))
      .map(({ state }) => `the review state ${state}`),
  ].sort();
}

function isUnsettled({ mergeable, mergeStateStatus, isDraft, queue }: Facts): boolean {
  // A queued PR can read UNKNOWN for as long as it waits.
  if (queue.state || mergeable === "CONFLICTING" || mergeStateStatus === "DIRTY") return false;
  return mergeable === "UNKNOWN" || mergeStateStatus === "UNKNOWN" || (mergeStateStatus === "DRAFT" && !isDraft);
}

/** Every reason not to trust a verdict on an open PR. */
export function doubtsOf(facts: Facts, judged: Judged): Gap[] {
  const { rules, head } = facts;
  const gaps = facts.gaps.toSorted((a, b) => a.message.localeCompare(b.message));
  const [unknown] = newValues(facts, judged);
  if (unknown) {
    const message = `GitHub reports ${oneLine(unknown)}, a value that this version does not know. Update pi-merge-ready, or check the PR on GitHub.`;
    gaps.push({ kind: "refused", message });
  }
  if (headLags(facts)) {
    const message = `The PR's head (${shortOid(head.oid)}) lags its branch (${shortOid(head.tip ?? "")}). Try again in a moment; if it lasts, push again.`;
    gaps.push({ kind: "unsettled", message });
  } else if (isUnsettled(facts)) {
    gaps.push({ kind: "unsettled", message: "GitHub is still computing mergeability. Try again in a moment." });
  }
  // The queue also "removes" a PR by merging it, a moment before the PR reads MERGED.
  if (/^(already_)?merged?$/i.test(facts.queue.ejection?.reason ?? "")) {
    gaps.push({ kind: "unsettled", message: "The merge queue is merging it. Try again in a moment." });
  }
  if (rules.gap && canMerge(facts) && facts.mayBypass) {
    const message = `You may bypass the base's rules, and whether the PR meets them is unknown. ${rules.gap.message}`;
    gaps.push({ ...rules.gap, message });
  } else if (rules.gap && !rules.conversations && openThreads(facts).length) {
    const message = `A review thread is open, and whether the base's rules require resolving it is unknown. ${rules.gap.message}`;
    gaps.push({ ...rules.gap, message });
  }
  return gaps;
}
