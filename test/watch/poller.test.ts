import { afterEach, beforeEach, describe, expect, it, vi } from "vitest";
import { GitHub as Client } from "../../core/github/client.ts";
import type { Hints } from "../../core/poll/pace.ts";
import { Poller } from "../../core/poll/poller.ts";
import { parsePrUrl } from "../../core/pr.ts";
import type { Reading } from "../../core/readiness/status.ts";
import { GitHub, type Pull } from "../support/index.ts";

const [SECOND, MINUTE, HOUR] = [1000, 60_000, 3_600_000];

let github: GitHub;
let client: Client;
let poller: Poller;
let closing: AbortController;
let inFlight = 0;

beforeEach(() => {
  vi.useFakeTimers({ toFake: ["Date", "setTimeout", "clearTimeout"] });
  github = new GitHub();
  const fetch = (...args: Parameters<GitHub["fetch"]>) => {
    inFlight++;
    return github.fetch(...args).finally(() => inFlight--);
  };
  client = new Client({ env: { GH_TOKEN: github.token() }, fetch });
  closing = new AbortController();
  poller = new Poller(client, "github.com", closing.signal);
});

afterEach(() => {
  closing.abort();
  vi.useRealTimers();
  expect(github.unmodelled).toEqual([]);
});

/** Requests take no time on the fake clock. */
async function pass(ms: number) {
  const end = Date.now() + ms;
  while (Date.now() < end) {
    await vi.advanceTimersByTimeAsync(Math.min(SECOND, end - Date.now()));
    while (inFlight) await new Promise(setImmediate);
  }
}

function watch(pull: Pull, hints: Hints = {}) {
  const seen = { pull, readings: [] as Reading[], count: 0, readAt: 0, verdict: "", freshAt: 0 };
  const scheduled = poller.add({
    ref: () => parsePrUrl(pull.url),
    onReading(reading) {
      seen.readings = [...seen.readings.slice(-3), reading];
      seen.count++;
      seen.verdict = reading.status.openItems[0]?.id ?? reading.status.state;
      if (reading.facts) Object.assign(seen, { readAt: reading.at, freshAt: reading.at });
    },
    onUnchanged: (at) => Object.assign(seen, { freshAt: at }),
    hints: () => hints,
  });
  scheduled.refresh(true);
  return Object.assign(seen, scheduled);
}

function fleet(size: number, state = "IN_PROGRESS") {
  const rules = [{ checks: ["test"] }];
  const repos = Array.from({ length: Math.ceil(size / 10) }, () => github.repo(undefined, { rules }));
  return Array.from({ length: size }, (_, index) => {
    const pull = repos[index % repos.length].open({});
    pull.check("test", state);
    return watch(pull);
  });
}

const verdicts = (watched: { verdict: string }[]) => [...new Set(watched.map(({ verdict }) => verdict))];

/** The most that was spent in any span of `ms` that starts after `from`. */
function peak(ms: number, cost: (request: { points?: number }) => number, from = 0) {
  const requests = github.requests.filter(({ at }) => at >= from);
  let [most, sum, start] = [0, 0, 0];
  for (const request of requests) {
    sum += cost(request);
    while (requests[start].at <= request.at - ms) sum -= cost(requests[start++]);
    most = Math.max(most, sum);
  }
  return most;
}

function expectWithinBudget(from: number) {
  expect(peak(MINUTE, () => 1, from)).toBeLessThanOrEqual(25);
  expect(peak(HOUR, ({ points }) => points ?? 0)).toBeLessThanOrEqual(2000);
}

