import { appendFileSync, existsSync } from "node:fs";
import { join } from "node:path";
import { EventSource } from "eventsource";
import { afterAll, afterEach, beforeAll, describe, expect, it, vi } from "vitest";
import { readCounts } from "../../core/launch/address.ts";
import { stopSupervisor } from "../../core/launch/stop.ts";
import type { Update } from "../../server/view.ts";
import { bash, FIX, say, startWorld, turn, until, type World } from "../support/index.ts";
import { idOf, pathsOf, Ui } from "./support.ts";

let world: World;
let ui: Ui;

beforeAll(async () => {
  const settings = { notifyCommand: 'cat >> "$HOME/notices.jsonl"', autoCompactRepair: false };
  world = await startWorld({ settings, piSettings: { retry: { enabled: false } } });
  ui = await Ui.launch(world.machine);
});
afterEach(async () => {
  await ui.api.watches.remove.mutate({ ids: (await ui.api.watches.list.query()).rows.map(({ id }) => id) });
  world.reset();
});
afterAll(async () => {
  await stopSupervisor(world.machine.agentDir);
  await world.stop();
});

async function ready() {
  const pull = world.github.repo().open({});
  pull.check("test", "SUCCESS");
  await ui.add(pull);
  await ui.sees(pull, "ready");
  return { pull, id: idOf(pull) };
}

function subscribe(input: object, lastEventId?: string) {
  const url = new URL(`/api/trpc/updates?input=${encodeURIComponent(JSON.stringify(input))}`, ui.running.url);
  const headers = { authorization: `Bearer ${ui.token}`, ...(lastEventId && { "last-event-id": lastEventId }) };
  const source = new EventSource(url, { fetch: (to, init) => fetch(to, { ...init, headers }) });
  const tab = { updates: [] as Update[], lastEventId: "", close: () => source.close() };
  source.onmessage = (event) => {
    tab.updates.push(JSON.parse(event.data));
    tab.lastEventId = event.lastEventId;
  };
  return tab;
}

