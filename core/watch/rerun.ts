import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { makePrivateDir, parseJson, readText, writePrivate } from "../files.ts";
import type { GitHub } from "../github/client.ts";
import { GitHubFault } from "../github/fault.ts";
import type { WatchPaths } from "../paths.ts";
import type { Check } from "../readiness/checks.ts";
import type { Facts } from "../readiness/facts.ts";
import { messageOf, shortOid } from "../text.ts";

export const MAX_RERUNS = 3;

const Rerun = z.object({ at: z.number(), jobIds: z.array(z.number()), refused: z.string().optional() });
export type Rerun = z.infer<typeof Rerun>;

// Each re-run is a file of its own, since the agent's tool asks from a process that does not hold the watch's record.
function filesOf(paths: WatchPaths, head: string): string[] {
  return Array.from({ length: MAX_RERUNS }, (_, index) => join(paths.reruns, index ? `${head}.${index}` : head));
}

/** Oldest first. */
export function rerunsOf(paths: WatchPaths, head: string): Rerun[] {
  const texts = filesOf(paths, head).flatMap((file) => readText(file) ?? []);
  return texts.map((text) => Rerun.catch({ at: 0, jobIds: [] }).parse(parseJson(text)));
}

/**
 * Re-runs the failed Actions jobs in the runs of `failing`, unless this head has had `most` re-runs. Gives their names,
 * or throws with the reason. A merge group cannot be run again, so there it only notes the wish, for the watch.
 */
export async function rerunFailed(
  github: GitHub,
  paths: WatchPaths,
  { facts, failing, most }: { facts: Facts; failing: Check[]; most: number },
  signal?: AbortSignal,
): Promise<string[]> {
  const jobs = failing.filter((check) => check.runId);
  if (!jobs.length) throw new Error("No GitHub Actions job is failing on this head, so there is nothing to re-run.");
  if (jobs.some((job) => job.runIsBusy))
    throw new Error("The workflow is still running. GitHub re-runs it only after it ends.");
  const file = filesOf(paths, facts.head.oid).slice(0, most)[rerunsOf(paths, facts.head.oid).length];
  if (!file)
    throw new Error(`The jobs of ${shortOid(facts.head.oid)} have had their re-run. Treat the failure as real.`);
  const rerun = { at: Date.now(), jobIds: jobs.flatMap((job) => job.id ?? []) };
  makePrivateDir(paths.reruns);
  writeFileSync(file, JSON.stringify(rerun), { flag: "wx", mode: 0o600 });

  const { host, owner, repo } = facts.ref;
  const route = "POST /repos/{owner}/{repo}/actions/runs/{run}/rerun-failed-jobs";
  const runs = new Set(jobs.filter((job) => !job.inQueue).map((job) => job.runId));
  for (const [sent, run] of [...runs].entries()) {
    try {
      await github.rest(host, route, { owner, repo, run }, z.unknown(), { signal });
    } catch (error) {
      // After an outage the re-run may have started, so only a request that was turned away is given back.
      const kind = error instanceof GitHubFault ? error.kind : undefined;
      if ((kind === "rate_limit" || kind === "login") && !sent) rmSync(file);
      else if (kind !== "outage") writePrivate(file, JSON.stringify({ ...rerun, refused: messageOf(error) }));
      throw error;
    }
  }
  return jobs.map((job) => job.name);
}
