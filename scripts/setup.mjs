// Runs before any dependency is there, so it imports only Node's own modules.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const root = join(fileURLToPath(import.meta.url), "../..");

function packagesIn(lockfile) {
  const path = join(root, lockfile);
  return existsSync(path) ? JSON.parse(readFileSync(path, "utf8")).packages : {};
}

function isInstalled() {
  // npm writes this record of what it installed last of all.
  const installed = packagesIn("node_modules/.package-lock.json");
  const wanted = Object.entries(packagesIn("package-lock.json")).filter(([path]) => path);
  // An optional package may be for another system.
  return wanted.every(
    ([path, { version, optional }]) => (installed[path]?.version ?? (optional && version)) === version,
  );
}

/** Installs what the lockfile names if node_modules is missing or out of date. Exits if that fails. */
export function install() {
  if (isInstalled()) return;
  console.log("Installing dependencies…");
  const args = ["install", "--no-save", "--include=dev", "--no-audit", "--no-fund", "--loglevel=error"];
  if (spawnSync("npm", args, { cwd: root, stdio: "inherit" }).status === 0) return;
  console.error("`npm install` failed; its output is above. Mend that, then run this again.");
  process.exit(1);
}