describe("a watch", () => {
  it("waits when used up, and a restart gives it new repairs, with the note", async () => {
    const pull = await world.project();
    const id = idOf(pull);
    world.model.script = turn(say("I found nothing."));
    await ui.add(pull);
    expect((await ui.sees(pull, "needs_you")).repairs).toEqual({ used: 1, allowed: 5, usedUp: true });
    expect(await ui.add(pull)).toMatchObject([{ outcome: "watched" }]);
    await until(() => readCounts(world.machine.agentDir)?.needsYou === 1);
    expect(readCounts(world.machine.agentDir)).toMatchObject({ needsYou: 1, stale: 0 });

    world.model.script = turn(bash(FIX), say("Fixed."));
    await ui.api.watches.restart.mutate({ ids: [id], note: "Look at value.txt" });
    expect((await ui.sees(pull, "ready")).repairs.used).toBe(1);
    expect(world.model.turns.map(({ prompt }) => prompt.includes("Look at value.txt"))).toEqual([false, true]);

    const detail = await ui.api.watch.detail.query({ id });
    expect(detail).toMatchObject({ checksRequired: true, checks: [{ name: "test", state: "passing", counts: true }] });
    expect(detail.session?.path).toBe(pathsOf(world.machine, pull).session);
    const repairId = detail.timeline.findLast(({ repair }) => repair)?.repair?.id ?? "";
    expect(await ui.api.watch.diff.query({ id, repairId })).toContain("-broken\n+ok");
    const { entries } = await ui.api.watch.transcript.query({ id });
    const kinds = entries.map(({ kind }) => kind).filter((kind) => kind !== "note");
    expect(kinds).toEqual(["prompt", "reply", "prompt", "call", "result", "reply"]);
    expect((await ui.header()).today.repairs).toBe(2);
  });

  it("runs an outsider's code only after that very head is allowed", async () => {
    const pull = await world.project({ author: "stranger", fork: true });
    world.model.script = turn(bash(FIX), say("Fixed."));
    await ui.add(pull);
    const { id, allow } = await ui.sees(pull, "needs_you");
    expect(allow?.head).toBe(pull.headOid);
    const shown = { id, head: pull.headOid, grant: allow?.grant ?? "" };
    await expect(ui.api.watches.allow.mutate({ ...shown, head: "0".repeat(40) })).rejects.toThrow("not this PR's head");
    expect(world.model.requests).toEqual([]);
    await ui.api.watches.allow.mutate(shown);
    await ui.sees(pull, "ready");
    await expect(ui.api.watches.allow.mutate(shown)).rejects.toThrow("not this PR's head");
  });

  it("is taken over in a worktree, whose work outlives a removal until it is discarded", async () => {
    const pull = await world.project({ failing: false });
    await ui.add(pull);
    const { id } = await ui.sees(pull, "ready");
    const { command, worktree } = await ui.api.watches.takeOver.mutate({ id });
    const { session } = pathsOf(world.machine, pull);
    expect(await world.machine.sh(worktree, `set -- ${command}; echo "$#:$1:$2:$3"`)).toBe(`3:pi:--session:${session}`);
    expect((await ui.row(pull))?.group).toBe("stopped");

    world.machine.write(join(worktree, "value.txt"), "mine\n");
    await ui.api.watches.remove.mutate({ ids: [id] });
    expect((await ui.row(pull))?.heldWork).toBe("uncommitted edits");
    expect(world.machine.read(join(worktree, "value.txt"))).toBe("mine\n");
    const shown = await ui.api.watch.heldWork.query({ id });
    await world.machine.git(worktree, "commit", "-qam", "Mine");
    await expect(ui.api.watches.discard.mutate({ id, fingerprint: shown.fingerprint })).rejects.toThrow();
    await ui.api.watches.discard.mutate({ id, fingerprint: (await ui.api.watch.heldWork.query({ id })).fingerprint });
    expect([await ui.row(pull), existsSync(worktree)]).toEqual([undefined, false]);
  });

  it("merges through the deliberate gate, and only the head that was shown", async () => {
    const { pull, id } = await ready();
    const thread = pull.thread("nitpick: spacing");
    expect(await ui.api.watch.threads.query({ id })).toMatchObject([{ severity: "nitpick", author: "reviewer" }]);
    const merge = (head: string) => ui.api.watches.merge.mutate({ id, head });
    expect(await merge(pull.headOid)).toMatchObject({ outcome: "blocked" });
    thread.resolved = true;
    expect(await merge("0".repeat(40))).toMatchObject({ outcome: "blocked" });
    expect(world.github.did("merge")).toEqual([]);
    expect(await merge(pull.headOid)).toMatchObject({ outcome: "merged" });
    await ui.sees(pull, "done");
    const gate = (await ui.api.watch.detail.query({ id })).timeline.filter(({ kind }) => kind === "gate");
    expect(gate.map(({ text }) => /allowed|refused/.exec(text)?.[0])).toEqual(["refused", "refused", "allowed"]);
  });

  it("does not get its old options back when it is added again", async () => {
    const { pull, id } = await ready();
    await ui.api.watches.stop.mutate({ ids: [id] });
    await ui.api.watches.setOptions.mutate({ ids: [id], options: { merge: true } });
    expect((await ui.row(pull))?.options).toEqual({ merge: true, reviews: false });
    await ui.api.watches.remove.mutate({ ids: [id] });
    await ui.add(pull);
    expect((await ui.sees(pull, "ready")).options).toEqual({ merge: false, reviews: false });
  });

  it("is one watch, though its repository has two names", async () => {
    const { pull, id } = await ready();
    const find = world.github.find.bind(world.github);
    const renamed = vi.spyOn(world.github, "find");
    renamed.mockImplementation((host, name) => (name === "acme/old-name" ? pull.repo : find(host, name)));
    const urls = [`https://github.com/acme/old-name/pull/${pull.number}`];
    expect(await ui.api.watches.add.mutate({ urls })).toMatchObject([{ outcome: "watched", id }]);
    expect((await ui.api.watches.list.query()).rows).toHaveLength(1);
    expect(await ui.row(pull)).toMatchObject({ id, group: "ready" });
    renamed.mockRestore();
  });

  it("pauses repairs when the provider refuses, tells of it, and resumes on request", async () => {
    // The tests above can have used up this minute's requests.
    await stopSupervisor(world.machine.agentDir);
    ui = await Ui.launch(world.machine);
    const pull = await world.project();
    world.model.script = turn({ status: 401 });
    await ui.add(pull);
    await ui.sees(pull, ({ text }) => text.includes("paused"));
    expect((await ui.header()).paused?.until).toBeGreaterThan(Date.now());
    await until(() => world.machine.read("notices.jsonl").includes('"event":"paused"'));
    world.model.script = turn(bash(FIX), say("Fixed."));
    await ui.api.supervisor.resumeRepairs.mutate();
    expect((await ui.sees(pull, "ready")).repairs.used).toBe(1);
  });
});

