import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { filesToWatch, readBranch, stampOf } from "../core/git/branch.ts";
import { repoUrl } from "../core/pr.ts";
import { barText } from "../core/readiness/render.ts";
import type { CurrentReading } from "../core/status/current.ts";
import { messageOf } from "../core/text.ts";
import type { App } from "./app.ts";

const KEY = "merge-ready";
const TICK_MS = 500;
const BUSY_MS = 20_000;
const IDLE_MS = 60_000;
const AFTER_COMMAND_MS = [1500, 5000, 12_000];

/** Keeps the status bar on the current branch's PR. */
export class Follower {
  readonly #ctx: ExtensionContext;
  readonly #app: (words: string[]) => Promise<App>;
  readonly #timer = setInterval(() => this.#tick(), TICK_MS).unref();
  #reading?: AbortController;
  #dueAt = 0;
  #extraAt: number[] = [];
  #shownAt = 0;
  #branch?: string;
  #remotes: string[] = [];
  #files: string[] = [];
  #stamp = "";
  /** The stamp when a branch with a remote was last found. */
  #lookedAt?: string;
  #stopped = false;

  constructor(ctx: ExtensionContext, app: (words: string[]) => Promise<App>) {
    this.#ctx = ctx;
    this.#app = app;
    this.refresh();
  }

  /** A read that is under way may predate the change, so it gives way. */
  refresh(): void {
    if (this.#stopped) return;
    this.#reading?.abort();
    this.#reading = new AbortController();
    const { signal } = this.#reading;
    this.#dueAt = Date.now() + IDLE_MS;
    this.#read(signal).catch((error) => {
      if (signal.aborted) return;
      this.stop();
      this.#use((ui) => ui.setStatus(KEY, undefined));
      this.#use((ui) => ui.notify(messageOf(error), "warning"));
    });
  }

  /** Reads a few times over the next seconds, for a command whose end cannot be seen. */
  hurry(): void {
    this.#extraAt = AFTER_COMMAND_MS.map((ms) => Date.now() + ms);
  }

  show({ status, branch, gaps, at }: CurrentReading): void {
    if (at < this.#shownAt || (branch && branch.name !== this.#branch)) return;
    this.#shownAt = at;
    const isBusy =
      status.openItems.some(({ id }) => id === "ci_running") || gaps.some(({ kind }) => kind === "unsettled");
    this.#dueAt = Date.now() + (isBusy ? BUSY_MS : IDLE_MS);
    this.#use((ui) => ui.setStatus(KEY, branch?.name ? barText(status) : undefined));
  }

  stop(): void {
    this.#stopped = true;
    this.#reading?.abort();
    clearInterval(this.#timer);
  }

  async #tick(): Promise<void> {
    const now = Date.now();
    const files = this.#files;
    const stamp = await stampOf(files);
    const moved = stamp !== this.#stamp && files === this.#files;
    // Noted at once, or a read that outlasts a tick would give way to the next for ever.
    if (moved) this.#stamp = stamp;
    const extra = this.#extraAt.some((at) => at <= now);
    this.#extraAt = this.#extraAt.filter((at) => at > now);
    if (moved || extra || now >= this.#dueAt) this.refresh();
  }

  async #read(signal: AbortSignal): Promise<void> {
    // While git's files are as they were, so is the branch, and five git calls are saved.
    const isSame = this.#lookedAt && this.#lookedAt === (await stampOf(this.#files));
    // Outside a checkout with a remote, the client is not even loaded.
    if (!isSame && !(await this.#look(signal))) return;
    const app = await this.#app(this.#remotes);
    const { branch } = await app.read(undefined, this.#ctx, signal);
    if (branch?.name !== this.#branch) this.#lookedAt = undefined;
    if (branch) app.reportSettings(this.#ctx);
  }

  /** Finds the branch and the files to watch, and says whether there is a remote to ask. */
  async #look(signal: AbortSignal): Promise<boolean> {
    const local = await readBranch(this.#ctx.cwd, process.env);
    const branch = typeof local === "string" || "error" in local ? undefined : local;
    const files = branch ? await filesToWatch(branch, process.env) : [];
    const stamp = await stampOf(files);
    signal.throwIfAborted();
    [this.#files, this.#stamp] = [files, stamp];
    // Another branch's verdict must not stay up while this one's is read.
    if (this.#shownAt && (branch?.name !== this.#branch || !branch?.remotes.length))
      this.#use((ui) => ui.setStatus(KEY, undefined));
    this.#branch = branch?.name;
    this.#remotes = branch?.name ? branch.remotes.map(repoUrl) : [];
    this.#lookedAt = branch?.remotes.length ? stamp : undefined;
    return Boolean(this.#lookedAt);
  }

  // The context of a session that was replaced or disposed throws, and an uncaught throw would end Pi.
  #use(action: (ui: ExtensionContext["ui"]) => void): void {
    try {
      action(this.#ctx.ui);
    } catch {
      this.stop();
    }
  }
}
