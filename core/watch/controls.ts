// What adding, Allow and an instruction change in a watch's record, or why they are refused. Pure.
import { createHash } from "node:crypto";
import { prName } from "../pr.ts";
import type { ModelChoice } from "../repair/repairer.ts";
import { type Phase, traitsOf } from "./phase.ts";
import { isAllowed } from "./policy/situation.ts";
import { Options, type WatchRecord } from "./record.ts";

/** Only a person who names a PR brings back its stopped or removed watch. "mine" and "follow" add in bulk. */
export type AddedBy = "person" | "agent" | "mine" | "follow";

/** What a watch starts with. `resets` gives it new counts. */
export type Starting = Partial<WatchRecord> & { resets?: boolean };

const MAX_NOTE = 16_000;

/** The user's own Stop or Remove still stands. One that only the closing of its PR ended does not. */
function isStoppedByUser({ state, ended }: WatchRecord): boolean {
  return state === "removed" || (ended ? !ended.wasActive : state === "stopped");
}

/** Why `by` may not start a watch that is not running. */
export function objection(record: WatchRecord, by: AddedBy): string | undefined {
  const { supervised, state, options } = record;
  if (!supervised || by === "person") return undefined;
  if (isStoppedByUser(record))
    return `was ${state === "removed" ? state : "stopped"} by the user, who can add it again by its URL`;
  const mayResume = state !== "active" || by === "mine" || (by === "agent" && !options.merge && !options.reviews);
  return mayResume ? undefined : "is stale until the user resumes it";
}

export interface Addition {
  by: AddedBy;
  options: Partial<Options>;
  model?: ModelChoice;
  account?: string;
}

export function added(record: WatchRecord, { by, options, model, account }: Addition, now: number): Starting {
  const refusal = objection(record, by);
  if (refusal) throw new Error(`The watch of ${prName(record.ref)} ${refusal}.`);
  // A PR that a person names gets the options that they give, and no others.
  const isAfresh = by === "person";
  // Options that a person once gave must not come back to life at the word of an agent, or of following.
  const resumes = record.supervised && !record.ended && (record.state === "active" || record.state === "stopped");
  const kept: Partial<WatchRecord> = resumes ? record : {};
  return {
    ...{ supervised: true, addedAt: kept.addedAt ?? now, model: kept.model ?? model },
    account: (isAfresh ? undefined : kept.account) ?? account,
    options: Options.parse({ ...(!isAfresh && kept.options), ...options }),
    resets: isAfresh && record.state === "stopped",
  };
}

/** Stands for what Allow would grant in this phase, so that it grants no more than the user was shown. */
export function grantOf(phase: Phase | undefined): string | undefined {
  const { remedy } = traitsOf(phase);
  if (remedy === "change") return phase?.reason;
  if (remedy !== "release") return undefined;
  // Allow ends every wait, whoever is still awaited.
  const holds = JSON.stringify(phase?.holds?.filter(({ reason }) => reason !== "reviewing") ?? []);
  return createHash("sha1").update(holds).digest("base64url");
}

/** Leave to change a PR releases no hold. */
export function allowed(record: WatchRecord, phase: Phase, head: string, now: number): Partial<WatchRecord> {
  const { changeable, counts, released } = record;
  if (traitsOf(phase).remedy === "change") return { changeable: [...changeable, head], told: undefined };
  const shown = phase.holds?.flatMap(({ ids = [] }) => ids) ?? [];
  return {
    allowed: [...new Set([...record.allowed, head])],
    allowedAt: now,
    released: [...((isAllowed(record, head) && released) || []), ...shown],
    // A head that a person took out of the merge queue may go in again.
    counts: { ...counts, merges: phase.reason === "dequeued" ? [] : counts.merges },
    told: undefined,
  };
}

/** The record's note with `text` added. Throws if no turn could be given that. */
export function noted(
  { note: earlier = "", ref }: WatchRecord,
  text: string,
  { phase, maxRepairs, now }: { phase?: Phase; maxRepairs?: number; now: number },
): Partial<WatchRecord> {
  if (maxRepairs === 0) {
    throw new Error(`Nothing was asked, since maxRepairs is 0 for ${prName(ref)}. Raise it, then ask again.`);
  }
  if (phase?.reason === "merge_queue") {
    throw new Error(`Nothing was asked, since ${prName(ref)} is in the merge queue. Take it out, then ask again.`);
  }
  const note = `${earlier}\n\n${text.trim()}`.trim();
  if (note.length <= MAX_NOTE) return { note, notedAt: now, told: undefined };
  throw new Error(
    `The agent already has ${earlier.length} characters waiting, and takes ${MAX_NOTE}. Nothing was added.`,
  );
}
