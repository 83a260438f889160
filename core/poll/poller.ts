import { isDeepStrictEqual } from "node:util";
import type { GitHub } from "../github/client.ts";
import { GitHubFault, outage } from "../github/fault.ts";
import { changeSince, type Fingerprint, probe } from "../github/probe.ts";
import type { PrRef } from "../pr.ts";
import { unreadable } from "../readiness/classify.ts";
import type { Reading } from "../readiness/status.ts";
import { nudge, readMany } from "../status/read.ts";
import { messageOf, oneLine } from "../text.ts";
import { Budget } from "./budget.ts";
import { backOff, type Hints, type Job, type LastSent, OLDEST_MS, type Polled, plan } from "./pace.ts";

// Timers stand still while a laptop sleeps, so the wall clock is looked at this often.
const TICK_MS = 3000;
// Halving a batch around one bad PR never fails more than twice in a row.
const OUTAGE_AFTER = 4;
const NUDGE_AFTER = 3;
const HALVED_FOR_MS = 60_000;
const SLOW_AFTER_MS = 5000;
const FIRST_READ_MS = 10_000;
const URGENCY = [undefined, "progress", "changed", "acted", "failure", "asked"];

/** What a watch gives the poller. None of these may throw. */
export interface Listener {
  ref(): PrRef;
  hints(): Hints;
  /** A full read. One that failed comes as a reading that says why. */
  onReading(reading: Reading): void;
  /** A probe at that time found nothing that could change the last verdict. */
  onUnchanged(at: number): void;
}

export interface Polling {
  /** Asks for a prompt full read, within the budget of polling unless a person waits for it. */
  refresh(byPerson?: boolean): void;
  remove(): void;
}

interface Entry extends Polled, Listener {
  /** The last probe, and one that a full read found to be a false alarm. */
  probed?: Fingerprint;
  answered?: Fingerprint;
}

function raise(entry: Entry, want: Polled["want"]): void {
  if (URGENCY.indexOf(want) > URGENCY.indexOf(entry.want)) entry.want = want;
}

/** Decides when each watched PR of one host and account is read, and reads them, one request at a time. */
export class Poller {
  readonly host: string;
  readonly #entries = new Set<Entry>();
  readonly #budget = new Budget();
  readonly #github: GitHub;
  readonly #signal: AbortSignal;
  readonly #lastSent: LastSent = { sweep: 0, changes: 0, probes: 0, rejected: 0 };
  #timer?: NodeJS.Timeout;
  #running?: Job<Entry>;
  #tickedAt = 0;
  #unansweredSince?: number;
  /** Requests in a row that failed. */
  #failures = 0;
  /** Set while the whole host is unreadable. */
  #down?: { at: number; until: number };

