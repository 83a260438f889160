import pLimit from "p-limit";
import type { GitHub } from "../github/client.ts";
import { type Check, judgeChecks } from "../readiness/checks.ts";
import type { Facts } from "../readiness/facts.ts";
import { clip, messageOf, oneLine, plain } from "../text.ts";
import { type Digest, digestLog, excerpt } from "./digest.ts";
import { type Annotation, readAnnotations, readCommitChecks, readFailedSteps } from "./logs.ts";

/** Leaves room for the fence within 16 KB. */
export const EVIDENCE_BYTES = 15_800;
/** Further jobs are only named. */
const MAX_DETAILED = 8;

interface Failure {
  check: Check;
  steps: string[];
  annotations: Annotation[];
  summary?: string;
  /** Or why there is none. */
  log?: Digest | string;
}

export function checkLine({ name, result, id, runId, url }: Check): string {
  return `${oneLine(name, 120)}: ${result}${runId && id ? ` (job ${id})` : ""} ${oneLine(url ?? "")}`.trim();
}

function render({ check, steps, annotations, summary, log }: Failure, bytes: number): string {
  const notes = annotations
    .filter(({ message }) => !message?.startsWith("Process completed with exit code"))
    .toSorted((a, b) => Number(b.annotation_level === "failure") - Number(a.annotation_level === "failure"))
    .map((note) => oneLine(`${note.path}:${note.start_line ?? 1}: ${note.annotation_level}: ${note.message}`, 400));
  const head = [
    `Check ${checkLine(check)}`,
    steps.length && `Failed step: ${oneLine(steps.join(", "))}`,
    summary && `Summary: ${clip(plain(summary), bytes / (log ? 6 : 2))}`,
    notes.length && `Annotations:\n${clip(notes.join("\n"), bytes / 4)}`,
    log && (typeof log === "string" ? `Its log could not be read: ${log}` : `From its log of ${log.total} lines:`),
  ]
    .filter(Boolean)
    .join("\n");
  const lines = typeof log === "object" ? `\n${excerpt(log, bytes - Buffer.byteLength(head) - 1)}` : "";
  return clip(head + lines, bytes);
}

/** What the failing checks say. A part that cannot be read is left out or named, so this rejects only on cancelling. */
export async function checkEvidence(github: GitHub, facts: Facts, signal?: AbortSignal): Promise<string> {
  const { ref, head } = facts;
  const failing = judgeChecks(facts)
    .checks.filter((check) => check.counts && check.state === "failing")
    // In a matrix, one real failure cancels its siblings.
    .sort((a, b) => Number(a.result === "CANCELLED") - Number(b.result === "CANCELLED"));
  const [detailed, rest] = [failing.slice(0, MAX_DETAILED), failing.slice(MAX_DETAILED)];
  const summaries = detailed.some(({ id, runId }) => id && !runId)
    ? readCommitChecks(github, ref, head.oid, { signal }).catch(() => undefined)
    : undefined;
  const failures = await pLimit(4).map(detailed, async (check): Promise<Failure> => {
    const { id, runId } = check;
    const [steps, annotations, log, all] = await Promise.all([
      id && runId ? readFailedSteps(github, ref, id, { signal }).catch(() => []) : [],
      id ? readAnnotations(github, ref, id, { signal }).catch(() => []) : [],
      id && runId ? digestLog(github, ref, id, signal).catch((error) => oneLine(messageOf(error))) : undefined,
      summaries,
    ]);
    const full = id ? all?.checks.find((other) => other.id === id)?.summary : undefined;
    return { check, steps, annotations, log, summary: [...new Set([check.summary, full])].filter(Boolean).join("\n") };
  });
  signal?.throwIfAborted();
  const others = rest.length ? [clip(`${rest.length} more fail:\n${rest.map(checkLine).join("\n")}`, 2500)] : [];
  const share = (EVIDENCE_BYTES - Buffer.byteLength(others.join(""))) / failures.length - 2;
  return [...failures.map((failure) => render(failure, share)), ...others].join("\n\n");
}
