import { setTimeout as sleep } from "node:timers/promises";
import { parsePrUrl, prKey } from "../core/pr.ts";
import { bash, FIX, say, turn, until, type World } from "../test/support/index.ts";
import { launchOn } from "../test/support/launch.ts";
import { head, median, ms, row } from "./measure.ts";

const PULLS = 5;

/** From the read that finds a failure. The wait for that read is in the fleet section. */
export async function repair(world: World): Promise<void> {
  const { model, machine } = world;
  machine.configure({ autoCompactRepair: false });
  model.script = turn(bash(FIX), say("Fixed."));
  const { watches } = (await launchOn(machine)).api;
  const times = { "A new worktree": [] as number[], "An existing worktree": [] as number[] };
  for (let run = 0; run < PULLS; run++) {
    const pull = await world.project({ failing: false });
    const id = prKey(parsePrUrl(pull.url));
    const isReady = async () => {
      await watches.refresh.mutate({ ids: [id] });
      await sleep(1500);
      return (await watches.list.query()).rows.some((row) => row.id === id && row.group === "ready");
    };
    await watches.add.mutate({ urls: [pull.url] });
    for (const list of Object.values(times)) {
      await until(isReady);
      pull.push({ "value.txt": "broken\n" });
      await world.github.idle();
      const [turns, failedAt, broken] = [model.turns.length, Date.now(), pull.headOid];
      await watches.refresh.mutate({ ids: [id] });
      list.push((await until(() => model.turns[turns])).at - failedAt);
      await until(() => pull.headOid !== broken);
    }
  }
  head("From a failing check to the first model call", "Time");
  for (const [name, list] of Object.entries(times)) row(name, ms(median(list)));
}
