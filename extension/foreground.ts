import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { Git } from "../core/git/git.ts";
import { watchPaths } from "../core/paths.ts";
import { Scheduler } from "../core/poll/scheduler.ts";
import { type PrRef, prKey, prName } from "../core/pr.ts";
import type { Reading } from "../core/readiness/status.ts";
import { childRepairer } from "../core/repair/child.ts";
import { branchOf } from "../core/repair/own-checkout.ts";
import type { Repairer } from "../core/repair/repairer.ts";
import { messageOf, oneLine, plural } from "../core/text.ts";
import type { Options, Repair, WatchEvent } from "../core/watch/record.ts";
import { Shared } from "../core/watch/shared.ts";
import { activate } from "../core/watch/start.ts";
import { Store } from "../core/watch/store.ts";
import { sweepWorktrees } from "../core/watch/sweep.ts";
import { type Phase, Watch } from "../core/watch/watch.ts";
import type { App } from "./app.ts";
import { snapshot } from "./launcher.ts";
import { say } from "./say.ts";
import { sessionRepairer } from "./turn.ts";

const WIDGET = "merge-ready-watch";
const CHECK_MS = 1000;
const ICONS: Record<Phase["turn"], string> = { needs_you: "✋", working: "🔧", waiting: "⏳", ready: "✅", done: "🏁" };

export interface Request {
  ref: PrRef;
  /** The branch that a current-branch watch began on. */
  branch?: string;
  options: Options;
  allow?: string;
  byPerson: boolean;
}

function repairerFor(app: App, ctx: ExtensionContext, { ref, branch }: Request): Repairer {
  const paths = watchPaths(app.agentDir, prKey(ref));
  if (branch) return sessionRepairer(app, ctx, paths);
  try {
    const { launcher, model } = snapshot(ctx, app.pi);
    return childRepairer({
      github: app.github,
      agentDir: app.agentDir,
      paths,
      launcher: () => launcher,
      model: () => model,
    });
  } catch (error) {
    // Watching needs no model, so the reason is given when a repair would.
    const refuse = async () => ({ refused: messageOf(error) });
    return { provider: () => undefined, prepare: refuse, restack: refuse };
  }
}

/** A watch beside the prompt: the scheduler with one PR, which stops where the supervisor would wait for a person. */
export class Foreground {
  readonly ended: Promise<void>;
  readonly #app: App;
  readonly #ctx: ExtensionContext;
  readonly #request: Request;
  readonly #store: Store;
  readonly #watch: Watch;
  readonly #scheduler: Scheduler;
  readonly #repairs: Repair[] = [];
  readonly #sweeper = new AbortController();
  readonly #timer: NodeJS.Timeout;
  #end: (why: [string, "info" | "warning"]) => void = () => {};
  #lastText?: string;
  #barShows?: string;
  #looksAway = 0;

