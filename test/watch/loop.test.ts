import { describe, expect, it } from "vitest";
import { repairsToday } from "../../core/watch/limits.ts";
import { times } from "../status/wire.ts";
import { actionsLog, BILLING_STOP, type Pull, type Rules, TIMEOUT, until } from "../support/index.ts";
import { allow, fail, MINUTE, pushes, rig } from "./rig.ts";

const conflict = (pull: Pull) => Object.assign(pull.override, { mergeable: "CONFLICTING" });
const draft = (pull: Pull) => Object.assign(pull, { draft: true });

describe("the first step", () => {
  type Case = {
    given(pull: Pull): unknown;
    rules?: Rules[];
    settings?: object;
    isForeground?: boolean;
    does?: string;
    kind?: string;
    says?: RegExp;
  };
  const CASES: Record<string, Case> = {
    ready: { given: (p) => p.check("test"), kind: "ready" },
    running: { given: (p) => p.check("test", "QUEUED"), kind: "waiting" },
    "a review is pending": { rules: [{ approvals: 1 }], given: () => {}, kind: "waiting" },
    "a failure": { given: fail, does: "ci_failing" },
    "a failure with a review pending and a check running": {
      rules: [{ checks: ["test", "slow"], approvals: 1 }],
      given: (p) => [fail(p), p.check("slow", "QUEUED")],
      does: "ci_failing",
    },
    "a failure that cancelled its sibling": {
      rules: [],
      given: (p) => [fail(p), p.check("lint", "CANCELLED")],
      does: "ci_failing",
    },
    "a conflict before a failure": { given: (p) => [fail(p), conflict(p)], does: "merge_conflicts" },
    "a failure before an update": { given: (p) => [fail(p), p.repo.push("main")], does: "ci_failing" },
    "an update before a failure, in the foreground": {
      isForeground: true,
      given: (p) => [fail(p), p.repo.push("main")],
      does: "update-branch",
    },
    "a cancelled job": { given: (p) => p.check("test", "CANCELLED"), does: "rerun" },
    "a timed-out job": { given: (p) => p.check("test", "TIMED_OUT"), does: "rerun" },
    "a stale job": { given: (p) => p.check("test", "STALE"), does: "rerun" },
    "a cancelled job in a busy run": {
      given: (p) => [p.check("test", "CANCELLED"), p.check("slow", "IN_PROGRESS")],
      kind: "waiting",
    },
    "another CI's cancelled job": {
      given: (p) => p.check("test", "CANCELLED", { app: 7 }),
      kind: "needs_you",
      says: /by hand/,
    },
    "a failure that GitHub does not count": {
      given: (p) => [fail(p), Object.assign(p.override, { mergeStateStatus: "CLEAN" })],
      kind: "needs_you",
    },
    "a queued PR that fails and is behind": {
      given: (p) => [fail(p), p.repo.push("main"), Object.assign(p, { queued: "QUEUED" })],
      kind: "waiting",
      says: /merge queue/,
    },
    "a run that awaits approval": {
      given: (p) => p.head.suite({ state: "ACTION_REQUIRED" }),
      kind: "needs_you",
      says: /approve/,
    },
    "a check that asks for action": {
      given: (p) => p.check("test", "ACTION_REQUIRED"),
      kind: "needs_you",
      says: /approve/,
    },
    "a failing draft": { given: (p) => fail(draft(p)), kind: "needs_you", says: /draft.*repairDespite/ },
    "a failing draft, with repairDespite": {
      settings: { repairDespite: ["draft"] },
      given: (p) => fail(draft(p)),
      does: "ci_failing",
    },
    "a green draft, with repairDespite": {
      settings: { repairDespite: ["draft"] },
      given: (p) => draft(p).check("test"),
      kind: "needs_you",
      says: /draft/,
    },
    "a failure under requested changes": { given: (p) => [fail(p), p.review("CHANGES_REQUESTED")], does: "ci_failing" },
    "the same, where the user has set repairDespite": {
      settings: { repairDespite: [] },
      given: (p) => [fail(p), p.review("CHANGES_REQUESTED")],
      kind: "needs_you",
    },
    "the same, in the foreground": {
      isForeground: true,
      given: (p) => [fail(p), p.review("CHANGES_REQUESTED")],
      kind: "needs_you",
      says: /@reviewer/,
    },
    "a required thread": {
      rules: [{ conversations: true }],
      given: (p) => p.thread("**Major** bug"),
      kind: "needs_you",
    },
    "a bare block": {
      rules: [{ unmet: ["CODE_SCANNING"] }],
      given: () => {},
      kind: "needs_you",
      says: /code scanning/,
    },
    "a failure with mergeability unknown": {
      given: (p) => fail(Object.assign(p, { unknownReads: 9 })),
      kind: "waiting",
    },
    "a teammate's failure": { given: (p) => fail(Object.assign(p, { author: "teammate" })), does: "ci_failing" },
    "an outsider's failure": {
      given: (p) => fail(Object.assign(p, { author: "visitor" })),
      kind: "needs_you",
      says: /merge-ready allow https:/,
    },
    "an outsider's branch behind": {
      given: (p) => [Object.assign(p, { author: "visitor" }).check("test"), p.repo.push("main")],
      kind: "needs_you",
    },
    "a dependency bot's failure": {
      given: (p) => fail(Object.assign(p, { author: "dependabot[bot]" })),
      kind: "needs_you",
    },
    "the same, once trusted": {
      settings: { trustedBots: ["dependabot[bot]"] },
      given: (p) => fail(Object.assign(p, { author: "dependabot[bot]" })),
      does: "ci_failing",
    },
    "a release branch that is behind": {
      given: (p) => [p.end(), p.repo.open({ branch: "release/1.x" }).check("test"), p.repo.push("main")],
      kind: "needs_you",
      says: /release\/1.x was not changed/,
    },
    "a billing stop": {
      given: (p) => p.check("test", "FAILURE", BILLING_STOP),
      kind: "needs_you",
      says: /spending limit/,
    },
    "a job that ran out of time": { given: (p) => p.check("test", "CANCELLED", TIMEOUT), does: "rerun" },
    "a failure, with a limit that cannot be read": {
      settings: { maxRepairs: "none" },
      given: fail,
      kind: "needs_you",
      says: /Nothing is repaired.*maxRepairs/,
    },
    "maxRepairs 0": { settings: { maxRepairs: 0 }, given: fail, kind: "needs_you" },
    merged: { given: (p) => [fail(p), p.end("MERGED")], kind: "done" },
  };
  it.each(Object.entries(CASES))("%s", async (_name, { given, does, kind, says, ...options }) => {
    const { pull, read, turns, github, watch } = rig(options);
    given(pull);
    watch(pull.repo.pulls.at(-1));
    const phase = await read();
    expect([...turns.map(({ blocker }) => blocker), ...github.actions.map(({ type }) => type)]).toEqual(
      does ? [does] : [],
    );
    if (kind) expect(phase.kind).toBe(kind);
    if (says) expect(phase.text).toMatch(says);
  });
});

