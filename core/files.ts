import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";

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

/** Undefined if the file is missing, or is not JSON. */
export function readJson(path: string): unknown {
  return parseJson(readText(path) ?? "");
}

export function makePrivateDir(path: string): void {
  mkdirSync(path, { recursive: true, mode: 0o700 });
}

/** All or nothing, and readable by the user alone. */
export function writePrivate(path: string, text: string): void {
  makePrivateDir(dirname(path));
  const draft = `${path}.${process.pid}.tmp`;
  try {
    // A nearly full disk takes part of a write with no error. writeFileSync goes on writing, and so meets the error.
    writeFileSync(draft, text, { mode: 0o600, flush: true });
    renameSync(draft, path);
  } catch (error) {
    rmSync(draft, { force: true });
    throw error;
  }
}
