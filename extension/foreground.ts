import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { Git } from "../core/git/git.ts";
import { type PrRef, prName } from "../core/pr.ts";
import { childRepairer } from "../core/repair/child.ts";
import { branchOf } from "../core/repair/own-checkout.ts";
import type { Repairer } from "../core/repair/repairer.ts";
import { messageOf, oneLine, plural } from "../core/text.ts";
import { isPaused, type Phase } from "../core/watch/phase.ts";
import type { Options, Repair, WatchEvent } from "../core/watch/record.ts";
import type { Watch } from "../core/watch/watch.ts";
import { Watches } from "../core/watch/watches.ts";
import type { App } from "./app.ts";
import { snapshot } from "./launcher.ts";
import { say } from "./say.ts";
import { sessionRepairer } from "./turn.ts";

const WIDGET = "merge-ready-watch";
const CHECK_MS = 1000;
const ICONS: Record<Phase["kind"], string> = { needs_you: "✋", working: "🔧", waiting: "⏳", ready: "✅", done: "🏁" };

export interface Request {
  ref: PrRef;
  /** The branch that a current-branch watch began on. */
  branch?: string;
  options: Options;
  allow?: string;
  byPerson: boolean;
}

function repairerFor(
  app: App,
  ctx: ExtensionContext,
  { branch }: Request,
  { github, store: { paths } }: Watch,
): Repairer {
  if (branch) return sessionRepairer(app, ctx, { github, paths });
  const child = (made?: ReturnType<typeof snapshot>) =>
    childRepairer({ github, paths, agentDir: app.agentDir, launcher: () => made?.launcher, model: () => made?.model });
  try {
    return child(snapshot(ctx, app.pi));
  } catch (error) {
    // Watching needs no model, so the reason is given when a repair would.
    return { ...child(), prepare: async () => ({ refused: messageOf(error) }) };
  }
}

/** A watch beside the prompt. It stops where the supervisor would wait for a person. */
export class Foreground {
  /** Rejects if the watch could not start. */
  readonly started: Promise<void>;
  readonly ended: Promise<void>;
  readonly #app: App;
  readonly #ctx: ExtensionContext;
  readonly #request: Request;
  readonly #watches: Watches;
  readonly #repairs: Repair[] = [];
  #watch?: Watch;
  #timer?: NodeJS.Timeout;
  #end: (why: [string, "info" | "warning"]) => void = () => {};
  #lastText?: string;
  #barShows?: string;
  #looksAway = 0;

  constructor(app: App, ctx: ExtensionContext, request: Request) {
    [this.#app, this.#ctx, this.#request] = [app, ctx, request];
    let repairer: Repairer | undefined;
    this.#watches = new Watches({
      ...{ github: app.github, agentDir: app.agentDir, isForeground: true, holder: `a Pi session in ${ctx.cwd}` },
      repairerFor: (watch) => {
        repairer ??= repairerFor(app, ctx, request, watch);
        return repairer;
      },
      onChange: (watch) => this.#onChange(watch),
      onEvent: (event) => this.#onEvent(event),
      onNews: (_, phase) => {
        if (phase.kind === "ready" || isPaused(phase)) this.#say(`${ICONS[phase.kind]} ${phase.text}${this.#tally()}`);
      },
    });
    const stopped = new Promise<[string, "info" | "warning"]>((resolve) => {
      this.#end = resolve;
    });
    app.watch = this;
    this.started = this.#start().catch((error) => {
      app.watch = undefined;
      throw error;
    });
    this.ended = this.started.then(
      async () => this.#close(...(await stopped)),
      () => {},
    );
  }

  stop(why: string, level: "info" | "warning" = "info"): Promise<void> {
    this.#end([why, level]);
    return this.ended;
  }

  async #start(): Promise<void> {
    const { ref, options, ...asked } = this.#request;
    const [[watch], account] = await Promise.all([this.#watches.open([ref], true), this.#app.github.account(ref.host)]);
    if (!watch || watch instanceof Error) throw watch;
    watch.startInForeground({ options, account }, asked);
    this.#watch = watch;
    this.#timer = setInterval(() => this.#check(), CHECK_MS);
    this.#onChange(watch);
    void this.#watches.freeOldClones();
  }

  async #close(why: string, level: "info" | "warning"): Promise<void> {
    clearInterval(this.#timer);
    await this.#watch
      ?.inOrder(() => this.#watch?.stop(why))
      .catch((error) => {
        this.#say(`The watch's record could not be saved: ${messageOf(error)}`, "warning");
      });
    await this.#watches.close();
    this.#app.watch = undefined;
    this.#use((ctx) => ctx.ui.setWidget(WIDGET, undefined));
    this.#say(why, level);
  }

  #onChange(watch: Watch): void {
    if (watch !== this.#watch) return;
    const { phase, reading, record } = watch;
    const shows = reading && `${reading.status.summary} ${reading.facts?.head.oid}`;
    if (this.#request.branch && this.#barShows && shows !== this.#barShows) this.#app.refreshBar();
    this.#barShows = shows;
    if (!phase) return void this.stop(`Watch ended. ${record.ended?.text}${this.#tally()}`);
    if (phase.kind === "needs_you") return void this.stop(`Watch stopped. ${phase.text}${this.#links()}`, "warning");
    if (phase.kind === "done" || phase.text === this.#lastText) return;
    this.#lastText = phase.text;
    const line = `${ICONS[phase.kind]} Watching ${prName(record.ref)} · ${oneLine(phase.text, 300)}`;
    this.#use((ctx) => {
      if (ctx.hasUI) ctx.ui.setWidget(WIDGET, [line, "   Ctrl-Shift-S or /merge-ready watch stop ends it"]);
      else if (phase.kind === "waiting") say(ctx, line);
    });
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

  #links(): string {
    const { phase, reading } = this.#watch ?? {};
    const details = reading?.status.openItems.find(({ id }) => id === phase?.reason)?.details ?? [];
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
    if (this.#looksAway > (this.#watch?.phase?.kind === "working" ? 1 : 0))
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
