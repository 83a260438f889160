import { readFileSync } from "node:fs";
import { join } from "node:path";
import { EVIDENCE_BYTES } from "../checks/evidence.ts";
import { MAX_PUSHES } from "../git/pushes.ts";
import { packageRoot } from "../paths.ts";
import { prName } from "../pr.ts";
import type { ReviewThread } from "../reviews/threads.ts";
import { mask } from "../secrets.ts";
import { clip, oneLine, plain, quoted, shellWord, shortOid } from "../text.ts";
import type { Briefing } from "./briefing.ts";
import { BLOCKERS, type Blocker, type RepairJob } from "./repairer.ts";
import type { OpenWorkspace } from "./workspace.ts";

const DESCRIPTION_BYTES = 6000;
const LIST_BYTES = 3000;
const EARLIER_REPAIRS = 5;
const EARLIER_WORDS = 600;
/** The least that is shown of one thread or finding, which leaves room for its id and place. */
const ITEM_BYTES = 300;

interface PromptParts extends Briefing {
  space: Pick<OpenWorkspace, "base" | "description">;
  secrets: string[];
  instruction?: string;
}

function checksOpening({ status, failing }: RepairJob, base: string): string {
  const task = status.openItems.some(({ id }) => id === "ci_failing")
    ? "Work on one of its openItems, `ci_failing`: all the checks under Evidence."
    : "Fix all the checks under Evidence. They are not among its openItems, but the user wants them to pass.";
  const tested = failing?.some(({ inQueue }) => inQueue)
    ? "The merge queue tested this commit merged with the base and the PRs ahead of it"
    : "CI may have tested this commit merged with the base";
  return `${task} ${tested}, so if a failure does not show here, try \`git merge ${base}\`.`;
}

/** How to begin on each blocker. */
const OPENINGS: Record<Blocker, (job: RepairJob, base: string) => string> = {
  merge_conflicts: (_job, base) =>
    `Work on one of its openItems, \`merge_conflicts\`. Start with \`git merge ${base}\`.`,
  ci_failing: checksOpening,
  unresolved_conversations: () => "Work on the review feedback below, and on no other.",
  instruction: () => "Your task is the user's instruction below, whatever the openItems are.",
};

/** The skill's own rules, so that a watch and a request by hand are worked alike. */
function rules(): string {
  const skill = readFileSync(join(packageRoot, "skills", "merge-ready-loop", "SKILL.md"), "utf8");
  return skill.slice(skill.indexOf("## Rules")).trim();
}

/** As many whole lines as fit, under a heading that counts them all. */
function list(heading: string, items: string[], bytes = LIST_BYTES): string {
  const shown: string[] = [];
  let left = bytes;
  for (const item of items) {
    const line = oneLine(item, 300);
    left -= Buffer.byteLength(line) + 1;
    if (left < 0) break;
    shown.push(line);
  }
  const rest = items.length - shown.length;
  return [`${heading} (${items.length}):`, ...shown, ...(rest ? [`… and ${rest} more`] : [])].join("\n");
}

/** What a reader of the PR's page sees: GitHub hides HTML comments, which are mostly a template's hints. */
function visible(description: string): string {
  return plain(description.replace(/<!--.*?-->/gs, ""))
    .replace(/\n{3,}/g, "\n\n")
    .trim();
}

function aboutPull({ facts, status }: RepairJob, { description, commits, files }: Briefing): string {
  return [
    [
      `Title: ${oneLine(facts.title)}`,
      `Branch: ${oneLine(facts.head.name)}, into ${oneLine(facts.base.name)}`,
      ...status.openItems.map(({ id, summary }) => `Open item ${id}: ${oneLine(summary)}`),
    ].join("\n"),
    `Description:\n${clip(visible(description), DESCRIPTION_BYTES) || "(none)"}`,
    list("Commits, newest first", commits),
    list("Changed files", files),
  ].join("\n\n");
}

function earlierRepairs(earlier: RepairJob["earlier"]): string {
  const told = earlier.slice(-EARLIER_REPAIRS).map(({ blocker, head, result, words, cleared }) => {
    const verdict = cleared === undefined ? "" : cleared ? " GitHub confirmed the fix." : " The blocker remained.";
    const account = words ? `\nIts last words: ${oneLine(words, EARLIER_WORDS)}` : "";
    return `The repair of ${BLOCKERS[blocker].words} at ${shortOid(head)} ${oneLine(result, 400)}.${verdict}${account}`;
  });
  return told.join("\n\n");
}

