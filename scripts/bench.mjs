import { install } from "./setup.mjs";
import { getBrowser, getPrograms, run } from "./tools.mjs";

install();
getPrograms();
// The night needs neither a browser nor a build.
if (!/^night( --seed\b.*)?$/.test(process.argv.slice(2).join(" "))) {
  getBrowser();
  if (!run("npm", "run", "--silent", "build")) process.exit(1);
}
const { createJiti } = await import("jiti");
await createJiti(import.meta.url).import("../bench/main.ts");
