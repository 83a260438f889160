import { format } from "node:util";
import { appendLine } from "../core/jsonl.ts";
import { plain } from "../core/text.ts";

const MAX_CHARS = 4000;

let write: ((at: string, text: string) => void) | undefined;

/** Does nothing until the process has opened its log. */
export function log(...parts: unknown[]): void {
  try {
    write?.(new Date().toISOString(), format(...parts).slice(0, MAX_CHARS));
  } catch {
    // A full disk is reported where a watch fails to save.
  }
}

/** Takes in what Next and the process would print, and keeps a stray error from ending every watch. */
function open(writer: typeof write): void {
  write = writer;
  Object.assign(console, { log, info: log, warn: log, error: log });
  process.on("uncaughtException", log).on("unhandledRejection", (reason) => log(reason));
}

export function logToFile(path: string): void {
  open((at, text) => appendLine(path, { at, text }));
}

export function logToStderr(token: string): void {
  // A closed terminal or pipe must not raise an error for each line about the last such error.
  process.stderr.on("error", () => {});
  open((at, text) => process.stderr.write(`${at} ${plain(text).replaceAll(token, "***")}\n`));
}
