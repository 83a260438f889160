import { createHash } from "node:crypto";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import gt from "semver/functions/gt.js";
import * as z from "zod";
import { ifPresent } from "../files.ts";
import { packageRoot } from "../paths.ts";
import type { Edition } from "./address.ts";

const VALUE_IMPORT = /^(?:import|export) (?!type )[^;]*?"(\.[^"]+\.tsx?)";/gm;

function filesIn(folder: string): string[] {
  const entries = ifPresent(() => readdirSync(join(packageRoot, folder), { recursive: true, withFileTypes: true }));
  const files = entries?.filter((entry) => entry.isFile() && !entry.name.startsWith(".")) ?? [];
  return files.map((entry) => join(entry.parentPath, entry.name));
}

function digest(parts: Iterable<string>): string {
  return createHash("sha256")
    .update([...parts].sort().join("\0"))
    .digest("hex")
    .slice(0, 16);
}

/** Names the sources that the UI is built from: app/, the build's settings, and whatever those import. */
export function uiStamp(): string {
  const roots = ["next.config.ts", "postcss.config.mjs"].map((name) => join(packageRoot, name));
  const files = new Set([...filesIn("app"), ...roots]);
  const parts: string[] = [];
  // A Set's iterator also visits what is added on the way.
  for (const file of files) {
    const text = ifPresent(() => readFileSync(file, "latin1")) ?? "";
    for (const [, path = ""] of text.matchAll(VALUE_IMPORT)) files.add(join(dirname(file), path));
    parts.push(`${relative(packageRoot, file)}\0${text}`);
  }
  return digest(parts);
}

/** A git or local install can change while its version stays, so its files' times count too. */
export function ownEdition(): Edition {
  const manifest = JSON.parse(readFileSync(join(packageRoot, "package.json"), "utf8"));
  const files = [...["app", "core", "server"].flatMap(filesIn), join(packageRoot, "dist/ui/stamp")];
  const stamp = digest(files.map((file) => `${file} ${statSync(file, { throwIfNoEntry: false })?.mtimeMs}`));
  return { version: z.object({ version: z.string() }).parse(manifest).version, root: packageRoot, stamp };
}

/** A newer version replaces a supervisor, and so does any change to the very files that it runs from. */
export function supersedes(own: Edition, running: Edition): boolean {
  if (own.root === running.root) return own.version !== running.version || own.stamp !== running.stamp;
  return gt(own.version, running.version);
}
