// That a watch spends no CI run and no model turn which it can do without.
import { describe, expect, it } from "vitest";
import { listFlakes } from "../../core/checks/flakes.ts";
import { times } from "../status/wire.ts";
import { actionsLog, type Pull } from "../support/index.ts";
import { allow, fail, MINUTE, pushes, rig } from "./rig.ts";

describe("branch updates", () => {
  it("go one at a time to PRs that are set to merge, which then merge with no second wait", async () => {
    const { pull, read, pass, watch, github } = rig();
    const pulls = times(5, () => pull.repo.open());
    for (const each of pulls) [each.check("test"), watch(each, { merge: true })];
    pull.repo.push("main");
    const updated = () => github.did("update-branch").map((action) => action.pull as Pull);
    await pass(3);
    for (const [index, each] of pulls.entries()) {
      for (let again = 0; again < 3; again++) await read();
      expect(updated()).toEqual(pulls.slice(0, index + 1));
      each.check("test");
      await read();
      expect(each.state).toBe("MERGED");
    }
  });

  it.each<[string, (pull: Pull) => unknown]>([
    ["awaits review", (p) => p.repo.rules.push({ approvals: 1 })],
    ["is held", (p) => p.label("hold")],
    ["waits for a bot", (p) => p.react("EYES", "chatgpt-codex-connector[bot]")],
  ])("skip a PR that %s, which keeps no other waiting", async (_name, given) => {
    const { pull, pass, watch, github } = rig();
    const other = pull.repo.open();
    for (const each of [pull, other]) [each.check("test"), watch(each, { merge: true })];
    [given(pull), other.review("APPROVED"), pull.repo.push("main")];
    await pass(6);
    expect(github.did("update-branch").map((action) => action.pull)).toEqual([other]);
  });

  it("come once to a PR that is not set to merge, and again when the user asks; ready is told once", async () => {
    const { pull, pass, changes, told, of } = rig();
    const round = async () => [pull.repo.push("main"), await pass(2), pull.check("test"), await pass(1)].at(-1);
    [pull.check("test"), await pass(1), await round()];
    expect([await round(), changes()]).toMatchObject([{ reason: "behind" }, ["update-branch"]]);
    await of().restart();
    expect([await round(), changes().length, told.length]).toMatchObject([{ kind: "ready" }, 2, 1]);
  });

  it("carry an Allow over, which someone else's push does not", async () => {
    const { pull, read, pass, of, watch } = rig();
    [Object.assign(pull, { author: "visitor" }).check("test"), pull.repo.push("main"), watch(pull, { merge: true })];
    await pass(3);
    await allow(of());
    await read();
    [await read(), pull.check("test"), pull.repo.push("main")];
    expect((await read()).reason).toBe("updating");
    pull.push().check("test");
    expect((await pass(4)).reason).toBe("outsider");
  });
});

describe("flakes", () => {
  const FLAKE = "FAIL test/socket.test.js > reconnects\nError: Test timed out in 5000ms.";
  const failsAgain = (pull: Pull, error = FLAKE) => fail(pull, error);

  it("cost one turn for all the PRs that fail alike, and then only re-runs", async () => {
    const self = rig({ rules: [{ checks: ["test"] }] });
    const { pull, read, turns, github } = self;
    const pulls = times(3, () => pull.repo.open());
    self.agent = self.rerun;
    for (const each of pulls) [fail(each, FLAKE), self.watch(each)];
    await self.pass(2);
    expect([turns.length, github.did("rerun").length]).toEqual([1, 1]);
    turns[0].pull.check("test");
    [await read(), await read()];
    expect([turns.length, github.did("rerun").length]).toEqual([1, 3]);
    expect(self.told.map(({ kind }) => kind)).toEqual(["ready"]);
    expect(listFlakes(self.agentDir)).toMatchObject([{ job: "test", turns: 1, reruns: 1, dollars: 0.25 }]);

    failsAgain(pulls[2], "TypeError: total is not a function");
    self.agent = () => ({});
    await read();
    expect(turns).toHaveLength(2);
  });

  it("are re-run three times a head at most, across restarts", async () => {
    const self = rig({ rules: [{ checks: ["test"] }] });
    self.agent = self.rerun;
    fail(self.pull, FLAKE);
    for (let round = 0; round < 6; round++) [await self.pass(2), await self.restart(), failsAgain(self.pull)];
    expect([self.turns.length, self.github.did("rerun").length, (await self.read()).kind]).toEqual([1, 3, "needs_you"]);
  });
});

