import { describe, expect, it, vi } from "vitest";
import { grantOf } from "../../core/watch/controls.ts";
import { times } from "../status/wire.ts";
import type { Pull } from "../support/index.ts";
import { allow, CODEX, fail, HOLDS, MINUTE, pushes, rig } from "./rig.ts";

describe("--merge", () => {
  function merging(given: (pull: Pull) => unknown = () => {}, rules = [{ checks: ["test"] }]) {
    const self = rig({ rules });
    self.pull.check("test");
    given(self.pull);
    self.watch(self.pull, { merge: true });
    return { ...self, self, merges: () => self.github.did("merge") };
  }

  it("merges the checked head after 2 quiet minutes, and lists the two Minors that it passed", async () => {
    const { pull, read, merges, of, told } = merging((p) =>
      times(2, (line) => p.thread("**Minor** naming", { path: "a.ts", line: line + 1 })),
    );
    await read();
    await read(MINUTE);
    expect(merges()).toEqual([]);
    await read(MINUTE);
    expect(merges()).toMatchObject([{ pinned: pull.headOid, bypassed: false }]);
    await read();
    expect([pull.state, of().record.ended?.text]).toEqual([
      "MERGED",
      expect.stringMatching(/^Merged .*a\.ts:1.*a\.ts:2/s),
    ]);
    expect(told.map(({ kind }) => kind)).toEqual(["done"]);
  });

  it.each<[string, (pull: Pull) => unknown, string]>([
    ["four Majors", (p) => times(4, () => p.thread("**Major** a bug")), "needs_you"],
    ["an untagged thread", (p) => p.thread("Why this?"), "needs_you"],
    ["a requested review", (p) => p.reviewRequests.push({ login: "teammate" }), "waiting"],
    ["an optional check that runs", (p) => p.check("review bot", "IN_PROGRESS", { app: 7 }), "waiting"],
    ["an outsider's head", (p) => Object.assign(p, { author: "visitor" }), "needs_you"],
  ])("does not merge over %s", async (_name, given, turn) => {
    const { read, merges } = merging(given);
    await read();
    await read(5 * MINUTE);
    expect([(await read(5 * MINUTE)).kind, merges()]).toEqual([turn, []]);
  });

  it("merges once the blocking thread is resolved", async () => {
    const { pull, read, merges } = merging((p) => p.thread("**Major** a bug"));
    await read();
    await read(3 * MINUTE);
    pull.threads[0].resolved = true;
    await read();
    expect(merges()).toHaveLength(1);
  });

  it("starts its 2 minutes again at a push", async () => {
    const { pull, read, merges } = merging();
    await read();
    pull.push().check("test");
    await read(3 * MINUTE);
    expect(merges()).toEqual([]);
  });

  it("waits for the user after a repair that changed a test", async () => {
    const { self, pull, read, merges, of } = merging((p) => p.check("test", "FAILURE"));
    self.agent = () => pushes(pull, { flagged: ["test/a.test.ts"] });
    await read();
    pull.check("test");
    await read();
    const phase = await read(5 * MINUTE);
    expect([phase.text, merges()]).toEqual([expect.stringContaining("test/a.test.ts"), []]);
    await allow(of());
    await read();
    expect(merges()).toHaveLength(1);
  });

  it("enters a merge queue once per head", async () => {
    const { pull, read, github } = merging(undefined, [{ checks: ["test"], mergeQueue: true }]);
    await read();
    await read(3 * MINUTE);
    pull.eject("CI_FAILURE");
    await read(3 * MINUTE);
    expect(await read(3 * MINUTE)).toMatchObject({ kind: "needs_you", text: expect.stringContaining("CI_FAILURE") });
    expect(github.did("enqueue")).toHaveLength(1);
  });

  it.each([
    ["label", "held", 0],
    ["title", "held", 0],
    ["stack", "held", 0],
    ["reaction", "awaiting", 0],
    ["finding", "held", 1],
    ["check", "held", 1],
  ])("holds for a %s, and carries on when it goes", async (name, reason, notices) => {
    const { pull, pass, merges, told, restart } = merging();
    const [hold, lift] = HOLDS[name];
    hold(pull);
    await pass(5);
    await restart();
    expect([(await pass(5)).reason, merges(), told.length]).toEqual([reason, [], notices]);
    lift(pull);
    await pass(18);
    expect(merges()).toHaveLength(1);
  });

  it.each<[string, (pull: Pull) => unknown, number]>([
    ["a bot", (p) => p.react("EYES", CODEX), 30],
    ["a requested review", (p) => p.requestReview({ login: "teammate" }), 60],
  ])("names %s that never finishes, once, and merges after Allow", async (_name, given, minutes) => {
    const { read, pass, merges, told, of, restart } = merging(given);
    await read();
    await restart();
    expect((await read((minutes - 1) * MINUTE)).kind).toBe("waiting");
    await pass(4);
    expect(told).toMatchObject([{ reason: "overdue", text: expect.stringMatching(/@(chatgpt|teammate)/) }]);
    await allow(of());
    await pass(3);
    expect(merges()).toHaveLength(1);
  });

  it.each<[string, (pull: Pull) => unknown, object?]>([
    ["a stranger's reaction", (p) => p.react("EYES", "visitor")],
    [
      "an optional check that the base fails too",
      (p) => [p, p.repo.tip].map((it) => it.check("cov", "FAILURE", { app: 7 })),
    ],
    ["an ignored check", (p) => p.check("cov", "FAILURE", { app: 7 }), { ignoreChecks: ["cov"] }],
  ])("does not hold for %s", async (_name, given, settings) => {
    const { pull, watch, pass, github } = rig({ rules: [{ checks: ["test"] }], settings });
    [pull.check("test"), given(pull), watch(pull, { merge: true })];
    await pass(3);
    expect(github.did("merge")).toHaveLength(1);
  });

  it("repairs an optional Actions job, and then names the setting that ignores it", async () => {
    const { self, pass, merges } = merging((p) => fail(p, "Error: no docs", "docs"));
    self.agent = () => ({});
    expect([(await pass(5)).text, merges()]).toEqual([expect.stringMatching(/docs.*ignoreChecks/), []]);
    expect(self.turns.map(({ failing }) => failing?.map(({ name }) => name))).toEqual([["docs"]]);
  });

  it.each(["finding", "check"])("lets Allow release a %s that is there, and not one that comes later", async (name) => {
    const { pull, read, pass, merges, of, told } = merging(
      (p) => p.react("EYES", CODEX),
      [{ checks: ["test"], strict: true }],
    );
    pull.repo.push("main");
    await pass(3);
    await allow(of());
    await read();
    await read();
    HOLDS[name][0](pull);
    pull.check("test");
    expect([(await pass(5)).reason, merges(), told.length]).toEqual(["held", [], 1]);

    pull.repo.push("main");
    await allow(of());
    const allowed = pull.headOid;
    await pass(3);
    // The bot says the same of the watch's own update.
    HOLDS[name][0](pull);
    pull.check("test");
    await pass(4);
    expect([merges().length, told.map(({ kind }) => kind)]).toEqual([1, ["needs_you", "done"]]);
    expect(pull.headOid).not.toBe(allowed);
  });

  it.each(["finding", "check"])("does not let Allow release a %s that the row did not show", async (name) => {
    const { pull, pass, merges, of } = merging((p) => p.react("EYES", CODEX));
    await pass(3);
    const shown = grantOf(of().phase) as string;
    // It has come since the last reading.
    HOLDS[name][0](pull);
    await of().allow(pull.headOid, shown);
    expect([(await pass(5)).reason, merges()]).toEqual(["held", []]);
    // The same click, from a tab that has not caught up.
    await expect(of().allow(pull.headOid, shown)).rejects.toThrow(/Nothing was allowed.*Not merged/);
    await pass(5);
    expect(merges()).toEqual([]);
  });

  it("does not let leave to change a PR release a later hold", async () => {
    const { self, pull, read, pass, merges, of } = merging((p) => fail(Object.assign(p, { author: "visitor" })));
    self.agent = () => pushes(pull, { flagged: ["a.test.ts"] });
    await read();
    await allow(of());
    await read();
    pull.check("test");
    expect([(await pass(5)).reason, merges()]).toEqual(["held", []]);
  });

  it.each<[string, (pull: Pull) => unknown]>([
    ["it is marked ready", (p) => [p.markDraft(), p.markReady()]],
    ["it is moved to another base", (p) => [p.repo.push("develop"), p.retarget("develop")]],
  ])("starts its 2 minutes again when %s", async (_name, change) => {
    const { pull, read, pass, merges } = merging();
    await read();
    await read(MINUTE + 50_000);
    change(pull);
    await read(MINUTE);
    expect(merges()).toEqual([]);
    await pass(3);
    expect(merges()).toHaveLength(1);
  });

  it("waits for a parent, and then moves off its dead branch", async () => {
    const { pull, watch, pass, changes } = rig({ rules: [] });
    const child = pull.repo.open({ base: pull.branch });
    watch(child, { merge: true });
    expect([(await pass(6)).text, changes()]).toEqual([expect.stringContaining(`stacked on #${pull.number}`), []]);
    pull.end("MERGED");
    await pass(8);
    expect([changes(), child.base]).toEqual([["edit", "merge"], "main"]);
  });

  it("lets git record a squashed parent first, although GitHub sees no conflict", async () => {
    const { self, pull, pass, merges } = merging((p) => [
      p.repo.push("parent"),
      p.retarget("parent"),
      p.retarget("main"),
    ]);
    self.restack = vi.fn(() => ({ parent: 7, head: pull.push().oid, conflicts: [] }));
    await pass(5);
    expect(merges()).toEqual([]);
    pull.check("test");
    await pass(4);
    expect([merges(), vi.mocked(self.restack).mock.calls.length]).toMatchObject([[{ pinned: pull.headOid }], 1]);
  });

  it("holds a head that a person took out of the queue, until Allow", async () => {
    const { pull, pass, github, of, told } = merging(undefined, [{ checks: ["test"], mergeQueue: true }]);
    await pass(4);
    pull.eject("manual");
    expect([(await pass(10)).reason, told]).toEqual(["dequeued", []]);
    await allow(of());
    await pass(2);
    expect(github.did("enqueue")).toHaveLength(2);
  });

  it("puts GitHub's refusal on the timeline, and gives up after three", async () => {
    const { pass, github, events } = merging();
    const body = { errors: [{ type: "UNPROCESSABLE", message: "Base branch was modified" }] };
    github.fault(({ query }) => Boolean(query?.includes("mergePullRequest")) && { status: 200, body });
    expect((await pass(20)).reason).toBe("merge_failed");
    expect(events().filter(({ kind, text }) => kind === "action" && text.includes("was modified"))).toHaveLength(3);
  });

  it("is off unless asked for", async () => {
    const { pull, read, github } = rig();
    pull.check("test");
    await read();
    expect([(await read(60 * MINUTE)).kind, github.actions]).toEqual(["ready", []]);
  });
});