describe("pace", () => {
  it.each([
    ["while checks run", "IN_PROGRESS", undefined, 20],
    ["once they have ended", "SUCCESS", undefined, 5],
    ["at a fixed interval", "SUCCESS", 5, 60],
    ["at a long interval", "IN_PROGRESS", 3600, 0],
  ])("reads a lone PR at once, and then %s", async (_, state, interval, reads) => {
    const pull = github.repo().open({});
    pull.check("test", state);
    const lone = watch(pull, { interval });
    await pass(1);
    expect(lone.count).toBe(1);
    await pass(5 * MINUTE + SECOND);
    expect(lone.count - 1).toBe(reads);
  });

  it("reads again for a refresh, and not after a removal", async () => {
    const [one, other] = fleet(2, "SUCCESS");
    await pass(SECOND);
    one.refresh();
    other.remove();
    other.pull.end();
    await pass(SECOND);
    expect(one.count).toBe(2);
    await pass(5 * MINUTE);
    expect(other.count).toBe(1);
  });

  it("soon reads again a PR whose mergeability is being computed", async () => {
    const [one] = fleet(3, "SUCCESS");
    one.pull.unknownReads = 1;
    await pass(1);
    expect(one.verdict).toBe("status_ambiguous");
    await pass(3 * SECOND);
    expect(one.verdict).toBe("ready");
  });

  it("finds what no probe can see: each minute if the watch says so, else by the sweep", async () => {
    const quiet = fleet(40, "SUCCESS");
    const timed = watch(quiet[0].pull.repo.open({}), { timed: true });
    await pass(5 * MINUTE + SECOND);
    expect(timed.count).toBe(6);
    for (let minute = 0; minute < 40; minute++) {
      await pass(MINUTE);
      expect(Date.now() - Math.min(...quiet.map(({ readAt }) => readAt))).toBeLessThanOrEqual(15 * MINUTE);
    }
  });

  it("sees a re-run fail just as the run before it did", async () => {
    const [one] = fleet(3);
    await pass(SECOND);
    one.pull.check("test", "FAILURE");
    while (one.verdict !== "ci_failing") await pass(SECOND);
    one.pull.check("test", "IN_PROGRESS");
    one.refresh();
    await pass(SECOND);
    expect(one.verdict).toBe("ci_running");
    one.pull.check("test", "FAILURE");
    await pass(20 * SECOND);
    expect(one.verdict).toBe("ci_failing");
  });

  it("probes the head, where that is not the last commit in the PR's list", async () => {
    const [one] = fleet(3);
    const earlier = one.pull.head;
    one.pull.push().check("test", "IN_PROGRESS");
    vi.spyOn(one.pull, "commits", "get").mockReturnValue([one.pull.head, earlier]);
    await pass(MINUTE);
    one.pull.check("test", "FAILURE");
    await pass(20 * SECOND);
    expect(one.verdict).toBe("ci_failing");
  });

  it("reads a blocked PR again when a strict base moves", async () => {
    const repo = github.repo(undefined, { rules: [{ checks: ["test"], strict: true, approvals: 1 }] });
    const [one] = [repo.open({}), repo.open({})].map((pull) => watch(pull));
    one.pull.check("test", "SUCCESS");
    one.pull.override = { mergeStateStatus: "BLOCKED" };
    await pass(MINUTE);
    repo.push("main", { "other.txt": "x" });
    await pass(MINUTE + SECOND);
    expect(one.verdict).toBe("branch_out_of_date");
  });
});

