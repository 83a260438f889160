import type { GitHub } from "../github/client.ts";
import { type PrRef, prName } from "../pr.ts";
import { type Finding, raisedFindings, unfixedFindings } from "../reviews/feedback.ts";
import { readReviews } from "../reviews/read.ts";
import type { ReviewThread, Threads } from "../reviews/threads.ts";
import { loadSettings } from "../settings.ts";
import { audit, type Decision } from "./audit.ts";
import { aboutFindings, unchecked, unresolved, unresolvedInBrief } from "./messages.ts";

export interface Gate {
  github: GitHub;
  agentDir: string;
  /** How the merge was asked for, for the audit log. */
  via: string;
  /** The asker is not in Pi, and has neither its tools nor the shim. */
  outside?: boolean;
  /** The refusal is shown on the page. */
  onPage?: boolean;
  signal?: AbortSignal;
}

/** A PR that passed. Findings outside threads cannot be resolved, so they are reported and block nothing. */
export interface Passed extends Threads {
  findings: Finding[];
}

/** Thrown to stop a merge. Its message is for whoever asked. */
export class Blocked extends Error {}

/** The deliberate policy: every thread that is not resolved blocks, whatever its severity, author or age. */
function blocksDeliberate(threads: ReviewThread[]): ReviewThread[] {
  return threads.filter((thread) => !thread.isResolved);
}

/** Records a refusal, and gives the error to throw. */
export function block(gate: Gate, refusal: string, about: Pick<Decision, "ref" | "head" | "threads"> = {}): Blocked {
  audit(gate.agentDir, { gate: "deliberate", via: gate.via, refusal, ...about });
  return new Blocked(refusal);
}

export function allow(gate: Gate, { ref, head }: Pick<Threads, "ref" | "head">): void {
  audit(gate.agentDir, { gate: "deliberate", via: gate.via, ref, head });
}

async function requireOne(gate: Gate, asked: PrRef, above?: PrRef): Promise<Passed> {
  const { github, signal } = gate;
  const read = await readReviews(github, asked, { signal, withoutReplies: true }).catch((error) => {
    throw block(gate, unchecked(error), { ref: asked });
  });
  const threads = blocksDeliberate(read.threads);
  const { settings } = loadSettings(gate.agentDir);
  const findings = await unfixedFindings(github, read, settings, signal).then(
    ({ open, declined }) => [...open, ...declined],
    // Where it cannot be told which were fixed, all are reported.
    () => raisedFindings(read, settings),
  );
  if (!threads.length) return { ...read, findings };
  const why = above ? `\nIt is below ${prName(above)} in a stack, and would land with it.` : "";
  const text = gate.onPage ? unresolvedInBrief(read.ref, threads) : unresolved(read.ref, threads, !gate.outside);
  throw block(gate, text + why + (gate.onPage ? "" : aboutFindings(findings)), { ...read, threads });
}

/** Reads afresh, and throws Blocked unless the PR and all that would land with it have every thread resolved. */
export async function requireResolved(gate: Gate, ref: PrRef): Promise<Passed> {
  const read = await requireOne(gate, ref);
  for (const lower of read.below ?? []) await requireOne(gate, lower, read.ref);
  return read;
}
