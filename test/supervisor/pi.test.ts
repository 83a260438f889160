import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, renameSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { findSupervisor } from "../../core/launch/client.ts";
import { stopSupervisor } from "../../core/launch/stop.ts";
import { API_KEY, bash, FIX, type Pi, say, startWorld, turn, until, type World } from "../support/index.ts";
import { idOf, processesWith, Ui } from "./support.ts";

const SECRET = "launcher-only-4f1d";
let world: World;
let pi: Pi;

beforeAll(async () => {
  world = await startWorld({ settings: { notifyCommand: 'cat >> "$HOME/notices.jsonl"' } });
  const env = { DEPLOY_KEY: SECRET, MERGE_READY_STRAY: "1" };
  pi = await world.machine.pi({ args: ["--model", "scripted/large", "--thinking", "high"], env });
});

afterAll(async () => {
  await stopSupervisor(world.machine.agentDir);
  await world.stop();
});

function noticesOf(url: string) {
  const lines = world.machine.read("notices.jsonl").split("\n").filter(Boolean);
  return lines.map((line) => JSON.parse(line)).filter((notice) => notice.url === url);
}

function passing(options: object = {}) {
  const pull = world.github.repo().open(options);
  pull.check("test", "SUCCESS");
  return pull;
}

describe("/merge-ready watch-ui", () => {
  it.each([
    ["watch-ui stop", "not running"],
    ["watch-ui start", 'Unexpected "start"'],
    ["watch-ui stop now", 'Unexpected "now"'],
    ["watch-ui add --all", "Unknown option '--all'"],
  ])("answers `%s` and starts nothing", async (words, answer) => {
    expect(await pi.type(`/merge-ready ${words}`)).toContain(answer);
    expect(findSupervisor(world.machine.agentDir)).toBeUndefined();
  });

  it("is refused, and leaves no process, when a child could not use the model", async () => {
    const provider = JSON.stringify({ ...world.model.provider, models: undefined });
    const model = `{ id: "own", name: "own", reasoning: false, input: ["text"], contextWindow: 9999, maxTokens: 99, cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 } }`;
    const code = `export default (pi) => pi.registerProvider("local", { ...${provider}, models: [${model}] });`;
    const other = await world.machine.pi({
      args: ["-e", world.machine.write("local.ts", code), "--model", "local/own"],
    });
    expect(await other.type("/merge-ready watch-ui")).toContain("cannot use local/own");
    await other.stop();
    expect(findSupervisor(world.machine.agentDir)).toBeUndefined();
    await until(() => !processesWith(world.machine.agentDir).length);
  });

  it("reports the URL, opens it with no token on a command line, and is then reused", async () => {
    const report = await pi.type("/merge-ready watch-ui");
    const { running, token } = Ui.of(world.machine);
    expect(report).toContain(`Watch UI: ${running.url}`);
    const opened = (await until(() => world.machine.read("opened.log"))).trim();
    expect(opened).not.toContain(token);
    const follow = async () => (await fetch(opened, { redirect: "manual" })).headers.get("location");
    expect([await follow(), await follow()]).toEqual([`/#token=${token}`, "/"]);
    expect(await pi.type("/merge-ready watch-ui")).toContain(running.url);
    expect(Ui.of(world.machine).running.pid).toBe(running.pid);
  });

  it("repairs with the launching Pi's model, thinking level and environment, and stores no secret", async () => {
    const pull = await world.project();
    world.model.script = turn(bash(`env > "$HOME/env.txt"; ${FIX}`), say("Fixed."));
    const report = await pi.type(`/merge-ready watch-ui add ${pull.url} 64 ${pull.url.toUpperCase()}/files#top`);
    expect(report).toMatch(/Added 1 PR, 1 already watched, 1 refused\.\n"64" is not a pull request URL/);
    const ui = Ui.of(world.machine);
    await ui.sees(pull, "ready");
    expect(pull.read("value.txt")?.trim()).toBe("ok");
    expect(world.model.turns).toMatchObject([{ model: "large", effort: "high" }]);
    const env = world.machine.read("env.txt");
    expect(env).toContain(`DEPLOY_KEY=${SECRET}`);
    expect(env).not.toMatch(/MERGE_READY_STRAY|NODE_ENV|__NEXT/);
    expect(await until(() => noticesOf(pull.url)[0])).toMatchObject({ event: "ready", number: 1, title: "Change 1" });

    const state = join(world.machine.agentDir, "merge-ready");
    const files = readdirSync(state, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
    const holders = (secret: string) =>
      files.filter((file) => readFileSync(join(file.parentPath, file.name)).includes(secret)).map(({ name }) => name);
    expect([SECRET, API_KEY, world.github.token(), ui.token].map(holders)).toEqual([[], [], [], ["address.json"]]);
    expect(statSync(join(state, "supervisor/address.json")).mode & 0o777).toBe(0o600);
    expect(execFileSync("ps", ["-Aww", "-o", "args="], { encoding: "utf8" })).not.toContain(ui.token);
    world.reset();
  });

  it("tells once of each change, and counts in the footer what needs the user", async () => {
    const pull = passing({ draft: true, title: '$(touch "$HOME/ran")' });
    await pi.type(`/merge-ready watch-ui add ${pull.url}`);
    await pi.shown("1 needs you", "setStatus");
    const ui = Ui.of(world.machine);
    const { readAt = 0 } = await ui.sees(pull, "needs_you");
    await ui.refresh(pull);
    await ui.sees(pull, (row) => Number(row.readAt) > readAt);
    pull.draft = false;
    await ui.refresh(pull);
    await until(() => noticesOf(pull.url).some(({ event }) => event === "ready"));
    expect(noticesOf(pull.url).map(({ event }) => event)).toEqual(["needs_you", "ready"]);
    expect(readdirSync(world.machine.home)).not.toContain("ran");
    await until(() => !pi.status.includes("Watches"));
  });

  it("takes a PR from an agent, with no option, no token, and none that the user stopped", async () => {
    const pull = passing();
    const ui = Ui.of(world.machine);
    expect((await pi.tool("merge_ready_watch", { url: pull.url, merge: true })).isError).toBe(true);
    expect((await pi.tool("merge_ready_watch", { url: `${pull.repo.url}/pull/99` })).text).toContain("Not watched");
    const result = await pi.tool("merge_ready_watch", { url: pull.url });
    expect((await pi.tool("merge_ready_list", {})).text).toContain(pull.url);
    expect(result.text).toContain("is now watched");
    expect(JSON.stringify(result)).not.toContain(ui.token);
    expect((await ui.sees(pull, "ready")).options).toEqual({ reviews: false, merge: false });
    await ui.api.watches.stop.mutate({ ids: [idOf(pull)] });
    expect((await pi.tool("merge_ready_watch", { url: pull.url })).text).toContain("was stopped by the user");
    expect((await ui.row(pull))?.group).toBe("stopped");
  });

  it("gives a Pi that an agent started neither the options nor the token", async () => {
    const [pull, env] = [passing(), { MERGE_READY_PI: "1" }];
    const ui = Ui.of(world.machine);
    const refused = await world.machine.print(`/merge-ready watch-ui add ${pull.url} --merge`, { env });
    expect(refused.stderr).toContain("Only a person");
    expect(await ui.row(pull)).toBeUndefined();
    const { stdout } = await world.machine.print(`/merge-ready watch-ui add ${pull.url}`, { env });
    expect(stdout).toContain("Added 1 PR");
    expect(stdout).not.toContain(ui.token);
  });

  it("adds my PRs, follows new ones across a restart, and leaves out what I removed", async () => {
    const [mine, removed, theirs] = [passing(), passing(), passing({ author: "teammate" })];
    expect(await pi.type("/merge-ready watch-ui add --mine")).toContain("Added 2 PRs");
    await Ui.of(world.machine).api.watches.remove.mutate({ ids: [idOf(removed)] });
    expect(await pi.type("/merge-ready watch-ui add --mine --follow")).toContain("Added 0 PRs");
    const live = (await Ui.of(world.machine).api.watches.list.query()).rows.filter(({ group }) => group !== "stopped");

    const { token } = Ui.of(world.machine);
    expect(await pi.type("/merge-ready watch-ui stop")).toContain("Stopped");
    expect(processesWith(world.machine.agentDir)).toEqual([]);
    await pi.shown(`${live.length} stale`, "setStatus");
    const later = passing();
    await pi.type("/merge-ready watch-ui");
    const ui = Ui.of(world.machine);
    expect(ui.token).not.toBe(token);
    await ui.sees(later, "ready");
    const groups = await Promise.all([mine, removed, theirs].map(async (pull) => (await ui.row(pull))?.group));
    expect(groups).toEqual(["stale", undefined, undefined]);

    await pi.type("/merge-ready watch-ui unfollow");
    expect((await ui.header()).following).toBeUndefined();
  });

  it("keeps to a project's limit when Pi is started in a subfolder, and after the checkout moves", async () => {
    world.reset();
    const pull = await world.project({ failing: false });
    const root = await world.clone(pull);
    world.machine.write(join(root, ".pi/settings.json"), { "pi-merge-ready": { maxRepairs: 0 } });
    const inDocs = await world.machine.pi({ cwd: dirname(world.machine.write(join(root, "docs/index.md"), "")) });
    expect(await inDocs.type("/merge-ready watch-ui add")).toContain("Added 1 PR");
    await inDocs.stop();
    renameSync(root, `${root}-moved`);
    pull.push({ "value.txt": "broken\n" });
    await world.github.idle();
    const ui = Ui.of(world.machine);
    await ui.refresh(pull);
    expect((await ui.sees(pull, "needs_you")).repairs).toMatchObject({ used: 0, allowed: 0 });
    expect(world.model.turns).toEqual([]);
  });
});
