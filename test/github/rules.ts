import { isPassing } from "./commit.ts";
import type { Pull, Review } from "./pull.ts";
import type { MergeMethod } from "./repo.ts";

/** One source of rules for a branch. A branch may have several, and the strictest value wins. */
export type Rules = {
  via?: "classic" | "ruleset";
  /** A name, or a pattern such as `release/*`. By default the default branch. */
  branch?: string;
  checks?: (string | { context: string; app: number })[];
  strict?: boolean;
  approvals?: number;
  codeOwners?: boolean;
  conversations?: boolean;
  signatures?: boolean;
  dismissStale?: boolean;
  /** True merges by a merge commit. */
  mergeQueue?: boolean | MergeMethod;
  /** Only those who may bypass the rules can push to the branch, or update it. */
  restrictUpdates?: boolean;
  /** Admins cannot bypass these rules. */
  enforceAdmins?: boolean;
  /** Logins that may bypass these rules without being admins. */
  bypassers?: string[];
  /** Classic protection that `refUpdateRule` leaves out, as it may for one on whom it is not enforced. */
  isHidden?: boolean;
  /** Ruleset rule types that are never satisfied, such as REQUIRED_DEPLOYMENTS. */
  unmet?: string[];
};

export function requiredChecks(rules: Rules[]): { context: string; app?: number }[] {
  return rules.flatMap(({ checks = [] }) => checks.map((it) => (typeof it === "string" ? { context: it } : it)));
}

export const has = (pull: Pull, rule: keyof Rules) => pull.rules.some((rules) => rules[rule]);

export function opinions(pull: Pull, writersOnly: boolean): Review[] {
  const opinionated = pull.reviews.filter(({ state }) =>
    ["APPROVED", "CHANGES_REQUESTED", "DISMISSED"].includes(state),
  );
  return [...new Map(opinionated.map((review) => [review.author, review])).values()].filter(
    ({ state, author }) => state !== "DISMISSED" && (!writersOnly || pull.repo.canWrite(author)),
  );
}

export function reviewDecision(pull: Pull): string | null {
  const needed = Math.max(0, ...pull.rules.map((rules) => rules.approvals ?? 0));
  if (needed === 0) return null;
  const states = opinions(pull, true).map((review) => review.state);
  if (states.includes("CHANGES_REQUESTED")) return "CHANGES_REQUESTED";
  return states.length >= needed && !awaitsOwner(pull) ? "APPROVED" : "REVIEW_REQUIRED";
}

function awaitsOwner(pull: Pull): boolean {
  return has(pull, "codeOwners") && pull.reviewRequests.some((request) => request.asCodeOwner);
}

function checksPass(pull: Pull): boolean {
  const results = pull.head.results();
  return requiredChecks(pull.rules).every(({ context, app }) => {
    const rows = results.filter((row) => row.name === context && (app === undefined || row.app === app));
    return rows.length > 0 && rows.every((row) => isPassing(row.state));
  });
}

function isHeld(pull: Pull): boolean {
  return (
    (reviewDecision(pull) ?? "APPROVED") !== "APPROVED" ||
    awaitsOwner(pull) ||
    (has(pull, "conversations") && pull.threads.some((thread) => !thread.resolved)) ||
    (has(pull, "signatures") && pull.commits.some((commit) => !commit.signed)) ||
    pull.rules.some((rules) => rules.unmet?.length || rules.restrictUpdates)
  );
}

/** BLOCKED and BEHIND hide each other, as on GitHub: a review hides BEHIND, and BEHIND hides a failed check. */
export function mergeStateStatus(pull: Pull): string {
  if (pull.state !== "OPEN") return "UNKNOWN";
  if (pull.conflicts) return "DIRTY";
  if (isHeld(pull)) return "BLOCKED";
  if (pull.behindBy > 0 && pull.rules.some((rules) => rules.strict && rules.checks?.length)) return "BEHIND";
  if (!checksPass(pull)) return "BLOCKED";
  return pull.head.results().every((row) => isPassing(row.state)) ? "CLEAN" : "UNSTABLE";
}

export function canMerge(pull: Pull): boolean {
  return ["CLEAN", "UNSTABLE", "HAS_HOOKS"].includes(pull.override.mergeStateStatus ?? mergeStateStatus(pull));
}

export function canBypass(pull: Pull, login: string): boolean {
  if (pull.rules.some((rules) => rules.bypassers?.includes(login))) return true;
  return pull.repo.permission(login) === "ADMIN" && !has(pull, "enforceAdmins");
}
