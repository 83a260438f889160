import { setTimeout as sleep } from "node:timers/promises";
import * as z from "zod";
import { within } from "../deadline.ts";
import { messageOf } from "../text.ts";
import { type Rpc, RpcError } from "./rpc.ts";
import { type Ending, providerFault, type Tally } from "./tally.ts";

export const TURN_START_MS = 30_000;
export const COMPACT_MS = 180_000;

/** No run began, because another extension took the prompt. */
export class NeverStarted extends Error {
  constructor() {
    super("Pi did not start the repair's turn. Another extension may have taken its prompt; check your extensions.");
  }
}

const Busy = z.object({ isStreaming: z.boolean(), isCompacting: z.boolean() });

/** Sends the prompt, and waits for Pi to be done with it: `agent_end` also comes before each retry. */
async function converse(pi: Rpc, message: string, tally: Tally, signal: AbortSignal): Promise<void> {
  let [started, more] = [false, true];
  pi.on("event", (event) => {
    if (event.type === "message_end") tally.add(event.message);
    if (event.type === "compaction_end") tally.bill(event.result);
    if (event.type === "agent_start") started = true;
    if (/^(agent_start|auto_retry_start)$/.test(event.type) || event.willRetry === true) more = true;
    else if (/^agent_(end|settled)$/.test(event.type) || (event.type === "auto_retry_end" && !event.success))
      more = false;
  });
  await pi.request({ type: "prompt", message }, z.unknown(), signal);
  if (!started) {
    await within(TURN_START_MS, new NeverStarted(), signal, (soon) =>
      pi.next(({ type }) => type === "agent_start", soon),
    );
  }
  for (;;) {
    while (more) await pi.next(() => !more, signal);
    // Old Pi has no event for the true end. By the time that it answers this, it has announced any retry.
    const { isStreaming, isCompacting } = await pi.request({ type: "get_state" }, Busy, signal);
    if (!more && !isStreaming && !isCompacting) return;
    await sleep(50, undefined, { signal });
  }
}

/** One turn of a child, cut off after `ms`. Throws only NeverStarted. */
export async function takeTurn(
  pi: Rpc,
  prompt: string,
  tally: Tally,
  ms: number,
  signal: AbortSignal,
): Promise<Ending> {
  const late = new Error("timeout");
  try {
    await within(ms, late, signal, (either) =>
      converse(pi, prompt, tally, either).catch((error) => {
        throw either.aborted ? either.reason : error;
      }),
    );
    return tally.ending;
  } catch (error) {
    if (error instanceof NeverStarted) throw error;
    if (error instanceof RpcError) return providerFault(error.message);
    if (error !== late && !signal.aborted) return { end: "crashed", error: messageOf(error) };
    // This lets Pi record the end in its session, so that the next repair resumes a whole one.
    await pi.request({ type: "abort" }, z.unknown(), AbortSignal.timeout(2000)).catch(() => {});
    return { end: signal.aborted ? "aborted" : "timeout" };
  }
}

/** A failure does no harm: Pi refuses to compact a small session. */
export async function compact(pi: Rpc, signal: AbortSignal): Promise<void> {
  const late = new Error("timeout");
  await within(COMPACT_MS, late, signal, (either) => pi.request({ type: "compact" }, z.unknown(), either)).catch(
    () => {},
  );
}
