// The inbox and the report of what happened, from the disk alone, so that they need no running supervisor.
import { statSync } from "node:fs";
import { join } from "node:path";
import { type Flake, listFlakes } from "../checks/flakes.ts";
import { readText, writePrivate } from "../files.ts";
import { holderOf } from "../lock.ts";
import { stateDir, type WatchPaths } from "../paths.ts";
import { prName, prUrl } from "../pr.ts";
import { BLOCKERS } from "../repair/repairer.ts";
import { oneLine, plural } from "../text.ts";
import { GROUPS, type Group, HEADINGS, restingOf } from "./groups.ts";
import type { Options, RepairState, WatchRecord } from "./record.ts";
import { readEvents, readRecords } from "./store.ts";

const FIRST_REPORT_MS = 86_400_000;

interface Pr {
  id: string;
  url: string;
  /** "owner/repo#1" */
  name: string;
  title: string;
}

export interface Listed extends Pr {
  group: Group;
  reason?: string;
  text: string;
  options: Options;
}

interface Stored {
  id: string;
  paths: WatchPaths;
  record: WatchRecord;
}

function prOf({ id, record }: Stored): Pr {
  return { id, url: prUrl(record.ref), name: prName(record.ref), title: record.title ?? "" };
}

function listOf(stored: Stored[]): Listed[] {
  const listed = stored
    .filter(({ record }) => record.supervised && record.state !== "removed")
    .sort((a, b) => a.record.addedAt - b.record.addedAt)
    .map((one): Listed => {
      const { state, options, phase = { kind: "waiting", text: "Reading GitHub" } } = one.record;
      const isRunning = state === "active" && holderOf(one.paths.lock);
      const standing = isRunning
        ? { group: phase.kind, reason: phase.reason, text: phase.text }
        : restingOf(one.record);
      return { ...prOf(one), options, ...standing, text: oneLine(standing.text, 1000) };
    });
  return GROUPS.flatMap((group) => listed.filter((it) => it.group === group));
}

/** The supervisor's watches, in the page's order. */
export function listWatches(agentDir: string): Listed[] {
  return listOf(readRecords(agentDir));
}

export interface Report {
  /** Epoch ms, as is every `at`. */
  since: number;
  until: number;
  merged: (Pr & { at: number })[];
  /** `state` is absent while GitHub has yet to judge it. `words` are the agent's own. */
  repairs: (Pr & {
    at: number;
    blocker: string;
    commits: string[];
    words?: string;
    state?: RepairState;
    cost: number;
  })[];
  /** As of now. */
  needsYou: Listed[];
  flakes: Flake[];
  /** In US dollars, as Pi counts them. */
  cost: number;
  tokens: number;
}

const seenFile = (agentDir: string) => join(stateDir(agentDir), "report-seen");

/** The next report starts at `at`. */
export function markSeen(agentDir: string, at: number = Date.now()): void {
  writePrivate(seenFile(agentDir), String(at));
}

/** What has happened since `given`, or else since the last look. */
export function reportSince(agentDir: string, given?: number): Report {
  const since = given ?? (Number(readText(seenFile(agentDir))) || Date.now() - FIRST_REPORT_MS);
  const stored = readRecords(agentDir);
  const needsYou = listOf(stored).filter(({ group }) => group === "needs_you");
  const flakes = listFlakes(agentDir).filter(({ lastAt }) => lastAt >= since);
  const report: Report = { since, until: Date.now(), merged: [], repairs: [], needsYou, flakes, cost: 0, tokens: 0 };
  for (const one of stored) {
    // A file's time is coarser than an event's.
    if ((statSync(one.paths.events, { throwIfNoEntry: false })?.mtimeMs ?? 0) < since - 2000) continue;
    const entries = readEvents(one.paths, since).entries.filter(({ at }) => at >= since);
    for (const { at, kind, repair } of entries) {
      if (kind === "merged") report.merged.push({ ...prOf(one), at });
      if (!repair) continue;
      const { id, blocker, pushed, words, cost, tokens } = repair;
      const state = entries.find(({ verdict }) => verdict?.repairId === id)?.verdict?.state;
      const commits = pushed.map(({ subject }) => subject);
      report.repairs.push({ ...prOf(one), at, blocker: BLOCKERS[blocker].words, commits, words, state, cost });
      report.cost += cost;
      report.tokens += tokens;
    }
  }
  for (const list of [report.merged, report.repairs]) list.sort((a, b) => a.at - b.at);
  return report;
}

const STATE_WORDS: Record<RepairState, string> = {
  confirmed: "confirmed by GitHub",
  failed: "not cleared",
  superseded: "the PR moved on before GitHub judged it",
  answered: "answered",
  merged: "merged",
};

function section(heading: string, entries: string[][]): string[] {
  const lines = entries.map(
    (entry) =>
      `  ${entry
        .filter(Boolean)
        .map((line) => oneLine(line, 1000))
        .join("\n    ")}`,
  );
  return entries.length ? [[`${heading} (${entries.length})`, ...lines].join("\n")] : [];
}

function listedLines({ name, title, text, url, options }: Listed): string[] {
  const flags = [options.merge && "--merge", options.reviews && "--reviews"].filter(Boolean).join(" ");
  return [`${name} ${title}${flags && ` [${flags}]`}`, text, url];
}

/** `command` is what comes before `add` where the list is shown. */
export function renderList(listed: Listed[], command: string): string {
  const sections = GROUPS.flatMap((group) =>
    section(HEADINGS[group], listed.filter((it) => it.group === group).map(listedLines)),
  );
  return sections.join("\n\n") || `No PR is watched. Add one with \`${command} add URL\`.`;
}

function flakeLines({ repository, job, tests, error, times, reruns, turns, dollars }: Flake): string[] {
  const cost = `${plural(times, "time")}, for ${plural(reruns, "re-run")}, ${plural(turns, "model turn")} and $${dollars.toFixed(2)}`;
  return [`${repository}: ${tests.join(", ") || error} (${job})`, cost];
}

export function renderFlakes(flakes: Flake[]): string {
  return section("Flaky tests", flakes.map(flakeLines))[0] ?? "No flaky test was seen in the last week.";
}

export function renderReport({ since, merged, repairs, needsYou, flakes, cost }: Report): string {
  const repairLines = ({ name, title, url, blocker, commits, words = "", state }: Report["repairs"][number]) => [
    `${name} ${title}`,
    `Worked on ${blocker}: ${state ? STATE_WORDS[state] : "awaiting GitHub"}. ${commits.length ? `Pushed: ${commits.join("; ")}` : "Pushed nothing."}`,
    words && `The agent says: ${oneLine(words, 300)}`,
    url,
  ];
  const when = new Date(since).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  const summary = `${merged.length} merged, ${plural(repairs.length, "repair")} for $${cost.toFixed(2)}, ${needsYou.length} waiting for you`;
  return [
    `Since ${when}: ${summary}.`,
    ...section("Needs you", needsYou.map(listedLines)),
    ...section(
      "Merged",
      merged.map(({ name, title, url }) => [`${name} ${title}`, url]),
    ),
    ...section("Repairs", repairs.map(repairLines)),
    ...section("Flaky tests", flakes.map(flakeLines)),
  ].join("\n\n");
}