  constructor(github: GitHub, host: string, signal: AbortSignal) {
    this.#github = github;
    this.host = host;
    this.#signal = signal;
    const meter = (to: string, points: number) => {
      if (to === host) this.#budget.spend(points, Date.now(), this.#running?.tier === "asked");
    };
    github.meters.add(meter);
    signal.addEventListener("abort", () => {
      github.meters.delete(meter);
      clearTimeout(this.#timer);
    });
  }

  /** Requests have gone unanswered for a while, and the watches have not been told of an outage yet. */
  get isSlow(): boolean {
    return !this.#down && Date.now() - (this.#unansweredSince ?? Date.now()) > SLOW_AFTER_MS;
  }

  /** Its first reading comes when it is asked for, or else after a few seconds, so as not to slow a start. */
  add(listener: Listener): Polling {
    const readAt = Date.now() - OLDEST_MS + FIRST_READ_MS;
    const entry: Entry = { ...listener, readAt, seenAt: 0, failedAt: 0, misses: 0, halvings: 0 };
    this.#entries.add(entry);
    this.#wake();
    return {
      refresh: (byPerson) => this.#ask(entry, byPerson ? "asked" : "acted"),
      remove: () => {
        this.#entries.delete(entry);
        if (!this.#entries.size) this.#unansweredSince = undefined;
        this.#wake();
      },
    };
  }

  #ask(entry: Entry, want: "acted" | "asked"): void {
    raise(entry, want);
    // The user may just have signed in. The client itself sends nothing into a rate limit.
    if (this.#down) this.#down.until = Math.min(this.#down.until, this.#down.at + 1000);
    this.#wake();
  }

  /** Plans again in `ms`. Even at 0 it waits for this tick to end, so that PRs added together share a batch. */
  #wake(ms = 0): void {
    clearTimeout(this.#timer);
    if (!this.#running && this.#entries.size && !this.#signal.aborted) this.#timer = setTimeout(() => this.#tick(), ms);
  }

  async #tick(): Promise<void> {
    const now = Date.now();
    if (now < this.#tickedAt) this.#forgetTimes();
    this.#tickedAt = now;
    if (this.#down && this.#down.until > now) return this.#wake(Math.min(this.#down.until - now, TICK_MS));
    const jobs = plan([...this.#entries], this.#lastSent, now);
    const limit = this.#github.rateLimit(this.host);
    const job = jobs.find(({ due, tier }) => due <= now && this.#budget.allows(tier, now, limit));
    if (!job) return this.#wake(Math.min(TICK_MS, ...jobs.map(({ due }) => (due > now ? due - now : 1000))));
    this.#running = job;
    // While the host is down one PR is enough to find out, and its failure says nothing about the size of a batch.
    await this.#run(this.#down ? { ...job, members: job.members.slice(0, 1) } : job, now);
    this.#running = undefined;
    this.#wake();
  }

  /** The clock was set back, which would put every read off. */
  #forgetTimes(): void {
    for (const entry of this.#entries) Object.assign(entry, { readAt: 0, seenAt: 0, failedAt: 0 });
    Object.assign(this.#lastSent, { sweep: 0, changes: 0, probes: 0, rejected: 0 });
    this.#down = undefined;
  }

  async #run(job: Job<Entry>, at: number): Promise<void> {
    this.#unansweredSince ??= at;
    try {
      await (job.kind === "read" ? this.#read(job.members, at) : this.#probe(job.members, at));
    } catch (error) {
      if (this.#signal.aborted) return;
      return this.#fail(job, error instanceof GitHubFault ? error : outage(oneLine(messageOf(error))), at);
    }
    if (job.stream) this.#lastSent[job.stream] = at;
    this.#failures = 0;
    this.#down = this.#unansweredSince = undefined;
    for (const entry of job.members) {
      if (entry.halvings && at - entry.failedAt > HALVED_FOR_MS) entry.halvings--;
    }
  }

  async #read(members: Entry[], at: number): Promise<void> {
    // Cleared first, so that a refresh during this request gets a read of its own.
    const wants = members.map((entry) => entry.want);
    for (const entry of members) entry.want = undefined;
    const refs = members.map((entry) => entry.ref());
    const previous = members.flatMap((entry) => entry.reading ?? []);
    // A ruleset can fail a whole query, so a PR that keeps failing alone is tried without them now and then.
    const [first] = members;
    const rulesets = members.length > 1 || Boolean(first?.reading?.facts) || (first?.misses ?? 0) % 4 !== 3;
    const readings = await readMany(this.#github, refs, previous, { signal: this.#signal, rulesets }).catch((error) => {
      for (const [index, entry] of members.entries()) raise(entry, wants[index]);
      throw error;
    });
    for (const [index, entry] of members.entries()) {
      const reading = readings[index] as Reading;
      // Once the checks have moved on, the same counts are news: a re-run can fail just as the run before it did.
      if (!isDeepStrictEqual(reading.facts?.checks?.rows, entry.reading?.facts?.checks?.rows)) entry.probed = undefined;
      Object.assign(entry, { answered: entry.probed, misses: reading.gaps.length ? entry.misses + 1 : 0 });
      const isStuck = entry.misses === NUDGE_AFTER && reading.gaps.some(({ kind }) => kind === "unsettled");
      if (isStuck) nudge(this.#github, entry.ref(), this.#signal);
      this.#deliver(entry, reading, at);
    }
  }

  async #probe(members: Entry[], at: number): Promise<void> {
    const ids = members.map((entry) => entry.reading?.facts?.id ?? "");
    const fingerprints = await probe(this.#github, this.host, ids, { signal: this.#signal });
    for (const [index, entry] of members.entries()) {
      const [facts, probed] = [entry.reading?.facts, fingerprints[index]];
      const change = facts && probed ? changeSince(facts, probed, entry.answered) : "changed";
      Object.assign(entry, { probed, seenAt: at, misses: 0 });
      raise(entry, change);
      if (this.#entries.has(entry) && (!entry.want || entry.want === "progress")) entry.onUnchanged(at);
    }
  }

  #deliver(entry: Entry, reading: Reading, at: number): void {
    Object.assign(entry, { reading, readAt: at, seenAt: at });
    if (this.#entries.has(entry) && !this.#signal.aborted) entry.onReading(reading);
  }

  #tell(entry: Entry, { kind, message, until }: GitHubFault, at: number): void {
    entry.want = undefined;
    this.#deliver(entry, unreadable(entry.ref(), { kind, message, until }, at), at);
  }

  #fail({ kind, members }: Job<Entry>, fault: GitHubFault, at: number): void {
    const now = Date.now();
    if (kind === "probe" && fault.kind === "refused" && !fault.status) {
      this.#lastSent.rejected = now;
      this.#unansweredSince = undefined;
      return;
    }
    // A PR that is known to fail says nothing about its host, nor does a request that was too large.
    const isOfHost =
      !fault.isTooLarge && (this.#down || members.some((entry) => !entry.reading || entry.reading.facts));
    if (isOfHost) this.#failures++;
    else this.#unansweredSince = undefined;
    if (this.#down || fault.kind === "login" || fault.kind === "rate_limit" || this.#failures >= OUTAGE_AFTER) {
      this.#down = { at: now, until: fault.until ?? now + backOff(this.#failures, 30_000) };
      for (const entry of [...this.#entries]) this.#tell(entry, fault, at);
      for (const entry of members) entry.failedAt = now;
      for (const entry of this.#entries) raise(entry, "changed");
      return;
    }
    const timedOut = fault.isTooLarge || fault.status === 502 || fault.status === 504;
    for (const entry of members) {
      if (members.length > 1 && (timedOut || entry.misses)) entry.halvings++;
      Object.assign(entry, { misses: entry.misses + 1, failedAt: now });
      if (members.length === 1) this.#tell(entry, fault, at);
    }
  }
}
