import { setTimeout as sleep } from "node:timers/promises";
import { parseFlags } from "../../core/args.ts";
import { prUrl } from "../../core/pr.ts";
import { isTemporary } from "../../core/readiness/facts.ts";
import { headline } from "../../core/readiness/render.ts";
import type { Reading } from "../../core/readiness/status.ts";
import { oneLine } from "../../core/text.ts";
import { connect, prArgument, readTarget, report } from "../target.ts";

const FLAGS = {
  url: { type: "string" },
  timeout: { type: "string", default: "30m" },
  json: { type: "boolean" },
} as const;
const UNIT_MS = { "": 1000, s: 1000, m: 60_000, h: 3_600_000 };
const MAX_MS = 24 * UNIT_MS.h;
const FIRST_PAUSE_MS = 2000;

function parseTimeout(text: string): number {
  const [, amount, unit = ""] = /^(\d+(?:\.\d+)?)([smh]?)$/.exec(text) ?? [];
  const ms = Number(amount) * UNIT_MS[unit as keyof typeof UNIT_MS];
  if (ms <= MAX_MS) return ms;
  throw new Error(`--timeout takes seconds, or a time like 90s, 10m or 2h, up to 24h. It got "${oneLine(text, 40)}".`);
}

function mayChange({ status, gaps }: Reading): boolean {
  return status.state === "pending" || (status.state === "unknown" && gaps.length > 0 && gaps.every(isTemporary));
}

function pauseAfter({ status, gaps }: Reading, reads: number): number {
  const longest = status.openItems[0]?.id === "review_pending" ? 60_000 : 15_000;
  const limited = gaps.map((gap) => (gap.until ?? 0) - Date.now());
  return Math.max(Math.min(FIRST_PAUSE_MS * 2 ** reads, longest), ...limited);
}

export async function run(args: string[], usage: string): Promise<number> {
  const { values, positionals } = parseFlags(args, FLAGS, usage);
  const end = Date.now() + parseTimeout(values.timeout);
  let url = await prArgument(values.url, positionals, usage);
  const github = await connect();
  let told = "";
  for (let reads = 0; ; reads++) {
    const reading = await readTarget(github, url);
    const isOver = Date.now() >= end;
    if (isOver && mayChange(reading)) console.error(`Timed out after ${values.timeout}.`);
    if (isOver || !mayChange(reading)) return report(reading.status, values.json);
    // It keeps to the PR that it began with, even if another branch is checked out meanwhile.
    url ??= reading.ref && prUrl(reading.ref);
    const line = `Waiting: ${headline(reading.status)}`;
    if (line !== told) console.error(line);
    told = line;
    await sleep(Math.max(0, Math.min(pauseAfter(reading, reads), end - Date.now())));
  }
}
