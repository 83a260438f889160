// `npm run bench [-- SECTION… --seed N]` prints Markdown tables. A miss is marked, and fails nothing.
import { execFileSync } from "node:child_process";
import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { stopSupervisor } from "../core/launch/stop.ts";
import { PI_LINE, startWorld } from "../test/support/index.ts";
import { fleet } from "./fleet.ts";
import { gate } from "./gate.ts";
import { inbox } from "./inbox.ts";
import { DELAY } from "./measure.ts";
import { night } from "./night/index.ts";
import { launch, page } from "./page.ts";
import { repair } from "./repair.ts";
import { start } from "./start.ts";
import { status } from "./status.ts";

const SECTIONS = { status, gate, start, repair, fleet, inbox, launch, page };
const NAMES = ["night", ...Object.keys(SECTIONS)];
const USAGE = `The sections are ${NAMES.join(", ")}. \`--seed N\` gives the first of the night's nine seeds.`;

function refuse(problem: string): never {
  console.error(`${problem}\n${USAGE}`);
  process.exit(2);
}

function readArguments() {
  try {
    return parseArgs({ options: { seed: { type: "string", default: "1" } }, allowPositionals: true });
  } catch (error) {
    refuse((error as Error).message);
  }
}

const { values, positionals } = readArguments();
const asked = positionals.length ? positionals : NAMES;
const unknown = asked.find((name) => !NAMES.includes(name));
if (unknown) refuse(`There is no section "${unknown}".`);
if (!/^\d{1,9}$/.test(values.seed)) refuse(`"${values.seed}" is not a whole number.`);

const gh = execFileSync("gh", ["--version"], { encoding: "utf8" }).split(/\s/)[2];
console.log(`\n${cpus().length} × ${cpus()[0]?.model}; Node ${process.versions.node}; ${PI_LINE} Pi; gh ${gh}`);
console.log(`The simulator adds ${DELAY.connection} ms to a connection and ${DELAY.request} ms to a request.`);
if (asked.includes("night")) {
  console.log("\n### night\n");
  await night(Number(values.seed));
}
for (const [name, section] of Object.entries(SECTIONS).filter(([name]) => asked.includes(name))) {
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
