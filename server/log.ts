import { format } from "node:util";
import { appendLine } from "../core/jsonl.ts";

const MAX_CHARS = 4000;

/** Sends what Next and the process would print to a bounded log, and keeps a stray error from ending every watch. */
export function logTo(path: string): void {
  const log = (...parts: unknown[]) => {
    try {
      appendLine(path, { at: new Date().toISOString(), text: format(...parts).slice(0, MAX_CHARS) });
    } catch {
      // A full disk is reported where a watch fails to save.
    }
  };
  Object.assign(console, { log, info: log, warn: log, error: log });
  process.on("uncaughtException", log).on("unhandledRejection", (reason) => log(reason));
}
