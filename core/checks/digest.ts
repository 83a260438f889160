import type { GitHub } from "../github/client.ts";
import type { RepoRef } from "../pr.ts";
import { readLog } from "./logs.ts";

const [BEFORE, AFTER, TAIL] = [4, 12, 30];
/** How many errors are kept with their context, from each end of a step. */
const HITS = 12;
const MAX_ERRORS = 500;
const MAX_WIDTH = 400;

const STEP = /^(##\[group\]Run |Post job cleanup\.|Cleaning up orphan processes)/;
const FAILED = /^##\[error\]/;
const ERROR =
  /error\b|exception\b|\b(fail(ed|ure|ures|ing|s)?|fatal|panic(ked)?|traceback|assert(ion)?|timed out|segmentation fault|not found|undefined reference)\b|^\s*(not ok\b|E {2,}|[✗✕✖×●❌])|ERR!|^\S+:\d+:\d+: /i;
const HARMLESS =
  /^\s*(✓|✔|√|ok\b|PASS\b|--- PASS|=== RUN|\[command\]|(##\[)?warn|npm warn)|\bPASSED\b|\.\.\. ok$|^[^1-9]*\b(0|no) (errors?|fail)/i;
// These say that something failed, and nothing about what.
const GENERIC =
  /exit(ed with)? (code|status)|operation was canceled|ELIFECYCLE|^make.*Error \d+$|^(##\[error\])?\W*(\d+ )?((tests?|build|job|checks?|command) )?(fail(ed|ures?|ing)?|errors?)\W*$|^\W*(tests?|test (files|suites)):?\s+\d+ failed/i;
// What differs between two runs of the same failure.
const VOLATILE =
  /\d{4}-\d\d-\d\d[T ][\d:._]+Z?|\b\d\d:\d\d:\d\d(\.\d+)?|\b\d+(\.\d+)? ?(ms|s|sec|seconds)\b|\b(0x[\da-f]+|[\da-f]{12,})\b|\/tmp\/[^\s/]+|\b\d+ (passed|passing|skipped|total)\b|(?<=\.\w{1,4}):\d+(:\d+)?/gi;

export interface LogLine {
  number: number;
  text: string;
  /** Lines of lower rank are the last to be left out. */
  rank: number;
}

export interface Digest {
  /** The lines around the errors of the steps that failed. */
  lines: LogLine[];
  /** What went wrong, in a form that two runs of one failure share. Empty if the log does not say, or says too much. */
  errors: string[];
  total: number;
}

class Step {
  failed = false;
  readonly errors = new Set<string>();
  readonly #hits: LogLine[][] = [];
  readonly #recent: LogLine[] = [];
  #ending: LogLine[] = [];
  #owed = 0;

  add(text: string, number: number): void {
    const fails = FAILED.test(text);
    const line = { number, text, rank: 0 };
    const isError = (fails || (ERROR.test(text) && !HARMLESS.test(text))) && this.#isNew(text);
    if (isError) {
      const before = this.#recent.slice(-BEFORE).map((near) => ({ ...near, rank: 2 * (number - near.number) }));
      // The first errors are often the cause, and the last ones the summary.
      if (this.#hits.push([...before, line]) > 2 * HITS) this.#hits.splice(HITS, 1);
      this.#owed = AFTER;
    } else if (this.#owed > 0) this.#hits.at(-1)?.push({ ...line, rank: AFTER - --this.#owed });
    if (this.#recent.push(line) > TAIL) this.#recent.shift();
    if (!fails) return;
    this.failed = true;
    this.#ending = this.#tail();
    // What follows the runner's own verdict is clean-up.
    if (GENERIC.test(text)) this.#owed = 0;
  }

  get lines(): LogLine[] {
    return [...this.#hits.flat(), ...(this.failed ? this.#ending : this.#tail())];
  }

  #tail(): LogLine[] {
    return this.#recent.map((line, index) => ({ ...line, rank: (this.#recent.length - 1 - index) / 2 }));
  }

  #isNew(text: string): boolean {
    if (GENERIC.test(text)) return true;
    const key = stable(text);
    if (this.errors.has(key)) return false;
    if (this.errors.size <= MAX_ERRORS) this.errors.add(key);
    return true;
  }
}

function stable(text: string): string {
  return text.replace(VOLATILE, "#").replace(/\s+/g, " ").trim();
}

/** Reduces an Actions log, a clean line at a time, in bounded memory. */
export class Digester {
  readonly #failed: Step[] = [];
  #step = new Step();
  /** Stands in where no step is marked as failed: the last one with an error, or else the last before clean-up. */
  #likely?: Step;
  #inHeader = false;
  #cleaningUp = false;
  #total = 0;

  add(text: string, number: number): void {
    this.#total = number;
    if (STEP.test(text)) {
      this.#close();
      // The header quotes the script and its environment.
      this.#inHeader = text.startsWith("##[group]");
      this.#cleaningUp ||= !this.#inHeader;
    } else if (text.startsWith("##[endgroup]")) this.#inHeader = false;
    else if (text && (!this.#inHeader || FAILED.test(text))) this.#step.add(text, number);
  }

  finish(): Digest {
    this.#close();
    const steps = this.#failed.length ? this.#failed : this.#likely ? [this.#likely] : [];
    const errors = this.#failed.flatMap((step) => [...step.errors]);
    const comparable = errors.length <= MAX_ERRORS && this.#failed.every((step) => step.errors.size);
    return { lines: steps.flatMap((step) => step.lines), errors: comparable ? errors : [], total: this.#total };
  }

  #close(): void {
    const step = this.#step;
    if (step.failed && this.#failed.push(step) > 4) this.#failed.splice(2, 1);
    const tells = step.errors.size > 0 || (!this.#likely?.errors.size && step.lines.length > 0);
    if (!this.#cleaningUp && tells) this.#likely = step;
    this.#step = new Step();
  }
}

export async function digestLog(github: GitHub, repo: RepoRef, job: number, signal?: AbortSignal): Promise<Digest> {
  const digester = new Digester();
  await readLog(github, repo, job, (text, number) => digester.add(text, number), { signal });
  return digester.finish();
}

export function numbered(text: string, number: number): string {
  return `${number}: ${text.length > MAX_WIDTH ? `${text.slice(0, MAX_WIDTH)}…` : text}`;
}

/** The most telling lines that fit in `bytes`, numbered and in order. */
export function excerpt({ lines }: Digest, bytes: number): string {
  const chosen = new Map<number, string>();
  let left = bytes;
  for (const { number, text } of lines.toSorted((a, b) => a.rank - b.rank)) {
    const shown = numbered(text, number);
    const size = Buffer.byteLength(shown) + 1;
    if (chosen.has(number) || size > left) continue;
    chosen.set(number, shown);
    left -= size;
  }
  return [...chosen]
    .sort(([a], [b]) => a - b)
    .map(([, shown]) => shown)
    .join("\n");
}
