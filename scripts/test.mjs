// `npm test [vitest | playwright] [ARGS…]`: sets the machine up, builds the UI, and runs both runners or the one named.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { install, root } from "./setup.mjs";
import { getBrowser, getPrograms, getSystemdAnalyze, run } from "./tools.mjs";

const RUNNERS = { vitest: ["vitest", "run"], playwright: ["playwright", "test"] };
const [only, ...args] = process.argv.slice(2);
if (only && !RUNNERS[only]) {
  console.error("Usage: npm test [-- vitest|playwright ARGS…]");
  process.exit(2);
}

install();
getPrograms();
if (only !== "playwright") getSystemdAnalyze();
if (only !== "vitest") getBrowser();
if (!run("npm", "run", "--silent", "build")) process.exit(1);

// Each runner leaves the cores idle at times, so they run side by side.
const runs = (only ? [only] : Object.keys(RUNNERS)).map(async (name) => {
  const [code] = await once(spawn("npx", [...RUNNERS[name], ...args], { cwd: root, stdio: "inherit" }), "exit");
  return { name, passed: code === 0 };
});
const results = await Promise.all(runs);
console.log(results.map(({ name, passed }) => `${name} ${passed ? "passed" : "FAILED"}`).join(", "));
process.exitCode = results.every(({ passed }) => passed) ? 0 : 1;
