// state-0.1.0.tar.gz is the state folder that the supervisor of 634f1dc wrote, with real Pi, for the seven PRs below,
// and a bundle of their branches. Its home and package paths were replaced by @HOME@ and @PACKAGE@, its page's token by
// plain words, and git's sample hooks were left out.
import { existsSync, readdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { stopSupervisor } from "../../core/launch/stop.ts";
import { actionsLog, bash, type Pull, ROOT, say, startWorld, turn, until, type World } from "../support/index.ts";
import { idOf, pathsOf, Ui } from "./support.ts";

const NAMES = ["repaired", "stopped", "removed", "merged", "allowed", "rerun", "flagged"] as const;
const WRITTEN_AT = 1_798_906_790_000;
const STORED_TIME = /\b17989067\d{5}\b/g;

let world: World;
let ui: Ui;
let pulls: Record<(typeof NAMES)[number], Pull>;

/** As if it had been written on this machine, an hour ago. */
async function unpack({ machine }: World): Promise<void> {
  await machine.sh(machine.agentDir, `tar -xzf "${join(ROOT, "test/supervisor/state-0.1.0.tar.gz")}"`);
  const shift = Date.now() - 3_600_000 - WRITTEN_AT;
  const redate = (text: string) => text.replace(STORED_TIME, (time) => String(Number(time) + shift));
  const entries = readdirSync(join(machine.agentDir, "merge-ready"), { recursive: true, withFileTypes: true });
  for (const { parentPath, name } of entries.filter((entry) => entry.isFile())) {
    const file = join(parentPath, name);
    if (/\.jsonl?$|^config$/.test(name) || parentPath.endsWith("reruns")) {
      machine.write(file, redate(machine.read(file)).replaceAll("@HOME@", machine.home).replaceAll("@PACKAGE@", ROOT));
    }
    if (parentPath.endsWith("turns")) renameSync(file, join(parentPath, redate(name)));
  }
}

function openPulls({ github, machine }: World): typeof pulls {
  const repo = github.repo("acme/app", { files: {}, rules: [{ checks: ["test"] }] });
  repo.bare?.run("fetch", "--force", join(machine.agentDir, "github.bundle"), "refs/heads/*:refs/heads/*");
  repo.sync("me");
  const opened = NAMES.map((name) => {
    const pull = repo.open({ author: name === "allowed" ? "outsider" : "me" });
    pull.check("test", name === "stopped" ? "FAILURE" : "SUCCESS");
    if (name === "merged") pull.end("MERGED", repo.tip.oid);
    return [name, pull];
  });
  return Object.fromEntries(opened);
}

const detail = (pull: Pull) => ui.api.watch.detail.query({ id: idOf(pull) });
const fail = (pull: Pull) =>
  pull.check("test", "FAILURE", { log: actionsLog("sh check.sh", `Error: in ${pull.branch}`) });

beforeAll(async () => {
  world = await startWorld();
  await unpack(world);
  pulls = openPulls(world);
  world.reset();
  ui = await Ui.launch(world.machine);
});

afterAll(async () => {
  await stopSupervisor(world.machine.agentDir);
  await world.stop();
});

describe("what version 0.1.0 stored", () => {
  it("lists each watch with its state, options and counts", async () => {
    const { header, rows } = await ui.api.watches.list.query();
    const shown = rows.map(({ number, group, repairs, options }) => [number, group, repairs.used, options]);
    const off = { reviews: false, merge: false };
    expect(shown.sort()).toEqual([
      [1, "stale", 1, { interval: 30, reviews: true, merge: false }],
      [2, "stopped", 1, off],
      [4, "done", 0, off],
      [5, "stale", 0, off],
      [6, "stale", 0, off],
      [7, "stale", 1, { reviews: false, merge: true }],
    ]);
    expect(header).toMatchObject({ problems: [], today: { repairs: 3, cost: expect.closeTo(0.027) } });
  });

  it("shows the timeline, the diff and the transcript of a repair", async () => {
    const id = idOf(pulls.repaired);
    const { timeline, damagedMoments } = await detail(pulls.repaired);
    const kinds = timeline.slice(0, 6).map(({ kind }) => kind);
    expect([kinds.join(" "), damagedMoments]).toEqual(["control status action repair status verdict", 0]);
    expect(timeline[3]?.repair).toMatchObject({ pushed: [{ oid: pulls.repaired.headOid }], files: ["value.txt"] });
    expect(timeline[5]?.verdict?.cleared).toBe(true);
    const diff = await ui.api.watch.diff.query({ id, repairId: timeline[3]?.repair?.id ?? "" });
    expect(diff).toContain("-broken\n+ok");
    expect(JSON.stringify(await ui.api.watch.transcript.query({ id }))).toContain("I set it to ok.");
  });

  it("goes on following, and brings back neither the stopped watch nor the removed one", async () => {
    expect((await ui.header()).following).toMatchObject({ reviews: true, merge: false });
    const later = pulls.repaired.repo.open();
    later.check("test");
    await stopSupervisor(world.machine.agentDir);
    ui = await Ui.launch(world.machine);
    expect((await ui.sees(later, "ready")).options).toEqual({ reviews: true, merge: false });
    expect([(await ui.row(pulls.stopped))?.group, await ui.row(pulls.removed)]).toEqual(["stopped", undefined]);
  });

  it("resumes with no turn or change, and still holds the merge of a flagged repair", async () => {
    await ui.api.watches.resumeStale.mutate();
    for (const pull of [pulls.repaired, pulls.allowed, pulls.rerun]) await ui.sees(pull, "ready");
    const row = await ui.sees(pulls.flagged, "needs_you");
    expect(row).toMatchObject({
      text: expect.stringContaining("test/value.test.js"),
      allow: { head: pulls.flagged.headOid },
    });
    expect([world.model.turns, world.github.actions]).toEqual([[], []]);
  });

  it("gives no second re-run to a head that had its one", async () => {
    pulls.rerun.rerun("test", "CANCELLED");
    await ui.refresh(pulls.rerun);
    expect((await ui.sees(pulls.rerun, "needs_you")).text).toContain("has had its re-run");
    expect(world.github.did("rerun")).toEqual([]);
  });

  it("repairs in the same clone and Pi session, and counts on", async () => {
    const { machine, model } = world;
    const { session } = pathsOf(machine, pulls.repaired);
    const before = machine.read(session);
    model.script = turn(bash("echo more > more.txt && git add . && git commit -qm More && git push"), say("Again."));
    fail(pulls.repaired);
    await ui.refresh(pulls.repaired);
    await ui.sees(pulls.repaired, (row) => row.head === pulls.repaired.headOid && pulls.repaired.read("more.txt"));
    expect((await ui.row(pulls.repaired))?.repairs.used).toBe(2);
    expect(machine.read(session).slice(0, before.length)).toBe(before);
    expect(machine.read(session).slice(before.length)).toContain("Again.");
  });

  it("repairs the outsider's head that was allowed, and asks again for the next", async () => {
    // The tests above can have used up this minute's requests.
    await stopSupervisor(world.machine.agentDir);
    ui = await Ui.launch(world.machine);
    await ui.api.watches.restart.mutate({ ids: [idOf(pulls.allowed)] });
    await ui.sees(pulls.allowed, "ready");
    world.reset();
    world.model.script = turn(say("I see no cause."));
    fail(pulls.allowed);
    await ui.refresh(pulls.allowed);
    await ui.sees(pulls.allowed, (row) => row.question);
    pulls.allowed.push({ "next.txt": "next\n" }, { by: "outsider" });
    fail(pulls.allowed);
    await ui.refresh(pulls.allowed);
    await ui.sees(pulls.allowed, (row) => row.allow?.head === pulls.allowed.headOid);
    expect(world.model.turns).toHaveLength(1);
  });

  it("keeps unpushed work, also when its watch is removed", async () => {
    const id = idOf(pulls.stopped);
    const { worktree } = pathsOf(world.machine, pulls.stopped);
    expect((await ui.api.watch.heldWork.query({ id }))?.text).toMatch(/uncommitted edits.*1 unpushed commit/);
    expect((await ui.api.watches.remove.mutate({ ids: [id] })).kept).toEqual([id]);
    expect(await world.machine.sh(worktree, "git log -1 --format=%s; cat notes.txt")).toBe("Half a fix\nnotes\ndraft");
  });

  it("frees a clone that holds nothing", async () => {
    const { worktree } = pathsOf(world.machine, pulls.flagged);
    expect(existsSync(worktree)).toBe(true);
    await ui.api.watches.remove.mutate({ ids: [idOf(pulls.flagged)] });
    await until(() => !existsSync(worktree));
  });
});
