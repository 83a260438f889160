import { existsSync, readdirSync, statSync } from "node:fs";
import { cp, mkdtemp, readFile, rename, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, sep } from "node:path";
import { run } from "../exec.ts";
import { makePrivateDir, readText } from "../files.ts";
import { type Env, packageRoot } from "../paths.ts";
import { oneLine } from "../text.ts";
import { supervisorPaths } from "./address.ts";
import { uiStamp } from "./edition.ts";

const SOURCES = ["app", "core", "server", "scripts", "next.config.ts", "postcss.config.mjs", "tsconfig.json"];
// The tests' tools are most of the download, and the build needs none of them.
const FOR_TESTS = /pi-coding-agent|playwright|biome|vitest|graphql|husky|fast-check|selfsigned|rolldown|plist|httpxy/;
const STEP_MS = 15 * 60_000;

export type Progress = (text: string) => void;

async function npm(args: string[], cwd: string, env: Env): Promise<void> {
  const { ok, missing, stdout, stderr } = await run("npm", args, { cwd, env, timeoutMs: STEP_MS });
  if (ok) return;
  const lines = `${stdout}\n${stderr}`.split("\n").map((line) => oneLine(line));
  const cause = missing
    ? "npm is not installed. Get it with Node, from https://nodejs.org."
    : `\`npm ${args.join(" ")}\` failed:\n${lines.filter(Boolean).slice(-15).join("\n")}`;
  throw new Error(
    `The watch UI could not be built. ${cause}\nThe other commands work without it. Mend that, then retry.`,
  );
}

async function copySources(to: string): Promise<void> {
  for (const name of [...SOURCES, "package-lock.json"].filter((name) => existsSync(join(packageRoot, name)))) {
    await cp(join(packageRoot, name), join(to, name), { recursive: true });
  }
  const { type, scripts, dependencies, devDependencies } = JSON.parse(
    await readFile(join(packageRoot, "package.json"), "utf8"),
  );
  const tools = Object.entries(devDependencies).filter(([name]) => !FOR_TESTS.test(name));
  const manifest = {
    type,
    scripts: { build: scripts["build:ui"] },
    dependencies,
    devDependencies: Object.fromEntries(tools),
  };
  await writeFile(join(to, "package.json"), JSON.stringify(manifest));
}

/** Pi installs no devDependencies, and Next cannot build under node_modules, so this builds a copy. */
async function buildApart(builds: string, stamp: string, env: Env, progress: Progress): Promise<void> {
  const scratch = await mkdtemp(join(tmpdir(), "merge-ready-ui-"));
  try {
    progress("Building the watch UI, once for this version: installing its tools (1 of 2)…");
    await copySources(scratch);
    const quietly = ["--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"];
    await npm(["install", "--include=dev", "--legacy-peer-deps", ...quietly], scratch, env);
    progress("Building the watch UI, once for this version: compiling (2 of 2)…");
    await npm(["run", "build"], scratch, env);
    makePrivateDir(builds);
    // The last build stays, since a supervisor may still be serving it.
    const age = (name: string) => -statSync(join(builds, name)).mtimeMs;
    const older = readdirSync(builds).sort((a, b) => age(a) - age(b));
    for (const name of [...older.slice(1), "new"]) await rm(join(builds, name), { recursive: true, force: true });
    await cp(join(scratch, "dist", "ui"), join(builds, "new"), { recursive: true });
    await rename(join(builds, "new"), join(builds, stamp));
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

/** The folder of a built UI that matches this package's sources. It builds one if there is none. */
export async function ensureUi(agentDir: string, env: Env, progress: Progress): Promise<string> {
  const shipped = join(packageRoot, "dist", "ui");
  const isInstalled = packageRoot.split(sep).includes("node_modules");
  if (isInstalled && existsSync(shipped)) return shipped;
  const stamp = uiStamp();
  if (readText(join(shipped, "stamp")) === stamp) return shipped;
  if (!isInstalled && existsSync(join(packageRoot, "node_modules", "tailwindcss"))) {
    progress("Building the watch UI…");
    await npm(["run", "build"], packageRoot, env);
    return shipped;
  }
  const { builds } = supervisorPaths(agentDir);
  if (!existsSync(join(builds, stamp))) await buildApart(builds, stamp, env, progress);
  return join(builds, stamp);
}
