import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { rememberCheckout } from "../../core/git/checkouts.ts";
import { parsePrUrl } from "../../core/pr.ts";
import { restingOf } from "../../core/watch/groups.ts";
import { Options } from "../../core/watch/record.ts";
import { listWatches, renderReport, reportSince } from "../../core/watch/report.ts";
import { isInScope, Scope } from "../../core/watch/scope.ts";
import type { Watch } from "../../core/watch/watch.ts";
import { until } from "../support/index.ts";
import { fail, pushes, rig } from "./rig.ts";

async function watched(options: Partial<Options> = {}) {
  const self = rig();
  [self.pull.check("test"), self.watch(self.pull, options), await self.read()];
  const open = async (watches = self.watches, url = self.pull.url) =>
    (await watches.open([parsePrUrl(url)], true))[0] as Watch;
  return { ...self, self, open };
}

describe("identity", () => {
  it.each(["stop", "remove"] as const)(
    "keeps a %s across a rename, and following does not undo it",
    async (control) => {
      const { pull, of, open, newWatches } = await watched();
      await of()[control]();
      pull.repo.rename("other/name");
      const again = await open(newWatches());
      expect(again.id).toBe(of().id);
      await expect(again.add({ by: "follow", options: { merge: true } })).rejects.toThrow("by the user");
    },
  );

  it("takes the new name, and goes on repairing", async () => {
    const { pull, of, read, turns } = await watched();
    [pull.repo.rename("other/name"), fail(pull), await read()];
    expect([of().record.ref.owner, turns[0].facts.ref.repo]).toEqual(["other", "name"]);
  });

  it("keeps the project's limits where the checkout's remote has the old name", async () => {
    const { pull, agentDir, read, turns } = rig();
    const project = join(agentDir, "project");
    for (const folder of [".git", ".pi"]) mkdirSync(join(project, folder), { recursive: true });
    writeFileSync(join(project, ".pi/settings.json"), '{"pi-merge-ready": {"maxRepairs": 0}}');
    rememberCheckout(agentDir, parsePrUrl(pull.url), { path: project, project });
    [pull.repo.rename("other/name"), fail(pull)];
    expect([(await read()).reason, turns]).toEqual(["repairs_used_up", []]);
  });

  it("refuses a second watch of one PR, in any spelling, and says who has it", async () => {
    const { pull, of, open, newWatches } = await watched();
    const second = await open(newWatches(true), `${pull.url.toUpperCase()}/files`);
    const start = () => second.startInForeground({ options: Options.parse({}) }, { byPerson: true });
    expect(start).toThrow(`already watched by a test (pid ${process.pid})`);
    await of().stop();
    expect(start).not.toThrow();
  });

  it("has no watch for a PR that does not exist", async () => {
    const { pull, open } = await watched();
    expect(await open(undefined, pull.url.replace(/\d+$/, "999"))).toBeInstanceOf(Error);
  });
});

describe("state", () => {
  it.each(["stop", "remove"] as const)(
    "is the supervisor's after a %s, whatever a watch in Pi does",
    async (control) => {
      const { of, open, newWatches } = await watched();
      await of()[control]();
      const { state, options } = of().record;
      const stored = () => JSON.parse(readFileSync(of().store.paths.record, "utf8"));
      const inPi = await open(newWatches(true));
      inPi.startInForeground({ options: Options.parse({ merge: true }) }, { byPerson: true });
      expect(stored()).toMatchObject({ state, options });
      await inPi.stop();
      expect(stored()).toMatchObject({ state, options });
    },
  );

  it("gives a stopped PR that is added again only the options that come with it", async () => {
    const { of } = await watched({ merge: true });
    [await of().stop(), await of().add({ by: "person", options: {} })];
    expect(of().options.merge).toBe(false);
  });

  it("follows a stopped watch's PR as it closes, reopens and merges, across restarts", async () => {
    const { pull, of, read, restart } = await watched();
    const after = async (change: () => unknown) => [change(), await read(), await restart(), restingOf(of().record)][3];
    await of().stop();
    expect(await after(() => fail(pull))).toEqual({ group: "stopped", text: "Stopped · Required checks are failing" });
    expect(await after(() => pull.end())).toEqual({ group: "done", text: "PR is closed" });
    await expect(of().add({ by: "follow", options: {} })).rejects.toThrow("by the user");
    expect(await after(() => pull.reopen())).toMatchObject({
      group: "stopped",
      text: expect.stringMatching(/^Reopened/),
    });
    expect(await after(() => pull.end("MERGED"))).toEqual({ group: "done", text: "Merged" });
  });
});

