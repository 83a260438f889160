import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { ExtensionAPI, ExtensionContext } from "@mariozechner/pi-coding-agent";
import * as z from "zod";
import { readJson } from "../core/files.ts";
import { agentDirOf } from "../core/paths.ts";
import { COMPACT_MS, type Guards, NeverStarted, TURN_START_MS } from "../core/repair/agent.ts";
import type { Tally } from "../core/repair/tally.ts";
import { REPAIR_MESSAGE } from "./fold.ts";
import { RepairGuard } from "./guard.ts";
import { hidesRetries, onSettled, wouldRefuseCompaction } from "./lines.ts";

const STEERING_MESSAGE = "merge-ready-instruction";
const POLL_MS = 25;
const ABORT_MS = 5000;

const Retry = z.object({ enabled: z.boolean(), maxRetries: z.number(), baseDelayMs: z.number() }).partial();
const PiSettings = z.object({ retry: Retry });

/** How long Pi may look idle before it retries, after `failures` failed requests in a row. */
function retryPause(ctx: ExtensionContext, failures: number): number {
  if (!failures || !hidesRetries(ctx)) return 0;
  const [global, project] = [agentDirOf(process.env), join(ctx.cwd, ".pi")].map(
    (folder) => PiSettings.safeParse(readJson(join(folder, "settings.json"))).data?.retry,
  );
  const { enabled = true, maxRetries = 3, baseDelayMs = 2000 } = { ...global, ...project };
  return (enabled && failures <= maxRetries ? baseDelayMs * 2 ** (failures - 1) : 0) + 1000;
}

interface Repairing {
  tally: Tally;
  guards: Guards;
  started: boolean;
  /** The model has given its last reply, unless Pi retries. */
  answered: boolean;
  /** The user's own next message has begun. */
  overtaken: boolean;
  aborted: boolean;
}

/**
 * Follows the agent's runs in the user's session, and takes a repair's turn among them.
 * Pi cannot remove a handler, so a session has one of these for all its watches.
 */
export class Runs {
  readonly guard: RepairGuard;
  readonly #pi: ExtensionAPI;
  #repair?: Repairing;
  #running = false;
  #failures = 0;
  /** Old Pi calls itself idle while it waits to retry, and while it compacts. */
  #busyUntil = 0;

  constructor(pi: ExtensionAPI) {
    this.#pi = pi;
    this.guard = new RepairGuard(pi, () => this.#current?.guards);
    this.#followRuns();
    this.#followRepair();
  }

  /** The repair, while the present run is its own. */
  get #current(): Repairing | undefined {
    return this.#repair?.started && !this.#repair.overtaken ? this.#repair : undefined;
  }

  /** Throws once the session is gone. */
  isFree(ctx: ExtensionContext): boolean {
    return ctx.isIdle() && !this.#running && Date.now() >= this.#busyUntil;
  }

  async whenFree(ctx: ExtensionContext, signal: AbortSignal): Promise<boolean> {
    const waits = !this.isFree(ctx);
    while (!this.isFree(ctx)) await sleep(4 * POLL_MS, undefined, { signal });
    return waits;
  }

  /** One turn. The session must be free. */
  async take(ctx: ExtensionContext, guards: Guards, prompt: string, tally: Tally, signal: AbortSignal): Promise<void> {
    const repair = { tally, guards, started: false, answered: false, overtaken: false, aborted: false };
    const began = Date.now();
    const isOver = () => repair.overtaken || (this.isFree(ctx) && repair.started);
    this.#repair = repair;
    try {
      this.#pi.sendMessage({ customType: REPAIR_MESSAGE, content: prompt, display: true }, { triggerTurn: true });
      while (!isOver()) {
        if (signal.aborted) {
          await this.#abort(ctx);
          throw signal.reason;
        }
        if (!repair.started && this.isFree(ctx) && Date.now() - began > TURN_START_MS) throw new NeverStarted();
        await sleep(POLL_MS);
      }
    } catch (error) {
      if (signal.aborted || error instanceof NeverStarted) throw error;
      // Every use of a disposed session throws.
      repair.aborted = true;
    } finally {
      this.#repair = undefined;
      this.guard.release();
    }
    if (repair.aborted) tally.ending = { end: "aborted" };
  }

  steer(content: string): void {
    if (!this.#repair || this.#repair.overtaken) return;
    this.#pi.sendMessage({ customType: STEERING_MESSAGE, content, display: true }, { deliverAs: "steer" });
  }

  async compact(ctx: ExtensionContext, tally: Tally, signal: AbortSignal): Promise<void> {
    // Compacting aborts a run, which by now would be the user's.
    if (signal.aborted || !this.isFree(ctx) || wouldRefuseCompaction(this.#pi, ctx)) return;
    let done = false;
    const finish = (result: object) => {
      tally.bill(result);
      done = true;
      this.#busyUntil = 0;
    };
    ctx.compact({ onComplete: finish, onError: finish });
    for (const end = Date.now() + COMPACT_MS; !done && !signal.aborted && Date.now() < end; ) await sleep(POLL_MS);
  }

  async #abort(ctx: ExtensionContext): Promise<void> {
    ctx.abort();
    for (const limit = Date.now() + ABORT_MS; !ctx.isIdle() && Date.now() < limit; ) await sleep(POLL_MS);
    this.#busyUntil = 0;
  }

  #followRuns(): void {
    const pi = this.#pi;
    pi.on("agent_start", () => {
      this.#running = true;
      this.#busyUntil = 0;
    });
    pi.on("message_end", ({ message }) => {
      this.#failures = message.role === "assistant" && message.stopReason === "error" ? this.#failures + 1 : 0;
    });
    pi.on("agent_end", ({ messages }, ctx) => {
      this.#current?.tally.endRun(messages);
      this.#running = false;
      this.#busyUntil = Date.now() + retryPause(ctx, this.#failures);
    });
    pi.on("session_before_compact", ({ signal }) => {
      this.#busyUntil = Date.now() + COMPACT_MS;
      signal.addEventListener("abort", () => {
        this.#busyUntil = 0;
      });
    });
    pi.on("session_compact", ({ compactionEntry }, ctx) => {
      this.#repair?.tally.bill(compactionEntry);
      // After an overflow, the run starts again.
      this.#busyUntil = Date.now() + retryPause(ctx, this.#failures && 1);
    });
    onSettled(pi, (aborted) => {
      this.#busyUntil = 0;
      if (this.#repair?.started) this.#repair.aborted = aborted;
    });
  }

  #followRepair(): void {
    this.#pi.on("message_end", ({ message }) => {
      const repair = this.#repair;
      if (!repair || repair.overtaken) return;
      if (message.role === "custom" && message.customType === REPAIR_MESSAGE) repair.started = true;
      if (!repair.started) return;
      if (message.role === "user" && repair.answered) repair.overtaken = true;
      if (message.role === "assistant") repair.answered = message.stopReason !== "toolUse";
      repair.tally.add(message);
    });
  }
}
