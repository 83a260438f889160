import * as z from "zod";
import { isLongLivedName, whySharedBranch } from "../github/branches.ts";
import type { GitHub } from "../github/client.ts";
import { outage } from "../github/fault.ts";
import { Query } from "../github/query.ts";
import type { Facts } from "../readiness/facts.ts";
import type { Settings } from "../settings.ts";
import { oneLine } from "../text.ts";

/** What the automated gate needs beyond a status. */
export interface MergeContext {
  /** The hold marker, in words: `the label "do-not-merge"`. */
  marker?: string;
  /** When the PR was last marked ready, reopened or moved to another base, in epoch ms. Bots and workflows start then. */
  restartedAt?: number;
  /** It has had another base, and so may have been stacked on a PR that was squash-merged. */
  wasMoved: boolean;
  /**
   * The PR whose branch is this one's base. "MERGED_THEN_CHANGED" is a merged one whose branch has had commits since.
   * Moving this PR to the parent's base would land those too, so that is for a person to decide, as with "CLOSED".
   */
  parent?: { number: number; state: "OPEN" | "MERGED" | "MERGED_THEN_CHANGED" | "CLOSED"; base: string };
}

const RESTARTS = {
  READY_FOR_REVIEW_EVENT: "ReadyForReviewEvent",
  REOPENED_EVENT: "ReopenedEvent",
  BASE_REF_CHANGED_EVENT: "BaseRefChangedEvent",
  AUTOMATIC_BASE_CHANGE_SUCCEEDED_EVENT: "AutomaticBaseChangeSucceededEvent",
};
const OTHER_SPELLINGS: Record<string, string> = { "do not merge": "don ?t ?merge|dnm", wip: "work in progress" };

const More = z.object({ hasNextPage: z.boolean() });
const Candidate = z.object({
  number: z.number(),
  state: z.enum(["OPEN", "MERGED", "CLOSED"]),
  baseRefName: z.string(),
  headRefOid: z.string(),
  isCrossRepository: z.boolean(),
});
const Repository = z.object({
  pullRequests: z.object({ pageInfo: More, nodes: z.array(Candidate) }).optional(),
  pullRequest: z.object({
    title: z.string(),
    baseRefName: z.string(),
    // GitHub allows a PR at most 100 labels.
    labels: z.object({ nodes: z.array(z.object({ name: z.string() })) }),
    timelineItems: z.object({ nodes: z.array(z.object({ __typename: z.string(), createdAt: z.string() })) }),
  }),
});

function wordsIn(text: string): string {
  const spaced = text.normalize("NFKC").replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2");
  return (spaced.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? []).join(" ");
}

/** The parts of a title that are set off at its start: `[WIP]`, `(on hold)`, `WIP: …`, `Blocked - …` and `WIP …`. */
function prefixesOf(title: string): string[] {
  const [, tags = "", rest = ""] = /^((?:[^\p{L}\p{N}[({【]*[[({【][^\])}】]*[\])}】])*)(.*)$/su.exec(title) ?? [];
  const setOff = /^\P{L}*(?:on )?(\p{L}+|work in progress)(?=\s*(?:[:|/!*—–]|\(.*\):|[-.,]\s|\P{L}*$))/iu.exec(rest);
  return [tags, setOff?.[1] ?? "", /^\P{L}*(?:ON )?(\p{Lu}{2,}) /u.exec(rest)?.[1] ?? ""];
}

/** A marker of several words counts anywhere, however they are joined. One word is too common for the rest of a title. */
export function markerIn(title: string, labels: string[], markers: string[]): string | undefined {
  for (const marker of markers) {
    const words = wordsIn(marker);
    const spellings = [
      words.replaceAll(" ", " ?"),
      ...(Object.hasOwn(OTHER_SPELLINGS, words) ? [OTHER_SPELLINGS[words]] : []),
    ];
    const pattern = new RegExp(`(^| )(${spellings.join("|")})( |$)`, "u");
    // A marker without letters, such as an emoji, is taken as it is.
    const isIn = (text: string) => (words ? pattern.test(wordsIn(text)) : text.includes(marker));
    const label = labels.find(isIn);
    if (label) return `the label "${oneLine(label, 60)}"`;
    const places = words && !words.includes(" ") ? prefixesOf(title) : [title];
    if (places.some(isIn)) return `"${oneLine(marker, 60)}" in the title`;
  }
  return undefined;
}

function parentAmong({ pageInfo, nodes }: NonNullable<z.infer<typeof Repository>["pullRequests"]>, { base }: Facts) {
  // A fork's branch of the same name is another branch.
  const own = nodes.filter((pull) => !pull.isCrossRepository);
  const parent = own.find(({ state }) => state === "OPEN") ?? own.find(({ state }) => state === "MERGED") ?? own[0];
  if (pageInfo.hasNextPage && parent?.state !== "OPEN") {
    throw new Error(
      `More than 100 pull requests come from a branch named ${oneLine(base.name)}, so its own cannot be told.`,
    );
  }
  if (!parent) return undefined;
  const hasChanged = parent.state === "MERGED" && parent.headRefOid !== base.tip;
  return {
    number: parent.number,
    state: hasChanged ? ("MERGED_THEN_CHANGED" as const) : parent.state,
    base: parent.baseRefName,
  };
}

/** Reads afresh, in one request, and one more if the base is a PR's branch. Throws rather than give a part. */
export async function readMergeContext(
  github: GitHub,
  facts: Facts,
  { holdMarkers }: Pick<Settings, "holdMarkers">,
  signal?: AbortSignal,
): Promise<MergeContext> {
  const { ref, base } = facts;
  const query = new Query();
  const candidates =
    base.isDefault || isLongLivedName(base.name)
      ? ""
      : `pullRequests(headRefName:${query.bind("String!", base.name)},first:100,orderBy:{field:CREATED_AT,direction:DESC}){
        pageInfo{hasNextPage} nodes{${Object.keys(Candidate.shape).join(" ")}}}`;
  const events = Object.values(RESTARTS).map((type) => `...on ${type}{__typename createdAt}`);
  const fields = `${candidates} pullRequest(number:${query.bind("Int!", ref.number)}){title baseRefName
    labels(first:100){nodes{name}} timelineItems(last:100,itemTypes:[${Object.keys(RESTARTS)}]){nodes{${events.join(" ")}}}}`;
  const text = query.text(query.repository(ref, fields));
  const schema = z.object({ repository: Repository });
  const { pullRequest, pullRequests } = (await github.graphql(ref.host, text, query.variables, schema, { signal }))
    .repository;
  if (pullRequest.baseRefName !== base.name) throw outage("The PR has just been moved to another base");
  const restart = pullRequest.timelineItems.nodes.at(-1);
  const labels = pullRequest.labels.nodes.map(({ name }) => name);
  const parent = pullRequests && parentAmong(pullRequests, facts);
  // A protected branch is a real base, even while it has a PR of its own.
  const isRealBase =
    parent && (await whySharedBranch(github, { ref, head: { name: base.name, repository: ref } }, signal));
  return {
    marker: markerIn(pullRequest.title, labels, holdMarkers),
    restartedAt: restart && Date.parse(restart.createdAt),
    wasMoved: pullRequest.timelineItems.nodes.some(({ __typename }) => __typename.includes("Base")),
    parent: isRealBase ? undefined : parent,
  };
}
