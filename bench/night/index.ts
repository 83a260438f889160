import { execFile } from "node:child_process";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { ROOT } from "../../test/support/index.ts";
import { head, median, ratio, row, target } from "../measure.ts";
import type { Score } from "./play.ts";
import { CI_MS, MINUTE } from "./project.ts";
import { SCENES } from "./scenes.ts";
import type { Played } from "./seeds.ts";

const SEEDS = 9;
/** What version 0.1.0 spent in the night of 30 PRs, over seeds 1 to 9. */
const RELEASED_RUNS_PER_PR = 5.55;

type Figures = Score & { runsPerPr: number };
type Goal = (figures: Figures) => [text: string, isMet: boolean];

const GOALS: Record<keyof typeof SCENES, Goal> = {
  green({ lastMergeMs, landed }) {
    // The first PR is up to date. Each of the other nine needs one run.
    const times = lastMergeMs / (9 * CI_MS);
    return [`${ratio(times)} the time of CI, against 1.15×`, landed === 10 && times <= 1.15];
  },
  review: ({ runs, needsYou }) => ['no CI run, no "needs you"', runs + needsYou === 0],
  unmerged: ({ runs, notifications }) => ["10 CI runs, 10 notifications", runs <= 10 && notifications <= 10],
  flaky: ({ turns, needsYou, landed }) => ['1 turn, no "needs you"', landed === 20 && turns <= 1 && needsYou === 0],
  night: ({ landed, wrong, turns, runsPerPr }) => [
    `30 landed, none wrongly, 13 turns, ${(RELEASED_RUNS_PER_PR / 2).toFixed(2)} runs a PR`,
    landed === 30 && wrong === 0 && turns <= 13 && runsPerPr <= RELEASED_RUNS_PER_PR / 2,
  ],
};

/** The median, and the range where the seeds differ. */
function spread(values: number[], digits = 0): string {
  const [middle, least, most] = [median(values), Math.min(...values), Math.max(...values)].map((it) =>
    it.toFixed(digits),
  );
  return least === most ? `${middle}` : `${middle} (${least}–${most})`;
}

/** A fake clock is its process's own, so each core gets a process and a share of the seeds. */
async function playAll(firstSeed: number): Promise<Played[]> {
  const seeds = Array.from({ length: SEEDS }, (_, index) => firstSeed + index);
  const cores = Math.min(SEEDS, availableParallelism());
  const program = [join(ROOT, "node_modules/jiti/lib/jiti-cli.mjs"), join(ROOT, "bench/night/seeds.ts")];
  const shares = Array.from({ length: cores }, (_, core) => seeds.filter((seed) => seed % cores === core).map(String));
  const runs = await Promise.all(shares.map((share) => promisify(execFile)(process.execPath, [...program, ...share])));
  return runs.flatMap(({ stdout }) => JSON.parse(stdout));
}

export async function night(firstSeed: number): Promise<void> {
  console.log(
    `On a fake clock, with CI of 5 minutes. Medians (and ranges) over seeds ${firstSeed} to ${firstSeed + SEEDS - 1}.\n`,
  );
  const played = await playAll(firstSeed);
  head(
    ...["Situation", "Landed untouched", "Wrong merges", "Model turns", "CI runs", "Runs a PR landed"],
    ...['Notifications, apart from "merged"', 'PRs told "needs you"', "Minutes to the last merge", "Goal"],
  );
  for (const [name, scene] of Object.entries(SCENES)) {
    const all = played
      .filter((it) => it.scene === name)
      .map(({ scene: _, ...it }) => ({ ...it, runsPerPr: it.runs / it.landed }));
    const of = (key: keyof Figures) => all.map((figures) => figures[key]);
    const keys = Object.keys(all[0] ?? {}) as (keyof Figures)[];
    const medians = Object.fromEntries(keys.map((key) => [key, median(of(key))])) as unknown as Figures;
    const ifMerging = (text: string) => (scene.merge ? text : "–");
    row(
      scene.title,
      ...[ifMerging(spread(of("landed"))), spread(of("wrong")), spread(of("turns")), spread(of("runs"))],
      ...[ifMerging(spread(of("runsPerPr"), 2)), spread(of("notifications")), spread(of("needsYou"))],
      ifMerging(spread(of("lastMergeMs").map((ms) => ms / MINUTE))),
      // One wrong merge on any seed is a miss.
      target(...GOALS[name as keyof typeof SCENES]({ ...medians, wrong: Math.max(...of("wrong")) })),
    );
  }
}
