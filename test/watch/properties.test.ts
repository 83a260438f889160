import fc from "fast-check";
import { expect, it } from "vitest";
import type { Options } from "../../core/watch/record.ts";
import { actionsLog, type Pull, type Rules } from "../support/index.ts";
import { fail, HOLDS, MINUTE, pushes, rig } from "./rig.ts";

type Rig = ReturnType<typeof rig>;
const MAX_REPAIRS = 3;
const MAX_DAILY = 5;

const CHANGES = {
  fail: (p) => fail(p),
  pass: (p) => p.check("test"),
  run: (p) => p.check("test", "IN_PROGRESS"),
  cancel: (p) => p.check("test", "CANCELLED"),
  timeOut: (p) => p.check("test", "TIMED_OUT"),
  push: (p) => p.push(),
  fallBehind: (p) => [p.check("test"), p.repo.push("main")],
  conflict: (p) => Object.assign(p.override, { mergeable: "CONFLICTING" }),
  draft: (p) => p.markDraft(),
  object: (p) => [p.check("test"), p.review("CHANGES_REQUESTED")],
  comment: (p) => p.thread("**Major** a bug"),
  compute: (p) => Object.assign(p, { unknownReads: 1 }),
  clear: (p) => Object.assign(p, { draft: false, override: {}, reviews: [], threads: [] }),
  arm: (p) => Object.assign(p, { autoMerge: { by: "me", method: "SQUASH", at: Date.now() } }),
  drop(p) {
    const log = actionsLog("npm test", "Error: slow");
    return p.queued ? p.eject().check("test", "FAILURE", { event: "merge_group", log }) : p.check("test");
  },
  orphan(p) {
    const parent = p.repo.open();
    return [p.retarget(parent.branch), parent.end("MERGED"), p.check("test")];
  },
  ask: (p, self) => self.of(p).ask("Try again"),
} satisfies Record<string, (pull: Pull, self: Rig) => unknown>;
type Change = keyof typeof CHANGES;

const AGENTS = {
  push: (pull) => pushes(pull),
  nothing: () => ({}),
  timeout: () => ({ end: "timeout" }),
  breakOff: () => ({ end: "provider_error" }),
  rerun: (pull, job, _signal, self) => self.rerun(pull, job).catch(() => ({})),
} satisfies Record<string, (...args: [...Parameters<Rig["agent"]>, Rig]) => ReturnType<Rig["agent"]>>;
type Agent = keyof typeof AGENTS;

/** How each step shows on the wire, and how often it may be sent: for one head, or for one PR. */
const BOUNDS = {
  update: { request: /update-branch$/, aHead: 1, aPull: 10 },
  rerun: { request: /rerun-failed-jobs$/, aHead: 3 },
  merge: { request: /mergePullRequest/, aHead: 3 },
  enqueue: { request: /enqueuePullRequest/, aHead: 2 },
  retarget: { request: /^PATCH /, aPull: 10 },
  review: { request: /requested_reviewers$/, aHead: 1 },
  arm: { request: /enablePullRequestAutoMerge/, aHead: 3 },
};

/** Events that press on one bound. Any other event may come between them. */
interface Pressure {
  changes: Change[];
  /** Happens before the watch starts. */
  first?: Change;
  agents: Agent[];
  /** The bound that some run must reach, or the test would show nothing. */
  reaches: string;
  pulls?: number;
  options?: Partial<Options>;
  rules?: Rules;
  /** GitHub refuses these. */
  refuses?: RegExp;
}

const merging = { options: { merge: true }, refuses: /mergePullRequest/ };
const PRESSURES: Pressure[] = [
  { reaches: "repairs a pull", changes: ["fail"], agents: ["push", "breakOff", "timeout", "nothing"] },
  { reaches: "repairs a day", changes: ["fail", "conflict"], agents: ["push", "breakOff"], pulls: 2 },
  { reaches: "tries of an ask", changes: ["pass", "pass", "pass", "pass", "ask"], agents: ["breakOff"] },
  { reaches: "restack a head", changes: ["conflict", "clear"], agents: ["nothing"] },
  {
    reaches: "update a pull",
    changes: ["fallBehind", "pass"],
    agents: ["push"],
    options: { merge: true },
    refuses: /mergePullRequest/,
  },
  { reaches: "rerun a head", changes: ["fail"], agents: ["rerun"] },
  { reaches: "merge a head", changes: ["pass"], agents: ["push"], ...merging },
  { reaches: "enqueue a head", changes: ["drop"], agents: ["rerun"], ...merging, rules: { mergeQueue: true } },
  { reaches: "retarget a pull", changes: ["orphan"], agents: ["push"], ...merging },
  { reaches: "review a head", changes: ["object", "pass"], agents: ["push", "nothing"], options: { reviews: true } },
  {
    reaches: "arm a head",
    first: "arm",
    changes: ["fail"],
    agents: ["nothing"],
    refuses: /enablePullRequestAuto/,
  },
];

const most = (keys: unknown[]) => Math.max(0, ...keys.map((key) => keys.filter((other) => other === key).length));

