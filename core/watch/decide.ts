import { diagnose } from "../checks/diagnose.ts";
import { settingsFor } from "../git/checkouts.ts";
import type { GitHub } from "../github/client.ts";
import { judgeChecks } from "../readiness/checks.ts";
import { type Facts, openThreads } from "../readiness/facts.ts";
import type { Reading } from "../readiness/status.ts";
import { threadsToWork } from "../reviews/feedback.ts";
import type { ReviewThread } from "../reviews/threads.ts";
import { isTrusted } from "../reviews/trust.ts";
import type { Settings } from "../settings.ts";
import { nextStep } from "./policy/next.ts";
import { type Answers, type Clocks, MINUTE, type Step } from "./policy/step.ts";
import { rerunOf } from "./rerun.ts";
import type { Shared } from "./shared.ts";
import type { Store } from "./store.ts";

const REMEMBER_MS = 15 * MINUTE;
// More would be cut from the prompt, and yet count as handed over.
const THREADS_A_TURN = 40;

export interface Decision {
  step: Exclude<Step, { kind: "ask" }>;
  settings: Settings;
  /** The threads for a repair under `--reviews`. */
  threads: ReviewThread[];
}

export interface Sources {
  github: GitHub;
  agentDir: string;
  store: Store;
  shared: Shared;
}

/** Puts the policy's questions to GitHub until it has a step. */
export class Decider {
  readonly #sources: Sources;
  // Only a "no" is remembered. It spares a resting watch the same request at every reading, and can start nothing.
  readonly #noUntil = new Map<string, number>();

  constructor(sources: Sources) {
    this.#sources = sources;
  }

  forget(): void {
    this.#noUntil.clear();
  }

  async decide(reading: Reading, clocks: Clocks, signal: AbortSignal): Promise<Decision> {
    const { github, agentDir, store, shared } = this.#sources;
    const { settings } = settingsFor(agentDir, reading.facts?.ref ?? store.record.ref);
    const facts = reading.facts as Facts;
    const known = reading.facts && { rerun: rerunOf(agentDir, facts), parent: shared.parentOf(facts) };
    const answers: Answers = {};
    let threads: ReviewThread[] = [];
    // Each question is asked at most once, and only of a reading that has facts.
    for (;;) {
      const step = nextStep({ reading, record: store.record, settings, now: Date.now(), clocks, answers, ...known });
      if (step.kind !== "ask") return { step, settings, threads };
      if (step.what === "trusted") {
        const ask = () => isTrusted(github, facts.ref, facts.author, settings, signal);
        answers.trusted = await this.#unlessNo(`trust ${settings.trustedBots}`, ask);
      } else if (step.what === "threads") {
        await this.#unlessNo(`threads ${facts.updatedAt} ${openThreads(facts).map(({ id }) => id)}`, async () => {
          threads = (await threadsToWork(github, facts, settings, signal))
            .filter(({ id }) => !store.record.counts.threads.includes(id))
            .slice(0, THREADS_A_TURN);
          return threads.length > 0;
        });
        answers.threads = threads.map(({ id }) => id);
      } else {
        const failing = judgeChecks(facts).checks.filter((check) => check.counts && check.state === "failing");
        answers.base = (await diagnose(github, facts, failing, shared.checks, signal)).base;
        if (answers.base === "same" && store.record.redBase !== facts.head.oid) store.save({ redBase: facts.head.oid });
      }
    }
  }

  async #unlessNo(question: string, ask: () => Promise<boolean>): Promise<boolean> {
    for (const [key, until] of this.#noUntil) if (until <= Date.now()) this.#noUntil.delete(key);
    if (this.#noUntil.has(question)) return false;
    const answer = await ask();
    if (!answer) this.#noUntil.set(question, Date.now() + REMEMBER_MS);
    return answer;
  }
}
