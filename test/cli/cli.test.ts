import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeEach, describe, expect, it } from "vitest";
import { COMMANDS } from "../../cli/usage.ts";
import { stopSupervisor } from "../../core/launch/stop.ts";
import { Ui } from "../supervisor/support.ts";
import { ROOT, startWorld } from "../support/index.ts";
import type { RunOptions } from "../support/machine.ts";

const world = await startWorld();
const { github, machine } = world;
const BIN = join(ROOT, "bin/merge-ready.mjs");
const cli = (args: string[], options?: RunOptions) => machine.run(process.execPath, [BIN, ...args], options);
const reads = () => github.requests.filter(({ kind }) => kind === "graphql");

function open(check = "SUCCESS") {
  const pull = github.repo(undefined, { rules: [{ checks: ["test"] }] }).open();
  pull.check("test", check);
  return pull;
}

const held = await world.project({ failing: false });
held.thread("nit: rename it");
const cwd = await world.clone(held);

beforeEach(() => world.reset());
afterAll(async () => {
  await stopSupervisor(machine.agentDir);
  await world.stop();
});

it("prints its version, and the help that the manual gives", async () => {
  const { version } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  expect(await machine.run(BIN, ["--version"])).toEqual({ code: 0, stdout: `${version}\n`, stderr: "" });
  const [{ stdout }, manual] = [await cli(["--help"]), readFileSync(join(ROOT, "docs/cli.md"), "utf8")];
  for (const { usage } of Object.values(COMMANDS)) for (const text of [stdout, manual]) expect(text).toContain(usage);
});

it.each([
  ["nonesuch", 4, 'Unknown command "nonesuch"'],
  ["status --fast", 4, "Unknown option '--fast'"],
  ["status 64", 4, "not in a git repository. Pass a pull request URL"],
  ["status main", 4, "full URL"],
  ["wait --timeout soon", 4, "--timeout takes"],
  ["ui start", 4, 'Unexpected "start"'],
  ["gate https://github.com/acme", 1, "not a pull request URL"],
])("refuses `%s` with no request", async (line, code, text) => {
  expect(await cli(line.split(" "))).toEqual({ code, stdout: "", stderr: expect.stringContaining(text) });
  expect(github.requests).toEqual([]);
});

describe("status", () => {
  it.each([
    ["SUCCESS", "ready", 0],
    ["FAILURE", "blocked", 1],
    ["IN_PROGRESS", "pending", 2],
  ])("with a check at %s is %s", async (check, state, code) => {
    const result = await cli(["status", open(check).url, "--json"]);
    expect([result.code, JSON.parse(result.stdout).state, reads().length]).toEqual([code, state, 1]);
  });

  it("reads the current branch, and writes plain text to a pipe", async () => {
    const { code, stdout } = await cli(["status"], { cwd });
    expect([code, stdout.includes("\x1b")]).toEqual([0, false]);
    expect(stdout).toContain(`current branch ${held.branch}`);
  });

  it.each([
    [{}, true],
    [{ NO_COLOR: "1" }, false],
  ])("on a terminal with %j has colour: %s", async (env, hasColour) => {
    const terminal = machine.write(
      "tty.cjs",
      "Object.assign(process.stdout, { isTTY: true, getColorDepth: () => 8 });",
    );
    const args = ["--require", terminal, BIN, "status", open().url];
    const { stdout } = await machine.run(process.execPath, args, { env: { TERM: "xterm", ...env } });
    expect(stdout.includes("\x1b[32m")).toBe(hasColour);
  });

  it("is unknown outside a repository", async () => {
    expect(await cli(["status"])).toMatchObject({
      code: 3,
      stdout: expect.stringContaining("not in a git repository"),
    });
  });
});

describe("wait", () => {
  it("returns when the checks end", async () => {
    const pull = open("IN_PROGRESS");
    github.fault(() => void (reads().length > 1 && pull.check("test", "FAILURE")));
    expect(await cli(["wait", pull.url])).toMatchObject({ code: 1, stderr: expect.stringContaining("Waiting") });
  });

  it("exits as pending at its timeout", async () => {
    const result = await cli(["wait", open("IN_PROGRESS").url, "--timeout", "1s"]);
    expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining("Timed out after 1s") });
  });

  it("does not wait for what will not pass", async () => {
    expect((await cli(["wait", "https://github.com/no/such/pull/1"])).code).toBe(3);
  });
});

it("gate exits 0 only when it has read that every thread is resolved", async () => {
  expect(await cli(["gate"], { cwd })).toMatchObject({ code: 1, stderr: expect.stringContaining("rename it") });
  const pull = open();
  expect((await cli(["gate", pull.url])).code).toBe(0);
  github.failField("PullRequest.reviewThreads");
  expect(await cli(["gate", pull.url])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("could not be checked"),
  });
});

