import type { PrRef } from "../pr.ts";
import type { Facts, Gap } from "./facts.ts";

export type State = "ready" | "blocked" | "pending" | "unknown";

/** Every open item id, in the order in which items are listed, with the state that it gives when it comes first. */
export const ITEM_STATES = {
  no_pull_request: "unknown",
  status_ambiguous: "unknown",
  merge_conflicts: "blocked",
  branch_out_of_date: "blocked",
  merge_blocked: "blocked",
  draft: "blocked",
  ci_failing: "blocked",
  changes_requested: "blocked",
  unresolved_conversations: "blocked",
  ci_running: "pending",
  review_pending: "pending",
} as const satisfies Record<string, State>;

export type ItemId = keyof typeof ITEM_STATES;

export interface Detail {
  label: string;
  status?: string;
  url?: string;
}

export interface OpenItem {
  id: ItemId;
  summary: string;
  details?: Detail[];
  /** How many details were left out to keep the tool's answer small. */
  omittedDetails?: number;
}

export type Target =
  | { mode: "current_branch"; owner?: string; repo?: string; branch?: string }
  | { mode: "url"; url: string; owner: string; repo: string; prNumber: number };

/** Context that blocks nothing by itself. */
export interface Signals {
  mergeStateStatus: string;
  reviewDecision: string | null;
  /** Of the checks that count. */
  checks?: { passing: number; failing: number; running: number };
  /** Checks that fail or run, and do not count. */
  optionalChecks?: Detail[];
  omittedOptionalChecks?: number;
  unresolvedConversations?: number;
  conversationsRequired: boolean | "unknown";
  behindBy?: number;
  autoMerge: boolean;
  /** Why the merge queue last dropped this head. */
  ejectedFromQueue?: string;
}

export interface Status {
  state: State;
  target: Target;
  pr: {
    lifecycle: "open" | "closed" | "merged";
    number: number;
    title: string;
    url: string;
    headRefName: string;
    headRefOid: string;
    baseRefName: string;
    /** For URL targets only. Null when the fork was deleted. */
    headRepository?: { owner: string; repo: string } | null;
  } | null;
  summary: string;
  openItems: OpenItem[];
  signals?: Signals;
  generatedAt: string;
}

/** A verdict with what it was made from. */
export interface Reading {
  status: Status;
  ref?: PrRef;
  facts?: Facts;
  /** The causes behind `status_ambiguous`. */
  gaps: Gap[];
  /** When the read began, in epoch ms. */
  at: number;
}
