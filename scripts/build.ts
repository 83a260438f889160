// Builds the watch UI into dist/ui, as a standalone app that runs from any folder on any system.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { cpSync, mkdirSync, readdirSync, readFileSync, renameSync, rmdirSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ifPresent } from "../core/files.ts";
import { uiStamp } from "../core/launch/edition.ts";
import { takeLock } from "../core/lock.ts";
import { packageRoot } from "../core/paths.ts";
import { messageOf } from "../core/text.ts";
import { SCRIPT_HASHES } from "../next.config.ts";

const dist = join(packageRoot, "dist");
const staged = join(dist, "ui-new");

async function waitForLock(): Promise<() => void> {
  for (let tries = 0; ; tries++) {
    const lock = takeLock(join(packageRoot, "node_modules/.cache/ui-build"), "npm run build");
    if ("release" in lock) return lock.release;
    if (tries === 0) console.log(`Waiting for another build (pid ${lock.holder.pid})…`);
    await sleep(250);
  }
}

function compile(): void {
  const next = createRequire(import.meta.url).resolve("next/dist/bin/next");
  const env = { ...process.env, NODE_ENV: "production" as const, NEXT_TELEMETRY_DISABLED: "1" };
  const { status } = spawnSync(process.execPath, [next, "build"], { cwd: packageRoot, env, stdio: "inherit" });
  // In CI and in containers Next makes this folder for its telemetry, even when that is off.
  const stray = join(packageRoot, "cache");
  if (ifPresent(() => readdirSync(stray))?.length === 0) rmdirSync(stray);
  if (status !== 0) throw new Error("`next build` failed; its output is above.");
}

function filesIn(folder: string): string[] {
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true });
  return entries.filter((entry) => !entry.isDirectory()).map((entry) => join(entry.parentPath, entry.name));
}

function replaceIn(file: string, from: string, to: string): void {
  writeFileSync(file, readFileSync(file, "utf8").replaceAll(from, to));
}

function scriptHashes(): string {
  const pages = filesIn(join(staged, ".next/server")).filter((file) => file.endsWith(".html"));
  const scripts = pages.flatMap((page) => [...readFileSync(page, "utf8").matchAll(/<script[^>]*>(.*?)<\/script>/gs)]);
  const hashes = scripts
    .filter(([, code]) => code)
    .map(([, code = ""]) => `'sha256-${createHash("sha256").update(code).digest("base64")}'`);
  return [...new Set(hashes)].join(" ");
}

function stage(): void {
  rmSync(staged, { recursive: true, force: true });
  mkdirSync(staged, { recursive: true });
  for (const part of [".next", "node_modules"]) {
    cpSync(join(packageRoot, ".next/standalone", part), join(staged, part), { recursive: true, dereference: true });
  }
  cpSync(join(packageRoot, ".next/static"), join(staged, ".next/static"), { recursive: true });
  replaceIn(join(staged, ".next/routes-manifest.json"), SCRIPT_HASHES, scriptHashes());
  replaceIn(join(staged, ".next/required-server-files.json"), JSON.stringify(packageRoot).slice(1, -1), ".");
  for (const file of filesIn(staged)) {
    if (file.endsWith(".nft.json")) rmSync(file);
    if (file.endsWith(".node")) throw new Error(`${file} is native code, and would not run on other systems.`);
  }
}

function swap(): void {
  const old = join(dist, "ui-old");
  rmSync(old, { recursive: true, force: true });
  ifPresent(() => renameSync(join(dist, "ui"), old));
  renameSync(staged, join(dist, "ui"));
  rmSync(old, { recursive: true, force: true });
}

const release = await waitForLock();
try {
  const stamp = uiStamp();
  compile();
  stage();
  // A launch builds again when this no longer matches the sources.
  writeFileSync(join(staged, "stamp"), stamp);
  swap();
  console.log("Built the watch UI in dist/ui.");
} catch (error) {
  console.error(`The watch UI was not built: ${messageOf(error)}`);
  process.exitCode = 1;
} finally {
  release();
}
