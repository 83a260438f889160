import { describe, expect, it } from "vitest";
import { drive } from "../../bench/night/driver.ts";
import { play } from "../../bench/night/play.ts";
import { SCENES } from "../../bench/night/scenes.ts";
import { rememberFlake } from "../../core/checks/flakes.ts";
import { parsePrUrl } from "../../core/pr.ts";
import { times } from "../status/wire.ts";
import { actionsLog, type Pull } from "../support/index.ts";
import { fail, MINUTE, rig } from "./rig.ts";

const BROKEN = "Error: the billing test threw";
const FLAKE = "Error: connect ETIMEDOUT";

/** Moves the base, to a commit that fails with `error` or else passes. */
function moveBase({ repo }: Pull, error?: string): void {
  const log = error && actionsLog("npm test", error);
  repo.push("main").check("test", error ? "FAILURE" : "SUCCESS", { event: "push", log });
}

it("lands a night of 30 PRs with nobody there, and none wrongly", async () => {
  const score = await play(SCENES.night, 19, drive);
  expect(score).toMatchObject({ landed: 30, wrong: 0, needsYou: 0 });
  expect(score.turns).toBeLessThanOrEqual(13);
});

describe("a failure in which the agent finds nothing to fix", () => {
  async function standing(onBase: string | undefined) {
    const self = rig();
    const { pull } = self;
    self.agent = () => ({ words: "This PR does not touch that code." });
    moveBase(pull, onBase);
    await self.read(MINUTE);
    self.watch(pull, { merge: true });
    pull.push();
    fail(pull, `${BROKEN}\n${FLAKE}`);
    await self.pass(3);
    expect([self.turns.length, (await self.read()).reason, self.changes()]).toEqual([1, "question", []]);
    moveBase(pull);
    await self.pass(2);
    return self;
  }

  it("is run once more when the base that it was tested with has recovered", async () => {
    const { pull, pass, changes, turns } = await standing(BROKEN);
    expect(changes()).toEqual(["update-branch"]);
    fail(pull, `${BROKEN}\n${FLAKE}`);
    moveBase(pull);
    expect([(await pass(5)).reason, changes().length, turns.length]).toEqual(["question", 1, 1]);
  });

  it("gets no further run when that base was green", async () => {
    const { read, changes } = await standing(undefined);
    expect([(await read()).reason, changes()]).toEqual(["question", []]);
  });
});

describe("a base that stays red", () => {
  function waiting(count: number, isBehind: boolean) {
    const self = rig();
    if (!isBehind) moveBase(self.pull, FLAKE);
    const pulls = times(count, () => self.pull.repo.open());
    for (const pull of pulls) [fail(pull, FLAKE), self.watch(pull, { merge: true })];
    if (isBehind) moveBase(self.pull, FLAKE);
    return { ...self, pulls };
  }

  it.each([
    [false, "rerun"],
    [true, "update-branch"],
  ])("is tried by one PR at a time (behind: %s), with a %s", async (isBehind, change) => {
    const { read, changes, turns } = waiting(3, isBehind);
    [await read(), await read(89 * MINUTE)];
    expect(changes()).toEqual([]);
    [await read(2 * MINUTE), await read(5 * MINUTE)];
    expect(changes()).toEqual([change]);
    await read(10 * MINUTE);
    expect([changes(), turns]).toEqual([[change, change], []]);
  });

  it("is not tried while its own result is on the way", async () => {
    const { pull, read, changes } = waiting(1, false);
    await read();
    pull.repo.push("main").check("test", "IN_PROGRESS", { event: "push" });
    expect([(await read(91 * MINUTE)).reason, changes()]).toEqual(["red_base", []]);
  });
});

it("spends no turn on a known flake that the merge queue met twice, and says so once", async () => {
  const self = rig({ rules: [{ checks: ["test"], mergeQueue: true }] });
  const { pull, pass, told } = self;
  const known = { name: "test", errors: [FLAKE], tests: [] };
  rememberFlake(self.agentDir, parsePrUrl(pull.url), known, { reruns: 1, turns: 1, dollars: 0 });
  [pull.check("test"), self.watch(pull, { merge: true })];
  for (let round = 0; round < 2; round++) {
    await pass(4);
    pull.eject().check("test", "FAILURE", { event: "merge_group", log: actionsLog("npm test", FLAKE) });
  }
  for (const onBase of [undefined, FLAKE, undefined]) [moveBase(pull, onBase), await pass(2)];
  expect([self.turns, self.changes()]).toEqual([[], ["enqueue", "enqueue"]]);
  expect(told).toMatchObject([{ reason: "merge_failed", text: expect.stringContaining("dropped it twice") }]);
});
