import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Machine, ROOT } from "../test/support/index.ts";

let installed: string | undefined;

function install(): string {
  const prefix = mkdtempSync(join(tmpdir(), "merge-ready-bench-"));
  process.on("exit", () => rmSync(prefix, { recursive: true, force: true }));
  const npm = (...args: string[]) =>
    execFileSync("npm", [...args, "--loglevel=error"], { cwd: ROOT, encoding: "utf8" });
  const [{ filename }] = JSON.parse(npm("pack", "--json", "--ignore-scripts", "--pack-destination", prefix));
  npm("install", "--prefix", prefix, "--prefer-offline", "--no-audit", "--no-fund", join(prefix, filename));
  return join(prefix, "node_modules/pi-merge-ready");
}

/** Has the machine's Pi load the package from its installed tarball, as a user's does. Gives the CLI's path. */
export function useTarball({ agentDir }: Machine): string {
  installed ??= install();
  const file = join(agentDir, "settings.json");
  writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, "utf8")), packages: [installed] }));
  return join(installed, "bin/merge-ready.mjs");
}