describe("the stream", () => {
  it("gives each of ten tabs the list, and then only what changes", async () => {
    const [kept, removed] = [await ready(), await ready()];
    const tabs = Array.from({ length: 10 }, () => subscribe({}));
    await until(() => tabs.every(({ updates }) => updates.length));
    await ui.api.watches.remove.mutate({ ids: [removed.id] });
    for (const { updates, close } of tabs) {
      await until(() => updates.some((update) => update.type === "delta" && update.removed.includes(removed.id)));
      close();
      expect(updates[0]).toMatchObject({ type: "list", rows: [{ id: kept.id }, { id: removed.id }] });
      expect(JSON.stringify(updates.slice(1))).not.toContain(`"${kept.id}"`);
    }
  });

  it("follows a transcript across a reconnect, with no gap or repeat", async () => {
    const { pull, id } = await ready();
    const line = (content: string) => `${JSON.stringify({ type: "message", message: { role: "user", content } })}\n`;
    const write = (text: string) => appendFileSync(pathsOf(world.machine, pull).session, text);
    const texts = ({ updates }: { updates: Update[] }) =>
      updates
        .flatMap((update) => (update.type === "transcript" ? update.entries : []))
        .map((it) => "body" in it && it.body);
    write(line("before"));
    const input = { transcript: { id, from: (await ui.api.watch.transcript.query({ id })).end } };
    write(line("one") + line("two").slice(0, 20));
    const first = subscribe(input);
    await until(() => texts(first).length);
    first.close();
    write(line("two").slice(20));
    const second = subscribe(input, first.lastEventId);
    await until(() => texts(second).length);
    write(line("three"));
    await until(() => texts(second).includes("three"));
    second.close();
    expect([texts(first), texts(second)]).toEqual([["one"], ["two", "three"]]);
  });
});

describe("the header", () => {
  it("names a bad setting, and a notifyCommand that fails without quoting it", async () => {
    world.machine.configure({ maxRepairs: "many", notifyCommand: "exit 3 # hook-secret" });
    await ready();
    const problems = await until(async () => {
      const { problems } = await ui.header();
      return problems.length === 2 && problems;
    });
    expect(problems).toEqual([expect.stringContaining("maxRepairs"), expect.stringContaining("notifyCommand failed")]);
    expect(problems.join()).not.toContain("hook-secret");
  });
});

// Last, since its readings use up the supervisor's requests for a minute.
it("a done watch leaves the list once 100 newer ones are done", async () => {
  const repo = world.github.repo();
  const pulls = Array.from({ length: 101 }, () => repo.open({}));
  for (const pull of pulls) pull.end();
  await ui.add(...pulls);
  await until(async () => (await ui.api.watches.list.query()).rows.length === 100);
  expect([await ui.row(pulls[0]), (await ui.row(pulls[100]))?.group]).toEqual([undefined, "done"]);
});
