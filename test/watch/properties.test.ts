import fc from "fast-check";
import { expect, it } from "vitest";
import type { Pull } from "../support/index.ts";
import { MINUTE, pushes, rig } from "./rig.ts";

const CHANGES: Record<string, (pull: Pull) => unknown> = {
  fail: (p) => p.check("test", "FAILURE"),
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
  outcome: fc.constantFrom("push", "push", "nothing", "timeout", "provider_error"),
});

const unique = (keys: string[]) => expect(keys).toEqual([...new Set(keys)]);

it("passes no bound, and repairs only what is repairable, whatever happens in whatever order", async () => {
  const reached = new Set<string>();
  await fc.assert(
    fc.asyncProperty(fc.array(step, { minLength: 60, maxLength: 90 }), async (steps) => {
      const self = rig({
        rules: [{ checks: ["test"], strict: true, conversations: true }],
        settings: { maxRepairs: 3, maxDailyRepairs: 5 },
      });
      const pulls = [self.pull, self.pull.repo.open()];
      const sent: { type: string; pull?: Pull; head?: string }[] = [];
      for (const pull of pulls) self.watch(pull);
      for (const { change, which, minutes, restart, outcome } of steps) {
        CHANGES[change](pulls[which]);
        self.agent = (pull) => (outcome === "push" ? pushes(pull) : outcome === "nothing" ? {} : { end: outcome });
        if (restart) await self.restart();
        const heads = new Map(pulls.map((pull) => [pull, pull.headOid]));
        await self.read(minutes * MINUTE + 1);
        for (const { type, pull } of self.github.actions.splice(0))
          sent.push({ type, pull, head: heads.get(pull as Pull) });
      }

      expect(self.turns.length).toBeLessThanOrEqual(5);
      unique(self.turns.map(({ blocker, facts }) => `${blocker} ${facts.head.oid}`));
      unique(sent.map(({ type, head }) => `${type} ${head}`));
      for (const { blocker, status, facts } of self.turns) {
        const ids = status.openItems.map(({ id }) => id);
        expect(["ci_failing", "merge_conflicts"]).toContain(blocker);
        expect(ids).toContain(blocker);
        expect(ids.filter((id) => !/^(ci_|merge_conflicts|branch_out|review_pending)/.test(id))).toEqual([]);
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
    { seed: 20270102, numRuns: 30, endOnFailure: true },
  );
  // A run that never came near a bound would show nothing.
  expect([...reached].sort()).toEqual(["maxDailyRepairs", "maxRepairs", "rerun", "update-branch", "updates"]);
});
