import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { writePrivate } from "../files.ts";
import type { Outcome, Refusal, RepairJob, Turn } from "../repair/repairer.ts";
import { BLOCKERS } from "../repair/repairer.ts";
import { messageOf, oneLine, plural, shortOid } from "../text.ts";
import type { Scene } from "./actions.ts";
import { claimTurn } from "./ledger.ts";
import { isAllowed } from "./policy/step.ts";

// Stands in for the files until the turn has been accounted for, so that `--merge` waits after a crash.
const UNREVIEWED = "unknown, as a repair was interrupted";

/** Completes "The repair …". */
function resultOf({ end, error, pushed, unpushed, dirty }: Outcome): string {
  const cause = oneLine(error ?? "no reason given", 300);
  const ending = {
    finished: [],
    aborted: ["was aborted"],
    timeout: ["reached its time limit (repairTimeoutMinutes)"],
    over_budget: ["reached the day's cost limit (maxDailyCost)"],
    overflow: ["overflowed the model's context"],
    provider_error: [`ended on a provider error (${cause})`],
    provider_limit: [`was turned away by the provider (${cause})`],
    crashed: [`ended when Pi failed (${cause})`],
  }[end];
  return new Intl.ListFormat("en").format([
    ...ending,
    pushed.length ? `pushed ${plural(pushed.length, "commit")}` : "pushed nothing",
    ...(unpushed ? [`left ${plural(unpushed, "commit")} unpushed (addressed locally)`] : []),
    ...(dirty ? ["left uncommitted edits"] : []),
  ]);
}

/** Counts a turn, runs it, and records what came of it. Undefined means that the day's last turn is gone. */
export async function attempt(scene: Scene, job: RepairJob, turn: Turn): Promise<Outcome | Refusal | undefined> {
  const { agentDir, store, facts, signal } = scene;
  const claim = claimTurn(agentDir, job.settings.maxDailyRepairs);
  if (!claim) return;
  const { counts, flagged, note } = store.record;
  const started = { id: randomUUID().slice(0, 8), blocker: job.blocker, head: facts.head.oid, at: Date.now() };
  const threads = [...counts.threads, ...(job.feedback?.threads ?? []).map(({ id }) => id)];
  store.save({
    counts: { ...counts, threads, attempts: [...counts.attempts, started] },
    flagged: [...flagged, UNREVIEWED],
  });
  const words = BLOCKERS[job.blocker].words;
  store.log({
    kind: "action",
    text: `Repair ${counts.attempts.length + 1} of ${job.settings.maxRepairs} started on ${words}`,
  });

  const ended = await turn.run(signal).catch((error) => {
    throw new Error(`The repair ran, but what it did could not be read (${messageOf(error)}). Look at the PR.`);
  });
  if ("refused" in ended) {
    claim.giveBack();
    store.save({ counts, flagged });
    return ended;
  }
  const { diff, ...outcome } = ended;
  const head = outcome.pushed.at(-1)?.oid;
  const result = resultOf(outcome);
  const finished = { ...started, result, pushed: head ? { head, at: Date.now() } : undefined };
  const isFree = outcome.end === "provider_limit" && !head;
  // The user allowed the code that the agent built on, and nobody else has added to it.
  const inherits = head && isAllowed(store.record, started.head) && !outcome.raced && !outcome.flagged.length;
  store.save({
    counts: isFree ? counts : { ...counts, threads, attempts: [...counts.attempts, finished] },
    flagged: [...new Set([...flagged, ...outcome.flagged])],
    allowed: inherits ? [...store.record.allowed, head] : store.record.allowed,
    note: isFree || store.record.note !== note ? store.record.note : undefined,
  });
  // A turn that used tokens counts towards the day even where it spends no attempt, or nothing would bound it.
  if (isFree && !outcome.tokens) claim.giveBack();
  else claim.settle(outcome.cost);

  if (diff) writePrivate(join(store.paths.diffs, `${started.id}.diff`), diff);
  const warning = outcome.flagged.length
    ? ` It changed tests or workflows: ${oneLine(outcome.flagged.join(", "))}.`
    : "";
  const text = `The repair of ${words} ${result}.${head ? ` Pushed ${shortOid(head)}, awaiting GitHub.` : ""}${warning}`;
  const { id, blocker } = started;
  store.log({
    kind: "repair",
    text,
    repair: { ...outcome, id, blocker, head: started.head, ms: Date.now() - started.at },
  });
  return outcome;
}
