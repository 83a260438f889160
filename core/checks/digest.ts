import type { GitHub } from "../github/client.ts";
import type { RepoRef } from "../pr.ts";
import type { Ranked } from "./excerpt.ts";
import {
  hash,
  isComparison,
  isFrame,
  isLibraryFrame,
  isNoise,
  isPassingTest,
  isPath,
  isQuotedCode,
  isStatistic,
  type Kind,
  kindOf,
  shapeOf,
  shorten,
  stable,
  testIn,
} from "./lines.ts";
import { readLog } from "./logs.ts";

// How many lines are kept before and after a notable one, and at the end of a step.
const [BEFORE, AFTER, TAIL] = [5, 30, 200];
/** How many notable lines of one kind are kept from each end of a step, and how many of one shape. */
const [HITS, ALIKE] = [100, 60];
/** A step with no more lines than this says little but its failure. */
const SHORT = 40;
/** How many lines show where a step hung. */
const HANG = 10;
const MAX_HEADER = 300;
const MAX_KEYS = 20_000;
const MAX_ERRORS = 300;
const MAX_TESTS = 20;
/** More than any excerpt can show. */
const MAX_LINES = 700;
/** Added to the ranks of a step that did not fail. */
const OTHER_STEP = 18;

const CLEAN_UP = /^(Post job cleanup\.|Cleaning up orphan processes)/;
const STEP_END = /^##\[error\](Process completed with exit code|The operation was canceled)/;
const SETTINGS = /^(shell: |with:$|env:$)/;

export interface Digest {
  /** The lines worth showing, numbered. `order` is the line's number. */
  lines: Ranked[];
  /** What went wrong, sorted, in a form that two runs of one failure share. Empty if the log does not say. */
  errors: string[];
  tests: string[];
  /** The failed step's script, or its action and inputs. */
  command: string[];
  /** The last thing that the failed step printed. */
  last?: string;
  /** The failed step's script, variables and output, if it printed little. */
  whole?: string;
  total: number;
}

interface Line {
  number: number;
  text: string;
}

/** A notable line with its neighbours. */
interface Hit extends Line {
  before: Line[];
  after: Line[];
  /** The file that a linter named above its list of problems. */
  file?: Line;
  shape: string;
  /** How many lines of its shape came before it. */
  repeat: number;
  /** It follows the name of a failing test, or the runner annotated it. */
  isReported: boolean;
}

const indentOf = (text: string) => text.search(/\S/);
const fading = (count: number) => Math.log2(1 + count);

function addUpTo(max: number, set: Set<string>, key: string): void {
  if (key && set.size < max) set.add(key);
}

/** Whether a line of no kind of its own carries on the message of `hit`. */
function continues(hit: Hit, text: string): boolean {
  if (isNoise(text) || isFrame(text) || isQuotedCode(text) || isStatistic(text)) return false;
  if (isComparison(text) || isPath(text)) return true;
  const isNext = hit.after.length === 1 && (hit.text.endsWith(":") || kindOf(hit.text) === "test");
  return isNext || (hit.after.length <= 3 && indentOf(text) > indentOf(hit.text));
}

/** The first errors are often the cause, and the last ones the report. A message that repeats says less each time. */
function rankHits(kind: Kind, hits: Hit[], hasTests: boolean): [Hit, number][] {
  const shapes = hits.filter(({ repeat }) => !repeat).length;
  let [seen, run] = [0, 0];
  return hits.map((hit, index) => {
    if (!hit.repeat) seen++;
    // The first test of another suite says more than one more test of the same.
    run = hit.shape === hits[index - 1]?.shape ? run + 1 : 0;
    const [fromStart, fromEnd] = [Math.max(0, seen - 1), shapes - seen];
    const repeated = 2.5 * fading(hit.repeat);
    const stray = hasTests && !hit.isReported ? 3 : 0;
    const ranks = {
      test: 2 * fading(Math.min(run + hit.repeat / 3, 1 + 2 * (hits.length - 1 - index))),
      error: 1.5 * fading(Math.min(fromStart, fromEnd)) + repeated + stray,
      hint: 4 + 1.5 * fading(Math.min(2 * fromStart, fromEnd)) + repeated + stray,
      summary: 2.5 * fading(hits.length - 1 - index),
      exit: 6 + 3 * fading(hits.length - 1 - index),
    };
    return [hit, ranks[kind]];
  });
}

