// `npm test [vitest | playwright] [ARGS…]`: sets the machine up, builds the UI, and runs both runners or the one named.
import { install } from "./setup.mjs";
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
const passed = (only ? [only] : Object.keys(RUNNERS)).map((name) => run("npx", ...RUNNERS[name], ...args));
process.exitCode = passed.every(Boolean) ? 0 : 1;
