import { join } from "node:path";
import * as z from "zod";
import { appendLine, readLines } from "../jsonl.ts";
import { stateDir } from "../paths.ts";
import { type PrRef, prUrl } from "../pr.ts";
import type { ReviewThread } from "../reviews/threads.ts";
import { oneLine } from "../text.ts";

const AuditEntry = z.object({
  /** ISO 8601. */
  at: z.string(),
  gate: z.enum(["deliberate", "automated"]),
  /** How the merge was asked for. */
  via: z.string(),
  allowed: z.boolean(),
  /** Absent where a merge was refused before its PR was known. */
  url: z.string().optional(),
  head: z.string().optional(),
  /** Those that were open. */
  threads: z.array(z.object({ id: z.string(), severity: z.string() })),
  reason: z.string().optional(),
});
export type AuditEntry = z.infer<typeof AuditEntry>;

export interface Decision extends Pick<AuditEntry, "gate" | "via" | "head"> {
  ref?: PrRef;
  threads?: ReviewThread[];
  /** Why the merge may not go ahead. Absent if it may. */
  refusal?: string;
}

function auditFile(agentDir: string): string {
  return join(stateDir(agentDir), "audit.jsonl");
}

export function audit(agentDir: string, { gate, via, ref, head, threads = [], refusal }: Decision): void {
  const entry: AuditEntry = {
    ...{ at: new Date().toISOString(), gate, via, allowed: !refusal, url: ref && prUrl(ref), head },
    threads: threads.map(({ id, severity }) => ({ id, severity })),
    reason: refusal && oneLine(refusal.split("\n")[0] ?? "", 300),
  };
  appendLine(auditFile(agentDir), entry);
}

/** The decisions on one PR, oldest first. */
export function readAudit(agentDir: string, ref: PrRef): AuditEntry[] {
  const url = prUrl(ref).toLowerCase();
  return readLines(auditFile(agentDir), AuditEntry).entries.filter((entry) => entry.url?.toLowerCase() === url);
}
