import type { Machine, World } from "../test/support/index.ts";
import { useTarball } from "./installed.ts";
import { head, median, ms, ratio, readyPull, row, target } from "./measure.ts";

const PAIRS = 21;

export async function start(world: World): Promise<void> {
  useTarball(world.machine);
  const cwd = await world.clone(await readyPull(world));
  const bare = world.newMachine({ packages: [] });
  const once = async (machine: Machine) => {
    const before = performance.now();
    const pi = await machine.pi({ cwd });
    const time = performance.now() - before;
    await pi.stop();
    return time;
  };
  // In pairs, so that a busy moment slows both.
  const pairs: [number, number][] = [];
  while (pairs.length < PAIRS) pairs.push([await once(world.machine), await once(bare)]);
  const slowdown = median(pairs.map(([ours, without]) => ours / without));
  head("Pi's start", "With the package", "Without", "Ratio", "Target");
  const [ours, without] = [median(pairs.map(([time]) => time)), median(pairs.map(([, time]) => time))];
  row("To its first answer", ms(ours), ms(without), ratio(slowdown), target("1.15×", slowdown <= 1.15));
}
