import * as z from "zod";
import { oneLine } from "../text.ts";
import type { Outcome } from "./repairer.ts";

const LIMIT =
  /\b(40[123]|429)\b|rate.?limit|too many requests|usage.?limit|quota|billing|credit balance|unauthori[sz]ed|authentication|api.?key|\/login|token.{0,20}expired/i;

const Reply = z.object({ role: z.literal("assistant"), stopReason: z.string(), errorMessage: z.string().optional() });
const Billed = z.object({ usage: z.object({ totalTokens: z.number(), cost: z.object({ total: z.number() }) }) });

export type Ending = Pick<Outcome, "end" | "error">;

export function providerFault(message: string): Ending {
  return { end: LIMIT.test(message) ? "provider_limit" : "provider_error", error: oneLine(message, 400) };
}

/** Follows the messages of one turn. */
export class Tally {
  tokens = 0;
  cost = 0;
  /** As the latest reply leaves it. */
  ending: Ending = { end: "crashed", error: "Pi ended the turn without a reply from the model" };

  /** Counts a reply or a compaction. Old Pi does not say what a compaction used. */
  bill(item: unknown): void {
    const usage = Billed.safeParse(item).data?.usage;
    this.tokens += usage?.totalTokens ?? 0;
    this.cost += usage?.cost.total ?? 0;
  }

  add(message: unknown): void {
    const reply = Reply.safeParse(message).data;
    if (!reply) return;
    const { stopReason, errorMessage = "The provider gave no reason" } = reply;
    this.bill(message);
    if (stopReason === "error") this.ending = providerFault(errorMessage);
    else this.ending = { end: stopReason === "aborted" ? "aborted" : "finished" };
  }
}

/** The outcome of a turn that was cancelled before it began, apart from its end. */
export const NOTHING: Omit<Outcome, "end"> & { diff: string } = {
  pushed: [],
  raced: false,
  unpushed: 0,
  dirty: false,
  files: [],
  flagged: [],
  diff: "",
  tokens: 0,
  cost: 0,
};