describe("bounds", () => {
  it("ends fail, push, run, fail at maxRepairs, across restarts, until a person restarts it", async () => {
    const { pull, read, turns, restart, of } = rig();
    for (let round = 0; round < 8; round++) {
      pull.check("test", "IN_PROGRESS");
      await read();
      fail(pull);
      await read();
      await restart();
    }
    expect(turns).toHaveLength(5);
    expect(await read()).toMatchObject({ reason: "repairs_used_up", text: expect.stringMatching(/5 of 5/) });
    await of().restart();
    await read();
    expect(turns).toHaveLength(6);
  });

  it.each([
    [{}, /pushed nothing/],
    [{ dirty: true, unpushed: 1 }, /1 commit unpushed \(addressed locally\), and left uncommitted edits/],
    [{ end: "timeout" }, /time limit/],
    [{ end: "crashed", error: "killed" }, /Pi failed \(killed\)/],
    [{ end: "aborted" }, /was aborted/],
  ])("tries a head once, and says how the turn ended: %o", async (outcome, message) => {
    const self = rig();
    self.agent = () => outcome;
    fail(self.pull);
    await self.read();
    self.pull.check("test", "IN_PROGRESS");
    await self.read();
    fail(self.pull);
    expect(await self.read(60 * MINUTE)).toMatchObject({ kind: "needs_you", text: expect.stringMatching(message) });
    expect(self.turns).toHaveLength(1);
  });

  it("pauses at maxDailyRepairs over all PRs, tells once, and goes on a day later", async () => {
    const { pull, watch, read, turns, told, agentDir } = rig({ settings: { maxDailyRepairs: 2 } });
    for (const each of times(4, () => pull.repo.open())) [fail(each, `Error: expected ${each.branch}`), watch(each)];
    await read();
    await read(23 * 60 * MINUTE);
    expect([turns.length, repairsToday(agentDir)]).toEqual([2, { count: 2, cost: 0.5 }]);
    expect(told.filter(({ reason }) => reason === "daily_limit").map(({ text }) => text)).toContainEqual(
      expect.stringMatching(/maxDailyRepairs/),
    );
    await read(61 * MINUTE);
    expect(turns).toHaveLength(4);
  });

  it("pauses on the provider's limit, spends no attempt, and backs off", async () => {
    const self = rig();
    self.agent = () => ({ end: "provider_limit", error: "429", tokens: 0 });
    fail(self.pull);
    for (let minute = 0; minute < 30; minute++) await self.read(MINUTE);
    expect(self.turns).toHaveLength(3);
    expect(self.told).toMatchObject([{ reason: "provider_pause" }]);
    expect([self.of().record.counts.attempts, repairsToday(self.agentDir).count]).toEqual([[], 0]);
    self.agent = (pull) => pushes(pull);
    await self.read(12 * MINUTE);
    expect(self.of().record.counts.attempts).toHaveLength(1);
  });

  it("runs two repairs at once, and one that waited decides again", async () => {
    const self = rig();
    const pulls = times(4, () => self.pull.repo.open());
    let [running, most] = [0, 0];
    const waitsForSlot = (pull: Pull) => self.of(pull).phase?.text.includes("a free slot");
    self.agent = async (pull) => {
      most = Math.max(most, ++running);
      await until(() => most > 1 && (self.turns.length > 2 || pulls.filter(waitsForSlot).length === 2));
      for (const other of pulls.filter((each) => self.turns.every((turn) => turn.pull !== each)).slice(1))
        other.check("test");
      running--;
      return pushes(pull);
    };
    for (const each of pulls) [fail(each, `Error: expected ${each.branch}`), self.watch(each)];
    await self.read();
    expect([most, self.turns.length]).toEqual([2, 3]);
  });

  it("updates a branch 10 times, each pinned to its head", async () => {
    const { pull, read, github, turns } = rig({ isForeground: true });
    const heads: string[] = [];
    for (let round = 0; round < 12; round++) {
      heads.push(pull.headOid);
      pull.repo.push("main");
      await read(3 * MINUTE);
    }
    expect(github.did("update-branch").map(({ pinned }) => pinned)).toEqual(heads.slice(0, 10));
    expect([(await read()).kind, turns]).toEqual(["needs_you", []]);
  });

  it("asks for an update once per head, and reports a refusal", async () => {
    const { pull, read, github } = rig();
    pull.check("test");
    pull.repo.push("main");
    github.fault(({ path }) => path.endsWith("update-branch") && { status: 422, body: { message: "Not allowed" } });
    await read();
    expect((await read()).kind).toBe("waiting");
    expect(await read(3 * MINUTE)).toMatchObject({ kind: "needs_you", text: expect.stringMatching(/Not allowed/) });
    expect(github.requests.filter(({ path }) => path.endsWith("update-branch"))).toHaveLength(1);
  });

  it.each([
    ["CANCELLED", 0],
    ["TIMED_OUT", 1],
  ])("re-runs a %s job once per head", async (state, repairs) => {
    const { pull, read, github, turns, restart } = rig();
    pull.check("test", state);
    await read();
    await restart();
    pull.check("test", state);
    await read();
    expect([github.did("rerun").length, turns.length]).toEqual([1, repairs]);
  });
});

