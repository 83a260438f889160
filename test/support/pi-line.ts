import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = join(fileURLToPath(import.meta.url), "../../..");

const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);
const runsNewPi = major > 22 || (major === 22 && minor >= 19);

export const PI_LINE = process.env.PI_LINE || (runsNewPi ? "new" : "old");

/** Node and Pi's entry file. Both lines claim the `pi` bin, so each is started by path. */
export function piCommand(): [node: string, cli: string] {
  if (PI_LINE === "old")
    return [process.execPath, join(ROOT, "node_modules/@mariozechner/pi-coding-agent/dist/cli.js")];
  if (PI_LINE !== "new") throw new Error(`PI_LINE must be "old" or "new", not "${PI_LINE}".`);
  const node = runsNewPi ? process.execPath : process.env.PI_NODE;
  if (!node) throw new Error("Pi 1.x needs Node 22.19 or later. Set PI_NODE to the path of one.");
  return [node, join(ROOT, "node_modules/@earendil-works/pi-coding-agent/dist/bundle/cli.js")];
}
