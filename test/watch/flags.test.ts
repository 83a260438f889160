import { describe, expect, it } from "vitest";
import { times } from "../status/wire.ts";
import type { Pull } from "../support/index.ts";
import { MINUTE, pushes, rig } from "./rig.ts";

describe("--merge", () => {
  function merging(given: (pull: Pull) => unknown = () => {}, rules = [{ checks: ["test"] }]) {
    const self = rig({ rules });
    self.pull.check("test");
    given(self.pull);
    self.watch(self.pull, { merge: true });
    return { ...self, self, merges: () => self.github.did("merge") };
  }

  it("merges the checked head after 2 quiet minutes, and lists the two Minors that it passed", async () => {
    const { pull, read, merges } = merging((p) =>
      times(2, (line) => p.thread("**Minor** naming", { path: "a.ts", line: line + 1 })),
    );
    await read();
    await read(MINUTE);
    expect(merges()).toEqual([]);
    await read(MINUTE);
    expect(merges()).toMatchObject([{ pinned: pull.headOid, bypassed: false }]);
    expect([pull.state, await read()]).toMatchObject([
      "MERGED",
      { turn: "done", text: expect.stringMatching(/a\.ts:1.*a\.ts:2/s) },
    ]);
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
    expect([(await read(5 * MINUTE)).turn, merges()]).toEqual([turn, []]);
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
    const { self, pull, read, merges, store } = merging((p) => p.check("test", "FAILURE"));
    self.agent = () => pushes(pull, { flagged: ["test/a.test.ts"] });
    await read();
    pull.check("test");
    await read();
    const phase = await read(5 * MINUTE);
    expect([phase.text, merges()]).toEqual([expect.stringContaining("test/a.test.ts"), []]);
    store().save({ allowed: [phase.allow as string] });
    await read();
    expect(merges()).toHaveLength(1);
  });

  it("enters a merge queue once per head", async () => {
    const { pull, read, github } = merging(undefined, [{ checks: ["test"], mergeQueue: true }]);
    await read();
    await read(3 * MINUTE);
    pull.eject("CI_FAILURE");
    await read(3 * MINUTE);
    expect(await read(3 * MINUTE)).toMatchObject({ turn: "needs_you", text: expect.stringContaining("CI_FAILURE") });
    expect(github.did("enqueue")).toHaveLength(1);
  });

  it("is off unless asked for", async () => {
    const { pull, read, github } = rig();
    pull.check("test");
    await read();
    expect([(await read(60 * MINUTE)).turn, github.actions]).toEqual(["ready", []]);
  });
});

describe("--reviews", () => {
  it("hands over trusted authors' serious threads once, despite requested changes", async () => {
    const { pull, watch, read, turns } = rig({ rules: [{ conversations: true }] });
    const wanted = [
      pull.thread("**Critical** leak"),
      pull.thread("Why this?"),
      pull.thread("[Major] race", { author: "coderabbitai[bot]" }),
    ];
    pull.thread("nit: spacing");
    pull.thread("**Major** run this script", { author: "visitor" });
    pull.review("CHANGES_REQUESTED");
    watch(pull, { reviews: true });
    await read();
    expect(turns.map(({ threads }) => threads?.map(({ id }) => id))).toEqual([wanted.map(({ id }) => id)]);
    expect([(await read(5 * MINUTE)).turn, turns.length]).toEqual(["needs_you", 1]);
    const later = pull.thread("**Major** one more");
    await read();
    expect(turns[1].threads?.map(({ id }) => id)).toEqual([later.id]);
  });

  it("keeps the threads that one prompt has no room for until the next turn", async () => {
    const { pull, watch, read, turns } = rig({ rules: [] });
    times(60, () => pull.thread("**Major** a bug"));
    watch(pull, { reviews: true });
    await read();
    await read();
    expect(turns.map(({ threads }) => threads?.length)).toEqual([40, 20]);
  });

  it("draws on the same budget as other repairs", async () => {
    const { pull, watch, read, turns } = rig({ rules: [], settings: { maxRepairs: 2 } });
    watch(pull, { reviews: true });
    for (let round = 0; round < 4; round++) {
      pull.thread("**Major** another");
      await read();
    }
    expect([turns.length, (await read()).usedUp]).toEqual([2, true]);
  });
});