describe("the merge queue", () => {
  async function dropped(agent: "fixes" | "sees a flake") {
    const self = rig({ rules: [{ checks: ["test"], mergeQueue: true }] });
    const { pull } = self;
    const drop = () =>
      pull.eject().check("test", "FAILURE", { event: "merge_group", log: actionsLog("npm test", "Error: slow") });
    self.agent = agent === "fixes" ? (of) => pushes(of) : self.rerun;
    [pull.check("test"), self.watch(pull, { merge: true }), await self.pass(4), drop()];
    await self.pass(2);
    return { ...self, drop };
  }

  it("gets a PR back once its failure there is repaired", async () => {
    const { pull, pass, turns, github } = await dropped("fixes");
    expect(turns).toMatchObject([{ failing: [{ inQueue: true }] }]);
    [pull.check("test"), await pass(4)];
    expect(github.did("enqueue")).toHaveLength(2);
  });

  it("gets a head a second time for a flake, and never a third", async () => {
    const { pass, drop, github } = await dropped("sees a flake");
    [await pass(3), drop()];
    expect([(await pass(10)).kind, github.did("enqueue").length]).toEqual(["needs_you", 2]);
  });
});

describe("the provider", () => {
  it("is tried again after an error in mid-turn, within maxRepairs", async () => {
    const self = rig({ settings: { maxRepairs: 3 } });
    self.agent = () => ({ end: "provider_error", error: "429" });
    fail(self.pull);
    expect([(await self.pass(30)).reason, self.turns.length]).toEqual(["repairs_used_up", 3]);
  });

  it("is not paused for all by one PR that it always fails", async () => {
    const self = rig({ settings: { maxParallelRepairs: 1 } });
    const other = self.pull.repo.open();
    self.agent = (pull) => (pull === other ? pushes(pull) : { end: "provider_limit", error: "400", tokens: 0 });
    for (const each of [self.pull, other]) [fail(each, `Error: in ${each.branch}`), self.watch(each)];
    expect((await self.pass(35)).reason).toBe("repairs_used_up");
    expect(self.turns.filter(({ pull }) => pull === other)).toHaveLength(1);
    expect(self.turns.at(-1)?.freshSession).toBe(true);
  });

  it("gets no more money than maxDailyCost, within a turn too", async () => {
    const self = rig({ settings: { maxDailyCost: 1 } });
    const mayGoOn: boolean[] = [];
    self.agent = (_, job) => {
      mayGoOn.push(job.onCost(0.5), job.onCost(1.25));
      return { end: "over_budget", cost: 1.25 };
    };
    fail(self.pull);
    expect([(await self.pass(10)).text, mayGoOn]).toEqual([expect.stringContaining("maxDailyCost"), [true, false]]);
    await self.read(24 * 60 * MINUTE);
    expect(self.turns).toHaveLength(2);
  });
});

it("raises no alarm for a turn that fixed the PR with a new title", async () => {
  const self = rig();
  self.agent = (pull) => {
    pull.retitle("fix: pay");
    return { words: "I changed the title." };
  };
  fail(self.pull);
  [await self.read(), await self.read(30_000), self.pull.check("test", "IN_PROGRESS"), await self.pass(3)];
  [self.pull.check("test"), await self.read()];
  expect(self.told.map(({ kind }) => kind)).toEqual(["ready"]);
});
