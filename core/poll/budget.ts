import type { RateLimit } from "../github/client.ts";

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;

/**
 * A read starts only while less than this has been spent. The gaps below 25 requests a minute and 2,000 points
 * an hour are for a read's follow-ups, and each tier leaves room for the one above it.
 */
const CEILINGS = {
  /** A first reading or a person's refresh. These are not polling, and the other tiers leave them out of their minute. */
  asked: { requests: 60, points: 120, hourly: 1980 },
  /** A new failure, or the result of a watch's own action. */
  urgent: { requests: 23, points: 30, hourly: 1950 },
  routine: { requests: 21, points: 27, hourly: 1900 },
  spare: { requests: 19, points: 24, hourly: 1700 },
};
export type Tier = keyof typeof CEILINGS;

/** Shrinks the ceilings for a token with less than the usual 5,000 points, and when other tools have spent most. */
function shareOf(limit: RateLimit | undefined, now: number): number {
  if (!limit) return 1;
  const isLow = limit.resetAt > now && limit.remaining < limit.limit / 10;
  return Math.min(1, limit.limit / 5000) / (isLow ? 4 : 1);
}

/** The GraphQL requests of the last hour on one host, whoever in this process sent them. */
export class Budget {
  #spent: { at: number; points: number; isAsked: boolean }[] = [];

  spend(points: number, at: number, isAsked: boolean): void {
    this.#spent = this.#spent.filter((request) => request.at > at - HOUR && request.at <= at);
    this.#spent.push({ at, points, isAsked });
  }

  allows(tier: Tier, now: number, limit?: RateLimit): boolean {
    const used = { requests: 0, points: 0, hourly: 0 };
    for (const { at, points, isAsked } of this.#spent) {
      if (at > now || at < now - HOUR) continue;
      used.hourly += points;
      if (at < now - MINUTE || (isAsked && tier !== "asked")) continue;
      used.points += points;
      used.requests++;
    }
    const { requests, points, hourly } = CEILINGS[tier];
    const share = tier === "asked" ? 1 : shareOf(limit, now);
    return used.requests < requests * share && used.points < points * share && used.hourly < hourly;
  }
}
