// What the page shows of a watch.

import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { readText } from "../core/files.ts";
import { readAudit } from "../core/gate/audit.ts";
import { prUrl, slugOf } from "../core/pr.ts";
import { judgeChecks } from "../core/readiness/checks.ts";
import { openThreads } from "../core/readiness/facts.ts";
import { ensureSession } from "../core/repair/session.ts";
import type { ReviewThread } from "../core/reviews/threads.ts";
import { messageOf, oneLine, shortOid } from "../core/text.ts";
import { grantOf } from "../core/watch/controls.ts";
import { restingOf } from "../core/watch/groups.ts";
import { traitsOf } from "../core/watch/phase.ts";
import { readEvents } from "../core/watch/store.ts";
import type { Watch } from "../core/watch/watch.ts";
import { keepEnds } from "./entries.ts";
import type { Detail, Header, Moment, Row, Thread } from "./view.ts";

const MAX_MOMENTS = 500;
const MAX_DIFF_CHARS = 400_000;

export function standingOf({ phase, record, reading }: Watch): Pick<Row, "group" | "text" | "brief"> {
  const resting = phase ? undefined : restingOf(record);
  // The watch takes a moment to decide on a reading, and meanwhile the PR must not pass for ready.
  const isOutdated = phase?.kind === "ready" && reading && reading.status.state !== "ready";
  const { group, text } =
    resting ??
    (isOutdated
      ? { group: "waiting" as const, text: reading.status.summary }
      : { group: phase?.kind ?? "waiting", text: phase?.text ?? "" });
  return { group, text: oneLine(text, 1500), brief: oneLine(text === phase?.text ? phase.brief : text, 1000) };
}

export function rowOf(watch: Watch, maxRepairs: number, revision: number): Row {
  const { id, record, phase, reading, known, options } = watch;
  const { ref } = record;
  const { facts, status } = known ?? {};
  const [{ remedy }, grant] = [traitsOf(phase), grantOf(phase)];
  return {
    ...{ id, revision, options, ...standingOf(watch) },
    ...{ url: prUrl(ref), host: ref.host, repository: slugOf(ref), number: ref.number },
    title: status?.pr?.title ?? record.title,
    reason: phase?.reason,
    question: phase?.kind === "needs_you" ? phase.question : undefined,
    holds: phase?.holds ?? [],
    willMerge: phase?.reason === "quiet" || phase?.reason === "merging" || undefined,
    mergesAtOnce: Boolean(phase && !options.merge && reading?.status.state === "ready") || undefined,
    merged: record.ended?.how === "merged" || facts?.state === "MERGED" || undefined,
    head: facts?.head.oid,
    checks: status?.signals?.checks,
    openThreads: status?.signals?.unresolvedConversations,
    threadsStamp:
      facts &&
      createHash("sha1")
        .update(`${facts.updatedAt}${openThreads(facts).map(({ id }) => id)}`)
        .digest("base64url"),
    repairs: { used: record.counts.attempts.length, allowed: maxRepairs, usedUp: remedy === "restart" },
    readAt: watch.confirmedAt,
    unreadable: reading && !reading.facts ? (reading.gaps[0]?.message ?? reading.status.summary) : undefined,
    told: record.told,
    allow: grant && facts ? { head: facts.head.oid, grant } : undefined,
    heldWork: watch.heldWork,
    addedAt: record.addedAt,
  };
}

/** A fault is an account's on a host when none of its watches there can be read. */
export function faultsOf(watches: Watch[], slowHosts: string[]): Header["faults"] {
  const read = watches.filter(({ phase, reading }) => phase && reading);
  const keyOf = ({ record }: Watch) => `${record.ref.host} ${record.account}`;
  const faults = [...new Set(read.map(keyOf))].flatMap((key) => {
    const all = read.filter((watch) => keyOf(watch) === key);
    const [first] = all;
    const gap = all.every(({ reading }) => !reading?.facts) ? first?.reading?.gaps[0] : undefined;
    const kind = (["login", "rate_limit", "outage"] as const).find((kind) => kind === gap?.kind);
    return first && gap && kind ? [{ host: first.record.ref.host, kind, text: gap.message, until: gap.until }] : [];
  });
  const slow = slowHosts.filter((host) => !faults.some((fault) => fault.host === host));
  return [
    ...faults,
    ...slow.map((host) => ({
      host,
      kind: "slow" as const,
      text: `${host} is not answering, so what is shown may be out of date.`,
    })),
  ];
}

function gateMoments(agentDir: string, { record }: Watch): Moment[] {
  return readAudit(agentDir, record.ref).map(({ at, gate, via, allowed, head, reason }) => {
    const verdict = `The ${gate} gate ${allowed ? "allowed" : "refused"} a merge${head ? ` of ${shortOid(head)}` : ""}`;
    return { at: Date.parse(at), kind: "gate", text: `${verdict} (${via})${reason ? `: ${reason}` : ""}` };
  });
}

export function detailOf(agentDir: string, watch: Watch, row: Row): Detail {
  const { record, reading, known } = watch;
  const { paths } = watch.store;
  const { entries, damaged } = readEvents(paths);
  const moments = [...entries, ...gateMoments(agentDir, watch)].sort((a, b) => a.at - b.at);
  const judged = known?.facts && judgeChecks(known.facts);
  let session: Detail["session"];
  try {
    session = ensureSession(paths);
  } catch (error) {
    moments.push({ at: row.revision, kind: "needs_you", text: messageOf(error) });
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

export function diffOf({ store: { paths } }: Watch, repairId: string): string {
  const text = readText(join(paths.diffs, `${repairId}.diff`));
  if (text === undefined) throw new Error("No diff is stored for that repair.");
  return keepEnds(text, MAX_DIFF_CHARS);
}

export function threadOf({ id, path, line, url, severity, isResolved, isOutdated, ...thread }: ReviewThread): Thread {
  const [opening, ...replies] = thread.comments;
  return {
    ...{ id, path, line, url, isResolved, isOutdated },
    severity: severity.toLowerCase() as Lowercase<typeof severity>,
    author: thread.author.login,
    body: keepEnds(opening?.body ?? "", 4000),
    replies: replies.length,
  };
}
