import { mkdirSync, rmSync } from "node:fs";
import { afterAll, afterEach, beforeEach, describe, expect, it } from "vitest";
import { holderOf } from "../../core/lock.ts";
import { watchPaths } from "../../core/paths.ts";
import { parsePrUrl, prKey } from "../../core/pr.ts";
import { repairsToday } from "../../core/watch/limits.ts";
import { readRecord } from "../../core/watch/store.ts";
import {
  bash,
  call,
  FIX,
  mergeStateStatus,
  type Pi,
  type Pull,
  piCommand,
  RESOLVE,
  say,
  startWorld,
  turn,
  until,
} from "../support/index.ts";

const world = await startWorld();
const { github, model, machine } = world;
let pi: Pi;
beforeEach(() => {
  world.reset();
  machine.configure({});
  model.script = turn(
    ({ prompt }) => bash(prompt.includes("resolve the merge conflicts") ? RESOLVE : FIX),
    say("Done."),
  );
});
afterEach(() => pi?.stop());
afterAll(() => world.stop());

async function watch(pull: Pull, byUrl = false) {
  const cwd = byUrl ? machine.home : await world.clone(pull);
  pi = await machine.pi({ cwd });
  await pi.type(`/merge-ready watch --interval 5${byUrl ? ` --url ${pull.url}` : ""}`);
  return cwd;
}

async function turnsGreen(pull: Pull) {
  await pi.shown("✅ Ready to merge", "notify");
  expect(mergeStateStatus(pull)).toBe("CLEAN");
}

describe("to green, in real Pi", () => {
  it("a failing test", async () => {
    const pull = await world.project();
    await watch(pull);
    await turnsGreen(pull);
    expect(model.turns.map(({ prompt }) => prompt)).toEqual([expect.stringContaining("expected ok, got broken")]);
    expect(pi.notices.join("\n")).toMatch(/pushed 1 commit.*GitHub confirmed/s);
    await until(() => pi.status.includes("✅ Ready"), "the status bar");
  });

  it("a real conflict", async () => {
    const pull = await world.project({ conflict: true });
    await watch(pull, true);
    await turnsGreen(pull);
    expect([pull.read("notes.txt"), model.turns.length]).toEqual(["both\n", 1]);
  });

  it("a branch behind, with no model call, and the checkout follows", async () => {
    const pull = await world.project({ behind: true });
    const cwd = await watch(pull);
    await turnsGreen(pull);
    expect([await machine.git(cwd, "rev-parse", "HEAD"), model.requests]).toEqual([pull.headOid, []]);
  });

  it("a cancelled job, with no model call", async () => {
    const pull = await world.project({ failing: false });
    pull.check("test", "CANCELLED");
    await watch(pull, true);
    await turnsGreen(pull);
    expect([github.did("rerun").length, model.requests]).toEqual([1, []]);
  });

  it("a red base that recovers, with no model call", async () => {
    const pull = await world.project({
      failing: false,
      baseFiles: { "value.txt": "broken\n" },
      rules: [{ checks: ["test"] }],
    });
    await watch(pull, true);
    await pi.shown("fails the same way");
    pull.repo.push("main", { "value.txt": "ok\n" });
    await turnsGreen(pull);
    expect([github.did("update-branch").length, model.requests]).toEqual([1, []]);
  });

  it("behind, then a conflict, then a failure", async () => {
    const pull = await world.project({ behind: true, files: { "notes.txt": "mine\n" }, duration: 3000 });
    await watch(pull);
    await until(() => github.did("update-branch").length, "the update");
    pull.repo.push("main", { "notes.txt": "theirs\n" });
    await pi.shown("repair of the merge conflicts pushed");
    pull.push({ "value.txt": "broken\n" });
    await until(() => model.turns.length === 2 && mergeStateStatus(pull) === "CLEAN", "the second repair");
    expect(github.did("push").filter(({ forced }) => forced)).toEqual([]);
  });
});

describe("starts", () => {
  it("once an outage that hid the branch's PR is over", async () => {
    const pull = await world.project();
    const recover = github.fault(({ kind }) => kind === "graphql" && { status: 502 });
    await watch(pull);
    await pi.shown("Waiting for GitHub");
    await pi.type("/merge-ready watch stop");
    await pi.shown("Watch stopped");
    await pi.type("/merge-ready watch");
    await pi.shown("Waiting for GitHub");
    recover();
    await turnsGreen(pull);
  });

  it("by URL under `pi -p`, with the identity of the checkout that it runs in", async () => {
    const pull = await world.project();
    const cwd = await world.clone(pull);
    await machine.git(cwd, "config", "user.email", "me@work.example");
    model.script = turn(bash("git config user.email"));
    await machine.print(`/merge-ready watch --url ${pull.url}`, { cwd });
    expect(model.requests.at(-1)?.results).toEqual([expect.stringContaining("me@work.example")]);
  });
});

