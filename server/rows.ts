// What the page shows of a watch.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { readText } from "../core/files.ts";
import { readAudit } from "../core/gate/audit.ts";
import { prUrl } from "../core/pr.ts";
import { judgeChecks } from "../core/readiness/checks.ts";
import { ensureSession } from "../core/repair/session.ts";
import type { ReviewThread } from "../core/reviews/threads.ts";
import { messageOf, oneLine, shortOid } from "../core/text.ts";
import { readEvents } from "../core/watch/store.ts";
import { clip } from "./entries.ts";
import type { Supervised } from "./supervised.ts";
import type { Clipped, Detail, Group, Header, Moment, Row, Thread } from "./view.ts";

const MAX_MOMENTS = 500;
const MAX_DIFF_CHARS = 400_000;

const RESTING = {
  active: ["stale", "Not watched since the supervisor last stopped"],
  stopped: ["stopped", "Stopped"],
  removed: ["stopped", "Removed, with work left in its worktree"],
  done: ["done", "Closed or merged"],
} as const;

export function standingOf({ phase, record, reading, ending }: Supervised): { group: Group; text: string } {
  if (!phase) {
    const [group, text] = RESTING[record.state];
    const blocker = record.state === "stopped" && reading?.facts && reading.status.openItems[0]?.summary;
    return { group, text: (group === "done" && ending) || (blocker ? `${text} · ${blocker}` : text) };
  }
  // The watch takes a moment to decide on a reading, and meanwhile the PR must not pass for ready.
  const isOutdated = phase.turn === "ready" && reading && reading.status.state !== "ready";
  return isOutdated ? { group: "waiting", text: reading.status.summary } : { group: phase.turn, text: phase.text };
}

export function rowOf(watch: Supervised, maxRepairs: number): Row {
  const { id, record, phase, reading, known, revision } = watch;
  const ref = known?.facts?.ref ?? record.ref;
  const { group, text } = standingOf(watch);
  return {
    ...{ id, group, revision, text: oneLine(text, 1000) },
    url: prUrl(ref),
    repository: `${ref.owner}/${ref.repo}`,
    number: ref.number,
    title: known?.status.pr?.title ?? record.title,
    blocker: reading?.status.openItems[0]?.id,
    merged: known?.status.pr?.lifecycle === "merged" || undefined,
    head: known?.facts?.head.oid,
    checks: known?.status.signals?.checks,
    openThreads: known?.status.signals?.unresolvedConversations,
    repairs: { used: record.counts.attempts.length, allowed: maxRepairs, usedUp: Boolean(phase?.usedUp) },
    readAt: watch.confirmedAt,
    unreadable: reading && !reading.facts ? (reading.gaps[0]?.message ?? reading.status.summary) : undefined,
    told: record.told,
    options: record.options,
    allow: phase?.allow,
    heldWork: watch.held,
    addedAt: record.addedAt,
  };
}

/** A fault is a host's when no watch there can be read. */
export function faultsOf(watches: Supervised[]): Header["faults"] {
  const read = watches.filter(({ phase, reading }) => phase && reading);
  return [...new Set(read.map(({ record }) => record.ref.host))].flatMap((host) => {
    const readings = read.filter(({ record }) => record.ref.host === host).map(({ reading }) => reading);
    const gap = readings.every((reading) => !reading?.facts) ? readings[0]?.gaps[0] : undefined;
    const kind = (["login", "rate_limit", "outage"] as const).find((kind) => kind === gap?.kind);
    return gap && kind ? [{ host, kind, text: gap.message, until: gap.until }] : [];
  });
}

function gateMoments(agentDir: string, { record, known }: Supervised): Moment[] {
  return readAudit(agentDir, known?.facts?.ref ?? record.ref).map(({ at, gate, via, allowed, head, reason }) => {
    const verdict = `The ${gate} gate ${allowed ? "allowed" : "refused"} a merge${head ? ` of ${shortOid(head)}` : ""}`;
    return { at: Date.parse(at), kind: "gate", text: `${verdict} (${via})${reason ? `: ${reason}` : ""}` };
  });
}

export function detailOf(agentDir: string, watch: Supervised, row: Row): Detail {
  const { paths, record, reading, known } = watch;
  const { entries, damaged } = readEvents(paths);
  const moments = [...entries, ...gateMoments(agentDir, watch)].sort((a, b) => a.at - b.at);
  const judged = known?.facts && judgeChecks(known.facts);
  let session: Detail["session"];
  try {
    session = ensureSession(paths);
  } catch (error) {
    moments.push({ at: watch.revision, kind: "needs_you", text: messageOf(error) });
  }
  return {
    ...{ row, session, status: reading?.status, model: record.model, note: record.note },
    author: known?.facts?.author.login,
    checks: judged?.checks ?? [],
    checksRequired: judged?.required ?? false,
    timeline: moments.slice(-MAX_MOMENTS),
    omittedMoments: Math.max(0, moments.length - MAX_MOMENTS),
    damagedMoments: damaged,
    worktree: existsSync(paths.worktree) ? paths.worktree : undefined,
  };
}

export function diffOf({ paths }: Supervised, repairId: string): Clipped {
  const text = readText(join(paths.diffs, `${repairId}.diff`));
  if (text === undefined) throw new Error("No diff is stored for that repair.");
  return clip(text, MAX_DIFF_CHARS);
}

export function threadOf({ id, path, line, url, severity, isResolved, isOutdated, ...thread }: ReviewThread): Thread {
  const [opening, ...replies] = thread.comments;
  return {
    ...{ id, path, line, url, isResolved, isOutdated },
    severity: severity.toLowerCase() as Lowercase<typeof severity>,
    author: thread.author.login,
    body: clip(opening?.body ?? "", 4000),
    replies: replies.length,
  };
}
