import * as z from "zod";
import type { Facts } from "../readiness/facts.ts";
import type { GitHub } from "./client.ts";
import { graphqlFault, outage } from "./fault.ts";
import { ruleError } from "./pull/rules.ts";
import { Query } from "./query.ts";
import { withRetries } from "./retry.ts";

const LONG_LIVED = [
  /^(main|master|trunk|dev|devel|develop|development|next|stable|canary|beta|integration|gh-pages)$/,
  /^(stage|staging|qa|uat|pre-?prod(uction)?|prod|production|live)$/,
  /^(releases?|stable|support|maint|maintenance|lts|env|environments?)(\/.+|[-_]v?\d[\w.-]*)?$/,
  // 1.x, v2, 3.4, 7-1-stable
  /^(v\d+|v?\d+(\.(\d+|x))+|\d+([.-]\d+)*-(stable|maintenance|lts))$/,
];

const FIELDS = `refUpdateRule{requiredApprovingReviewCount requiresCodeOwnerReviews viewerCanPush}
  branchProtectionRule{requiresApprovingReviews restrictsPushes lockBranch}
  rules(first:100){nodes{type}}`;

const Repository = z.object({
  defaultBranchRef: z.object({ name: z.string() }).nullable(),
  ref: z
    .object({
      refUpdateRule: z
        .object({
          requiredApprovingReviewCount: z.number().nullable(),
          requiresCodeOwnerReviews: z.boolean(),
          viewerCanPush: z.boolean(),
        })
        .nullable(),
      branchProtectionRule: z
        .object({ requiresApprovingReviews: z.boolean(), restrictsPushes: z.boolean(), lockBranch: z.boolean() })
        .nullable(),
      rules: z.object({ nodes: z.array(z.object({ type: z.string() })) }).nullable(),
    })
    .nullable(),
});

/** A name that teams usually give to a branch that outlives its pull requests. */
export function isLongLivedName(branch: string): boolean {
  return LONG_LIVED.some((pattern) => pattern.test(branch.toLowerCase()));
}

/**
 * Why the PR's head is a branch that others rely on, in words that follow "it is". Throws where the branch's rules
 * cannot be read.
 */
export async function whySharedBranch(
  github: GitHub,
  facts: Pick<Facts, "ref"> & { head: Pick<Facts["head"], "name" | "repository"> },
  signal?: AbortSignal,
): Promise<string | undefined> {
  const { name, repository: repo } = facts.head;
  if (isLongLivedName(name)) return "named like a long-lived branch";
  if (!repo) return undefined;

  const query = new Query();
  const fields = `defaultBranchRef{name} ref(qualifiedName:${query.bind("String!", `refs/heads/${name}`)}){${FIELDS}}`;
  const text = query.text(query.repository(repo, fields));
  const { defaultBranchRef, ref } = await withRetries(async () => {
    const { data, errors } = await github.partial(facts.ref.host, text, query.variables, { signal });
    // Only admins may read `branchProtectionRule`. Everyone else has `refUpdateRule`.
    const error = ruleError(errors.filter(({ path }) => !path?.includes("branchProtectionRule")));
    const found = Repository.safeParse(data.repository).data;
    if (error || !found) throw error ? graphqlFault(error) : outage("GitHub did not give the branch's rules");
    return found;
  }, signal);

  if (defaultBranchRef?.name === name) return "the default branch";
  const { refUpdateRule: onViewer, branchProtectionRule: classic, rules } = ref ?? {};
  const has = (...types: string[]) => rules?.nodes.some(({ type }) => types.includes(type));
  const needsReview = onViewer?.requiredApprovingReviewCount || onViewer?.requiresCodeOwnerReviews;
  if (has("PULL_REQUEST", "MERGE_QUEUE") || classic?.requiresApprovingReviews || needsReview) {
    return "protected by a rule that requires pull requests";
  }
  const isRestricted = classic?.restrictsPushes || classic?.lockBranch || onViewer?.viewerCanPush === false;
  return has("UPDATE", "LOCK_BRANCH") || isRestricted ? "protected by a rule that restricts updates" : undefined;
}
