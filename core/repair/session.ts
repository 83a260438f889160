import { randomUUID } from "node:crypto";
import { closeSync, openSync, readSync, renameSync, statSync } from "node:fs";
import * as z from "zod";
import { ifPresent, parseJson, writePrivate } from "../files.ts";
import type { WatchPaths } from "../paths.ts";

const Header = z.object({ type: z.literal("session"), id: z.string() });

function firstLine(path: string): string {
  const file = openSync(path, "r");
  try {
    const start = Buffer.alloc(8192);
    return start.toString("utf8", 0, readSync(file, start)).split("\n", 1)[0] ?? "";
  } finally {
    closeSync(file);
  }
}

/** Writes the header of the watch's Pi session once. Pi adopts its id, and resumes in its `cwd`. */
export function ensureSession({ session: path, worktree: cwd }: WatchPaths): { id: string; path: string } {
  const line = ifPresent(() => firstLine(path));
  if (line) {
    const header = Header.safeParse(parseJson(line)).data;
    if (!header) throw new Error(`${path} is not a Pi session. Move the file away.`);
    return { id: header.id, path };
  }
  const id = randomUUID();
  const header = { type: "session", version: 3, id, timestamp: new Date().toISOString(), cwd };
  writePrivate(path, `${JSON.stringify(header)}\n`);
  return { id, path };
}

/** Keeps the session beside its old path, under the time, so that the next repair begins a new one. */
export function setSessionAside({ session: path }: WatchPaths): void {
  const hasEntries = ifPresent(() => statSync(path).size > Buffer.byteLength(firstLine(path)) + 1);
  if (hasEntries) renameSync(path, path.replace(/\.jsonl$/, `-${Date.now()}.jsonl`));
}
