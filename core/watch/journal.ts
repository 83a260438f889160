import { headline } from "../readiness/render.ts";
import type { Reading } from "../readiness/status.ts";
import { BLOCKERS } from "../repair/repairer.ts";
import { shortOid } from "../text.ts";
import { see, verdictOn } from "./policy/observe.ts";
import { isAllowed, type Phase } from "./policy/step.ts";
import type { Shared } from "./shared.ts";
import type { Store } from "./store.ts";

/** Stores what a reading shows that must outlast this process. Writes only where something changed. */
export function journal(store: Store, reading: Reading): void {
  const { facts, status, gaps } = reading;
  if (!facts) return;
  const { record } = store;
  const seen = see(record.seen, reading);
  if (seen !== record.seen || facts.title !== record.title) store.save({ seen, title: facts.title });
  if (
    record.flagged.length &&
    isAllowed(record, facts.head.oid) &&
    record.counts.attempts.at(-1)?.head !== facts.head.oid
  ) {
    store.save({ flagged: [] });
  }

  const shape = [facts.head.oid, facts.state, ...status.openItems.map(({ id }) => id)].join(" ");
  if (!gaps.length && shape !== record.logged) {
    store.log({ kind: "status", text: `${headline(status)} (${shortOid(facts.head.oid)})` });
    store.save({ logged: shape });
  }

  for (const attempt of record.counts.attempts) {
    const cleared = attempt.cleared === undefined ? verdictOn(attempt, reading) : undefined;
    if (cleared === undefined) continue;
    store.count({
      attempts: store.record.counts.attempts.map((other) => (other.id === attempt.id ? { ...other, cleared } : other)),
    });
    const words = BLOCKERS[attempt.blocker].words;
    const text = cleared ? `GitHub confirmed the fix of ${words}` : `GitHub still reports ${words} after the repair`;
    store.log({ kind: "verdict", text, verdict: { repairId: attempt.id, cleared } });
  }
}

/** Whether the user has yet to be told of `phase`. If so, it is noted as told. */
export function isNews(
  store: Store,
  shared: Shared,
  { turn, reason = "", text, paused }: Phase,
  reading?: Reading,
): boolean {
  const [gap] = reading?.gaps ?? [];
  const { host } = store.record.ref;
  if (reading?.facts) shared.forget(`login ${host}`);
  if (paused) return shared.isNews(reason);
  // These pass, and touch every watch alike. What was told before them still holds afterwards.
  if (gap?.kind === "login" || gap?.kind === "outage")
    return turn === "needs_you" && shared.isNews(`${gap.kind} ${host}`);
  const told = turn === "waiting" || turn === "working" ? undefined : `${turn} ${reason}`;
  if (told === store.record.told || (!told && (gap || reason === "fault"))) return false;
  store.save({ told });
  if (turn === "needs_you") store.log({ kind: "needs_you", text });
  return told !== undefined;
}
