import * as z from "zod";
import { canMerge, type Facts, type Gap, openThreads } from "../../readiness/facts.ts";
import { oneLine } from "../../text.ts";
import type { GitHub } from "../client.ts";
import { gapOf, orFault, outage } from "../fault.ts";
import { Query } from "../query.ts";
import { type Decoded, rulesGap } from "./decode.ts";
import { OPENER, RULES } from "./fields.ts";
import { linkOf } from "./pages.ts";
import { toRules } from "./rules.ts";
import { Opener } from "./schema.ts";

/** A fact that the first request leaves out, because it is costly or needs the first answer. */
interface Extra {
  fields(query: Query): string;
  apply(data: unknown, gap?: Gap): void;
}

/** Fills in what each PR still lacks, in as few requests as it can. `previous` saves asking for the same thing again. */
export async function addExtras(
  github: GitHub,
  pulls: Decoded[],
  previous: Facts[],
  signal?: AbortSignal,
): Promise<void> {
  const open = pulls.filter((facts) => facts.state === "OPEN");
  const host = open[0]?.ref.host ?? "";
  const each = (extra: (facts: Decoded, before?: Facts) => Extra[]) =>
    open.flatMap((facts) =>
      extra(
        facts,
        previous.find(({ id }) => id === facts.id),
      ),
    );
  await ask(github, host, each(stackRules), signal);
  await Promise.all([
    ask(github, host, [...each(distance), ...each(openers)], signal),
    // Without the read:org scope, naming a team fails the whole query.
    ask(github, host, each(teams), signal),
  ]);
}

async function ask(github: GitHub, host: string, extras: Extra[], signal?: AbortSignal): Promise<void> {
  if (!extras.length) return;
  const query = new Query();
  const text = query.text(extras.map((extra, index) => `e${index}:${extra.fields(query)}`).join(" "));
  try {
    const { data, errors } = await github.partial(host, text, query.variables, { signal });
    for (const [index, extra] of extras.entries()) {
      extra.apply(data[`e${index}`], rulesGap(errors.filter(({ path }) => !path || path[0] === `e${index}`)));
    }
  } catch (error) {
    const gap = gapOf(orFault(error));
    for (const extra of extras) extra.apply(undefined, gap);
  }
}

const StackBase = z.object({ ref: z.unknown() });

/** A PR in a native stack is judged by the rules of the stack's base, not its own. */
function stackRules(facts: Decoded): Extra[] {
  if (!facts.stackBase) return [];
  return [
    {
      fields: (query) =>
        query.repository(
          facts.ref,
          `ref(qualifiedName:${query.bind("String!", `refs/heads/${facts.stackBase}`)}){${RULES}}`,
        ),
      apply(data, gap) {
        facts.rules = toRules(StackBase.safeParse(data).data?.ref, gap, facts.bypassesWithoutAdmin);
      },
    },
  ];
}

const Distance = z.object({
  pullRequest: z.object({ baseRef: z.object({ compare: z.object({ behindBy: z.int() }) }) }),
});

/** BLOCKED and a bypasser's CLEAN both hide BEHIND, so the distance is needed wherever the base is strict. */
function distance(facts: Facts, before?: Facts): Extra[] {
  const { head, base, ref, mergeStateStatus, rules, queue } = facts;
  const mayHide = rules.strict && !queue.enabled && !["DIRTY", "UNKNOWN"].includes(mergeStateStatus);
  if (mergeStateStatus !== "BEHIND" && !mayHide) return [];
  if (base.tip && before?.head.oid === head.oid && before.base.tip === base.tip) facts.behindBy ??= before.behindBy;
  if (facts.behindBy !== undefined) return [];
  // A fork's branch is OWNER:BRANCH, which cannot name a deleted fork or one that the base's owner has.
  const { owner, repo } = head.repository ?? {};
  const name =
    owner && owner !== ref.owner ? `${owner}:${head.name}` : repo === ref.repo && head.tip ? head.name : head.oid;
  return [
    {
      fields: (query) => query.pullRequest(ref, `baseRef{compare(headRef:${query.bind("String!", name)}){behindBy}}`),
      apply(data, gap = gapOf(outage("GitHub did not compare the branches"))) {
        facts.behindBy = Distance.safeParse(data).data?.pullRequest.baseRef.compare.behindBy;
        if (facts.behindBy !== undefined || !canMerge(facts)) return;
        facts.gaps.push({ ...gap, message: `Whether the branch is up to date could not be read. ${gap.message}` });
      },
    },
  ];
}

const Openers = z.array(z.object({ comments: Opener }).nullable());

/** A submitted comment's link never changes, so each is asked for once. */
function openers(facts: Facts, before?: Facts): Extra[] {
  const links = new Map(before?.threads?.filter((thread) => !thread.isPending).map(({ id, url }) => [id, url]));
  for (const thread of openThreads(facts)) thread.url ??= links.get(thread.id);
  const threads = openThreads(facts)
    .filter((thread) => !thread.url)
    .slice(0, 100);
  if (!threads.length) return [];
  const ids = threads.map(({ id }) => id);
  return [
    {
      fields: (query) => `nodes(ids:${query.bind("[ID!]!", ids)}){...on PullRequestReviewThread{${OPENER}}}`,
      apply(data) {
        const nodes = Openers.safeParse(data).data ?? [];
        for (const [index, thread] of threads.entries()) {
          const opener = nodes[index]?.comments?.nodes[0];
          Object.assign(thread, { url: linkOf(opener?.url), isPending: opener?.state === "PENDING" });
        }
      },
    },
  ];
}

const Team = z.object({ requestedReviewer: z.object({ combinedSlug: z.string().optional() }).nullable() });
const Teams = z.object({ pullRequest: z.object({ reviewRequests: z.object({ nodes: z.array(Team) }) }) });

function teams(facts: Facts, before?: Facts): Extra[] {
  const requests = facts.reviewRequests ?? [];
  if (canMerge(facts) || !requests.some((request) => request.isTeam)) return [];
  if (before?.updatedAt === facts.updatedAt && !canMerge(before) && before.reviewRequests?.length === requests.length) {
    facts.reviewRequests = before.reviewRequests;
    return [];
  }
  return [
    {
      fields: (query) =>
        query.pullRequest(
          facts.ref,
          "reviewRequests(first:100){nodes{requestedReviewer{__typename ...on Team{combinedSlug}}}}",
        ),
      apply(data) {
        const nodes = Teams.safeParse(data).data?.pullRequest.reviewRequests.nodes ?? [];
        const names = nodes.flatMap((node) => node.requestedReviewer?.combinedSlug ?? []);
        for (const [index, team] of requests.filter((request) => request.isTeam).entries()) {
          team.name = names[index] && oneLine(names[index]);
        }
      },
    },
  ];
}