describe("faults", () => {
  it("keeps one PR that makes GitHub time out from spoiling its batch", async () => {
    const bad = watch(github.repo().open({ number: 9876 }));
    bad.pull.check("test", "IN_PROGRESS");
    const rest = fleet(29);
    await pass(SECOND);
    const mend = github.fault(
      ({ variables }) => new RegExp(`${bad.pull.id}|:9876\\b`).test(JSON.stringify(variables)) && { status: 502 },
    );
    await pass(3 * MINUTE);
    rest[0].pull.check("test", "FAILURE");
    await pass(20 * SECOND);
    expect([bad.verdict, rest[0].verdict]).toEqual(["status_ambiguous", "ci_failing"]);
    expect(rest.flatMap(({ readings }) => readings).filter(({ facts }) => !facts)).toEqual([]);
    mend();
    await pass(2 * MINUTE);
    expect(bad.verdict).toBe("ci_running");
  });

  it("settles on smaller batches where large ones time out", async () => {
    github.fault(({ variables }) => variables.ids?.length > 7 && { status: 502 });
    const watched = fleet(25);
    await pass(5 * MINUTE);
    watched[24].pull.check("test", "FAILURE");
    await pass(MINUTE);
    expect(verdicts(watched)).toEqual(["ci_running", "ci_failing"]);
  });

  it("still reads a PR whose rulesets fail the query", async () => {
    github.fault(({ query }) => query?.includes("rules(") && { status: 500 });
    const [lone] = fleet(1, "FAILURE");
    await pass(20 * SECOND);
    expect(lone.readings.some(({ facts }) => facts)).toBe(true);
  });

  it("asks GitHub once to compute a mergeability that stays unknown", async () => {
    const [lone] = fleet(1, "SUCCESS");
    lone.pull.override = { mergeable: "UNKNOWN", mergeStateStatus: "UNKNOWN" };
    await pass(5 * MINUTE);
    expect(github.requests.filter(({ kind }) => kind === "rest")).toHaveLength(1);
  });

  it("reads in full on a host that rejects the probe, and tries it again later", async () => {
    github.missingFields["github.com"] = ["StatusCheckRollupContextConnection.checkRunCountsByState"];
    const watched = fleet(3);
    await pass(MINUTE);
    watched[0].pull.check("test", "FAILURE");
    await pass(16 * SECOND);
    expect(verdicts(watched)).toEqual(["ci_failing", "ci_running"]);
    const probes = () => github.requests.filter(({ variables }) => variables.ids).length;
    expect(probes()).toBe(1);
    github.missingFields["github.com"] = [];
    await pass(11 * MINUTE);
    expect(probes()).toBeGreaterThan(2);
  });

  it.each([
    ["an outage", "outage", 30, () => github.fault(() => ({ status: 503 }))],
    ["a 502 for everything", "outage", 30, () => github.fault(() => ({ status: 502 }))],
    ["a lost network", "outage", 30, () => github.fault(() => "reset")],
    ["an expired login", "login", 50, () => github.fault(() => ({ status: 401 }))],
    ["a rate limit", "rate_limit", 1, () => void github.exhaust(10 * MINUTE)],
  ])("tells every watch of %s, asks little meanwhile, and recovers", async (_, kind, most, strike) => {
    const watched = fleet(100, "SUCCESS");
    await pass(2 * MINUTE + 30 * SECOND);
    const [before, struckAt] = [github.requests.length, Date.now()];
    const mend = strike();
    await pass(MINUTE);
    expect(new Set(watched.map(({ readings }) => readings.at(-1)?.gaps[0]?.kind))).toEqual(new Set([kind]));
    watched[50].pull.check("test", "FAILURE");
    await pass(9 * MINUTE - SECOND);
    expect(Math.max(...watched.map(({ freshAt }) => freshAt))).toBeLessThanOrEqual(struckAt);
    expect(github.requests.length - before).toBeLessThanOrEqual(most);
    mend?.();
    await pass(3 * MINUTE);
    expect(verdicts(watched)).toEqual(["ready", "ci_failing"]);
  });

  it.each([
    ["a laptop's sleep", 8 * HOUR],
    ["a clock that is set back", -8 * HOUR],
  ])("reads everything in full after %s", async (_, jump) => {
    const watched = fleet(40, "SUCCESS");
    await pass(2 * MINUTE);
    vi.setSystemTime(Date.now() + jump);
    const wokeAt = Date.now();
    await pass(20 * SECOND);
    expect(watched.filter(({ readAt }) => Math.abs(readAt - wokeAt) > MINUTE)).toEqual([]);
  });
});

