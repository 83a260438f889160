import { spawn } from "node:child_process";
import * as fs from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, it } from "vitest";
import { lastAddress, readCounts, supervisorPaths } from "../../core/launch/address.ts";
import { findSupervisor } from "../../core/launch/client.ts";
import { stopSupervisor } from "../../core/launch/stop.ts";
import { startOf } from "../../core/lock.ts";
import { watchPaths } from "../../core/paths.ts";
import { readRecord, watchIds } from "../../core/watch/store.ts";
import { bash, FIX, type Machine, say, startWorld, turn, until, type World } from "../support/index.ts";
import { copyPackage, idOf, launchApart, launchOf, pathsOf, processesWith, Ui } from "./support.ts";

let world: World;
let machine: Machine;

beforeAll(async () => {
  world = await startWorld();
});
beforeEach(() => {
  machine = world.newMachine();
});
afterEach(async () => {
  await stopSupervisor(machine.agentDir);
  world.reset();
});
afterAll(() => world.stop());

function passing(count: number) {
  const repo = world.github.repo();
  const pulls = Array.from({ length: count }, () => repo.open({}));
  for (const pull of pulls) pull.check("test", "SUCCESS");
  return pulls;
}

async function kill({ running: { pid } }: Ui) {
  process.kill(pid, "SIGKILL");
  await until(() => !startOf(pid));
}

/** Starts a repair whose command runs until it is ended, and gives that command's pid. */
async function startEndlessRepair(ui: Ui) {
  const pull = await world.project();
  world.model.script = turn(bash('sleep 600 & echo $! > "$HOME/pid"; wait'));
  await ui.add(pull);
  return { pull, pid: Number(await until(() => machine.read("pid"))) };
}

describe("launching", () => {
  it("gives one supervisor for ten launches at once", async () => {
    const launches = await Promise.all(Array.from({ length: 10 }, () => launchApart(machine)));
    expect(launches.map(({ how }) => how).sort()).toEqual([...Array(9).fill("reused"), "started"]);
    expect(new Set(launches.map(({ url }) => url)).size).toBe(1);
    expect(processesWith(machine.agentDir)).toHaveLength(1);
  });

  it("never signals a process that has a dead supervisor's pid, nor calls whoever has its port", async () => {
    const first = await Ui.launchWithoutPi(machine);
    await kill(first);
    const bystander = spawn("sleep", ["600"]);
    const calls: unknown[] = [];
    const squatter = createServer((request, response) => response.end(String(calls.push(request.url))));
    try {
      const [paths, address] = [supervisorPaths(machine.agentDir), lastAddress(machine.agentDir)];
      squatter.listen(address?.port, "127.0.0.1");
      const holder = { pid: bystander.pid, started: "long ago" };
      fs.writeFileSync(paths.address, JSON.stringify({ ...address, ...holder }));
      fs.symlinkSync(JSON.stringify({ ...holder, name: "the supervisor" }), join(paths.running, "99"));
      expect(await stopSupervisor(machine.agentDir)).toBe(false);
      const second = await Ui.launchWithoutPi(machine);
      expect(second.token).not.toBe(first.token);
      expect(await stopSupervisor(machine.agentDir)).toBe(true);
      expect([bystander.exitCode, bystander.signalCode, calls]).toEqual([null, null, []]);
    } finally {
      bystander.kill();
      squatter.close();
    }
  });

  it("lets a newer package replace the supervisor once no repair is running, and not an older one", async () => {
    const ui = await Ui.launch(machine);
    const pull = await world.project();
    const gate = 'touch "$HOME/began"; until [ -e "$HOME/go" ]; do sleep 0.1; done';
    world.model.script = turn(bash(`${gate}; ${FIX}`), say("Fixed."));
    await ui.add(pull);
    await until(() => fs.existsSync(join(machine.home, "began")));
    const newer = copyPackage(join(machine.home, "node_modules/newer"), "99.0.0", ["bin", "core", "dist/ui", "server"]);
    for (const _ of [1, 2]) expect(await launchApart(machine, newer)).toMatchObject({ how: "outdated" });
    expect(await ui.row(pull)).toMatchObject({ group: "working" });

    machine.write("go", "");
    await until(() => (findSupervisor(machine.agentDir)?.pid ?? ui.running.pid) !== ui.running.pid);
    const next = Ui.of(machine);
    expect(new URL(next.running.url).port).toBe(new URL(ui.running.url).port);
    expect(next.token).not.toBe(ui.token);
    expect((await next.header()).version).toBe("99.0.0");
    expect((await next.sees(pull, "ready")).repairs.used).toBe(1);
    expect((await Ui.launch(machine)).running.pid).toBe(next.running.pid);
    expect(processesWith(machine.agentDir)).toHaveLength(1);
  });

  it("hands its watches to a newer package although a notification hangs", async () => {
    machine.configure({ notifyCommand: 'touch "$HOME/began"; sleep 600' });
    const ui = await Ui.launchWithoutPi(machine, { isFast: true });
    const [pull] = passing(1);
    await ui.add(pull);
    await until(() => fs.existsSync(join(machine.home, "began")));
    machine.configure({});
    const newer = copyPackage(join(machine.home, "node_modules/newer"), "99.0.0", ["bin", "core", "dist/ui", "server"]);
    const launch = { agentDir: machine.agentDir, env: machine.env };
    expect(await launchApart(machine, newer, launch)).toMatchObject({ how: "replaced" });
    await Ui.of(machine).sees(pull, "ready");
  });

  it("says why the UI could not be built, and starts nothing", async () => {
    const unbuilt = copyPackage(join(machine.home, "node_modules/unbuilt"), "1.0.0", ["app", "core", "server"]);
    machine.write("bin/npm", "#!/bin/sh\necho 'npm error code ENOSPC' >&2; exit 1\n");
    const { message, said } = await launchApart(machine, unbuilt);
    expect(said).toEqual([expect.stringContaining("Building the watch UI")]);
    expect(message).toMatch(/could not be built.*npm install.*ENOSPC/s);
    expect(findSupervisor(machine.agentDir)).toBeUndefined();
  });

  it("watches with no model, says so, and repairs once a launch brings one", async () => {
    const { agentDir, env } = launchOf(machine);
    await launchApart(machine, undefined, { agentDir, env, simulated: true });
    const [ui, pull] = [Ui.of(machine), await world.project()];
    expect(await ui.header()).toMatchObject({ simulated: true, noModel: expect.stringContaining("not repaired") });
    await ui.add(pull);
    expect(await ui.sees(pull, "needs_you")).toMatchObject({ repairs: { used: 0 } });
    world.model.script = turn(bash(FIX), say("Fixed."));
    await Ui.launch(machine);
    await ui.sees(pull, "ready");
    expect((await ui.header()).noModel).toBeUndefined();
  });
});

