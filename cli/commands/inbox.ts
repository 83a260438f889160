// `list`, `report` and `flakes` read the disk alone: they need no supervisor, and make no request.
import { expectNoMore, parseFlags } from "../../core/args.ts";
import { listFlakes } from "../../core/checks/flakes.ts";
import { isByPerson } from "../../core/env.ts";
import { agentDirOf } from "../../core/paths.ts";
import { oneLine } from "../../core/text.ts";
import { listWatches, markSeen, renderFlakes, renderList, renderReport, reportSince } from "../../core/watch/report.ts";
import { damagedRecords } from "../../core/watch/store.ts";

const JSON_FLAG = { json: { type: "boolean" } } as const;
const UNIT_MS = { m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };
const agentDir = agentDirOf(process.env);

function parseSince(text: string, now: number): number {
  const [, amount, unit] = /^(\d+(?:\.\d+)?) ?([mhdw])$/.exec(text) ?? [];
  if (unit) return Math.max(0, Math.round(now - Number(amount) * UNIT_MS[unit as keyof typeof UNIT_MS]));
  const [, day, time = "T00:00"] = /^(\d{4}-\d\d-\d\d)([T ]\d\d:\d\d.*)?$/.exec(text) ?? [];
  // With no zone, it is local time. Date.parse would take 30 February for a day in March.
  const at = Date.parse(`${day}${time}`);
  if (day && at <= now && new Date(day).toISOString().startsWith(day)) return at;
  throw new Error(
    `--since takes a time like 90m, 12h or 7d, or a past date like 2026-01-31. It got "${oneLine(text, 40)}".`,
  );
}

function print<T>(value: T, render: (value: T) => string, json?: boolean): number {
  console.log(json ? JSON.stringify(value, null, 2) : render(value));
  return 0;
}

export async function list(args: string[], usage: string): Promise<number> {
  const { values, positionals } = parseFlags(args, JSON_FLAG, usage);
  expectNoMore(positionals, usage);
  const listed = listWatches(agentDir);
  for (const problem of damagedRecords(agentDir, listed)) console.error(problem);
  return print(listed, (it) => renderList(it, "merge-ready ui"), values.json);
}

export async function report(args: string[], usage: string): Promise<number> {
  const { values, positionals } = parseFlags(args, { ...JSON_FLAG, since: { type: "string" } }, usage);
  expectNoMore(positionals, usage);
  const now = Date.now();
  const since = values.since === undefined ? undefined : parseSince(values.since, now);
  print(reportSince(agentDir, since), renderReport, values.json);
  // What an agent has read, or what `--since` has left out, the user has yet to see.
  if (since === undefined && isByPerson(process.env)) markSeen(agentDir, now);
  return 0;
}

export async function flakes(args: string[], usage: string): Promise<number> {
  const { values, positionals } = parseFlags(args, JSON_FLAG, usage);
  expectNoMore(positionals, usage);
  return print(listFlakes(agentDir), renderFlakes, values.json);
}
