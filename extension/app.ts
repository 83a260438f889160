import type { ExtensionAPI, ExtensionContext } from "@mariozechner/pi-coding-agent";
import { readBranch } from "../core/git/branch.ts";
import { rememberCheckout, settingsFor } from "../core/git/checkouts.ts";
import { GitHub } from "../core/github/client.ts";
import { readCounts } from "../core/launch/address.ts";
import { agentDirOf } from "../core/paths.ts";
import { type PrRef, parsePrUrl, prKey, type RepoRef } from "../core/pr.ts";
import { headline } from "../core/readiness/render.ts";
import { loadSettings, readProjectSettings } from "../core/settings.ts";
import { type CurrentReading, readCurrent } from "../core/status/current.ts";
import { readStatus } from "../core/status/read.ts";
import { messageOf } from "../core/text.ts";
import type { Bar } from "./bar.ts";
import { isProjectTrusted } from "./lines.ts";
import { say } from "./say.ts";

/** What the tools and commands of one Pi session share. Made at first use. */
export class App {
  readonly pi: ExtensionAPI;
  readonly github: GitHub = new GitHub();
  readonly agentDir: string = agentDirOf(process.env);
  /** The foreground watch, while there is one. */
  watch?: { stop(why: string): Promise<void> };
  readonly #bar: Bar;
  readonly #reported = new Set<string>();
  /** The repository of this session's folder, once it is known. */
  #repo?: RepoRef;
  /** The current branch's PR, as last read. */
  #pr?: PrRef;

  constructor(pi: ExtensionAPI, bar: Bar) {
    this.pi = pi;
    this.#bar = bar;
  }

  /** Always afresh. With no URL it reads the current branch's PR, or the watched one in a repair's child. */
  async read(url: string | undefined, ctx: ExtensionContext, signal?: AbortSignal): Promise<CurrentReading> {
    const given = urlOf(url);
    if (given) return readStatus(this.github, parsePrUrl(given), { signal });
    const reading = await readCurrent(this.github, ctx.cwd, { signal });
    this.#pr = reading.ref;
    this.#bar.show(reading);
    this.#remember(reading, ctx);
    return reading;
  }

  /** Throws the reason if there is no such PR. */
  async ref(url: string | undefined, ctx: ExtensionContext, signal?: AbortSignal): Promise<PrRef> {
    const given = urlOf(url);
    if (given) return parsePrUrl(given);
    const { ref, status } = await this.read(undefined, ctx, signal);
    if (!ref) throw new Error(headline(status));
    return ref;
  }

  /**
   * What the supervisor is doing, in all and to one PR. The footer asks here and imports nothing itself: if it did so
   * while a command was loading, Pi's loader would hand one of the two a half-loaded module.
   */
  supervision(pr: PrRef | undefined = this.#pr): { needsYou: number; stale: number; isRepairing: boolean } {
    const { needsYou, stale, repairing = [] } = readCounts(this.agentDir);
    return { needsYou, stale, isRepairing: Boolean(pr && repairing.includes(prKey(pr))) };
  }

  /** For what starts a repair by URL. Without a status bar, nothing else may have looked at this folder. */
  async rememberCheckout(ctx: ExtensionContext): Promise<void> {
    const branch = await readBranch(ctx.cwd, process.env);
    if (typeof branch === "object" && "root" in branch) this.#remember({ branch }, ctx);
  }

  refreshBar(): void {
    this.#bar.refresh();
  }

  /** Tells of each bad setting, once. */
  reportSettings(ctx: ExtensionContext): void {
    const { problems } = this.#repo
      ? settingsFor(this.agentDir, this.#repo)
      : loadSettings(this.agentDir, isProjectTrusted(ctx) ? [readProjectSettings(ctx.cwd)] : []);
    this.#warn(ctx, problems);
  }

  #warn(ctx: ExtensionContext, problems: string[]): void {
    const fresh = problems.filter((problem) => !this.#reported.has(problem));
    for (const problem of fresh) this.#reported.add(problem);
    if (fresh.length) say(ctx, fresh.join("\n"), "warning");
  }

  #remember({ branch, ref }: Pick<CurrentReading, "branch" | "ref">, ctx: ExtensionContext): void {
    if (!branch) return;
    const checkout = { path: branch.root, [isProjectTrusted(ctx) ? "project" : "distrusted"]: ctx.cwd };
    this.#repo = ref ?? branch.remotes[0];
    try {
      for (const repo of [...branch.remotes, ...(ref ? [ref] : [])]) rememberCheckout(this.agentDir, repo, checkout);
    } catch (error) {
      // A verdict does not depend on it.
      this.#warn(ctx, [`pi-merge-ready cannot write its state: ${messageOf(error)}`]);
    }
  }
}

// Some models fill every optional string with "".
function urlOf(url: string | undefined): string | undefined {
  return url?.trim() || (process.env.MERGE_READY_CHILD && process.env.MERGE_READY_REPAIR) || undefined;
}
