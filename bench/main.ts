// `npm run bench [-- SECTION…]` prints Markdown tables. A miss is marked, and fails nothing.
import { execFileSync } from "node:child_process";
import { cpus } from "node:os";
import { stopSupervisor } from "../core/launch/stop.ts";
import { PI_LINE, startWorld } from "../test/support/index.ts";
import { fleet } from "./fleet.ts";
import { gate } from "./gate.ts";
import { DELAY } from "./measure.ts";
import { launch, page } from "./page.ts";
import { repair } from "./repair.ts";
import { start } from "./start.ts";
import { status } from "./status.ts";

const SECTIONS = { status, gate, start, repair, fleet, launch, page };
const asked = process.argv.slice(2);
const unknown = asked.find((name) => !Object.hasOwn(SECTIONS, name));
if (unknown) {
  console.error(`There is no section "${unknown}". The sections are ${Object.keys(SECTIONS).join(", ")}.`);
  process.exit(2);
}

const gh = execFileSync("gh", ["--version"], { encoding: "utf8" }).split(/\s/)[2];
console.log(`\n${cpus().length} × ${cpus()[0]?.model}; Node ${process.versions.node}; ${PI_LINE} Pi; gh ${gh}`);
console.log(`The simulator adds ${DELAY.connection} ms to a connection and ${DELAY.request} ms to a request.`);
for (const [name, section] of Object.entries(SECTIONS).filter(([name]) => !asked.length || asked.includes(name))) {
  const world = await startWorld();
  world.github.delay = DELAY;
  console.log(`\n### ${name}\n`);
  try {
    await section(world);
  } finally {
    await stopSupervisor(world.machine.agentDir);
    await world.stop();
  }
}