describe("hook", () => {
  const clear = open();
  const hook = (tool_name: string, tool_input: object) =>
    cli(["hook"], { input: JSON.stringify({ tool_name, tool_input, cwd }) });

  it.each([
    ["gh pr merge --squash 2>&1", "rename it"],
    [`GH_REPO=${held.repo.fullName} gh api -X PUT 'repos/{owner}/{repo}/pulls/1/merge'`, "rename it"],
    ["git push origin HEAD:main", "rename it"],
    [`git checkout -B main ${held.branch} && git push origin main`, "rename it"],
    [`git remote add up ${held.repo.url} && git push up HEAD:main`, "rename it"],
    ["gh api -X PUT repos/$REPO/pulls/1/merge", "a command of its own"],
    ["gh pr merge 99", "could not be checked"],
    [`sleep 60 && gh pr merge ${clear.url}`, "a command of its own"],
  ])("blocks `%s`", async (command, text) => {
    const { code, stderr } = await hook("Bash", { command });
    expect([code, stderr]).toEqual([2, expect.stringContaining(text)]);
    expect(stderr).not.toContain("merge_ready_threads");
  });

  it("lets a merge through when its threads are resolved", async () => {
    expect(await hook("Bash", { command: `gh pr merge ${clear.url} -s` })).toEqual({ code: 0, stdout: "", stderr: "" });
  });

  it("makes no request for other calls", async () => {
    const command = "git commit -m 'gh pr merge' && git push";
    expect([(await hook("Bash", { command })).code, (await hook("Read", { file_path: "x" })).code]).toEqual([0, 0]);
    expect(github.requests).toEqual([]);
  });

  it.each([
    "git tag v1 && git push origin origin/main:main v1",
    "git checkout main && git commit -am Docs && git push",
    "git switch -c docs origin/main && git commit -am Docs && git push origin HEAD:main",
    `git remote add up ${held.repo.url} && git push up origin/main:main`,
  ])("lets through a push of no PR, with names that are yet to be made: %s", async (command) => {
    expect(await hook("Bash", { command })).toMatchObject({ code: 0, stderr: "" });
  });

  it("blocks nothing when mergeGate is off", async () => {
    const off = world.newMachine({ settings: { mergeGate: false } });
    const input = JSON.stringify({ tool_name: "mcp", tool_input: { tool: "merge_pull_request", args: "{" } });
    expect([(await cli(["hook"], { input })).code, (await off.run(BIN, ["hook"], { input })).code]).toEqual([2, 0]);
  });

  it("blocks an MCP merge, and input that it cannot read", async () => {
    const merge = await hook("mcp__github__merge_pull_request", {
      owner: held.repo.owner,
      repo: held.repo.name,
      pullNumber: 1,
    });
    expect([merge.code, (await cli(["hook"], { input: "{" })).code]).toEqual([2, 2]);
  });
});

describe("doctor", () => {
  it("passes on a machine that is set up", async () => {
    const { code, stdout } = await cli(["doctor"]);
    expect(stdout).toMatch(
      /✓ git.*✓ gh.*✓ login: me on github.com.*✓ scopes.*✓ pi.*✓ package.*✓ model: scripted\/small/s,
    );
    expect([code, stdout.includes(github.token())]).toEqual([0, false]);
  });

  it("gives the fix for a missing scope, model and package", async () => {
    const other = world.newMachine({ packages: [], settings: { maxRepairs: -1 } });
    other.write(".pi/agent/models.json", { providers: {} });
    const body = JSON.stringify({ login: "me" });
    const headers = { "x-oauth-scopes": "gist", "content-type": "application/json" };
    github.fault(({ path }) => path === "/user" && { status: 200, body, headers });
    const { code, stdout } = await other.run(BIN, ["doctor"]);
    expect([code, stdout]).toEqual([
      1,
      expect.stringMatching(/gh auth refresh -h github.com -s repo.*pi install.*\/login.*maxRepairs/s),
    ]);
  });

  it("gives the fix for missing programs", async () => {
    const { code, stdout } = await cli(["doctor"], { env: { PATH: join(machine.home, "empty") } });
    expect([code, stdout]).toEqual([
      1,
      expect.stringMatching(/git-scm.com.*cli.github.com.*gh auth login.*npm install -g/s),
    ]);
  });
});

it("ui starts a supervisor with the pi on the PATH, adds to it, stops it, and keeps its token from an agent", async () => {
  const started = await cli(["ui"]);
  const { url, api } = Ui.of(machine).running;
  expect(started).toEqual({ code: 0, stdout: `${url}\n`, stderr: expect.stringContaining("scripted/small") });
  const byAgent = { env: { MERGE_READY_PI: "1" } };
  expect((await cli(["ui"], byAgent)).stdout).not.toContain("token");
  expect((await cli(["ui", "add", open().url, "--merge"], byAgent)).stderr).toContain("Only a person");
  expect(await cli(["ui", "add"], { cwd })).toMatchObject({ code: 0, stdout: "Added 1 PR.\n" });
  expect(await cli(["ui", "add", open("IN_PROGRESS").url, "64", "--merge"])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("1 refused"),
  });
  expect((await api.watches.list.query()).rows.map(({ options }) => options.merge).sort()).toEqual([false, true]);
  expect((await cli(["ui", "stop"])).stdout).toContain("Stopped");
  expect((await cli(["ui", "stop"])).stdout).toContain("not running");
});
