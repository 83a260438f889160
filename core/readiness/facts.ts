import type { PrRef } from "../pr.ts";

/** Something that could not be read or decided. */
export interface Gap {
  /** "unsettled" is GitHub still computing; it is temporary, as "outage" and "rate_limit" are. */
  kind: FaultKind | "unsettled";
  /** The cause and its remedy. */
  message: string;
  /** When a rate limit ends, in epoch ms. */
  until?: number;
}

/** A check run or a commit status. Enum values are kept as strings, since GitHub adds new ones. */
export interface CheckRow {
  /** A check run's id; absent on a commit status. For Actions it is the job's id. */
  id?: number;
  name: string;
  /** A finished run's conclusion, an unfinished run's status, or a commit status's state. */
  result: string;
  isRequired: boolean;
  url?: string;
  /** The one line that the check gives about itself. */
  summary?: string;
  suiteId?: number;
  appId?: number;
}

export interface Suite {
  id: number;
  /** The conclusion once it is finished, and the status until then. */
  result: string;
  /** Only GitHub Actions suites have one. */
  run?: { id: number; url?: string; event: string; workflowId: number; workflow: string; attempt?: number };
}

/** Everything that has reported on one commit, superseded runs included. */
export interface ReportedChecks {
  rows: CheckRow[];
  suites: Suite[];
}

/** The merge queue's removal of the current head. */
export interface Ejection {
  /** GitHub's word, a free string such as "failed_checks". */
  reason: string;
  /** A person took it out, which blocks nothing. */
  byHand: boolean;
  /** Epoch ms. */
  at: number;
  /** The merge group's commit. */
  commit?: string;
  /** Those of the merge group, read only when they were the reason. */
  checks?: ReportedChecks;
}

export interface Thread {
  id: string;
  isResolved: boolean;
  isOutdated: boolean;
  path: string;
  line?: number;
  /** Of the opening comment. */
  url?: string;
  /** Part of the viewer's own unsubmitted review. */
  isPending: boolean;
}

/** Classic protection and rulesets together, the strictest value winning. */
export interface Rules {
  checks: { name: string; appId?: number }[];
  strict: boolean;
  approvals: number;
  codeOwners: boolean;
  lastPushApproval: boolean;
  conversations: boolean;
  signatures: boolean;
  /** Rules whose outcome GitHub does not reveal, in words. */
  others: string[];
  /** Set when a source of rules failed or was cut short. */
  gap?: Gap;
}

/** Everything known about one PR at one moment. A part that is absent could not be read, and `gaps` says why. */
export interface Facts {
  /** As GitHub spells it now. */
  ref: PrRef;
  id: string;
  title: string;
  url: string;
  state: string;
  isDraft: boolean;
  updatedAt: string;
  mergeable: string;
  mergeStateStatus: string;
  reviewDecision: string | null;
  author: { login?: string; isBot: boolean; isViewer: boolean; association: string };
  head: {
    name: string;
    oid: string;
    /** Where the branch points. It runs ahead of `oid` while GitHub catches up with a push. */
    tip?: string;
    /** Absent when the fork was deleted. */
    repository?: { owner: string; repo: string };
    viewerCanPush: boolean;
  };
  base: { name: string; tip?: string; isDefault: boolean; isArchived: boolean; viewerCanPush: boolean };
  /** The previous commit or the base's tip has checks, so this head will probably get some. */
  expectsChecks: boolean;
  /** Commits on the base that the head lacks. Read only where it can matter. */
  behindBy?: number;
  queue: { enabled: boolean; state?: string; position?: number; ejection?: Ejection };
  /** CLEAN may only mean that the viewer can bypass the rules. False where the test merge commit has checks of its own. */
  mayBypass?: boolean;
  autoMerge: boolean;
  rules: Rules;
  checks?: ReportedChecks;
  threads?: Thread[];
  /** Each writer's latest approval or request for changes. */
  reviews?: { state: string; login?: string; url?: string }[];
  /** A team has no `name` if the token may not read it. */
  reviewRequests?: { name?: string; isTeam: boolean; asCodeOwner: boolean }[];
  gaps: Gap[];
}

export function isTemporary(gap: Gap): boolean {
  return gap.kind === "unsettled" || gap.kind === "outage" || gap.kind === "rate_limit";
}

/** GitHub would accept a merge now. */
export function canMerge({ mergeStateStatus }: Facts): boolean {
  return ["CLEAN", "UNSTABLE", "HAS_HOOKS"].includes(mergeStateStatus);
}

/** GitHub says that the base's rules are met, and not just that this viewer may skip them. */
export function meetsRules(facts: Facts): boolean {
  return canMerge(facts) && !facts.mayBypass;
}

export function failedInQueue({ reason }: Ejection): boolean {
  return /fail/i.test(reason);
}

export function openThreads({ threads = [] }: Facts): Thread[] {
  return threads.filter((thread) => !thread.isResolved && !thread.isPending);
}

export type FaultKind = "login" | "rate_limit" | "outage" | "not_found" | "refused";