function conflictEvidence({ files, baseCommits }: NonNullable<Briefing["conflict"]>): string {
  if (!files.length) return "git finds no conflict, although GitHub does.";
  return [
    list("Conflicting files", files, EVIDENCE_BYTES - LIST_BYTES - 200),
    list("The base's commits that touched them, newest first", baseCommits),
  ].join("\n\n");
}

function threadText({ id, path, line, severity, author, isOutdated, comments }: ReviewThread, bytes: number): string {
  const place = `${oneLine(path)}${line ? `:${line}` : ""}${isOutdated ? " (outdated)" : ""}`;
  const said = comments.map((comment) =>
    clip(`${comment.author.login}: ${plain(comment.body)}`, bytes / comments.length),
  );
  return [`Thread ${id} at ${place}, ${severity}, opened by a ${author.isBot ? "bot" : "person"}`, ...said].join("\n");
}

/** Every item keeps its id, so that the agent can read the rest of it. */
function feedbackEvidence({ feedback }: RepairJob, bytes: number): string {
  if (!feedback) return "";
  const { threads, findings, changeRequests } = feedback;
  const share = Math.max(ITEM_BYTES, bytes / (threads.length + findings.length + changeRequests.length) - 2);
  const texts = [
    ...changeRequests.map(({ id, login, body }) => `Request for changes ${id}, by ${login}\n${plain(body)}`),
    ...findings.map(({ id, path, line, severity, author, title, body }) => {
      const place = path ? ` at ${oneLine(path)}${line ? `:${line}` : ""}` : "";
      return `Finding ${id}${place}, ${severity}, by ${author}: ${oneLine(title)}\n${plain(body)}`;
    }),
    ...threads.map((thread) => threadText(thread, share)),
  ];
  const fitting = Math.floor(EVIDENCE_BYTES / ITEM_BYTES);
  const rest = texts.length > fitting ? [`${texts.length - fitting} more: list them with merge_ready_threads.`] : [];
  return [...texts.slice(0, fitting).map((text) => clip(text, share)), ...rest].join("\n\n");
}

export function repairPrompt(job: RepairJob, parts: PromptParts): string {
  const { facts, blocker, settings, earlier } = job;
  const { space, secrets, instruction, checks, conflict } = parts;
  const { task, mayPushNothing } = BLOCKERS[blocker];
  const section = (heading: string, data: string | undefined, lead = "") =>
    data && `## ${heading}\n\n${lead && `${lead}\n\n`}${quoted(mask(data, secrets))}`;
  const base = shellWord(space.base);
  const isAboutFeedback = blocker === "unresolved_conversations";
  const feedback = feedbackEvidence(job, isAboutFeedback ? EVIDENCE_BYTES : EVIDENCE_BYTES / 2);
  const guided: Blocker[] = feedback && !isAboutFeedback ? [blocker, "unresolved_conversations"] : [blocker];
  return [
    `Repair ${prName(facts.ref)}: ${task}`,
    `A watch of ${facts.url} started this turn, at commit ${shortOid(facts.head.oid)}. ${OPENINGS[blocker](job, base)} The base is already fetched, and \`git diff ${base}...HEAD\` shows what the PR changes.`,
    `${space.description} You have ${settings.repairTimeoutMinutes} minutes. A plain \`git push\` reaches the PR's branch, at most ${MAX_PUSHES} times.${mayPushNothing ? " If no change is needed, push nothing." : ""} Secrets show as *** in tool output.`,
    "Nobody is watching, but the user is sent your last message. Once you have pushed or re-run, end the turn with a short account of the cause and the fix: the watch waits for GitHub. If you changed an existing test or workflow, give the reason, as the user must look at that before a merge. If you stop to ask, put the question first, in words that make sense without this prompt; the answer comes in a later turn.",
    rules(),
    ...guided.map((id) => {
      const guidance = id !== "instruction" && settings.repairGuidance[id];
      return guidance && `## The user's guidance for ${id}\n\n${guidance}`;
    }),
    instruction && `## The user's instruction\n\nIt may answer a question from an earlier repair.\n\n${instruction}`,
    section("The pull request", aboutPull(job, parts)),
    section("Earlier repairs", earlierRepairs(earlier), "Do not repeat a fix that failed."),
    section("Evidence", conflict ? conflictEvidence(conflict) : checks),
    section(
      "Review feedback",
      feedback,
      `${isAboutFeedback ? "" : "Work these in the same turn, after the main task and before you push. "}Given an id as \`threadId\`, \`merge_ready_threads\` shows more of one, or answers it.`,
    ),
  ]
    .filter(Boolean)
    .join("\n\n");
}

/** The user's words for a turn that is already running. */
export function steeringMessage(text: string): string {
  return `The user adds an instruction for this turn:\n\n${text}`;
}
