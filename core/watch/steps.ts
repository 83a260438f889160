// The steps that need no model. Each is counted before it is sent, so that a crash cannot repeat it.
import { mergeAutomated } from "../gate/automated.ts";
import {
  armAutoMerge,
  changeBase,
  disarmAutoMerge,
  readAutoMerge,
  requestReviews,
  updateBranch,
} from "../github/changes.ts";
import type { GitHub } from "../github/client.ts";
import { orFault } from "../github/fault.ts";
import { MERGE_METHODS, type MergeResult } from "../github/merge.ts";
import type { Facts } from "../readiness/facts.ts";
import type { Reading } from "../readiness/status.ts";
import { oneLine, shortOid } from "../text.ts";
import { type Phase, waiting } from "./phase.ts";
import { type Action, originOf } from "./policy/situation.ts";
import type { Counts } from "./record.ts";
import { MAX_RERUNS, rerunFailed } from "./rerun.ts";
import type { Store } from "./store.ts";

/** What every step works with. */
export interface StepContext {
  github: GitHub;
  agentDir: string;
  store: Store;
  facts: Facts;
  signal?: AbortSignal;
}

/** GitHub's reason for refusing a request. Any other error is thrown on. */
function refusalIn(error: unknown): string {
  const { kind, message } = orFault(error);
  if (kind === "refused" || kind === "not_found") return message;
  throw error;
}

type Counted = "updates" | "retargets" | "reviewRequests" | "arms" | "disarms";

/** Counts a request that is harmless to repeat, sends it, and logs it. Gives GitHub's refusal, if there was one. */
async function request<K extends Counted>(
  { store, facts }: StepContext,
  [list, more]: [K, Partial<Counts[K][number]>?],
  text: string,
  send: () => Promise<void>,
): Promise<string | undefined> {
  const before = store.record.counts[list];
  const entry = { head: facts.head.oid, at: Date.now(), ...more };
  store.count({ [list]: [...before, { ...entry, isUnanswered: true }] });
  try {
    await send();
  } catch (error) {
    // One that got no answer, or that a stop cut off, is given back.
    store.count({ [list]: before });
    const refused = refusalIn(error);
    store.count({ [list]: [...before, { ...entry, refused }] });
    store.log({ kind: "action", text: `${text}, and GitHub refused. ${refused}` });
    return refused;
  }
  store.count({ [list]: [...before, entry] });
  store.log({ kind: "action", text });
}

/** Turns GitHub's auto-merge off if it is on, having stored how to turn it on again. Gives why that failed, if it did. */
export async function disarm(context: StepContext, why: string): Promise<string | undefined> {
  const { github, store, facts, signal } = context;
  const armed = await readAutoMerge(github, facts, signal);
  if (!armed) return;
  store.save({ autoMerge: { ...armed, disarmedAt: Date.now() } });
  return request(context, ["disarms"], `Turned auto-merge off ${why}`, () => disarmAutoMerge(github, facts, signal));
}

export async function arm(context: StepContext): Promise<void> {
  const { github, store, facts, signal } = context;
  const how = { ...store.record.autoMerge, disarmedAt: undefined };
  const send = () => armAutoMerge(github, facts, how, signal);
  if (!(await request(context, ["arms"], "Turned auto-merge on again", send))) store.save({ autoMerge: how });
}

export type PlainAction = Exclude<Action, { kind: "repair" | "restack" | "merge" }>;

/** The phase while a step is on its way to GitHub, and until a reading shows it. */
export function phaseOf({ kind }: PlainAction): Phase {
  if (kind === "update") return waiting("updating", "Branch update requested, awaiting GitHub");
  return kind === "rerun"
    ? waiting("rerunning", "Re-run requested, awaiting GitHub")
    : waiting("settling", "Awaiting GitHub");
}

export async function takeStep(context: StepContext, action: PlainAction): Promise<unknown> {
  const { github, store, facts, signal } = context;
  const base = oneLine(facts.base.name);
  switch (action.kind) {
    case "update": {
      const { why, wasQuiet } = action;
      const text = `Asked GitHub to merge ${base} into ${shortOid(facts.head.oid)}`;
      return request(context, ["updates", { why, wasQuiet }], text, () => updateBranch(github, facts, signal));
    }
    case "rerun": {
      const asked = { facts, failing: action.failing, most: MAX_RERUNS };
      const text = await rerunFailed(github, store.paths, asked, signal).then(
        (names) => `Re-ran ${oneLine(names.join(", "))}`,
        (error) => `GitHub refused to re-run the failed jobs. ${refusalIn(error)}`,
      );
      return store.log({ kind: "action", text });
    }
    case "retarget": {
      const text = `Moved it from ${base} to ${oneLine(action.base)}, as #${action.parent} has merged`;
      const send = () => changeBase(github, facts, action.base, signal);
      return request(context, ["retargets", { base: facts.base.name }], text, send);
    }
    case "request_review": {
      const text = `Asked ${oneLine(action.logins.join(", "))} to review again`;
      const send = () => requestReviews(github, facts, action.logins, signal);
      return request(context, ["reviewRequests", { head: originOf(store.record, facts.head.oid) }], text, send);
    }
    case "disarm":
      return disarm(context, "until a person has seen what a repair changed");
    case "arm":
      return arm(context);
  }
}

/** Merges through the automated gate. A merge that the gate holds back was never sent, and so is not counted. */
export async function merge(context: StepContext, reading: Reading, again?: boolean): Promise<MergeResult> {
  const { github, agentDir, store, facts, signal } = context;
  const { counts, autoMerge } = store.record;
  const entry = { head: facts.head.oid, at: Date.now(), again };
  const method = MERGE_METHODS.find((name) => name === autoMerge?.method?.toLowerCase());
  store.count({ merges: [...counts.merges, entry] });
  const result = await mergeAutomated(github, { agentDir, reading: { ...reading, facts }, method, again }, signal);
  const { outcome, text } = result;
  if (outcome === "blocked") store.count({ merges: counts.merges });
  else store.log({ kind: "action", text });
  if (outcome === "refused") store.count({ merges: [...counts.merges, { ...entry, again: undefined, refused: text }] });
  return result;
}
