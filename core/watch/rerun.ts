import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { makePrivateDir, parseJson, readText, writePrivate } from "../files.ts";
import type { GitHub } from "../github/client.ts";
import { GitHubFault } from "../github/fault.ts";
import { watchPaths } from "../paths.ts";
import { prKey } from "../pr.ts";
import { judgeChecks } from "../readiness/checks.ts";
import type { Facts } from "../readiness/facts.ts";
import { messageOf, shortOid } from "../text.ts";

const Rerun = z.object({ at: z.number(), jobIds: z.array(z.number()), refused: z.string().optional() });
export type Rerun = z.infer<typeof Rerun>;

// A file of its own, since the agent's tool asks from a process that does not hold the watch's record.
function fileOf(agentDir: string, facts: Facts): string {
  return join(watchPaths(agentDir, prKey(facts.ref)).reruns, facts.head.oid);
}

export function rerunOf(agentDir: string, facts: Facts): Rerun | undefined {
  const text = readText(fileOf(agentDir, facts));
  return text === undefined ? undefined : Rerun.catch({ at: 0, jobIds: [] }).parse(parseJson(text));
}

/** Re-runs the failed Actions jobs that count, once per head. Returns their names, or throws with the reason. */
export async function rerunFailed(
  github: GitHub,
  agentDir: string,
  facts: Facts,
  signal?: AbortSignal,
): Promise<string[]> {
  const jobs = judgeChecks(facts).checks.filter((check) => check.counts && check.state === "failing" && check.runId);
  if (!jobs.length) throw new Error("No GitHub Actions job is failing on this head, so there is nothing to re-run.");
  if (jobs.some((job) => job.runIsBusy))
    throw new Error("The workflow is still running. GitHub re-runs it only after it ends.");
  if (rerunOf(agentDir, facts)) {
    throw new Error(`The jobs of ${shortOid(facts.head.oid)} have had their one re-run. Treat the failure as real.`);
  }
  const file = fileOf(agentDir, facts);
  const rerun = { at: Date.now(), jobIds: jobs.flatMap((job) => job.id ?? []) };
  makePrivateDir(join(file, ".."));
  writeFileSync(file, JSON.stringify(rerun), { flag: "wx", mode: 0o600 });

  const { host, owner, repo } = facts.ref;
  const route = "POST /repos/{owner}/{repo}/actions/runs/{run}/rerun-failed-jobs";
  for (const [sent, run] of [...new Set(jobs.map((job) => job.runId))].entries()) {
    try {
      await github.rest(host, route, { owner, repo, run }, z.unknown(), { signal });
    } catch (error) {
      // After an outage the re-run may have started, so only a request that was turned away is given back.
      const turnedAway = error instanceof GitHubFault && (error.kind === "rate_limit" || error.kind === "login");
      if (turnedAway && !sent) rmSync(file);
      else writePrivate(file, JSON.stringify({ ...rerun, refused: messageOf(error) }));
      throw error;
    }
  }
  return jobs.map((job) => job.name);
}