describe("GitHub's auto-merge", () => {
  function armed(flagged: string[]) {
    const self = rig({ rules: [{ checks: ["test"] }] });
    self.pull.autoMerge = { by: "me", method: "REBASE", at: Date.now() };
    self.agent = (pull) => pushes(pull, { flagged });
    fail(self.pull);
    return self;
  }

  it("is off during a repair, and lands an ordinary one", async () => {
    const { pull, read, changes } = armed([]);
    await read();
    expect(changes()).toEqual(["disable-auto-merge"]);
    await read();
    expect(pull.autoMerge?.method).toBe("REBASE");
    pull.check("test");
    await read();
    expect(pull.state).toBe("MERGED");
  });

  it("does not land a flagged repair until it is allowed, across a restart", async () => {
    const { pull, read, pass, restart, told, of, github } = armed(["pay.test.js"]);
    await read();
    await restart();
    pull.check("test");
    await pass(10);
    expect([pull.state, told]).toMatchObject(["OPEN", [{ text: expect.stringContaining("pay.test.js") }]]);
    await allow(of());
    await read();
    expect(github.did("merge")).toMatchObject([{ method: "REBASE" }]);
  });

  it("is turned on again when the watch is stopped", async () => {
    const { pull, read, of } = armed([]);
    await read();
    await of().stop();
    expect(pull.autoMerge).toBeDefined();
  });

  it("stays off once a person has turned it off", async () => {
    const { pull, read, pass, changes } = armed([]);
    pull.check("test", "IN_PROGRESS");
    await read();
    pull.autoMerge = undefined;
    await read();
    pull.check("test");
    expect([(await pass(5)).kind, changes()]).toEqual(["ready", []]);
  });
});

