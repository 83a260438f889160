import { setTimeout as sleep } from "node:timers/promises";
import { stopSupervisor } from "../core/launch/stop.ts";
import { until, type World } from "../test/support/index.ts";
import { launchOn } from "../test/support/launch.ts";
import { head, megabytesOf, ratio, row, target, timed } from "./measure.ts";

const WINDOW_MS = 60_000;
const seconds = (time: number) => `${(time / 1000).toFixed(1)} s`;

async function measure(world: World, count: number) {
  const { github, model } = world;
  const machine = world.newMachine();
  const repo = github.repo(undefined, { rules: [{ checks: ["test"] }] });
  const real = await world.project({ failing: false });
  const pulls = [...Array.from({ length: count - 1 }, () => repo.open()), real];
  for (const pull of pulls) for (const name of ["test", ..."abcdefghi"]) pull.check(name, "IN_PROGRESS");
  const { api, pid } = await launchOn(machine);
  try {
    const firstRead = await timed(async () => {
      await api.watches.add.mutate({ urls: pulls.map(({ url }) => url) });
      await until(() =>
        sleep(200).then(async () => (await api.watches.list.query()).rows.every(({ readAt }) => readAt)),
      );
    });
    // The first readings are still in the scheduler's own minute.
    await sleep(WINDOW_MS);
    const from = github.requests.length;
    await sleep(WINDOW_MS);
    const requests = github.requests.slice(from);
    const points = requests.reduce((sum, request) => sum + (request.points ?? 0), 0) * 60;
    const [megabytes, turns] = [megabytesOf(pid), model.turns.length];
    real.check("test", "FAILURE");
    const reaction = await timed(() => until(() => model.turns[turns]));
    return { firstRead, requests: requests.length, points, megabytes, reaction };
  } finally {
    await stopSupervisor(machine.agentDir);
  }
}

export async function fleet(world: World): Promise<void> {
  head(
    "Watches with checks running",
    "All read once",
    "Requests a minute",
    "Points an hour",
    "Memory",
    "A failure reaches the model",
    "Target",
  );
  const results = [];
  for (const count of [30, 100, 300]) {
    const result = await measure(world, count);
    const { firstRead, requests, points, megabytes, reaction } = result;
    const isCheap = requests <= 25 && points <= 2000 && megabytes < 200;
    const verdict =
      count > 100
        ? target("25, 2,000, 200 MB", isCheap)
        : target("25, 2,000, 200 MB, 25 s", isCheap && reaction <= 25_000);
    row(count, seconds(firstRead), requests, points, `${megabytes.toFixed(0)} MB`, seconds(reaction), verdict);
    results.push(result);
  }
  const [few, , many] = results;
  const [time, memory] = [many.firstRead / few.firstRead, many.megabytes / few.megabytes];
  console.log(
    `\nFrom 30 to 300, time grows ${ratio(time)} and memory ${ratio(memory)} (${target("linear", Math.max(time, memory) <= 10)}).`,
  );
}
