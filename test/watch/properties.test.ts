import fc from "fast-check";
import { expect, it } from "vitest";
import type { Pull } from "../support/index.ts";
import { fail, HOLDS, MINUTE, pushes, rig } from "./rig.ts";

const CHANGES: Record<string, (pull: Pull) => unknown> = {
  fail: (p) => fail(p),
  pass: (p) => p.check("test"),
  run: (p) => p.check("test", "IN_PROGRESS"),
  cancel: (p) => p.check("test", "CANCELLED"),
  timeOut: (p) => p.check("test", "TIMED_OUT"),
  push: (p) => p.push(),
  moveBase: (p) => p.repo.push("main"),
  conflict: (p) => Object.assign(p.override, { mergeable: "CONFLICTING" }),
  draft: (p) => Object.assign(p, { draft: true }),
  object: (p) => p.review("CHANGES_REQUESTED"),
  comment: (p) => p.thread("**Major** a bug"),
  queue: (p) => Object.assign(p, { queued: "QUEUED" }),
  compute: (p) => Object.assign(p, { unknownReads: 1 }),
  clear: (p) => Object.assign(p, { draft: false, queued: undefined, override: {}, reviews: [], threads: [] }),
};
const weighted = [...Object.keys(CHANGES), ...Array(4).fill(["fail", "clear", "moveBase"]).flat()];

const step = fc.record({
  change: fc.constantFrom(...weighted),
  which: fc.constantFrom(0, 1),
  minutes: fc.constantFrom(0, 1, 3, 15),
  restart: fc.constantFrom(false, false, false, true),
  outcome: fc.constantFrom("push", "push", "nothing", "timeout", "provider_error", "rerun"),
});

const unique = (keys: string[]) => expect(keys).toEqual([...new Set(keys)]);

it("passes no bound, and repairs only what is repairable, whatever happens in whatever order", async () => {
  const reached = new Set<string>();
  await fc.assert(
    fc.asyncProperty(fc.array(step, { minLength: 60, maxLength: 90 }), fc.boolean(), async (steps, isForeground) => {
      const self = rig({
        isForeground,
        rules: [{ checks: ["test"], strict: true, conversations: true }],
        settings: { maxRepairs: 3, maxDailyRepairs: 5 },
      });
      const pulls = [self.pull, self.pull.repo.open()];
      const unfinished = new Set<object>();
      const sent: { type: string; pull?: Pull; head?: string }[] = [];
      for (const pull of pulls) self.watch(pull);
      for (const { change, which, minutes, restart, outcome } of steps) {
        CHANGES[change](pulls[which]);
        self.agent = (pull, job) => {
          if (outcome === "provider_error") unfinished.add(job.facts);
          if (outcome === "rerun") return self.rerun(pull, job).catch(() => ({}));
          return outcome === "push" ? pushes(pull) : outcome === "nothing" ? {} : { end: outcome };
        };
        if (restart && !isForeground) await self.restart();
        const heads = new Map(pulls.map((pull) => [pull, pull.headOid]));
        await self.read(minutes * MINUTE + 1);
        for (const { type, pull } of self.github.actions.splice(0))
          sent.push({ type, pull, head: heads.get(pull as Pull) });
      }

      expect(self.turns.length).toBeLessThanOrEqual(5);
      unique(
        self.turns
          .filter(({ facts }) => !unfinished.has(facts))
          .map(({ blocker, facts, failing }) => `${blocker} ${facts.head.oid} ${failing?.[0].result}`),
      );
      const keys = sent.map(({ type, head }) => `${type} ${head}`);
      unique(keys.filter((key) => !key.startsWith("rerun")));
      for (const key of keys) expect(keys.filter((other) => other === key).length).toBeLessThanOrEqual(3);
      for (const { blocker, status, facts } of self.turns) {
        const ids = status.openItems.map(({ id }) => id);
        expect(["ci_failing", "merge_conflicts"]).toContain(blocker);
        expect(ids).toContain(blocker);
        expect(
          ids.filter((id) => !/^(ci_|merge_conflicts|branch_out|review_pending|changes_req|unresolved)/.test(id)),
        ).toEqual([]);
        expect(facts.queue.state).toBeUndefined();
      }
      for (const pull of pulls) {
        const turns = self.turns.filter((turn) => turn.pull === pull).length;
        const updates = sent.filter((action) => action.type === "update-branch" && action.pull === pull).length;
        expect(turns).toBeLessThanOrEqual(3);
        expect(updates).toBeLessThanOrEqual(10);
        if (turns === 3) reached.add("maxRepairs");
        if (updates === 10) reached.add("updates");
      }
      if (self.turns.length === 5) reached.add("maxDailyRepairs");
      for (const { type } of sent) reached.add(type);
    }),
    { seed: 20270102, numRuns: 24, endOnFailure: true },
  );
  // A run that never came near a bound would show nothing.
  expect([...reached].sort()).toEqual(["maxDailyRepairs", "maxRepairs", "rerun", "update-branch", "updates"]);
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