describe("--reviews and --merge, in real Pi", () => {
  it("fixes and resolves a bot's thread, and leaves a person's open with a reply", async () => {
    const pull = await world.project({ failing: false, rules: [{ checks: ["test"], conversations: true }] });
    const threads = [pull.thread("**Major** a leak", { author: "coderabbitai[bot]" }), pull.thread("Rename this")];
    model.script = turn(
      bash("echo mended > notes.txt && git add -A && git commit -qm Mend && git push"),
      ...threads.map(({ id }) => () => {
        const answer = { action: "resolve", threadId: id, commit: pull.headOid, body: "Mended." };
        return call("merge_ready_threads", answer);
      }),
    );
    pi = await machine.pi();
    await pi.type(`/merge-ready watch --reviews --url ${pull.url}`);
    await pi.shown(/Watch stopped.*unresolved/);
    expect(model.turns.map(({ prompt }) => prompt)).toEqual([expect.stringMatching(/a leak.*Rename this/s)]);
    expect([threads.map(({ resolved }) => resolved), github.did("reply").length]).toEqual([[true, false], 2]);
  });

  it("merges after the quiet minutes, and names the nit that it passed", async () => {
    const pull = await world.project({ failing: false });
    pull.thread("nit: spacing", { path: "notes.txt", line: 1 });
    const skip = `${machine.home}/skip-ahead`;
    const clock = machine.write(
      "clock.mjs",
      `import { existsSync } from "node:fs";
      const { now } = Date;
      Date.now = () => now() + (existsSync(${JSON.stringify(skip)}) ? 120_000 : 0);
      export default () => {};`,
    );
    pi = await machine.pi({ args: ["--extension", clock] });
    await pi.type(`/merge-ready watch --merge --interval 5 --url ${pull.url}`);
    await pi.shown("after 2 quiet minutes");
    expect(github.did("merge")).toEqual([]);
    machine.write(skip, "");
    await pi.shown(/Watch ended.*notes\.txt:1/s);
    expect(github.did("merge")).toMatchObject([{ pinned: pull.headOid, bypassed: false }]);
  });
});

describe("stops", () => {
  it.each([false, true])("with the turn counted, when what it did cannot be read (by URL: %s)", async (byUrl) => {
    const pull = await world.project();
    const before = repairsToday(machine.agentDir).count;
    model.script = turn(bash('rm "$MERGE_READY_PUSH_LOG" && mkdir "$MERGE_READY_PUSH_LOG"'));
    await watch(pull, byUrl);
    await pi.shown(/Watch stopped. The repair ran, but/);
    const record = readRecord(watchPaths(machine.agentDir, prKey(parsePrUrl(pull.url))));
    expect([record?.counts.attempts.length, repairsToday(machine.agentDir).count]).toEqual([1, before + 1]);
  });

  it("with its turn, when the user switches branch during a repair", async () => {
    model.script = turn("hang");
    const cwd = await watch(await world.project());
    await until(() => model.turns.length, "the turn");
    await machine.git(cwd, "switch", "main");
    await pi.shown(/switched away/);
    expect(pi.notices.join("\n")).toContain("was aborted");
  });

  it("at maxRepairs, when each fix fails again", async () => {
    machine.configure({ maxRepairs: 2 });
    model.script = turn(bash("date >> tries.txt && git add -A && git commit -qm Try && git push"), say("Done."));
    await watch(await world.project());
    await pi.shown(/Watch stopped.*2 of 2 repairs/);
    expect(model.turns).toHaveLength(2);
  });

  it("when the repair turn is aborted", async () => {
    model.script = turn("hang");
    await watch(await world.project());
    await until(() => model.turns.length, "the turn");
    await pi.request({ type: "abort" });
    await pi.shown(/Watch stopped.*aborted/);
  });

  it.each<[string, (cwd: string) => Promise<unknown>, RegExp?]>([
    ["on `watch stop`", () => pi.type("/merge-ready watch stop"), /Watch stopped/],
    ["on a branch switch", (cwd) => machine.git(cwd, "switch", "main"), /switched away/],
    ["when the session is replaced", () => pi.request({ type: "new_session" })],
  ])("%s, and lets go of the PR", async (_name, act, message) => {
    const pull = await world.project({ failing: false });
    const cwd = await watch(pull);
    await turnsGreen(pull);
    expect((await machine.print(`/merge-ready watch --url ${pull.url}`)).stderr).toMatch(
      /already watched by a Pi session/,
    );
    await act(cwd);
    if (message) await pi.shown(message);
    pull.end("MERGED");
    expect((await machine.print(`/merge-ready watch --url ${pull.url}`)).stdout).toMatch(/Watch ended.*already merged/);
    expect(pi.child.exitCode).toBeNull();
  });

  it("and lets go of the PR even if its record cannot be saved", async () => {
    const pull = await world.project({ failing: false });
    await watch(pull, true);
    await turnsGreen(pull);
    const { record, lock } = watchPaths(machine.agentDir, prKey(parsePrUrl(pull.url)));
    rmSync(record);
    mkdirSync(record);
    expect(await pi.type("/merge-ready watch stop")).toContain("could not be saved");
    expect(holderOf(lock)).toBeUndefined();
    rmSync(record, { recursive: true });
  });

  it("when an SDK session is disposed", async () => {
    const pull = await world.project({ failing: false });
    const [node, cli] = piCommand();
    const sdk = cli.replace(/dist\/.*/, "dist/index.js");
    const host = machine.write(
      "host.mjs",
      `const { createAgentSession, SessionManager } = await import(${JSON.stringify(sdk)});
      const { session } = await createAgentSession({ sessionManager: SessionManager.inMemory() });
      await session.bindExtensions({});
      const watching = session.prompt("/merge-ready watch --url ${pull.url}");
      process.on("SIGUSR2", () => session.dispose());
      (await import("node:fs")).writeFileSync("host.pid", String(process.pid));
      await watching;`,
    );
    const ended = machine.run(node, [host]);
    await until(() => machine.read("host.pid") && github.requests.length, "the first reading");
    process.kill(Number(machine.read("host.pid")), "SIGUSR2");
    expect((await ended).code).toBe(0);
  });
});
