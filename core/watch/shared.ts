import pLimit from "p-limit";
import { CheckCache } from "../checks/diagnose.ts";
import { repoKey } from "../pr.ts";
import type { Facts } from "../readiness/facts.ts";
import type { Reading } from "../readiness/status.ts";
import { loadSettings, type Settings } from "../settings.ts";
import { repairsToday } from "./ledger.ts";
import { ACCEPTED_MS } from "./policy/bounds.ts";
import { has, isBroken, MINUTE, type Phase } from "./policy/step.ts";
import type { WatchRecord } from "./record.ts";

const LANE_MS = 60 * MINUTE;
const FIRST_PAUSE_MS = 5 * MINUTE;
const LONGEST_PAUSE_MS = 60 * MINUTE;

/** What one watch may know of another. */
export interface Peer {
  readonly reading?: Reading;
  readonly phase: Phase;
  readonly record: WatchRecord;
  /** Its next step is a branch update. */
  readonly wantsUpdate: boolean;
  refresh(): void;
}

const laneOf = (facts?: Facts) => facts && `${repoKey(facts.ref)} ${facts.base.name}`;

/** An update keeps its base's lane until its checks are through, or until it lands if it is set to. */
function holdsLane({ reading, record, phase }: Peer, now: number): boolean {
  const last = record.counts.updates.at(-1);
  if (!last || last.refused || !reading?.facts || now - last.at > LANE_MS) return false;
  if (phase.turn === "needs_you" || phase.turn === "done") return false;
  if (reading.facts.head.oid === last.head) return now - last.at < ACCEPTED_MS;
  if (isBroken(reading)) return false;
  const willLand = reading.status.state === "ready" && (record.options.merge || reading.facts.autoMerge);
  return willLand || has(reading, "ci_running") || has(reading, "status_ambiguous");
}

/** Running checks start again after an update, so they do not make a PR any further from ready. */
function distanceOf({ reading }: Peer): number {
  return reading?.status.openItems.filter(({ id }) => id !== "ci_running").length ?? 0;
}

/** What the watches of one process have in common. */
export class Shared {
  readonly peers: Set<Peer> = new Set();
  readonly checks: CheckCache = new CheckCache();
  readonly #agentDir: string;
  readonly #slots = pLimit(1);
  readonly #toldAt = new Map<string, number>();
  #pause?: { reason: string; until: number; ms: number };

  constructor(agentDir: string) {
    this.#agentDir = agentDir;
  }

  /** Set while the model's provider is refusing, for a rate limit or a login. */
  get pause(): { reason: string; until: number } | undefined {
    return this.#pause && this.#pause.until > Date.now() ? this.#pause : undefined;
  }

  /** Why no repair may start now, if so. */
  paused({ maxDailyRepairs }: Settings): Phase | undefined {
    const paused = (reason: string, text: string): Phase => ({
      turn: "waiting",
      paused: true,
      timed: true,
      reason,
      text,
    });
    if (this.pause) return paused("provider", `Repairs are paused, and will be tried again: ${this.pause.reason}`);
    if (repairsToday(this.#agentDir).count < maxDailyRepairs) return;
    return paused(
      "daily",
      `Repairs are paused: ${maxDailyRepairs} have run in the last 24 hours. Wait, or raise maxDailyRepairs.`,
    );
  }

  /** Each pause that follows another is twice as long. */
  pauseFor(reason: string): void {
    if (this.pause) return;
    const ms = Math.min(this.#pause ? this.#pause.ms * 2 : FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
    this.#pause = { reason, ms, until: Date.now() + ms };
  }

  resume(): void {
    if (!this.#pause) return;
    this.#pause = undefined;
    this.forget("provider");
    for (const peer of this.peers) if (peer.phase.paused) peer.refresh();
  }

  /** For news that reaches every watch at once, such as a lost login: true for the first of them in six hours. */
  isNews(reason: string): boolean {
    if (Date.now() - (this.#toldAt.get(reason) ?? Number.NEGATIVE_INFINITY) < 360 * MINUTE) return false;
    this.#toldAt.set(reason, Date.now());
    return true;
  }

  /** Its next occurrence is news again. */
  forget(reason: string): void {
    this.#toldAt.delete(reason);
  }

  get hasFreeSlot(): boolean {
    this.#slots.concurrency = loadSettings(this.#agentDir).settings.maxParallelRepairs;
    return this.#slots.activeCount + this.#slots.pendingCount < this.#slots.concurrency;
  }

  /** Resolves with the slot's release. */
  takeSlot(signal: AbortSignal): Promise<() => void> {
    return new Promise((resolve, reject) => {
      const giveUp = () => reject(signal.reason);
      signal.addEventListener("abort", giveUp);
      void this.#slots(() => {
        signal.removeEventListener("abort", giveUp);
        return signal.aborted ? giveUp() : new Promise<void>((release) => resolve(release));
      });
    });
  }

  /** The PR that goes before `peer` in updating on its base: the one in the lane, or else the nearest to ready. */
  aheadOf(peer: Peer): Peer | undefined {
    const lane = [...this.peers].filter((other) => laneOf(other.reading?.facts) === laneOf(peer.reading?.facts));
    const waiting = lane.filter((other) => other.wantsUpdate);
    const [first] = waiting.sort((a, b) => distanceOf(a) - distanceOf(b) || a.record.ref.number - b.record.ref.number);
    return lane.find((other) => other !== peer && holdsLane(other, Date.now())) ?? (first === peer ? undefined : first);
  }

  /** Has the PR whose turn it now is read again, after `peer` has changed. */
  wakeLane(peer: Peer): void {
    if (!peer.record.counts.updates.length || holdsLane(peer, Date.now())) return;
    const lane = laneOf(peer.reading?.facts);
    const waiting = [...this.peers].filter(
      (other) => other !== peer && other.wantsUpdate && laneOf(other.reading?.facts) === lane,
    );
    waiting.find((other) => !this.aheadOf(other))?.refresh();
  }

  /** The watched PR whose branch is the base of `facts`, while it has a blocker that its watch will mend. */
  parentOf({ ref, base, head }: Facts): number | undefined {
    if (base.isDefault) return;
    return [...this.peers].find(({ reading, phase }) => {
      const below = reading?.facts;
      if (!reading || !below?.head.repository || below.base.name === head.name) return false;
      const isBase = below.head.name === base.name && repoKey({ ...ref, ...below.head.repository }) === repoKey(ref);
      return isBase && isBroken(reading) && (phase.turn === "working" || phase.turn === "waiting");
    })?.record.ref.number;
  }
}
