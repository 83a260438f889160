// What goes wrong only when events meet: a retry after a notice, an Allow before a turn, a crash in a merge.
import { describe, expect, it } from "vitest";
import { restingOf } from "../../core/watch/groups.ts";
import { BILLING_STOP } from "../github/commit.ts";
import { times } from "../status/wire.ts";
import { actionsLog, type Pull } from "../support/index.ts";
import { allow, CODEX, fail, MINUTE, pushes, rig } from "./rig.ts";

const LOOSE = [{ checks: ["test"] }];
const refuse = ({ github }: ReturnType<typeof rig>, mutation: string) => {
  const body = { errors: [{ type: "UNPROCESSABLE", message: "Not now" }] };
  const sent: unknown[] = [];
  github.fault(({ query }) => Boolean(query?.includes(mutation) && sent.push(query)) && { status: 200, body });
  return sent;
};

describe("a merge", () => {
  it("is held by what a turn did after Allow", async () => {
    const self = rig({ rules: LOOSE });
    const { pull, pass, of } = self;
    [
      pull.check("test"),
      pull.requestReview({ login: "teammate" }),
      self.watch(pull, { merge: true }),
      await self.read(),
    ];
    self.agent = () => ({ flagged: ["pay.test.js"] });
    [await allow(of()), await of().ask("Tidy up")];
    expect([(await pass(5)).reason, pull.state]).toEqual(["held", "OPEN"]);
    [await allow(of()), await pass(1)];
    expect(pull.state).toBe("MERGED");
  });

  it("that a crash kept from being sent is sent again", async () => {
    const { pull, watch, read, pass, of, restart } = rig({ rules: LOOSE });
    [pull.check("test"), watch(pull, { merge: true }), await read()];
    of().store.count({ merges: [{ head: pull.headOid, at: Date.now() }] });
    [await restart(), await pass(4)];
    expect(pull.state).toBe("MERGED");
  });

  it.each([
    [true, "ready", 1],
    [undefined, "needs_you", 0],
  ])("gets its update again only if a crash kept that from being answered (%s)", async (isUnanswered, kind, sent) => {
    const { pull, read, pass, of, restart, github } = rig();
    [pull.check("test"), await read(), pull.repo.push("main")];
    of().store.count({ updates: [{ head: pull.headOid, at: Date.now(), why: "once", isUnanswered }] });
    [await restart(), await pass(4), pull.check("test")];
    expect([(await read()).kind, github.did("update-branch").length]).toEqual([kind, sent]);
  });

  it("is not owed to a PR that was made a draft while its auto-merge was off", async () => {
    const self = rig({ rules: LOOSE });
    const { pull, pass } = self;
    pull.autoMerge = { by: "me", method: "SQUASH", at: Date.now() };
    [fail(pull), await self.read(), pull.markDraft(), await pass(2), pull.markReady(), pull.check("test")];
    expect([(await pass(5)).kind, pull.state]).toEqual(["ready", "OPEN"]);
  });

  it("by auto-merge that is armed later is held by a finding that the agent talked away", async () => {
    const self = rig({ rules: [{ checks: ["test"], approvals: 1 }] });
    const { pull, pass } = self;
    const thread = pull.thread("**Major** a bug", { author: "coderabbitai[bot]" });
    self.agent = () => {
      pull.reply(thread, "Leaving this as it is: it is fine.\n\n<!-- pi-merge-ready:agent -->", "me");
      thread.resolved = true;
      return {};
    };
    [pull.check("test"), self.watch(pull, { reviews: true }), await pass(2)];
    pull.autoMerge = { by: "me", method: "SQUASH", at: Date.now() };
    [await pass(2), pull.review("APPROVED")];
    expect([(await pass(2)).holds, pull.state]).toMatchObject([[{ reason: "dismissed" }], "OPEN"]);
  });

  it("back into the queue is given up after three refusals", async () => {
    const self = rig({ rules: [{ checks: ["test"], mergeQueue: true }] });
    const { pull, pass } = self;
    self.agent = self.rerun;
    [pull.check("test"), self.watch(pull, { merge: true }), await pass(4)];
    const sent = refuse(self, "enqueuePullRequest");
    pull.eject().check("test", "FAILURE", { event: "merge_group", log: actionsLog("npm test", "Error: slow") });
    expect([(await pass(20)).reason, sent.length]).toEqual(["merge_failed", 3]);
  });
});

