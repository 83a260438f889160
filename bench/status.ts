import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import type { Pi, Pull, World } from "../test/support/index.ts";
import { useTarball } from "./installed.ts";
import { baseline, check, head, ms, ratio, readyPull, row, target, timed, toolTime, typical } from "./measure.ts";

const READY = /ready/i;
const COLD_RUNS = 5;
/** The speed-up wanted for a usual PR, by the first pattern that its row matches. */
const TARGETS: [RegExp, number][] = [
  [/warm$/, 3],
  [/^CLI, by URL/, 1.8],
  [/by URL, cold$/, 2],
];
const LARGE_WARM_TARGET = 2.8;

async function measure(world: World, pull: Pull): Promise<Map<string, { time: number; base: number }>> {
  const { machine } = world;
  const bin = useTarball(machine);
  const cwd = await world.clone(pull);
  const [byUrl, byBranch] = [await baseline(machine, pull), await baseline(machine, pull, cwd)];
  const inPi = async <T>(folder: string, use: (pi: Pi) => Promise<T>) => {
    const pi = await machine.pi({ cwd: folder });
    return use(pi).finally(() => pi.stop());
  };
  const tool = (pi: Pi, args: object) => toolTime(pi, "merge_ready_status", args, READY);
  const command = (pi: Pi, args: string) => timed(async () => check(await pi.type(`/merge-ready ${args}`), READY));
  const cli = (folder: string, args: string[], env = {}) =>
    timed(async () => check((await machine.run("node", [bin, "status", ...args], { cwd: folder, env })).stdout, READY));
  const bar = (pi: Pi) => timed(() => pi.shown(READY, "setStatus"));
  const barAfterCommand = async (pi: Pi) => {
    await pi.bash("gh pr --help");
    const [end, shown] = [await pi.event("tool_execution_end"), await pi.event(({ method }) => method === "setStatus")];
    return shown.receivedAt - end.receivedAt;
  };
  const url = { url: pull.url };
  const warm = (use: (pi: Pi) => Promise<number>) => inPi(cwd, (pi) => bar(pi).then(() => typical(() => use(pi))));
  const cold = (folder: string, use: (pi: Pi) => Promise<number>) => typical(() => inPi(folder, use), COLD_RUNS);
  const noCache = () => ({ JITI_REBUILD_FS_CACHE: "1", NODE_COMPILE_CACHE: mkdtempSync(join(machine.home, "cache-")) });

  const times: [string, number, number][] = [
    ["Tool, by URL, warm", await warm((pi) => tool(pi, url)), byUrl],
    ["Tool, current branch, warm", await warm((pi) => tool(pi, {})), byBranch],
    ["Command, by URL, warm", await warm((pi) => command(pi, `--url ${pull.url}`)), byUrl],
    ["Command, current branch, warm", await warm((pi) => command(pi, "")), byBranch],
    ["Status bar, after `gh pr`, warm", await warm(barAfterCommand), byBranch],
    ["Tool, by URL, cold", await cold(machine.home, (pi) => tool(pi, url)), byUrl],
    ["Command, by URL, cold", await cold(machine.home, (pi) => command(pi, `--url ${pull.url}`)), byUrl],
    ["Status bar, after Pi's start, cold", await cold(cwd, bar), byBranch],
    ["CLI, by URL, cold", await typical(() => cli(machine.home, [pull.url])), byUrl],
    ["CLI, current branch, cold", await typical(() => cli(cwd, [])), byBranch],
    [
      "CLI, by URL, first run after an install",
      await typical(() => cli(machine.home, [pull.url], noCache()), COLD_RUNS),
      byUrl,
    ],
  ];
  return new Map(times.map(([name, time, base]) => [name, { time, base }]));
}

export async function status(world: World): Promise<void> {
  const usual = await measure(world, await readyPull(world));
  const large = await measure(world, await readyPull(world, 10));
  head("Status", "Usual PR", "Baseline", "Speed-up", "Target", "10× PR", "Baseline", "Speed-up", "Target");
  for (const [name, { time, base }] of usual) {
    const big = large.get(name) as { time: number; base: number };
    const cells = (took: number, against: number, wanted?: number) => [
      ...[ms(took), ms(against), ratio(against / took)],
      wanted ? target(`${wanted}×`, against / took >= wanted) : "",
    ];
    const wanted = TARGETS.find(([pattern]) => pattern.test(name))?.[1];
    const wantedLarge = name.endsWith("warm") ? LARGE_WARM_TARGET : undefined;
    row(name, ...cells(time, base, wanted), ...cells(big.time, big.base, wantedLarge));
  }
  const growth = Math.max(...[...usual].map(([name, { time }]) => (large.get(name)?.time ?? 0) / time));
  console.log(`\nAt ten times the size, time grows by at most ${ratio(growth)} (${target("linear", growth <= 10)}).`);
}
