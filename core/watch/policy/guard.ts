import { shortOid } from "../../text.ts";
import { type Action, ask, howToAllow, isChangeable, type Known, MINUTE, type Step, tell, wait } from "./situation.ts";

const TEMPORARY_TRIES = 5;
const SLOW_RETRY_MS = 30 * MINUTE;

/** A step that may work next time is tried again, ever more slowly. Any other waits for a new head or the user. */
function backOff({ setback, facts, now }: Known, { kind }: Action): Step | undefined {
  if (setback?.kind !== kind || setback.head !== facts.head.oid) return;
  const { refused, isTemporary, times, at } = setback;
  if (isTemporary && times <= TEMPORARY_TRIES) {
    return now - at < (times - 1) * MINUTE ? wait("back_off", refused) : undefined;
  }
  if (isTemporary && now - at >= SLOW_RETRY_MS) return;
  return tell(kind === "merge" ? "merge_failed" : "cannot_repair", refused, undefined, { about: facts.head.oid });
}

/** Why the watch may not change this head unless the user allows it. A repair runs its code with their credentials. */
function permission(known: Known, { kind }: Action): Step | undefined {
  const { facts, record, answers, isForeground } = known;
  const { author, head } = facts;
  if (isChangeable(record, head.oid)) return;
  if (!author.isViewer && answers.trusted === undefined) return ask("trusted");
  if (!author.isViewer && !answers.trusted) {
    const brief = `@${author.login ?? "ghost"} has no write access here and is not a trusted bot, so nothing was changed.`;
    return tell("outsider", brief, `Read the code at ${shortOid(head.oid)}, then ${howToAllow(known)}.`, {
      about: head.oid,
    });
  }

  const pushes = kind === "repair" || kind === "update" || kind === "restack";
  if (pushes && answers.sharedBranch === undefined) return ask("sharedBranch");
  if (pushes && answers.sharedBranch) {
    const brief = `${known.reading.status.pr?.headRefName} was not changed, because it is ${answers.sharedBranch}.`;
    const need = kind === "repair" ? "a repair" : "the base merged into it";
    return tell("shared_branch", brief, `It needs ${need}. Do that yourself, or ${howToAllow(known)}.`);
  }

  if (isForeground || record.note || !(pushes || kind === "merge")) return;
  if (answers.userWork === undefined) return ask("userWork");
  if (!answers.userWork) return;
  const advice = `To go ahead now, ${howToAllow(known)}.`;
  return wait("user_working", `Waiting while you work on this branch: ${answers.userWork}`, { advice });
}

export function unreadableSettings({ unreadable }: Known): Step | undefined {
  return unreadable ? tell("settings", "Nothing is repaired, updated or merged.", unreadable) : undefined;
}

/** Every change to a PR passes through here, and comes out as itself or as the reason that it must wait. */
export function guard(known: Known, action: Action): Step {
  const objection = unreadableSettings(known) ?? permission(known, action) ?? backOff(known, action);
  if (objection) return objection;
  return action.kind === "repair" && known.pause ? { kind: "rest", phase: known.pause } : action;
}