describe("ending", () => {
  it.each([
    ["kill -9", kill],
    ["a stop", () => stopSupervisor(machine.agentDir)],
  ])("leaves no child after %s during a repair, keeps the count, and shows the watch as stale", async (_, end) => {
    const ui = await Ui.launch(machine);
    const { pull, pid } = await startEndlessRepair(ui);
    await end(ui);
    await until(() => !startOf(pid) && !processesWith(machine.agentDir).length);
    expect(readCounts(machine.agentDir)).toMatchObject({ needsYou: 0, stale: 1 });

    const next = await Ui.launch(machine);
    expect(new URL(next.running.url).port).toBe(new URL(ui.running.url).port);
    expect(next.token).not.toBe(ui.token);
    const row = await next.row(pull);
    expect(row).toMatchObject({ group: "stale", title: pull.title, repairs: { used: 1 } });
    expect(row?.readAt).toBeUndefined();
    world.model.script = turn(say("Nothing to do."));
    expect(await next.api.watches.resumeStale.mutate()).toEqual({ done: [idOf(pull)], failed: [] });
    expect((await next.sees(pull, "needs_you")).repairs.used).toBeGreaterThanOrEqual(1);
  });

  it("mends its address file, and ends when its state is deleted", async () => {
    const { running } = await Ui.launchWithoutPi(machine);
    const paths = supervisorPaths(machine.agentDir);
    fs.writeFileSync(paths.address, "{");
    expect((await until(() => findSupervisor(machine.agentDir))).url).toBe(running.url);
    fs.renameSync(join(machine.agentDir, "merge-ready"), join(machine.home, "trash"));
    await until(() => !startOf(running.pid));
  });

  it("loads every record after kill -9 in the middle of writing them", async () => {
    const pulls = passing(300);
    for (const written of [10, 60, 120]) {
      const ui = await Ui.launchWithoutPi(machine);
      const adding = ui.add(...pulls).catch(() => {});
      await until(() => watchIds(machine.agentDir).length >= written);
      await Promise.all([kill(ui), adding]);
    }
    const records = watchIds(machine.agentDir).flatMap((id) => readRecord(watchPaths(machine.agentDir, id)) ?? []);
    const { header, rows } = await (await Ui.launchWithoutPi(machine)).api.watches.list.query();
    expect(header.problems).toEqual([]);
    expect(rows).toHaveLength(records.length);
    expect(rows.length).toBeGreaterThanOrEqual(119);
    expect(new Set(rows.map(({ group }) => group))).toEqual(new Set(["stale"]));
  });
});

