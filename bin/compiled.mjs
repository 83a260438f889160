// Finds what scripts/compile.ts built. A git install has no build, and runs the TypeScript sources through a loader.
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

// Importing node:fs would load all that it exports lazily.
const require = createRequire(import.meta.url);
const { existsSync, readFileSync } = require("node:fs");
const { crc32 } = require("node:zlib");

const root = fileURLToPath(new URL("..", import.meta.url));
export const folder = `${root}dist/code/`;

/** A checksum of the files' contents, since npm resets their times. Undefined if one is gone. */
export function stampOf(sources) {
  try {
    return sources.reduce((sum, source) => crc32(readFileSync(root + source), sum), 0);
  } catch {
    return undefined;
  }
}

export function compiledPath(name) {
  // Bun runs TypeScript itself, and has its own stand-in for a dependency that the build includes.
  if (process.versions.bun || !existsSync(`${folder}manifest.json`)) return undefined;
  const { file, sources, stamp } = JSON.parse(readFileSync(`${folder}manifest.json`, "utf8"))[name];
  return stampOf(sources) === stamp ? folder + file : undefined;
}

export function requireCompiled(name) {
  const path = compiledPath(name);
  return path && require(path);
}