it.each(PRESSURES)("passes no bound when events in any order press on $reaches", async (pressure) => {
  const { pulls: count = 1, options, rules, refuses } = pressure;
  const step = fc.record({
    change: fc.oneof(
      { arbitrary: fc.constantFrom(...pressure.changes), weight: 7 },
      { arbitrary: fc.constantFrom(...(Object.keys(CHANGES) as Change[]).filter((it) => it !== "ask")), weight: 1 },
    ),
    which: fc.nat(count - 1),
    minutes: fc.constantFrom(1, 3, 6, 15),
    restart: fc.constantFrom(false, false, false, true),
    agent: fc.constantFrom(...pressure.agents),
  });
  const reached = new Set<string>();
  const holds = (name: string, used: number, bound = Number.POSITIVE_INFINITY) => {
    expect(used, name).toBeLessThanOrEqual(bound);
    if (used === bound) reached.add(name);
  };

  const runs = fc.sample(fc.array(step, { minLength: 28, maxLength: 28 }), {
    seed: 20270102,
    numRuns: 3,
    unbiased: true,
  });
  for (const [run, steps] of runs.entries()) {
    const isForeground = run === 2;
    const self = rig({
      isForeground,
      rules: [{ checks: ["test"], strict: true, conversations: true, ...rules }],
      settings: { maxRepairs: MAX_REPAIRS, maxDailyRepairs: MAX_DAILY },
    });
    const pulls = [self.pull, self.pull.repo.open()].slice(0, count);
    // Requests are put down to the first PR's head, so the bounds on them are checked where there is only one.
    const sent: { request: string; head: string }[] = [];
    self.github.fault(({ method, path, query }) => {
      const request = query ?? `${method} ${path}`;
      if (count === 1) sent.push({ request, head: self.pull.headOid });
      return refuses?.test(request) && { status: 200, body: { errors: [{ type: "UNPROCESSABLE", message: "No" }] } };
    });
    if (pressure.first) await CHANGES[pressure.first](self.pull, self);
    for (const pull of pulls) self.watch(pull, options);
    await self.read();
    /** How many turns there had been at each ask. */
    const asks: number[] = [];
    const finished: string[] = [];
    for (const { change, which, minutes, restart, agent } of steps) {
      if (pulls[which].state !== "OPEN") break;
      if (change === "ask") asks.push(self.turns.length);
      await CHANGES[change](pulls[which], self);
      self.agent = (pull, job, signal) => {
        const isOnce = agent !== "breakOff" && !self.turns.at(-1)?.asked && job.blocker !== "unresolved_conversations";
        if (isOnce)
          finished.push(`${job.blocker} ${job.facts.head.oid} ${job.failing?.[0].result} ${job.failing?.[0].inQueue}`);
        return AGENTS[agent](pull, job, signal, self);
      };
      if (restart && !isForeground) await self.restart();
      await self.read(minutes * MINUTE);
    }

    const { turns, restacks } = self;
    holds("repairs a day", turns.length, MAX_DAILY);
    holds("repairs a pull", most(turns.filter(({ asked }) => !asked).map(({ pull }) => pull)), MAX_REPAIRS);
    holds("repairs of one failure", most(finished), 1);
    holds("restack a head", most(restacks.map(({ head, base }) => `${head.oid} ${base.name}`)), 1);
    for (const [index, from] of asks.entries()) {
      holds("tries of an ask", turns.slice(from, asks[index + 1]).length, MAX_REPAIRS);
    }
    for (const [name, bound] of Object.entries<{ request: RegExp; aHead?: number; aPull?: number }>(BOUNDS)) {
      const heads = sent.filter(({ request }) => bound.request.test(request)).map(({ head }) => head);
      holds(`${name} a head`, most(heads), bound.aHead);
      holds(`${name} a pull`, heads.length, bound.aPull);
    }
    for (const { blocker, status, facts, asked } of turns) {
      expect(facts.queue.state).toBeUndefined();
      if (asked || (options?.reviews && blocker === "unresolved_conversations")) continue;
      const ids = status.openItems.map(({ id }) => id);
      expect(["ci_failing", "merge_conflicts"]).toContain(blocker);
      expect(ids).toContain(blocker);
      expect(ids.filter((id) => /^(draft|merge_blocked|status_ambiguous)$/.test(id))).toEqual([]);
    }
  }
  expect([...reached]).toContain(pressure.reaches);
});

it("merges no PR while a hold stands, in any order of events and restarts, and merges it once none does", async () => {
  const event = fc.record({
    toggle: fc.constantFrom(...Object.keys(HOLDS)),
    minutes: fc.constantFrom(0, 1, 3, 40),
    restart: fc.boolean(),
    reads: fc.boolean(),
  });
  const reasons = new Set<unknown>();
  await fc.assert(
    fc.asyncProperty(fc.array(event, { minLength: 4, maxLength: 14 }), async (events) => {
      const {
        pull,
        watch,
        read,
        pass,
        restart: again,
      } = rig({ rules: [{ checks: ["test"] }], settings: { maxRepairs: 0 } });
      const standing = new Set<string>();
      [pull.check("test"), watch(pull, { merge: true }), await read()];
      for (const { toggle, minutes, restart, reads } of events) {
        if (pull.state !== "OPEN") return;
        const lifts = standing.delete(toggle) || !standing.add(toggle);
        HOLDS[toggle][Number(lifts)](pull);
        if (restart) await again();
        if (reads) reasons.add((await read(minutes * MINUTE + 2000)).reason);
        if (standing.size) expect(pull.state).toBe("OPEN");
      }
      for (const hold of standing) HOLDS[hold][1](pull);
      await read(20 * MINUTE);
      const phase = await pass(3);
      expect(pull.state, phase?.text).toBe("MERGED");
    }),
    { seed: 20270102, numRuns: 40, endOnFailure: true },
  );
  expect([...reasons]).toEqual(expect.arrayContaining(["held", "awaiting", "open_threads", "merging"]));
});