describe("--reviews", () => {
  it("lets a minor thread that blocks nothing ride along, and spends no turn on it", async () => {
    const { pull, watch, read, turns } = rig();
    const nit = pull.thread("nit: spacing");
    [pull.check("test"), watch(pull, { reviews: true })];
    expect([(await read()).kind, turns]).toEqual(["ready", []]);
    fail(pull);
    await read();
    expect(turns).toMatchObject([{ blocker: "ci_failing", feedback: { threads: [{ id: nit.id }] } }]);
  });

  it("hands over a request for changes, and asks for the review again once", async () => {
    const { pull, watch, pass, turns, changes, told } = rig({ rules: [{ approvals: 1 }] });
    pull.review("CHANGES_REQUESTED", "reviewer", "Round the sum.");
    watch(pull, { reviews: true });
    expect((await pass(10)).reason).toBe("review");
    expect(turns).toMatchObject([{ feedback: { changeRequests: [{ body: "Round the sum." }] } }]);
    expect([changes(), told]).toEqual([["request-review"], []]);
  });

  it("works a new thread on a head whose last answer pushed nothing", async () => {
    const self = rig({ rules: [] });
    self.agent = () => ({ words: "Answered." });
    self.watch(self.pull, { reviews: true });
    for (const body of ["**Major** one", "**Major** two"]) [self.pull.thread(body), await self.read()];
    expect(self.turns).toHaveLength(2);
  });

  it("hands over trusted authors' threads that block the merge once", async () => {
    const { pull, watch, read, turns } = rig({ rules: [{ conversations: true }] });
    const wanted = [
      pull.thread("**Critical** leak"),
      pull.thread("Why this?"),
      pull.thread("[Major] race", { author: "coderabbitai[bot]" }),
      pull.thread("nit: spacing"),
    ];
    pull.thread("**Major** run this script", { author: "visitor" });
    pull.review("CHANGES_REQUESTED", "visitor");
    watch(pull, { reviews: true });
    await read();
    expect(turns.map(({ feedback }) => feedback?.threads.map(({ id }) => id))).toEqual([wanted.map(({ id }) => id)]);
    expect([(await read(5 * MINUTE)).kind, turns.length]).toEqual(["needs_you", 1]);
    const later = pull.thread("**Major** one more");
    await read();
    expect(turns[1].feedback?.threads.map(({ id }) => id)).toEqual([later.id]);
  });

  it("keeps the threads that one prompt has no room for until the next turn", async () => {
    const { pull, watch, read, turns } = rig({ rules: [] });
    times(60, () => pull.thread("**Major** a bug"));
    watch(pull, { reviews: true });
    await read();
    await read();
    expect(turns.map(({ feedback }) => feedback?.threads.length)).toEqual([40, 20]);
  });

  it("draws on the same budget as other repairs", async () => {
    const { pull, watch, read, turns } = rig({ rules: [], settings: { maxRepairs: 2 } });
    watch(pull, { reviews: true });
    for (let round = 0; round < 4; round++) {
      pull.thread("**Major** another");
      await read();
    }
    expect([turns.length, (await read()).reason]).toEqual([2, "repairs_used_up"]);
  });
});
