import { setTimeout as sleep } from "node:timers/promises";
import { rememberCheckout } from "../core/git/checkouts.ts";
import { ensureClone } from "../core/git/clone.ts";
import { GitHub } from "../core/github/client.ts";
import { watchPaths } from "../core/paths.ts";
import { parsePrUrl, prKey } from "../core/pr.ts";
import { readStatus } from "../core/status/read.ts";
import { bash, FIX, say, turn, until, type World } from "../test/support/index.ts";
import { launchOn } from "../test/support/launch.ts";
import { head, median, ms, row, target } from "./measure.ts";

const PULLS = 5;

/** The user's checkout has 60 MB of history: 60 versions of a file that does not compress. */
async function cloneSize({ github, machine, project, clone }: World): Promise<void> {
  const { agentDir, env } = machine;
  const pull = await project({ jobs: [] });
  const [ref, checkout] = [parsePrUrl(pull.url), await clone(pull)];
  const version = "head -c 1048576 /dev/urandom > data; git add data; git commit -qm Data";
  await machine.sh(checkout, `for n in $(seq 60); do ${version}; done; git push -q`);
  rememberCheckout(agentDir, ref, { path: checkout });
  const { facts } = await readStatus(new GitHub({ env, fetch: github.fetch }), ref);
  const { path } = await ensureClone({ agentDir, paths: watchPaths(agentDir, prKey(ref)), facts, env });
  const megabytes = async (cwd: string) => Number.parseInt(await machine.sh(cwd, "du -sk .git/objects"), 10) / 1024;
  const [whole, part] = [await megabytes(checkout), await megabytes(path)];
  console.log();
  head("Git objects", "The user's checkout", "A PR's worktree", "Target");
  row("60 MB of history", `${whole.toFixed(1)} MB`, `${part.toFixed(1)} MB`, target("a tenth", part <= whole / 10));
}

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
  await cloneSize(world);
}
