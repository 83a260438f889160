import { mkdirSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import writeFileAtomic from "write-file-atomic";

/** Gives undefined where the file or folder that `read` opens does not exist. */
export function ifPresent<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw error;
  }
}

export function readText(path: string): string | undefined {
  return ifPresent(() => new TextDecoder().decode(readFileSync(path)));
}

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function makePrivateDir(path: string): void {
  mkdirSync(path, { recursive: true, mode: 0o700 });
}

/** All or nothing, and readable by the user alone. */
export function writePrivate(path: string, text: string): void {
  makePrivateDir(dirname(path));
  writeFileAtomic.sync(path, text, { mode: 0o600 });
}
