import { appendFileSync, renameSync, statSync, truncateSync } from "node:fs";
import { dirname } from "node:path";
import type * as z from "zod";
import { ifPresent, makePrivateDir, parseJson, readText } from "./files.ts";

const ROTATE_BYTES = 2 << 20;

/** Appends to a log that keeps its last 2 to 4 MB, in `path` and `path.1`. */
export function appendLine(path: string, value: unknown): void {
  makePrivateDir(dirname(path));
  const size = statSync(path, { throwIfNoEntry: false })?.size ?? 0;
  const rotates = size > ROTATE_BYTES;
  if (rotates) renameSync(path, `${path}.1`);
  try {
    // The newline comes first, so that a line cut short by a crash cannot spoil the next one.
    appendFileSync(path, `\n${JSON.stringify(value)}`, { mode: 0o600 });
  } catch (error) {
    // A full disk may have taken part of the line.
    ifPresent(() => truncateSync(path, rotates ? 0 : size));
    throw error;
  }
}

/** Oldest first. A damaged line is counted and left as it is. Only the lines that `mayMatter` accepts are parsed. */
export function readLines<T>(
  path: string,
  schema: z.ZodType<T>,
  mayMatter: (line: string) => boolean = () => true,
): { entries: T[]; damaged: number } {
  const lines = [`${path}.1`, path]
    .flatMap((file) => readText(file)?.split("\n") ?? [])
    .filter((line) => line && mayMatter(line));
  const entries = lines.flatMap((line) => schema.safeParse(parseJson(line)).data ?? []);
  return { entries, damaged: lines.length - entries.length };
}
