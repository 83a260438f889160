import pLimit from "p-limit";
import { run } from "../core/exec.ts";
import type { Env } from "../core/paths.ts";
import { loadSettings } from "../core/settings.ts";
import { oneLine } from "../core/text.ts";
import type { Phase } from "../core/watch/watch.ts";
import type { Row } from "./view.ts";

/** What `notifyCommand` reads on stdin. */
export interface Notice {
  event: "ready" | "needs_you" | "paused";
  /** One line that says it all. */
  message: string;
  text: string;
  url: string;
  repository: string;
  number: number;
  title: string;
  /** ISO 8601. */
  at: string;
}

export function noticeOf(phase: Phase, { url, repository, number, title = "" }: Row): Notice | undefined {
  const event = phase.paused ? "paused" : phase.turn;
  if (event !== "ready" && event !== "needs_you" && event !== "paused") return undefined;
  const [name, text] = [`${repository}#${number}`, oneLine(phase.text, 1000)];
  const message = { ready: `${name} is ready: ${title}`, needs_you: `${name} needs you: ${text}`, paused: text }[event];
  return { event, message, text, url, repository, number, title, at: new Date().toISOString() };
}

/** Runs the user's `notifyCommand`, one notice at a time and in order. */
export class Notifier {
  /** Set while the last run has failed. */
  problem?: string;
  readonly #agentDir: string;
  readonly #inTurn = pLimit(1);

  constructor(agentDir: string) {
    this.#agentDir = agentDir;
  }

  send(notice: Notice, env: Env): Promise<void> {
    return this.#inTurn(async () => {
      const { notifyCommand } = loadSettings(this.#agentDir).settings;
      this.problem = undefined;
      if (!notifyCommand) return;
      const { ok, stderr } = await run("/bin/sh", ["-c", notifyCommand], { env, input: `${JSON.stringify(notice)}\n` });
      // Node's own message quotes the command, which may hold a webhook's secret.
      const cause = stderr.startsWith("Command failed")
        ? "It gave no reason, or took over 30 s."
        : oneLine(stderr, 300);
      if (!ok) this.problem = `notifyCommand failed, so you were not told "${oneLine(notice.message, 100)}". ${cause}`;
    });
  }

  /** Resolves when every notice so far has been sent. */
  drain(): Promise<void> {
    return this.#inTurn(() => {});
  }
}