  constructor(app: App, ctx: ExtensionContext, request: Request) {
    const { github, agentDir } = app;
    const { ref, options, allow, byPerson } = request;
    const repairer = repairerFor(app, ctx, request);
    const store = new Store(agentDir, ref, `a Pi session in ${ctx.cwd}`);
    const before = store.record;
    try {
      store.save({ options, allowed: allow ? [...before.allowed, allow] : before.allowed });
      activate(store, { byPerson, reset: before.state !== "active" });
    } catch (error) {
      store.close();
      throw error;
    }
    [this.#app, this.#ctx, this.#request, this.#store] = [app, ctx, request, store];
    this.ended = new Promise<[string, "info" | "warning"]>((resolve) => {
      this.#end = resolve;
    }).then(([why, level]) => this.#close(why, level, before.options));
    app.watch = this;

    store.onEvent = (event) => this.#onEvent(event);
    this.#watch = new Watch({
      ...{ github, agentDir, store, repairer, shared: new Shared(agentDir) },
      refresh: () => scheduled.refresh(),
      onPhase: (phase) => this.#onPhase(phase),
      onTell: ({ turn, text, paused }) =>
        (turn === "ready" || paused) && this.#say(`${ICONS[turn]} ${text}${this.#tally()}`),
    });
    this.#scheduler = new Scheduler(github);
    const scheduled = this.#scheduler.add(ref, {
      onReading: (reading) => this.#onReading(reading),
      phase: () => this.#watch.phase,
      interval: () => options.interval,
    });
    this.#timer = setInterval(() => this.#check(), CHECK_MS);
    this.#onPhase(this.#watch.phase);
    void sweepWorktrees(github, agentDir, this.#sweeper.signal);
  }

  stop(why: string, level: "info" | "warning" = "info"): Promise<void> {
    this.#end([why, level]);
    return this.ended;
  }

  async #close(why: string, level: "info" | "warning", options: Options): Promise<void> {
    clearInterval(this.#timer);
    this.#scheduler.close();
    this.#sweeper.abort();
    await this.#watch.stop();
    const store = this.#store;
    try {
      try {
        // The options belong to this run. The supervisor may list the same PR with its own.
        store.save({ options, told: undefined, state: store.record.state === "done" ? "done" : "stopped" });
        store.log({ kind: "control", text: why });
      } finally {
        store.close();
      }
    } catch (error) {
      this.#say(`The watch's record could not be saved: ${messageOf(error)}`, "warning");
    }
    this.#app.watch = undefined;
    this.#use((ctx) => ctx.ui.setWidget(WIDGET, undefined));
    this.#say(why, level);
  }

  #onReading(reading: Reading): void {
    this.#watch.feed(reading);
    const shows = `${reading.status.summary} ${reading.facts?.head.oid}`;
    if (this.#request.branch && this.#barShows && shows !== this.#barShows) this.#app.refreshBar();
    this.#barShows = shows;
  }

  #onEvent({ kind, text, repair }: WatchEvent): void {
    if (repair) this.#repairs.push(repair);
    if (kind === "repair" || kind === "verdict" || kind === "action")
      this.#say(text, repair?.flagged.length ? "warning" : "info");
  }

  /** In the TUI each info message replaces the one before, so the last one sums up. */
  #tally(): string {
    const repairs = this.#repairs;
    if (!repairs.length) return "";
    const commits = plural(repairs.flatMap(({ pushed }) => pushed).length, "commit");
    const cost = repairs.reduce((sum, repair) => sum + repair.cost, 0).toFixed(2);
    return ` (${plural(repairs.length, "repair")}, ${commits}, $${cost})`;
  }

  #onPhase({ turn, text }: Phase): void {
    if (turn === "done") return void this.stop(`Watch ended. ${text}${this.#tally()}`);
    if (turn === "needs_you") return void this.stop(`Watch stopped. ${text}${this.#links()}`, "warning");
    if (text === this.#lastText) return;
    this.#lastText = text;
    const line = `${ICONS[turn]} Watching ${prName(this.#request.ref)} · ${oneLine(text, 300)}`;
    this.#use((ctx) => {
      if (ctx.hasUI) ctx.ui.setWidget(WIDGET, [line, "   Ctrl-Shift-S or /merge-ready watch stop ends it"]);
      else if (turn === "waiting") say(ctx, line);
    });
  }

  #links(): string {
    const { phase, reading } = this.#watch;
    const details = reading?.status.openItems.find(({ id }) => id === phase.reason)?.details ?? [];
    return details
      .slice(0, 3)
      .map(({ url }) => (url ? `\n${url}` : ""))
      .join("");
  }

  /** Disposing an SDK session fires no event, and a branch switch happens outside Pi, so both are looked for. */
  async #check(): Promise<void> {
    const cwd = this.#use((ctx) => ctx.cwd);
    const { branch } = this.#request;
    if (!cwd || !branch) return;
    const current = await branchOf(new Git(cwd, process.env));
    // A detached HEAD may be a rebase of this same branch. The preflight keeps a repair away from it.
    this.#looksAway = current && current !== branch ? this.#looksAway + 1 : 0;
    // An agent may glance at another branch. One that stayed would go on editing the user's other work.
    if (this.#looksAway > (this.#watch.phase.turn === "working" ? 1 : 0))
      void this.stop(`Watch stopped, as the checkout switched away from ${oneLine(branch)}.`, "warning");
  }

  #say(text: string, level?: "info" | "warning"): void {
    this.#use((ctx) => say(ctx, `${prName(this.#request.ref)}: ${text}`, level));
  }

  // The context of a session that was replaced or disposed throws, and an uncaught throw would end Pi.
  #use<T>(action: (ctx: ExtensionContext) => T): T | undefined {
    try {
      return action(this.#ctx);
    } catch {
      void this.stop("Watch stopped, as the session ended");
    }
  }
}
