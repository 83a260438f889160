import { readdirSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { ifPresent, readJson, writePrivate } from "../files.ts";
import { stateDir } from "../paths.ts";
import { type RepoRef, repoKey, slugOf } from "../pr.ts";
import { kindOf } from "./lines.ts";

const WEEK_MS = 7 * 24 * 60 * 60_000;
/** For each repository. Those seen longest ago go first. */
const MAX_FLAKES = 100;

/** The part of a failure that is stored. `name` is the job's. */
export const Failed = z.object({ name: z.string(), errors: z.array(z.string()), tests: z.array(z.string()) });
export type Failed = z.infer<typeof Failed>;

const Cost = z.object({ reruns: z.number(), turns: z.number(), dollars: z.number() });
type Cost = z.infer<typeof Cost>;

const Stored = z.object({
  ...Failed.shape,
  ...Cost.shape,
  host: z.string(),
  repository: z.string(),
  times: z.number(),
  lastAt: z.number(),
});
type Stored = z.infer<typeof Stored>;

/** A failure that passed on a re-run of the same commit, and what it has cost. */
export interface Flake extends Omit<Stored, "name" | "errors"> {
  job: string;
  /** The one of its errors that says most. */
  error: string;
}

const folderOf = (agentDir: string) => join(stateDir(agentDir), "flakes");
const fileOf = (agentDir: string, repo: RepoRef) => join(folderOf(agentDir), `${repoKey(repo)}.json`);

/** Those of the last week. A damaged file holds none, which costs at most the turns that find them again. */
function read(file: string): Stored[] {
  const stored = z.array(Stored).safeParse(readJson(file)).data ?? [];
  return stored.filter(({ lastAt }) => Date.now() - lastAt < WEEK_MS);
}

function includesAll(list: string[], items: string[]): boolean {
  const set = new Set(list);
  return items.every((item) => set.has(item));
}

/**
 * The flakes that account for every error: several that failed together, or one that had more errors when it was seen.
 * Pieces of different flakes account for nothing, since one flake's test with another's message is a new failure.
 */
function explaining(flakes: Stored[], { errors }: Failed): Stored[] {
  if (!errors.length) return [];
  const whole = flakes.filter((flake) => includesAll(errors, flake.errors));
  const isCovered = includesAll(
    whole.flatMap((flake) => flake.errors),
    errors,
  );
  return isCovered ? whole : flakes.filter((flake) => includesAll(flake.errors, errors)).slice(0, 1);
}

export function isKnownFlake(agentDir: string, repo: RepoRef, failed: Failed): boolean {
  return explaining(read(fileOf(agentDir, repo)), failed).length > 0;
}

/** Notes that a failure passed on a re-run. One whose errors are unknown could never be recognized, and is not kept. */
export function rememberFlake(agentDir: string, repo: RepoRef, failed: Failed, cost: Cost): void {
  if (!failed.errors.length) return;
  const file = fileOf(agentDir, repo);
  const flakes = read(file);
  const known = explaining(flakes, failed);
  if (!known.length) {
    const { name, errors, tests } = failed;
    const place = { host: repo.host, repository: slugOf(repo) };
    known.push({ name, errors, tests, ...place, times: 0, reruns: 0, turns: 0, dollars: 0, lastAt: 0 });
    flakes.push(...known);
  }
  for (const [index, flake] of known.entries()) {
    flake.times += 1;
    flake.lastAt = Date.now();
    // Flakes that failed together were paid for once.
    if (index === 0) for (const key of Cost.keyof().options) flake[key] += cost[key];
  }
  writePrivate(file, JSON.stringify(flakes.sort((a, b) => b.lastAt - a.lastAt).slice(0, MAX_FLAKES)));
}

/** Every repository's flakes of the last week, the most frequent first. */
export function listFlakes(agentDir: string): Flake[] {
  const files = ifPresent(() => readdirSync(folderOf(agentDir)))?.filter((name) => name.endsWith(".json")) ?? [];
  return files
    .flatMap((name) => read(join(folderOf(agentDir), name)))
    .map(({ name, errors, ...rest }) => {
      const error = errors.find((text) => kindOf(text) === "error") ?? errors[0] ?? "";
      return { ...rest, job: name, error };
    })
    .sort((a, b) => b.times - a.times || b.lastAt - a.lastAt);
}