describe("the user is told", () => {
  it("once of a merge that is tried again all night", async () => {
    const self = rig({ rules: LOOSE });
    const { pull, github, read, told } = self;
    const body = { errors: [{ type: "FORBIDDEN", message: "No" }] };
    github.fault(({ query }) => Boolean(query?.includes("squashMergeAllowed")) && { status: 200, body });
    [pull.check("test"), self.watch(pull, { merge: true })];
    for (let round = 0; round < 12; round++) await read(31 * MINUTE);
    expect(told).toMatchObject([{ reason: "merge_failed" }]);
  });

  it("once of a question, although the checks run again", async () => {
    const self = rig({ rules: LOOSE });
    const { pull, pass, told } = self;
    self.agent = () => ({ words: "Should I mock the gateway?" });
    [fail(pull), await pass(3), pull.check("test", "IN_PROGRESS"), await pass(1), fail(pull)];
    expect([(await pass(2)).reason, told.length]).toEqual(["question", 1]);
  });

  it.each<[string, (pull: Pull) => unknown]>([
    ["a thread", (p) => p.thread("**Major** a bug")],
    ["a finding", (p) => p.review("COMMENTED", CODEX, "![P1 Badge](https://x.test/P1) **The refund is sent twice**")],
    ["an optional job", (p) => fail(p, "Error: no docs", "docs")],
  ])("the agent's last words about %s that still holds the merge", async (_name, given) => {
    const self = rig({ rules: LOOSE });
    self.agent = () => ({ words: "Which currency?" });
    [self.pull.check("test"), given(self.pull), self.watch(self.pull, { merge: true, reviews: true })];
    await self.pass(5);
    expect(self.told).toMatchObject([{ question: "Which currency?", text: expect.stringContaining("currency") }]);
  });

  it("nothing of a refused re-run that a repair makes up for", async () => {
    const { pull, github, pass, told, turns } = rig({ rules: LOOSE });
    github.fault(({ path }) => path.endsWith("rerun-failed-jobs") && { status: 403, body: { message: "Too old" } });
    [pull.check("test", "TIMED_OUT"), await pass(3)];
    expect([told, turns.length]).toEqual([[], 1]);
  });

  it("of a bot only once that bot has had its 30 minutes", async () => {
    const { pull, watch, read, told } = rig({ rules: LOOSE });
    [pull.check("test"), pull.requestReview({ login: "teammate" }), watch(pull, { merge: true }), await read()];
    pull.react("EYES", CODEX);
    [await read(40 * MINUTE), pull.reviewRequests.pop(), await read(29 * MINUTE)];
    expect(told).toEqual([]);
    expect((await read(2 * MINUTE)).text).toContain("codex");
  });

  it("of a bot's check that never ends, where every check counts", async () => {
    const { pull, watch, read, told } = rig({ rules: [] });
    [pull.check("test"), pull.check("CodeRabbit", "IN_PROGRESS", { app: 7 }), watch(pull, { merge: true })];
    [await read(), await read(29 * MINUTE)];
    expect(told).toEqual([]);
    await read(2 * MINUTE);
    expect(told).toMatchObject([{ text: expect.stringContaining("CodeRabbit") }]);
  });

  it("nothing of an app's optional check while the base, which failed it too, runs it again", async () => {
    const { pull, watch, pass, told } = rig({ rules: LOOSE });
    for (const it of [pull, pull.repo.tip]) [it.check("test"), it.check("cov", "FAILURE", { app: 7 })];
    pull.repo.push("main");
    const again = pull.repo.tip.check("cov", "IN_PROGRESS", { app: 7 });
    [watch(pull, { merge: true }), await pass(3)];
    expect([told, pull.state]).toEqual([[], "OPEN"]);
    again.state = "FAILURE";
    await pass(3);
    expect(pull.state).toBe("MERGED");
  });

  it("once of a billing stop in all of an owner's repositories", async () => {
    const { github, watch, pass, told } = rig();
    for (const pull of times(3, (n) => github.repo(`acme/lib${n}`).open()))
      [pull.check("test", "FAILURE", BILLING_STOP), watch(pull)];
    await pass(2);
    expect(told).toMatchObject([{ reason: "billing" }]);
  });
});

