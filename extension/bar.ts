import type { ExtensionAPI, ExtensionContext } from "@mariozechner/pi-coding-agent";
import type { CurrentReading } from "../core/status/current.ts";
import type { App } from "./app.ts";
import type { Follower } from "./follower.ts";
import { lazy } from "./lazy.ts";

// Loading anything in the first ticks slows Pi's own start by a third.
const START_DELAY_MS = 150;
const CHANGES_A_PR = /\bgit\b.*\b(push|switch|checkout)\b|\bgh\b.*\b(pr|run)\b/s;
const loadFollower = lazy(() => import("./follower.ts"));

/** The status bar's hooks. The work is the Follower's, which is loaded once Pi is up. */
export class Bar {
  #follower?: Follower;
  #timer?: NodeJS.Timeout;

  register(pi: ExtensionAPI, app: (words: string[]) => Promise<App>): void {
    pi.on("session_start", (_event, ctx) => {
      this.#stop();
      if (ctx.hasUI) this.#timer = setTimeout(() => this.#start(ctx, app), START_DELAY_MS).unref();
    });
    pi.on("session_shutdown", () => this.#stop());
    pi.on("tool_result", ({ input }) => {
      if (typeof input.command === "string" && CHANGES_A_PR.test(input.command)) this.refresh();
    });
    // Pi tells when a `!` command starts, but not when it ends.
    pi.on("user_bash", ({ command }) => {
      if (CHANGES_A_PR.test(command)) this.#follower?.hurry();
    });
  }

  refresh(): void {
    this.#follower?.refresh();
  }

  /** Takes a reading of the current branch that a tool or command has made anyway. */
  show(reading: CurrentReading): void {
    this.#follower?.show(reading);
  }

  async #start(ctx: ExtensionContext, app: (words: string[]) => Promise<App>): Promise<void> {
    const timer = this.#timer;
    const { Follower } = await loadFollower();
    if (this.#timer === timer) this.#follower = new Follower(ctx, app);
  }

  #stop(): void {
    clearTimeout(this.#timer);
    this.#follower?.stop();
    this.#timer = this.#follower = undefined;
  }
}
