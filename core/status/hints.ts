import { join } from "node:path";
import * as z from "zod";
import { readJson, writePrivate } from "../files.ts";
import { stateDir } from "../paths.ts";
import { type PrRef, parsePrUrl, prUrl } from "../pr.ts";

const KEPT = 200;
const Stored = z.record(z.string(), z.string());

/**
 * The PR that each branch had last time, in any process. It is read in the request that checks it, which saves a
 * round trip. A hint decides nothing, so one that cannot be read or written is only a missed saving.
 */
export class Hints {
  readonly #path: string;

  constructor(agentDir: string) {
    this.#path = join(stateDir(agentDir), "branches.json");
  }

  get(branch: string): PrRef | undefined {
    try {
      return parsePrUrl(this.#read()[branch] ?? "");
    } catch {
      return undefined;
    }
  }

  set(branch: string, ref: PrRef | undefined): void {
    try {
      const { [branch]: before, ...others } = this.#read();
      const url = ref && prUrl(ref);
      const entries = Object.entries({ ...others, [branch]: url }).slice(-KEPT);
      if (url !== before) writePrivate(this.#path, JSON.stringify(Object.fromEntries(entries)));
    } catch {
      // Without the hint, the next status takes one more request.
    }
  }

  #read(): Record<string, string> {
    return Stored.catch({}).parse(readJson(this.#path));
  }
}
