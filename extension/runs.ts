import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { ExtensionAPI, ExtensionContext } from "@mariozechner/pi-coding-agent";
import * as z from "zod";
import { parseJson, readText } from "../core/files.ts";
import { agentDirOf, type Env } from "../core/paths.ts";
import { COMPACT_MS, NeverStarted, TURN_START_MS } from "../core/repair/child-turn.ts";
import type { Ending, Tally } from "../core/repair/tally.ts";
import { shellWord } from "../core/text.ts";
import { REPAIR_MESSAGE } from "./fold.ts";
import { hidesRetries, onSettled, wouldRefuseCompaction } from "./lines.ts";

const POLL_MS = 25;
const ABORT_MS = 5000;

const Retry = z.object({ enabled: z.boolean(), maxRetries: z.number(), baseDelayMs: z.number() }).partial();
const PiSettings = z.object({ retry: Retry });

/** How long Pi may look idle before it retries, after `failures` failed requests in a row. */
function retryPause(ctx: ExtensionContext, failures: number): number {
  if (!failures || !hidesRetries(ctx)) return 0;
  const [global, project] = [agentDirOf(process.env), join(ctx.cwd, ".pi")].map(
    (folder) => PiSettings.safeParse(parseJson(readText(join(folder, "settings.json")) ?? "")).data?.retry,
  );
  const { enabled = true, maxRetries = 3, baseDelayMs = 2000 } = { ...global, ...project };
  return (enabled && failures <= maxRetries ? baseDelayMs * 2 ** (failures - 1) : 0) + 1000;
}

interface Repairing {
  tally: Tally;
  /** Put before each of its shell commands, so that nothing else in this Pi gets the variables. */
  exports: string;
  started: boolean;
  /** The model has had its last word, unless Pi retries. */
  answered: boolean;
  /** The user's own next message has begun. */
  overtaken: boolean;
  aborted: boolean;
}

/** Follows the agent's runs in the user's session, and takes a repair's turn among them. */
export class Runs {
  readonly #pi: ExtensionAPI;
  readonly #ctx: ExtensionContext;
  #repair?: Repairing;
  #running = false;
  #failures = 0;
  /** Old Pi calls itself idle while it waits to retry, and while it compacts. */
  #busyUntil = 0;

  constructor(pi: ExtensionAPI, ctx: ExtensionContext) {
    this.#pi = pi;
    this.#ctx = ctx;
    this.#followRuns();
    this.#followRepair();
  }

  /** Throws once the session is gone. */
  get isFree(): boolean {
    return this.#ctx.isIdle() && !this.#running && Date.now() >= this.#busyUntil;
  }

  async whenFree(signal: AbortSignal): Promise<boolean> {
    const waits = !this.isFree;
    while (!this.isFree) await sleep(4 * POLL_MS, undefined, { signal });
    return waits;
  }

  /** One turn, cut off after `ms`. The session must be free. Throws only NeverStarted. */
  async take(prompt: string, env: Env, tally: Tally, ms: number, signal: AbortSignal): Promise<Ending> {
    const words = Object.entries(env).map(([name, value = ""]) => `${name}=${shellWord(value)}`);
    const flags = { started: false, answered: false, overtaken: false, aborted: false };
    const repair = {
      tally,
      exports: `export ${words.join(" ")}; `,
      ...flags,
    };
    const began = Date.now();
    const isOver = () => repair.overtaken || (this.isFree && repair.started);
    this.#repair = repair;
    try {
      this.#pi.sendMessage({ customType: REPAIR_MESSAGE, content: prompt, display: true }, { triggerTurn: true });
      while (!isOver()) {
        if (signal.aborted || Date.now() - began > ms)
          return await this.#cutOff(signal.aborted ? "aborted" : "timeout");
        if (!repair.started && this.isFree && Date.now() - began > TURN_START_MS) throw new NeverStarted();
        await sleep(POLL_MS);
      }
      return repair.aborted ? { end: "aborted" } : tally.ending;
    } catch (error) {
      if (error instanceof NeverStarted) throw error;
      // Every use of a disposed session throws.
      return { end: "aborted" };
    } finally {
      this.#repair = undefined;
    }
  }

  /** A failure does no harm: Pi refuses to compact a small session. */
  async compact(tally: Tally, signal: AbortSignal): Promise<void> {
    // Compacting aborts a run, which by now would be the user's.
    if (signal.aborted || !this.isFree || wouldRefuseCompaction(this.#pi, this.#ctx)) return;
    let done = false;
    const finish = (result: unknown) => {
      tally.bill(result);
      done = true;
      this.#busyUntil = 0;
    };
    this.#ctx.compact({ onComplete: finish, onError: finish });
    for (const end = Date.now() + COMPACT_MS; !done && !signal.aborted && Date.now() < end; ) await sleep(POLL_MS);
  }

  async #cutOff(end: "aborted" | "timeout"): Promise<Ending> {
    this.#ctx.abort();
    for (const limit = Date.now() + ABORT_MS; !this.#ctx.isIdle() && Date.now() < limit; ) await sleep(POLL_MS);
    this.#busyUntil = 0;
    return { end };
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
    pi.on("agent_end", (_event, ctx) => {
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
    this.#pi.on("tool_call", ({ toolName, input }) => {
      const repair = this.#repair;
      if (toolName !== "bash" || !repair?.started || repair.overtaken || !("command" in input)) return;
      input.command = `${repair.exports}${input.command}`;
    });
  }
}
