import type { Refusal } from "../repair/repairer.ts";
import { MINUTE, type Phase } from "./policy/step.ts";

const PASSING_REFUSALS = 5;

/** Remembers the last step that was turned down before it was counted, so that each reading does not try it again. */
export class Holds {
  #held?: { key: string; phase: Phase; until: number; times: number };

  /** `key` names the step and whatever its refusal depends on. */
  on(key: string): Phase | undefined {
    return this.#held?.key === key && this.#held.until > Date.now() ? this.#held.phase : undefined;
  }

  put(key: string, phase: Phase, ms: number): Phase {
    this.#held = { key, phase, until: Date.now() + ms, times: this.#times(key) + 1 };
    return phase;
  }

  /** One that may pass is tried again, ever more slowly. Any other stands until the head moves or the user asks. */
  refuse(key: string, { refused: text, isTemporary }: Refusal): Phase {
    const times = this.#times(key);
    if (isTemporary && times < PASSING_REFUSALS)
      return this.put(key, { turn: "waiting", text, timed: true }, times * MINUTE);
    const phase: Phase = { turn: "needs_you", text, reason: `refused ${key}`, timed: isTemporary };
    return this.put(key, phase, isTemporary ? 30 * MINUTE : Number.POSITIVE_INFINITY);
  }

  clear(): void {
    this.#held = undefined;
  }

  #times(key: string): number {
    return this.#held?.key === key ? this.#held.times : 0;
  }
}