describe("budget", () => {
  it("reads 500 PRs more slowly rather than pass it, and new failures first", async () => {
    const watched = fleet(500);
    await pass(3 * MINUTE);
    const from = Date.now();
    for (const { pull } of watched.slice(1)) pull.check("test", "SUCCESS");
    await pass(MINUTE);
    watched[0].pull.check("test", "FAILURE");
    while (watched[0].verdict !== "ci_failing" && Date.now() < from + 10 * MINUTE) await pass(SECOND);
    expect(verdicts(watched)).toEqual(expect.arrayContaining(["ci_failing", "ci_running"]));
    await pass(20 * MINUTE);
    expect(verdicts(watched)).toEqual(["ci_failing", "ready"]);
    expect(Date.now() - Math.min(...watched.map(({ readAt }) => readAt))).toBeLessThanOrEqual(15 * MINUTE);
    expectWithinBudget(from);
  });

  it("holds however often the watches act, and a person still gets an answer at once", async () => {
    const [mine, ...busy] = fleet(100);
    await pass(SECOND);
    const from = Date.now();
    for (let second = 0; second < 180; second++) {
      busy[second % busy.length].refresh();
      await pass(SECOND);
    }
    expectWithinBudget(from);
    const before = mine.count;
    mine.refresh(true);
    await pass(1);
    expect(mine.count).toBe(before + 1);
  });

  it("notices a failure just after many first readings", async () => {
    const [one] = fleet(3);
    await pass(SECOND);
    for (let added = 0; added < 30; added++) {
      fleet(1, "SUCCESS");
      await pass(1);
    }
    one.pull.check("test", "FAILURE");
    await pass(20 * SECOND);
    expect(one.verdict).toBe("ci_failing");
  });

  it("shows the progress of each of 100 PRs whose checks keep passing, and failures no later for it", async () => {
    const watched = fleet(100);
    await pass(2 * MINUTE);
    const from = Date.now();
    for (let minute = 0; minute < 12; minute++) {
      for (const { pull } of watched.slice(minute)) pull.check(`job ${minute}`, "SUCCESS");
      await pass(41 * SECOND);
      watched[minute].pull.check("test", "FAILURE");
      await pass(20 * SECOND);
      expect(watched[minute].verdict).toBe("ci_failing");
      expect(Date.now() - Math.min(...watched.slice(minute).map(({ readAt }) => readAt))).toBeLessThan(5 * MINUTE);
    }
    expectWithinBudget(from);
  });

  it("holds for two hours of 100 PRs whose checks start and finish, and misses no change", async () => {
    let seed = 7;
    const between = (low: number, high: number) => {
      seed = (seed * 48_271) % 2_147_483_647;
      return low + (seed % (high - low));
    };
    const start = Date.now();
    const cast = fleet(100).map((seen) => {
      return { seen, truth: "ci_running", since: start, until: start + between(3, 20) * MINUTE, noticed: false };
    });
    const slowest: Record<string, number> = {};
    let changes = 0;
    while (Date.now() < start + 2 * HOUR) {
      await pass(SECOND);
      const now = Date.now();
      for (const pr of cast) {
        if (!pr.noticed && pr.seen.verdict === pr.truth) {
          pr.noticed = true;
          slowest[pr.truth] = Math.max(slowest[pr.truth] ?? 0, now - pr.since);
        }
        if (now < pr.until) continue;
        expect(pr.noticed).toBe(true);
        const next = pr.truth !== "ci_running" ? "IN_PROGRESS" : between(0, 4) ? "SUCCESS" : "FAILURE";
        if (next === "IN_PROGRESS") pr.seen.pull.push();
        pr.seen.pull.check("test", next);
        const truth = { IN_PROGRESS: "ci_running", SUCCESS: "ready", FAILURE: "ci_failing" }[next];
        Object.assign(pr, { truth, since: now, until: now + between(180, 2400) * SECOND, noticed: false });
        changes++;
      }
    }
    expect(changes).toBeGreaterThan(416);
    expect(Math.max(slowest.ci_running, slowest.ready)).toBeLessThanOrEqual(90 * SECOND);
    expect(slowest.ci_failing).toBeLessThanOrEqual(20 * SECOND);
    expectWithinBudget(start + 2 * MINUTE);
  });
});