describe("waiting", () => {
  it("waits for a base that fails the same way, then updates the branch", async () => {
    const { pull, read, turns, github } = rig({ rules: [{ checks: ["test"] }] });
    const onBase = (state: string) =>
      pull.repo.tip.check("test", state, { event: "push", log: actionsLog("npm test", "Error: expected 1, got 2") });
    fail(pull);
    onBase("FAILURE");
    expect((await read()).text).toMatch(/fails the same way/);
    pull.repo.push("main");
    onBase("IN_PROGRESS");
    expect([(await read(MINUTE)).kind, github.actions]).toEqual(["waiting", []]);
    onBase("SUCCESS");
    await read(MINUTE);
    expect([github.did("update-branch").length, turns]).toEqual([1, []]);
  });

  it("repairs a failure that the red base does not share", async () => {
    const { pull, read, turns } = rig();
    fail(pull, "Error: the login test threw");
    pull.repo.tip.check("test", "FAILURE", {
      event: "push",
      log: actionsLog("npm test", "Error: the export test threw"),
    });
    await read();
    expect(turns).toHaveLength(1);
  });

  it("gives a missing check 30 minutes, not counting a conflict or while something runs", async () => {
    const { pull, read, restart } = rig({ settings: { maxRepairs: 0 } });
    await read();
    conflict(pull);
    await read(20 * MINUTE);
    pull.override = {};
    await read(120 * MINUTE);
    await restart();
    expect((await read(9 * MINUTE)).kind).toBe("waiting");
    pull.check("build", "IN_PROGRESS");
    expect((await read(2 * MINUTE)).kind).toBe("waiting");
    pull.check("build");
    expect(await read()).toMatchObject({ kind: "needs_you", text: expect.stringMatching(/no report from test/) });
  });

  it("waits out an outage for 10 minutes, sleep aside, and carries on after it", async () => {
    const { pull, read, github, told } = rig();
    pull.check("test");
    await read();
    const end = github.fault(() => ({ status: 503 }));
    await read();
    expect((await read(480 * MINUTE)).kind).toBe("waiting");
    for (let minute = 0; minute < 7; minute++) expect((await read(MINUTE)).kind).toBe("waiting");
    expect((await read(MINUTE)).kind).toBe("needs_you");
    end();
    expect((await read()).kind).toBe("ready");
    expect(told.map(({ kind }) => kind)).toEqual(["ready", "needs_you"]);
  });

  it("tells of a lost login once for all PRs, and again when it is lost again", async () => {
    const { pull, watch, read, github, told } = rig();
    for (const each of times(3, () => pull.repo.open())) watch(each);
    for (const loss of [1, 2]) {
      await read();
      const end = github.fault(() => ({ status: 401 }));
      await read();
      await read();
      end();
      expect(told).toHaveLength(loss);
    }
  });

  it("waits out a rate limit however long it is", async () => {
    const { read, github } = rig();
    github.exhaust(45 * MINUTE);
    for (let minute = 0; minute < 40; minute++) expect((await read(MINUTE)).kind).toBe("waiting");
  });

  it("repairs a stack from the bottom", async () => {
    const self = rig({ rules: [] });
    const top = self.pull.repo.open({ base: self.pull.branch });
    for (const each of [top, self.pull]) [fail(each), self.watch(each)];
    await self.read();
    expect(self.turns.map(({ pull }) => pull)).toEqual([self.pull]);
  });

  it("changes an outsider's PR only at the head that was allowed, and at its own fix of that", async () => {
    const { pull, read, turns, of } = rig();
    fail(Object.assign(pull, { author: "visitor" }));
    await read();
    await allow(of());
    await read();
    fail(pull);
    await read();
    expect(turns).toHaveLength(2);
    pull.push();
    fail(pull);
    expect([(await read()).reason, turns.length]).toEqual(["outsider", 2]);
  });

  it("records a repair, and believes only GitHub that it worked", async () => {
    const { pull, read, events, told } = rig();
    fail(pull);
    await read();
    pull.check("test", "IN_PROGRESS");
    await read();
    expect(events().filter(({ verdict }) => verdict)).toEqual([]);
    pull.check("test");
    await read();
    await read();
    const repair = events().find((event) => event.repair)?.repair;
    expect(repair).toMatchObject({ blocker: "ci_failing", pushed: [{ oid: pull.headOid }], tokens: 100, cost: 0.25 });
    expect(events().flatMap(({ verdict }) => verdict ?? [])).toEqual([
      { repairId: repair?.id, cleared: true, state: "confirmed" },
    ]);
    expect(told.map(({ kind }) => kind)).toEqual(["ready"]);
  });
});
