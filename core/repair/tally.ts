import type { AgentSessionEvent } from "@mariozechner/pi-coding-agent";
import type { Outcome } from "./repairer.ts";

type Message = Extract<AgentSessionEvent, { type: "message_end" }>["message"];
type Reply = Extract<Message, { role: "assistant" }>;

export type Ending = Pick<Outcome, "end" | "error">;

interface Steer {
  text: string;
  isInContext: boolean;
  settle(wasHeard: boolean): void;
}

function textOf(content: Reply["content"] | Extract<Message, { role: "user" }>["content"]): string {
  if (typeof content === "string") return content;
  return content.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
}

/** Follows the messages of one turn. */
export class Tally {
  tokens = 0;
  cost = 0;
  /** The text of the latest reply that called no tool. */
  words?: string;
  /** As the latest reply leaves it. */
  ending: Ending = { end: "crashed", error: "Pi ended the turn without a reply from the model" };
  readonly #onReply: (goesOn: boolean) => void;
  readonly #steers: Steer[] = [];
  #wasAnswered = false;

  /** `onReply` is called once each reply is counted, and is told whether the model wants to go on. */
  constructor(onReply: (goesOn: boolean) => void) {
    this.#onReply = onReply;
  }

  /** Counts a reply or a compaction. Old Pi does not say what a compaction used. */
  bill(item: object | undefined): void {
    const { usage } = (item ?? {}) as Partial<Reply>;
    this.tokens += usage?.totalTokens ?? 0;
    this.cost += usage?.cost.total ?? 0;
  }

  add(message: Message): void {
    if (message.role === "user" || message.role === "custom") {
      const text = textOf(message.content);
      const steer = this.#steers.find((it) => !it.isInContext && text.includes(it.text));
      if (steer) steer.isInContext = true;
    }
    if (message.role !== "assistant") return;
    const { stopReason } = message;
    this.bill(message);
    if (stopReason === "error" || stopReason === "aborted") this.endRun([message]);
    else {
      this.#wasAnswered = true;
      this.ending = { end: "finished" };
      if (stopReason !== "toolUse") this.words = textOf(message.content).trim() || this.words;
      for (const steer of this.#steers) if (steer.isInContext) steer.settle(true);
    }
    this.#onReply(stopReason === "toolUse");
  }

  /** Old Pi reports a failure before the request, such as a failed OAuth refresh, only in the run's last message. */
  endRun(messages: Message[]): void {
    const last = messages.at(-1);
    if (last?.role !== "assistant") return;
    if (last.stopReason === "aborted") this.ending = { end: "aborted" };
    if (last.stopReason === "error") this.fail(last.errorMessage ?? "The provider gave no reason");
  }

  /** Providers word their limits and outages in too many ways to list, so only what the turn has done counts. */
  fail(error: string): void {
    this.ending = { end: this.#wasAnswered || this.tokens ? "provider_error" : "provider_limit", error };
  }

  /** True once the model has replied with `text` in its context, and false if the turn is closed first. */
  whenHeard(text: string): Promise<boolean> {
    return new Promise((settle) => this.#steers.push({ text, isInContext: false, settle }));
  }

  close(): void {
    for (const steer of this.#steers) steer.settle(false);
  }
}