/** Ranks lines by their distance from a line of rank `from`. What says nothing is put far back, and adds little distance. */
function* rankNear(lines: Line[], from: number, step: number): Generator<[Line, number]> {
  let distance = 0;
  for (const line of lines) {
    const isDull = isNoise(line.text) || isLibraryFrame(line.text);
    distance += isDull ? step / 4 : step;
    const isDetail = isComparison(line.text) || isFrame(line.text) || isPath(line.text);
    yield [line, from + (isDull ? distance + 14 : isDetail ? distance / 2 : distance)];
  }
}

/** The output of one step, in bounded memory. */
class Step {
  failed = false;
  readonly header: string[];
  readonly tests = new Set<string>();
  readonly #errors = new Set<string>();
  readonly #hints = new Set<string>();
  readonly #seen = new Set<string>();
  readonly #shapes = new Map<string, number>();
  readonly #hits: Record<Kind, Hit[]> = { test: [], error: [], hint: [], summary: [], exit: [] };
  /** The latest hit of each kind, until it has all its neighbours. */
  readonly #open = new Map<Kind, Hit>();
  readonly #recent: Line[] = [];
  #ended = false;

  constructor(header: string[] = []) {
    this.header = header;
  }

  add(full: string, number: number): void {
    if (this.#ended) return;
    const line = { number, text: shorten(full) };
    const kind = kindOf(line.text);
    // What follows a test that passed belongs to no earlier failure.
    if (this.#open.size && !kind && isPassingTest(line.text)) this.#open.clear();
    for (const [open, hit] of this.#open) if (hit.after.push(line) >= AFTER) this.#open.delete(open);
    if (this.#isFlooded) this.#open.clear();
    else if (kind) this.#note(kind, line, stable(full));
    else if (this.#isContinued(line.text)) this.#errors.add(stable(full));
    if (this.#recent.push(line) >= 2 * TAIL) this.#recent.splice(0, TAIL);
    if (!full.startsWith("##[error]")) return;
    this.failed = true;
    this.#ended = STEP_END.test(full);
  }

  get hasErrors(): boolean {
    return this.#errors.size > 0;
  }

  get isEmpty(): boolean {
    return this.#recent.length === 0;
  }

  get errors(): string[] {
    if (this.#isFlooded) return [];
    if (this.#recent.length > SHORT) {
      // Beside failing tests, the hints in a long log are what the passing ones printed.
      if (this.tests.size) return [...this.#errors];
      return this.#hints.size < MAX_KEYS ? [...this.#errors, ...this.#hints] : [];
    }
    if (this.hasErrors) return [...this.#errors, ...this.#hints];
    const plain = this.#output.filter((text) => !isNoise(text) && !isStatistic(text) && !kindOf(text));
    return [...this.#hints, ...plain.map(stable).filter(Boolean)];
  }

  get last(): string | undefined {
    return this.#output.findLast((text) => !text.startsWith("##["));
  }

  get whole(): string | undefined {
    return this.#recent.length < TAIL ? [...this.header, ...this.#output].join("\n").slice(0, 8000) : undefined;
  }

  get lines(): Ranked[] {
    const ranks = new Map<Line["number"], [string, number]>();
    for (const [{ number, text }, rank] of this.#ranked()) {
      if (rank < (ranks.get(number)?.[1] ?? Number.POSITIVE_INFINITY)) ranks.set(number, [text, rank]);
    }
    const shown = new Set<string>();
    return [...ranks]
      .sort(([, a], [, b]) => a[1] - b[1])
      .slice(0, MAX_LINES)
      .map(([order, [text, rank]]) => {
        const bare = text.replace("##[error]", "").replace(/\s+/g, "");
        const again = shown.has(bare) ? 7 : 0;
        shown.add(bare);
        return { order, text: `${order}: ${text}`, rank: rank + again + text.length / 200 };
      });
  }

  /** It has more errors than can be kept or compared. From here on only its end is kept. */
  get #isFlooded(): boolean {
    return this.#errors.size >= MAX_KEYS;
  }

  get #output(): string[] {
    return this.#recent.map(({ text }) => text);
  }

  *#ranked(): Generator<[Line, number]> {
    for (const [kind, hits] of Object.entries(this.#hits) as [Kind, Hit[]][]) {
      const isMessage = kind !== "summary" && kind !== "exit";
      for (const [hit, rank] of rankHits(kind, hits, this.tests.size > 0)) {
        yield [hit, rank];
        if (hit.file) yield [hit.file, rank];
        yield* rankNear(hit.after, rank + (isMessage ? 1.5 : 5), 1);
        yield* rankNear(hit.before.toReversed(), rank + (isMessage ? 3 : 5), 1.5);
      }
    }
    // A step that hung was doing the last thing that it printed.
    if (this.#recent.at(-1)?.text.includes("operation was canceled")) {
      for (const [index, line] of this.#recent.slice(-HANG).reverse().entries()) yield [line, index / 2];
    }
    // Where no error is recognized, the end of the output is the best guess.
    yield* rankNear(this.#recent.slice(-TAIL).toReversed(), this.hasErrors ? 3 : 0, this.hasErrors ? 0.5 : 0.2);
  }

  #isContinued(text: string): boolean {
    const [test, error] = [this.#open.get("test"), this.#open.get("error")];
    if ((test || error) && /^\W*(expected|received|actual|got|want)( \w+)?:$/i.test(this.#recent.at(-1)?.text ?? ""))
      return true;
    return Boolean((test && continues(test, text)) || (error && continues(error, text)));
  }

  #note(kind: Kind, line: Line, key: string): void {
    const isReported = this.#open.has("test") || line.text.startsWith("##[error]");
    if (kind === "test") addUpTo(MAX_TESTS, this.tests, testIn(line.text).slice(0, 200));
    if (kind === "hint") addUpTo(MAX_KEYS, this.#isContinued(line.text) ? this.#errors : this.#hints, key);
    if (kind === "test" || kind === "error") this.#errors.add(key);
    // `go test -v` prints a test's message before its name.
    const previous = this.#recent.at(-1)?.text ?? "";
    if (kind === "test" && /^\s+\w+_test\.go:\d+: /.test(previous)) this.#errors.add(stable(previous));

    // A message that passing tests printed earlier is shown again where it is reported as a failure.
    const identity = `${isReported} ${key}`;
    // A runner lists its failing tests in several forms, which differ in their first word.
    const shape = kind === "test" ? `test ${/^\W*[A-Z]*/.exec(key)}` : `${kind} ${isReported} ${shapeOf(key)}`;
    const repeat = this.#shapes.get(shape) ?? 0;
    const isKept = kind === "summary" || (!this.#seen.has(identity) && repeat < ALIKE);
    const hit: Hit = { ...line, before: this.#recent.slice(-BEFORE), after: [], shape, repeat, isReported };
    if (!isKept) {
      // Its details still count as errors, although it is not shown.
      if (kind === "test" || kind === "error") this.#open.set(kind, hit);
      return;
    }
    addUpTo(MAX_KEYS, this.#seen, identity);
    if (this.#shapes.size < MAX_KEYS) this.#shapes.set(shape, repeat + 1);
    if (/^(##\[error\])?\s+\d+:\d+\s/.test(line.text)) hit.file = this.#recent.findLast(({ text }) => isPath(text));
    if (this.#hits[kind].push(hit) > 2 * HITS) this.#hits[kind].splice(HITS, 1);
    this.#open.set(kind, hit);
  }
}

/** The runner prints a script's first line as the title and then all of it; an action has its inputs after the title. */
function commandOf([title = "", ...rest]: string[]): string[] {
  const end = rest.findIndex((text) => /^(shell: |env:$)/.test(text));
  const body = end < 0 ? rest : rest.slice(0, end);
  return (body.length && body[0] !== "with:" ? body : [title, ...body]).filter(Boolean);
}

function bounded(errors: string[]): string[] {
  const sorted = [...new Set(errors)].filter(Boolean).sort();
  const rest = sorted.splice(MAX_ERRORS);
  return rest.length ? [...sorted, `${rest.length} more errors, ${hash(rest)}`] : sorted;
}

/** Reduces an Actions log, a clean line at a time, in bounded memory. */
export class Digester {
  readonly #failed: Step[] = [];
  /** The last steps that did not fail. One of them may have left the cause, or printed it afterwards. */
  readonly #others: Step[] = [];
  #step = new Step();
  /** The lines of a "Run" group, until it is known to be a step's header and not a group that a tool printed. */
  #header?: Line[];
  #cleaningUp = false;
  #total = 0;

  add(text: string, number: number): void {
    this.#total = number;
    if (!text) return;
    if (this.#header && this.#addToHeader(this.#header, { number, text })) return;
    if (text.startsWith("##[group]Run ")) this.#header = [{ number, text }];
    else if (CLEAN_UP.test(text)) {
      this.#begin();
      this.#cleaningUp = true;
    } else if (!/^##\[(endgroup|start-action|end-action|debug)/.test(text)) this.#step.add(text, number);
  }

  finish(): Digest {
    this.#replayHeader();
    this.#begin();
    const likely = this.#others.findLast((step) => step.hasErrors) ?? this.#others.at(-1);
    const steps = this.#failed.length ? this.#failed : likely ? [likely] : [];
    const isExplained = steps.some((step) => step.hasErrors);
    const others = this.#others
      .filter((step) => !steps.includes(step) && (step.hasErrors || !isExplained))
      .flatMap((step) => step.lines);
    const errors = this.#failed.map((step) => step.errors);
    const main = steps.findLast((step) => step.hasErrors) ?? steps.at(-1);
    const back = isExplained ? OTHER_STEP : OTHER_STEP / 3;
    const tests = [...new Set(steps.flatMap((step) => [...step.tests]))];
    return {
      lines: [...steps.flatMap((step) => step.lines), ...others.map((line) => ({ ...line, rank: line.rank + back }))]
        .sort((a, b) => a.rank - b.rank)
        .slice(0, MAX_LINES),
      errors: errors.every((some) => some.length) ? bounded(errors.flat()) : [],
      // A runner may name one test twice, with and without its suite.
      tests: tests.filter((name) => !tests.some((full) => full !== name && full.endsWith(name))).slice(0, MAX_TESTS),
      command: commandOf(main?.header ?? []),
      last: steps.at(-1)?.last,
      whole: steps.length === 1 ? main?.whole : undefined,
      total: this.#total,
    };
  }

  /** Whether the line belonged to the header. */
  #addToHeader(header: Line[], line: Line): boolean {
    const isHeader = () => header.length <= 2 || header.some(({ text }) => SETTINGS.test(text));
    if (line.text.startsWith("##[endgroup]") && isHeader()) {
      this.#begin(header.map(({ text }) => shorten(text.replace(/^##\[group\]Run /, ""))));
      this.#header = undefined;
      return true;
    }
    if (!line.text.startsWith("##[") && header.length < MAX_HEADER) return header.push(line) > 0;
    this.#replayHeader();
    return false;
  }

  #replayHeader(): void {
    for (const { text, number } of this.#header ?? []) this.#step.add(text, number);
    this.#header = undefined;
  }

  #begin(header?: string[]): void {
    const step = this.#step;
    if (step.failed) {
      if (this.#failed.push(step) > 4) this.#failed.splice(2, 1);
    } else if (!this.#cleaningUp && !step.isEmpty && (!this.#failed.length || step.hasErrors)) {
      if (this.#others.push(step) > 3) this.#others.shift();
    }
    this.#step = new Step(header);
  }
}

export async function digestLog(github: GitHub, repo: RepoRef, job: number, signal?: AbortSignal): Promise<Digest> {
  const digester = new Digester();
  await readLog(github, repo, job, (text, number) => digester.add(text, number), { signal });
  return digester.finish();
}
