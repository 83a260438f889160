// The limits on model turns that all watches share: how many run at once, the day's turns and cost, and the
// pauses while a provider fails.
import { randomUUID } from "node:crypto";
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import pLimit from "p-limit";
import { ifPresent, readText, writePrivate } from "../files.ts";
import { stateDir } from "../paths.ts";
import type { Settings } from "../settings.ts";
import { type Phase, waiting } from "./phase.ts";

const DAY_MS = 86_400_000;
const FIRST_PAUSE_MS = 5 * 60_000;
const LONGEST_PAUSE_MS = 60 * 60_000;
const OTHERS_FIRST_MS = 90_000;

// One file for each model turn of the last 24 hours, named by its time and holding its cost. Every process that
// watches shares the folder, and it outlives the watches themselves.
function turnFiles(agentDir: string): { path: string; isToday: boolean }[] {
  const folder = join(stateDir(agentDir), "turns");
  const names = (ifPresent(() => readdirSync(folder)) ?? []).filter((name) => /^\d+-[\w-]+$/.test(name));
  return names.map((name) => ({ path: join(folder, name), isToday: Date.now() - Number.parseInt(name, 10) < DAY_MS }));
}

export function repairsToday(agentDir: string): { count: number; cost: number } {
  const turns = turnFiles(agentDir).filter(({ isToday }) => isToday);
  return { count: turns.length, cost: turns.reduce((sum, { path }) => sum + (Number(readText(path)) || 0), 0) };
}

export interface Claim {
  /** Stores the turn's cost so far, and says whether the day's money is still not spent. */
  spend(cost: number): boolean;
  giveBack(): void;
}

/** Writes first and counts second, so that two processes cannot both take the day's last turn. */
export function claimTurn(agentDir: string, { maxDailyRepairs, maxDailyCost }: Settings): Claim | undefined {
  for (const { path, isToday } of turnFiles(agentDir)) if (!isToday) rmSync(path, { force: true });
  const path = join(stateDir(agentDir), "turns", `${Date.now()}-${randomUUID()}`);
  const claim: Claim = {
    spend(cost) {
      writePrivate(path, String(cost));
      return maxDailyCost === undefined || repairsToday(agentDir).cost < maxDailyCost;
    },
    giveBack: () => rmSync(path, { force: true }),
  };
  if (claim.spend(0) && repairsToday(agentDir).count <= maxDailyRepairs) return claim;
  claim.giveBack();
}

interface Pause {
  reason: string;
  until: number;
  ms: number;
  /** The watch whose turn failed. It tries last, since the fault may be its own. */
  by: string;
}

export class Limits {
  readonly #agentDir: string;
  readonly #slots = pLimit(1);
  readonly #pauses = new Map<string, Pause>();
  readonly #answeredAt = new Map<string, number>();

  constructor(agentDir: string) {
    this.#agentDir = agentDir;
  }

  /** A pause of some provider that is on now. */
  get pause(): Pause | undefined {
    return [...this.#pauses.values()].find(({ until }) => until > Date.now());
  }

  /** Some provider has failed, and has not answered since. */
  get hasPauses(): boolean {
    return this.#pauses.size > 0;
  }

  /** Why the watch `id` may start no repair now, if so. */
  pauseFor(id: string, provider: string, { maxDailyRepairs, maxDailyCost }: Settings): Phase | undefined {
    const pause = this.#pauses.get(provider);
    if (pause && Date.now() < pause.until + (pause.by === id ? OTHERS_FIRST_MS : 0)) {
      return waiting("provider_pause", `Repairs are paused, and will be tried again: ${pause.reason}`);
    }
    const { count, cost } = repairsToday(this.#agentDir);
    const daily = (what: string, setting: string) =>
      waiting("daily_limit", `Repairs are paused: ${what} in the last 24 hours`, {
        advice: `Wait, or raise ${setting}.`,
      });
    if (count >= maxDailyRepairs) return daily(`${maxDailyRepairs} have run`, "maxDailyRepairs");
    if (maxDailyCost !== undefined && cost >= maxDailyCost)
      return daily(`they cost $${cost.toFixed(2)}`, "maxDailyCost");
  }

  /** The provider failed a turn before it did anything. Each pause that follows another is twice as long. */
  noteFailure(provider: string, by: string, reason: string): void {
    const before = this.#pauses.get(provider);
    if (before && before.until > Date.now()) return;
    const ms = Math.min(before ? before.ms * 2 : FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
    this.#pauses.set(provider, { reason, ms, by, until: Date.now() + ms });
  }

  noteAnswer(provider: string): void {
    this.#answeredAt.set(provider, Date.now());
    this.#pauses.delete(provider);
  }

  hasAnsweredSince(provider: string, time: number): boolean {
    return (this.#answeredAt.get(provider) ?? 0) > time;
  }

  endPauses(): void {
    this.#pauses.clear();
  }

  /** Resolves with the release of one of `size` slots. `onWait` is called if none is free. */
  takeSlot(size: number, signal: AbortSignal, onWait: () => void): Promise<() => void> {
    const slots = this.#slots;
    slots.concurrency = size;
    if (slots.activeCount + slots.pendingCount >= size) onWait();
    return new Promise((resolve, reject) => {
      const giveUp = () => reject(signal.reason);
      signal.addEventListener("abort", giveUp);
      void slots(() => {
        signal.removeEventListener("abort", giveUp);
        return signal.aborted ? giveUp() : new Promise<void>((release) => resolve(release));
      });
    });
  }
}
