import { type PrRef, prUrl } from "../pr.ts";
import { oneLine } from "../text.ts";
import { type Judged, judgeChecks } from "./checks.ts";
import { doubtsOf, headLags } from "./doubts.ts";
import { type Facts, type Gap, openThreads } from "./facts.ts";
import * as item from "./items.ts";
import {
  type Detail,
  ITEM_STATES,
  type OpenItem,
  type Reading,
  type Signals,
  type Status,
  type Target,
} from "./status.ts";

const ORDER = Object.keys(ITEM_STATES);
const ENDED = { MERGED: ["merged", "PR is already merged"], CLOSED: ["closed", "PR is closed"] } as const;

export function urlTarget(ref: PrRef): Target {
  return { mode: "url", url: prUrl(ref), owner: ref.owner, repo: ref.repo, prNumber: ref.number };
}

function statusOf(target: Target, pr: Status["pr"], items: OpenItem[], at: number, signals?: Signals): Status {
  const openItems = items
    .map((open) => (open.details?.length ? open : { id: open.id, summary: open.summary }))
    .sort((a, b) => ORDER.indexOf(a.id) - ORDER.indexOf(b.id));
  const [first] = openItems;
  const [state, summary] = first ? [ITEM_STATES[first.id], first.summary] : (["ready", "Ready to merge"] as const);
  return { state, target, pr, summary, openItems, signals, generatedAt: new Date(at).toISOString() };
}

function ambiguous(gaps: Gap[], more: Detail[] = []): OpenItem {
  const details = [...new Set(gaps.map((gap) => gap.message))].map((label) => ({ label }));
  return { id: "status_ambiguous", summary: "Merge readiness is ambiguous", details: [...details, ...more] };
}

/** The verdict where no facts could be had. */
export function undecided(target: Target, gap: Gap, at: number, details?: Detail[]): Reading {
  return { status: statusOf(target, null, [ambiguous([gap], details)], at), gaps: [gap], at };
}

export function unreadable(ref: PrRef, gap: Gap, at: number): Reading {
  return { ...undecided(urlTarget(ref), gap, at), ref };
}

export function noPullRequest(target: Target, at: number, why?: string): Reading {
  const none: OpenItem = {
    id: "no_pull_request",
    summary: "No pull request found",
    details: why ? [{ label: why }] : [],
  };
  return { status: statusOf(target, null, [none], at), gaps: [], at };
}

function signalsOf(facts: Facts, { checks }: Judged): Signals {
  const counted = (state: string) => checks.filter((check) => check.counts && check.state === state).length;
  const optional = checks.filter((check) => !check.counts && check.state !== "passing").map(item.checkDetail);
  return {
    mergeStateStatus: oneLine(facts.mergeStateStatus, 40),
    reviewDecision: facts.reviewDecision && oneLine(facts.reviewDecision, 40),
    checks: facts.checks && { passing: counted("passing"), failing: counted("failing"), running: counted("running") },
    optionalChecks: optional.length ? optional : undefined,
    unresolvedConversations: facts.threads && openThreads(facts).length,
    conversationsRequired: facts.rules.conversations || (facts.rules.gap ? "unknown" : false),
    behindBy: facts.behindBy,
    autoMerge: facts.autoMerge,
    ejectedFromQueue: facts.queue.ejection?.reason,
  };
}

function prOf({ ref, title, url, head, base }: Facts, target: Target): NonNullable<Status["pr"]> {
  return {
    lifecycle: "open",
    number: ref.number,
    title,
    url,
    headRefName: oneLine(head.name, 255),
    headRefOid: head.oid,
    baseRefName: oneLine(base.name, 255),
    headRepository: target.mode === "url" ? (head.repository ?? null) : undefined,
  };
}

/** The status for a person who wants to merge. They may always queue a dropped PR again. */
export function ignoringEjection({ status, facts, at }: Reading): Status {
  if (!facts?.queue.ejection) return status;
  return classify({ ...facts, queue: { ...facts.queue, ejection: undefined } }, status.target, at).status;
}

export function classify(facts: Facts, target: Target, at: number): Reading {
  const pr = prOf(facts, target);
  if (facts.state === "MERGED" || facts.state === "CLOSED") {
    const [lifecycle, summary] = ENDED[facts.state];
    const status: Status = { ...statusOf(target, { ...pr, lifecycle }, [], at), state: "unknown", summary };
    return { status, ref: facts.ref, facts, gaps: [], at };
  }

  const judged = judgeChecks(facts);
  const gaps = doubtsOf(facts, judged);
  const items = [
    ...(gaps.length ? [ambiguous(gaps)] : []),
    ...(headLags(facts) ? [] : [item.ciFailing(judged), item.ciRunning(facts, judged, at)]),
    item.conflicts(facts),
    item.outOfDate(facts),
    item.draft(facts),
    item.changesRequested(facts),
    item.unresolved(facts),
    item.reviewPending(facts),
  ].filter((open) => open !== undefined);
  const blocked = facts.base.isArchived || !items.length ? item.blocked(facts) : undefined;
  if (blocked) items.push(blocked);
  return { status: statusOf(target, pr, items, at, signalsOf(facts, judged)), ref: facts.ref, facts, gaps, at };
}
