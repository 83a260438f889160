import * as z from "zod";
import { checkEvidence } from "../checks/evidence.ts";
import { conflictingFiles } from "../git/conflicts.ts";
import type { GitHub } from "../github/client.ts";
import { Query } from "../github/query.ts";
import type { PrRef } from "../pr.ts";
import { messageOf } from "../text.ts";
import type { RepairJob } from "./repairer.ts";
import type { OpenWorkspace } from "./workspace.ts";

/** So that the command line stays short. */
const MAX_PATHSPECS = 100;
const LOG = ["log", "--no-merges", "--no-show-signature", "--format=%h %s"];

/** What the agent is told of the PR, as read from GitHub and git. The prompt bounds and quotes it. */
export interface Briefing {
  description: string;
  /** The PR's commits, newest first. */
  commits: string[];
  /** Each with git's letter for added, modified or deleted. */
  files: string[];
  checks?: string;
  conflict?: { files: string[]; baseCommits: string[] };
}

const Description = z.object({ repository: z.object({ pullRequest: z.object({ body: z.string() }) }) });

async function readDescription(github: GitHub, ref: PrRef, signal: AbortSignal): Promise<string> {
  const query = new Query();
  const text = query.text(query.pullRequest(ref, "body"));
  return (await github.graphql(ref.host, text, query.variables, Description, { signal })).repository.pullRequest.body;
}

async function readConflict({ git, base }: OpenWorkspace): Promise<Briefing["conflict"]> {
  const files = await conflictingFiles(git, base);
  const paths = files.slice(0, MAX_PATHSPECS).map((file) => `:(literal)${file}`);
  return { files, baseCommits: files.length ? await git.list(...LOG, `HEAD..${base}`, "--", ...paths) : [] };
}

async function readHistory(space: OpenWorkspace, { blocker }: RepairJob): Promise<Omit<Briefing, "description">> {
  const { git, base } = space;
  const [commits, files, conflict] = await Promise.all([
    git.list(...LOG, `${base}..HEAD`, "--"),
    // A shallow checkout may lack the merge base. Finding renames would download the files of a blobless clone.
    git.ask("-c", "core.quotePath=false", "diff", "--name-status", "--no-renames", `${base}...HEAD`, "--"),
    blocker === "merge_conflicts" ? readConflict(space) : undefined,
  ]);
  return { commits, files: files ? files.split("\n") : [], conflict };
}

/**
 * GitHub is asked while the workspace opens. A missing log stops nothing, but a missing description does:
 * without it, the agent could undo what the PR is for.
 */
export async function readBriefing(
  github: GitHub,
  job: RepairJob,
  opening: Promise<OpenWorkspace>,
  signal: AbortSignal,
): Promise<Briefing> {
  const { facts, failing, blocker } = job;
  // An instruction is often the answer to a question about a failing check.
  const wantsChecks = blocker === "ci_failing" || blocker === "instruction";
  const [description, checks, history] = await Promise.all([
    readDescription(github, facts.ref, signal),
    wantsChecks
      ? checkEvidence(github, facts, signal, failing).catch((error) => `None could be read: ${messageOf(error)}`)
      : undefined,
    opening.then((space) => readHistory(space, job)),
  ]);
  return { description, checks, ...history };
}
