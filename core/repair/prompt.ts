import { readFileSync } from "node:fs";
import { join } from "node:path";
import { EVIDENCE_BYTES } from "../checks/evidence.ts";
import { packageRoot } from "../paths.ts";
import { prName } from "../pr.ts";
import type { ReviewThread } from "../reviews/threads.ts";
import { clip, oneLine, plain, quoted, shellWord, shortOid } from "../text.ts";
import { BLOCKERS, type RepairJob } from "./repairer.ts";

/** The skill's own rules, so that a watch and a request by hand are worked alike. */
function rules(): string {
  const skill = readFileSync(join(packageRoot, "skills", "merge-ready-loop", "SKILL.md"), "utf8");
  return skill.slice(skill.indexOf("## Rules")).trim();
}

function repairTitle({ facts, blocker }: RepairJob): string {
  return `Repair ${prName(facts.ref)}: ${BLOCKERS[blocker].task}`;
}

export interface Briefing {
  /** Where the agent is, in a sentence or two. */
  place: string;
  /** What to merge to get the base. */
  base: string;
  evidence: string;
}

export function repairPrompt(job: RepairJob, { place, base, evidence }: Briefing): string {
  const { facts, blocker, status, settings } = job;
  const note = job.instruction();
  const guidance = blocker !== "instruction" && settings.repairGuidance[blocker];
  const about = [
    `Title: ${oneLine(facts.title)}`,
    `Branch: ${oneLine(facts.head.name)}, into ${oneLine(facts.base.name)}`,
    ...status.openItems.map(({ id, summary }) => `Open item ${id}: ${oneLine(summary)}`),
  ];
  return [
    repairTitle(job),
    `A watch of ${facts.url} started this turn, and nobody is there to answer questions. Work on one of its openItems, \`${blocker}\`, at commit ${shortOid(facts.head.oid)}. You have ${settings.repairTimeoutMinutes} minutes. A plain \`git push\` reaches the PR's branch. Once you have pushed, end the turn with a short account of the cause and the fix: the watch waits for GitHub.`,
    place,
    blocker === "merge_conflicts" && `The base is already fetched. Start with \`git merge ${shellWord(base)}\`.`,
    blocker === "unresolved_conversations" &&
      "Work the threads listed under Evidence, and no others. Given a `threadId`, `merge_ready_threads` shows more of one.",
    rules(),
    guidance && `## The user's guidance for ${blocker}\n\n${guidance}`,
    note && `## The user's note\n\n${note}`,
    `## The pull request\n\n${quoted(about.join("\n"))}`,
    `## Evidence\n\n${quoted(evidence)}`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

export function conflictEvidence(files: string[]): string {
  if (!files.length) return "git finds no conflict, although GitHub does. Merge the base in and push.";
  return clip(
    `Conflicting files (${files.length}):\n${files.map((file) => oneLine(file, 300)).join("\n")}`,
    EVIDENCE_BYTES,
  );
}

export function threadEvidence(threads: ReviewThread[]): string {
  const share = Math.max(300, EVIDENCE_BYTES / threads.length - 2);
  const texts = threads.map(({ id, path, line, severity, author, isOutdated, comments }) => {
    const place = `${oneLine(path)}${line ? `:${line}` : ""}${isOutdated ? " (outdated)" : ""}`;
    // Anyone can reply to a trusted reviewer's thread.
    const heard = comments.filter((comment) => comment.author.isViewer || comment.author.login === author.login);
    const said = heard.map((comment) => clip(`${comment.author.login}: ${plain(comment.body)}`, share / heard.length));
    const title = `Thread ${id} at ${place}, ${severity}, opened by a ${author.isBot ? "bot" : "person"}`;
    return clip([title, ...said].join("\n"), share);
  });
  return clip(texts.join("\n\n"), EVIDENCE_BYTES);
}
