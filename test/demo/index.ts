import { openPage } from "../../core/launch/client.ts";
import { stopSupervisor } from "../../core/launch/stop.ts";
import type { Pull } from "../github/pull.ts";
import { launchOn } from "../support/launch.ts";
import { until } from "../support/until.ts";
import { startWorld, type World } from "../support/world.ts";
import { openBackdrop } from "./backdrop.ts";
import { openRepairs } from "./repairs.ts";

// The demo needs nothing of gh but a token, so it works where gh is not installed.
const GH = `#!/bin/sh
case "$1 $2" in
  "auth token") echo "$GH_TOKEN" ;;
  "auth git-credential") printf 'username=me\\npassword=%s\\n' "$GH_TOKEN" ;;
  *) echo "The demo has no real gh." >&2; exit 1 ;;
esac
`;

async function stage(world: World) {
  const { github, machine } = world;
  machine.write("bin/gh", GH);
  machine.env.GH_TOKEN = github.token();
  const [repairs, running] = await Promise.all([
    openRepairs(world),
    launchOn(machine, { simulated: true, command: "npm run demo", progress: console.log }),
  ]);
  const { watched, toMerge, stopped } = openBackdrop(github);
  const add = (pulls: Pull[], merge: boolean) =>
    running.api.watches.add.mutate({ urls: pulls.map(({ url }) => url), options: { merge } });
  await add([...repairs, ...watched, stopped], false);
  await add(toMerge, true);
  const stop = async () => {
    const { rows } = await running.api.watches.list.query();
    const row = rows.find(({ url, readAt }) => url === stopped.url && readAt);
    if (row) await running.api.watches.stop.mutate({ ids: [row.id] });
    return row;
  };
  await until(stop, "the first readings");
  return running;
}

/** Real Pi, git and supervisor on a simulated GitHub with a scripted model, until a signal ends it. */
export async function runDemo(): Promise<void> {
  // The listeners stay, since npm passes on the Ctrl-C that this process has already had.
  const interrupted = new Promise((resolve) => {
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, resolve);
  });
  console.log("Starting the demo. GitHub and the model are SIMULATED; Pi and git are real.");
  const world = await startWorld();
  try {
    const running = await stage(world);
    console.log(`\nThe demo is at ${running.url}\n`);
    console.log(
      "PRs are being repaired now, and the agent will have a question about one. Links to GitHub lead nowhere.",
    );
    console.log("Ctrl-C ends the demo and deletes its files.");
    await openPage(running, process.env);
    await interrupted;
  } finally {
    await stopSupervisor(world.machine.agentDir);
    await world.stop();
  }
}
