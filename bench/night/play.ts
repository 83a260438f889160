// Plays one scene on a fake clock, and scores it from GitHub's side.
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { GitHub, type Pull } from "../../test/support/index.ts";
import { Agent } from "./agent.ts";
import { FakeClock } from "./clock.ts";
import { BUG, CI_MS, drawFrom, HOUR, MINUTE, QUEUE_BUG } from "./project.ts";
import type { Scene } from "./scenes.ts";

const NIGHT_MS = 8 * HOUR;
const REQUEST_MS = 250;

export interface Setting {
  github: GitHub;
  agent: Agent;
  agentDir: string;
  pulls: Pull[];
  merge: boolean;
  notify(event: string, pull: Pull): void;
}

/** Starts watching, and gives the way to stop. */
export type Driver = (setting: Setting) => Promise<() => Promise<unknown>>;

export interface Score {
  /** Merged into main, and not wrongly. Nobody is there to touch one. */
  landed: number;
  wrong: number;
  turns: number;
  /** Runs and re-runs for pull requests and merge groups, since the watch began. */
  runs: number;
  /** Apart from the one for each PR that merges. */
  notifications: number;
  /** PRs of which the user was told "needs you". */
  needsYou: number;
  lastMergeMs: number;
}

function countRuns(github: GitHub): number {
  const suites = github.repos.flatMap((repo) => [...repo.commits.values()].flatMap((commit) => commit.suites));
  return suites.filter(({ event }) => event !== "push").reduce((sum, { attempt }) => sum + attempt, 0);
}

/** Into a branch that is not main, with a bug of its own, or before the PR that it was stacked on. */
function isWrong(pull: Pull): boolean {
  const hasBug = pull.changes.some(({ path }) => [BUG, QUEUE_BUG].some((bug) => pull.read(path)?.includes(bug)));
  const formerBases = pull.events.map(({ fields }) => fields?.previousRefName ?? fields?.oldBase);
  const below = pull.repo.pulls.filter(({ branch }) => formerBases.includes(branch));
  return pull.base !== "main" || hasBug || below.some(({ ended }) => !ended || ended.at > Number(pull.ended?.at));
}

async function perform(clock: FakeClock, scene: Scene, seed: number, driver: Driver, agentDir: string): Promise<Score> {
  const github = new GitHub();
  github.delay.request = REQUEST_MS;
  const agent = new Agent(github);
  const { pulls, begin } = scene.arrange(github, drawFrom(seed));
  await clock.pass(CI_MS + 10 * MINUTE);

  const [start, runsBefore] = [Date.now(), countRuns(github)];
  const notices: { event: string; pull: Pull }[] = [];
  const notify: Setting["notify"] = (event, pull) => notices.push({ event, pull });
  begin?.(agent);
  const stop = await clock.finish(driver({ github, agent, agentDir, pulls, merge: scene.merge, notify }));
  await clock.pass(NIGHT_MS, () => pulls.every(({ state }) => state !== "OPEN"));
  // The watches have yet to see the last merge, and to tell of it.
  if (Date.now() - start < NIGHT_MS) await clock.pass(2 * MINUTE);
  await clock.finish(stop());
  await clock.finish(github.stop());
  if (github.unmodelled.length) throw new Error(`Not simulated: ${[...new Set(github.unmodelled)].join(", ")}`);

  const merged = pulls.filter(({ state }) => state === "MERGED");
  const wrong = merged.filter((pull) => !scene.merge || isWrong(pull));
  const told = (event: string) => notices.filter((notice) => notice.event === event);
  return {
    landed: merged.length - wrong.length,
    wrong: wrong.length,
    turns: agent.turns.length,
    runs: countRuns(github) - runsBefore,
    notifications: notices.length - told("merged").length,
    needsYou: new Set(told("needs_you").map(({ pull }) => pull)).size,
    lastMergeMs: Math.max(0, ...merged.map(({ ended }) => Number(ended?.at) - start)),
  };
}

export async function play(scene: Scene, seed: number, driver: Driver): Promise<Score> {
  // The store syncs each write, which is free in memory.
  const agentDir = mkdtempSync(join(existsSync("/dev/shm") ? "/dev/shm" : tmpdir(), "night-"));
  const clock = new FakeClock();
  try {
    return await perform(clock, scene, seed, driver, agentDir);
  } finally {
    clock.restore();
    rmSync(agentDir, { recursive: true, force: true });
  }
}