describe("a turn", () => {
  /** Starts a turn that runs until it is aborted. */
  async function running() {
    const self = rig();
    self.agent = (_, __, signal) => once(signal, "abort").then(() => ({ end: "aborted" }));
    fail(self.pull);
    void self.read();
    await until(() => self.turns.length);
    self.agent = (pull) => pushes(pull);
    return self;
  }

  it.each(["merged", "closed", "queued"])("ends when its PR is %s", async (end) => {
    const { pull, read, events, told } = await running();
    if (end === "queued") pull.queued = "QUEUED";
    else pull.end(end === "merged" ? "MERGED" : "CLOSED");
    await read();
    expect(events().find(({ repair }) => repair)?.text).toContain(`cut off (the PR was ${end})`);
    expect(told.filter(({ kind }) => kind === "needs_you")).toEqual([]);
  });

  it("that the supervisor's stop cut off is carried on, and counts", async () => {
    const { restart, read, of } = await running();
    [await restart(), await read()];
    expect(of().record.counts.attempts).toMatchObject([{ end: "cut_off" }, { end: "finished" }]);
  });

  it("is steered by what the user asks", async () => {
    const { of, steered } = await running();
    await of().ask("Use the mock");
    expect([steered, of().record.note]).toEqual([["Use the mock"], undefined]);
    await of().stop();
  });

  it("gets what was asked during its set-up", async () => {
    const self = rig();
    self.setUp = () => self.of().ask("Use the mock");
    [fail(self.pull), await self.read()];
    expect([self.turns[0].asked, self.of().record.note]).toEqual(["Use the mock", undefined]);
  });

  it("starts when the user asks, though nothing is due, and nothing merges before it", async () => {
    const { of, pass, turns, changes } = await watched({ merge: true });
    await of().ask("Rename total to sum");
    await pass(1);
    expect([turns, changes()]).toMatchObject([[{ blocker: "instruction", asked: "Rename total to sum" }], []]);
  });

  it("can end in a question, which stands until it is answered", async () => {
    const self = rig();
    const { pull, pass, turns, told, of } = self;
    self.agent = () => ({ words: "Should I mock the gateway?" });
    [fail(pull), self.watch(pull, { merge: true })];
    for (let round = 0; round < 3; round++) [await pass(3), pull.repo.push("main")];
    expect([turns.length, told]).toMatchObject([1, [{ question: "Should I mock the gateway?" }]]);
    expect(listWatches(self.agentDir)).toMatchObject([
      { group: "needs_you", text: expect.stringContaining("mock the") },
    ]);
    [await of().ask("Yes"), await pass(1)];
    expect(turns[1]).toMatchObject({ blocker: "ci_failing", asked: "Yes", earlier: [{ cleared: false }] });
  });
});

describe("a repair's final state", () => {
  it.each<[string, string, (self: ReturnType<typeof rig>) => unknown]>([
    ["its commit passes", "confirmed", ({ pull }) => pull.check("test")],
    ["its commit fails", "failed", ({ pull }) => fail(pull)],
    ["a teammate's good commit follows", "superseded", ({ pull }) => pull.push().check("test")],
    ["a teammate's bad commit follows", "superseded", ({ pull }) => [pull.push(), fail(pull)]],
    ["the PR merges before the next reading", "merged", ({ pull }) => pull.end("MERGED")],
    [
      "it passes after a Stop and a Restart",
      "confirmed",
      async ({ pull, of }) => [await of().stop(), await of().restart(), pull.check("test")],
    ],
  ])("where %s is %s", async (_name, state, then) => {
    const self = rig();
    [fail(self.pull), await self.read(), await then(self), await self.read()];
    expect(self.events().find(({ verdict }) => verdict)?.verdict?.state).toBe(state);
  });
});

it("reports what merged, what was repaired and how, and the cost", async () => {
  const self = rig();
  const { pull, agentDir } = self;
  self.agent = () => pushes(pull, { words: "The sum was off by one." });
  [fail(pull), self.watch(pull, { merge: true }), await self.read(), pull.check("test"), await self.pass(4)];
  const text = renderReport(reportSince(agentDir, 1));
  expect(text).toMatch(/1 merged, 1 repair for \$0.25.*Merged \(1\).*confirmed by GitHub. Pushed: Fix.*off by one/s);
  expect(text).toContain(pull.url);
  expect(reportSince(agentDir, Date.now() + 1)).toMatchObject({ merged: [], repairs: [], cost: 0 });
});

it.each([
  [{}, true],
  [{ include: ["Acme"] }, true],
  [{ include: ["https://github.com/acme/app/"] }, true],
  [{ include: ["acme/other", "ac"] }, false],
  [{ include: ["acme"], exclude: ["acme/app"] }, false],
])("takes acme/app under the scope %o: %s", (scope, takes) => {
  expect(isInScope(Scope.parse(scope), { host: "github.com", owner: "acme", repo: "app" })).toBe(takes);
});