describe("damage", () => {
  it("confines a damaged record or a half-written line to itself, reports it, and writes over neither", async () => {
    const [broken, torn] = passing(2);
    await (await Ui.launchWithoutPi(machine)).add(broken, torn);
    await stopSupervisor(machine.agentDir);
    const [{ record }, { events }] = [pathsOf(machine, broken), pathsOf(machine, torn)];
    const whole = fs.readFileSync(record, "utf8");
    fs.writeFileSync(record, whole.slice(0, 40));
    fs.appendFileSync(events, '\n{"at":1,"ki');

    const ui = await Ui.launchWithoutPi(machine);
    expect((await ui.header()).problems).toEqual([expect.stringContaining(`${record} is damaged`)]);
    expect((await ui.add(broken, torn)).map(({ outcome }) => outcome)).toEqual(["refused", "restarted"]);
    await ui.sees(torn, "ready");
    const { damagedMoments, timeline } = await ui.api.watch.detail.query({ id: idOf(torn) });
    expect([damagedMoments, timeline.filter(({ text }) => text === "Watch started").length]).toEqual([1, 2]);
    expect(fs.readFileSync(record, "utf8")).toBe(whole.slice(0, 40));
    expect(fs.readFileSync(events, "utf8")).toContain('{"at":1,"ki\n');

    fs.writeFileSync(record, whole);
    expect((await ui.header()).problems).toEqual([]);
    expect((await ui.row(broken))?.group).toBe("stale");
  });

  it("loses nothing stored when a write fails, and starts no repair that it could not count", async () => {
    const ui = await Ui.launch(machine);
    const [pull, other] = passing(2);
    await ui.add(pull, other);
    await ui.sees(pull, "ready");
    // With a folder in the place of its temporary file, a write fails even for root.
    const { record } = pathsOf(machine, pull);
    fs.mkdirSync(`${record}.${ui.running.pid}.tmp`);
    const stored = fs.readFileSync(record, "utf8");

    const acted = await ui.api.watches.setOptions.mutate({ ids: [pull, other].map(idOf), options: { reviews: true } });
    expect(acted).toEqual({
      done: [idOf(other)],
      failed: [{ id: idOf(pull), error: expect.stringContaining("EISDIR") }],
    });
    pull.push();
    pull.check("test", "FAILURE");
    await ui.refresh(pull);
    expect(await ui.sees(pull, "needs_you")).toMatchObject({
      text: expect.stringContaining("EISDIR"),
      options: { reviews: false },
    });
    expect(fs.readFileSync(record, "utf8")).toBe(stored);
    expect(world.model.requests).toEqual([]);
  });

  it("bounds a watch's log, and the timeline that is sent", async () => {
    const ui = await Ui.launchWithoutPi(machine);
    const [pull] = passing(1);
    await ui.add(pull);
    const { events } = pathsOf(machine, pull);
    const line = `\n${JSON.stringify({ at: 1, kind: "status", text: "x".repeat(1000) })}`;
    for (const reviews of [true, false, true]) {
      fs.appendFileSync(events, line.repeat(2100));
      await ui.api.watches.setOptions.mutate({ ids: [idOf(pull)], options: { reviews } });
    }
    expect(fs.statSync(events).size + fs.statSync(`${events}.1`).size).toBeLessThan(3 << 20);
    expect((await ui.api.watch.detail.query({ id: idOf(pull) })).timeline).toHaveLength(500);
  });
});

describe("GitHub and the machine", () => {
  it.each([
    ["an outage", "outage", () => world.github.fault(() => ({ status: 503 }))],
    ["a rate limit", "rate_limit", () => void world.github.exhaust(5000)],
    ["an expired login", "login", () => void world.github.revoke()],
  ])("shows %s, never as ready, and carries on after it", async (_, kind, strike) => {
    const ui = await Ui.launchWithoutPi(machine, { isFast: true });
    const pulls = passing(3);
    await ui.add(...pulls);
    const { readAt } = await ui.sees(pulls[2], "ready");
    const mend = strike();
    await ui.refresh(...pulls);
    expect(await until(async () => (await ui.header()).faults[0])).toMatchObject({ kind, host: "github.com" });
    const row = await ui.row(pulls[2]);
    expect(row).toMatchObject({ readAt, unreadable: expect.any(String) });
    expect(row?.group).not.toBe("ready");
    mend?.();
    machine.signIn();
    for (const pull of pulls) await ui.sees(pull, "ready");
    expect((await ui.header()).faults).toEqual([]);
  });

  it("keeps its watches while it is suspended, and goes on when it wakes", async () => {
    const ui = await Ui.launchWithoutPi(machine);
    const [pull] = passing(1);
    await ui.api.watches.add.mutate({ urls: [pull.url], options: { interval: 5 } });
    await ui.sees(pull, "ready");
    process.kill(ui.running.pid, "SIGSTOP");
    try {
      pull.end();
      const { stderr } = await machine.print(`/merge-ready watch --url ${pull.url}`);
      expect(stderr).toContain("already watched by the watch UI");
    } finally {
      process.kill(ui.running.pid, "SIGCONT");
    }
    await ui.sees(pull, "done");
  });

  it("refuses the 501st watch, and has room again after a removal", async () => {
    const ui = await Ui.launchWithoutPi(machine);
    const pulls = passing(501);
    const added = await ui.add(...pulls);
    expect(added.filter(({ outcome }) => outcome === "added")).toHaveLength(500);
    expect(added[500]).toMatchObject({ outcome: "refused", error: expect.stringContaining("limit is 500") });
    await ui.api.watches.remove.mutate({ ids: [idOf(pulls[0])] });
    expect(await ui.add(pulls[500])).toMatchObject([{ outcome: "added" }]);
  });
});