describe("what the user asks", () => {
  it("is kept when Pi crashes, and tried maxRepairs times", async () => {
    const self = rig({ settings: { maxRepairs: 2 } });
    self.agent = () => ({ end: "crashed", error: "exit 1", tokens: 0 });
    [self.pull.check("test"), await self.read(), await self.of().ask("Rename it")];
    expect([(await self.pass(5)).kind, self.turns.length]).toEqual(["needs_you", 2]);
    self.agent = () => ({});
    [await self.of().ask("Now"), await self.pass(2)];
    expect(self.turns.slice(2)).toMatchObject([{ asked: "Rename it\n\nNow" }]);
  });

  it("is refused where no turn may run, and then holds nothing", async () => {
    const { pull, watch, read, pass, of } = rig({ settings: { maxRepairs: 0 } });
    [pull.check("test"), watch(pull, { merge: true }), await read()];
    await expect(of().ask("Rename it")).rejects.toThrow("maxRepairs");
    await pass(3);
    expect(pull.state).toBe("MERGED");
  });

  it("is refused while the merge queue has the PR, which would merge without it", async () => {
    const { pull, read, of } = rig({ rules: [{ mergeQueue: true }] });
    [Object.assign(pull, { queued: "QUEUED" }), await read()];
    await expect(of().ask("Rename it")).rejects.toThrow("merge queue");
  });

  it("is not mangled by a later word that it contains", async () => {
    const self = rig();
    self.agent = async () => [await self.of().ask("mock"), {}][1] as object;
    [self.pull.check("test"), await self.read(), await self.of().ask("Use the mock here"), await self.pass(3)];
    expect([self.turns.length, self.steered]).toEqual([1, ["mock"]]);
  });

  it("does not wait for a busy agent, and starts a turn if that one never hears it", async () => {
    const self = rig();
    self.hears = () => new Promise(() => {});
    self.agent = async () => (self.turns.length > 1 ? {} : ([await self.of().ask("Later"), {}][1] as object));
    [fail(self.pull), await self.pass(2)];
    expect(self.turns.map(({ asked }) => asked)).toEqual([undefined, "Later"]);
  });
});

it("does not use up a PR's repairs in a short outage, though the provider answered another", async () => {
  const self = rig({ settings: { maxParallelRepairs: 1 } });
  const other = self.pull.repo.open();
  const backAt = Date.now() + 15 * MINUTE;
  self.agent = (pull) =>
    pull === other || Date.now() > backAt ? pushes(pull) : { end: "provider_limit", error: "529", tokens: 0 };
  for (const each of [self.pull, other]) [fail(each, `Error: in ${each.branch}`), self.watch(each)];
  expect((await self.pass(20)).reason).toBe("checks");
});

it("updates no other PR while the one that it updated runs an optional job", async () => {
  const { pull, watch, pass, github } = rig();
  for (const each of [pull, pull.repo.open()]) [each.check("test"), watch(each, { merge: true })];
  [pull.repo.push("main"), await pass(4), pull.check("test"), pull.check("e2e", "IN_PROGRESS")];
  expect([(await pass(4)).reason, github.did("update-branch").length]).toEqual(["awaiting", 1]);
});

it("shows a reopened PR as closed when it closes again", async () => {
  const { pull, read, of } = rig();
  await read();
  for (const change of [() => pull.end(), () => pull.reopen(), () => pull.end()]) [change(), await read()];
  expect(restingOf(of().record).group).toBe("done");
});

it.each<[string, (pull: Pull) => unknown]>([
  ["a bot", (p) => p.react("EYES", CODEX)],
  ["a parent", (p) => p.retarget(p.repo.open().branch)],
])("leaves most of the budget to polling while 30 PRs of as many repositories wait for %s", async (_name, given) => {
  const { github, watch, pass, read } = rig();
  for (const pull of times(30, (n) => github.repo(`acme/lib${n}`, { rules: LOOSE }).open()))
    [pull.check("test"), given(pull), watch(pull, { merge: true })];
  await read();
  github.requests.length = 0;
  expect((await pass(5)).holds).toHaveLength(1);
  expect(github.requests.length / 5).toBeLessThan(16);
});
