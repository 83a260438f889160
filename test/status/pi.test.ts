import { delimiter, join } from "node:path";
import { afterAll, beforeEach, describe, expect, it } from "vitest";
import { complete } from "../../extension/usage.ts";
import { startWorld, until } from "../support/index.ts";

const world = await startWorld();
const { github, machine } = world;
const pull = await world.project({ title: "Add a feature" });
const cwd = await world.clone(pull);
const pi = await machine.pi({ cwd });
const barShows = (text: string) => until(() => pi.status === text, `the bar to show "${text}"`, 15_000);
beforeEach(() => world.reset());
afterAll(() => world.stop());

describe("/merge-ready", () => {
  it("reports a blocked PR, and not as an error", async () => {
    const lines = (await pi.type("/merge-ready")).split("\n");
    expect(lines).toEqual([
      "❌ Required checks are failing",
      `Target: current branch ${pull.branch} (${pull.repo.fullName})`,
      "PR: #1 — Add a feature",
      "State: blocked",
      "Open items:",
      "- Required checks are failing",
      expect.stringMatching(/^ {2}- test https:.*\/job\/\d+$/),
    ]);
    expect((await pi.event(({ method }) => method === "notify")).notifyType).toBe("info");
  });

  it("prints JSON under pi -p", async () => {
    const { code, stdout } = await machine.print(`/merge-ready --url "${pull.url}/files" --json`);
    expect([code, JSON.parse(stdout)]).toMatchObject([0, { state: "blocked", target: { mode: "url", url: pull.url } }]);
  });

  it.each([
    ["--url 64", /not a pull request URL/],
    ["--url", /argument missing/],
    ["--jsn", /Unknown option '--jsn'.*\/merge-ready \[--url URL\]/s],
    ["wacth", /Unexpected "wacth".*\/merge-ready watch/s],
    ["watch --interval 2", /5 to 3600/],
    ["watch --interval soon", /5 to 3600/],
    ["watch --allow main", /SHA/],
    ["watch stop", /No watch is running/],
    ["--help", /watch-ui/],
  ])("answers `%s` with one message", async (args, message) => {
    const before = pi.notices.length;
    expect(await pi.type(`/merge-ready ${args}`)).toMatch(message);
    expect(pi.notices.length - before).toBe(1);
  });

  it("keeps --merge from a Pi that an agent started", async () => {
    const { text } = await pi.bash(`pi -p "/merge-ready watch --merge"`);
    expect(text).toMatch(/Only a person/);
  });

  it.each([
    ["", ["watch", "watch-ui", "merge", "list", "--url", "--json"]],
    ["wat", ["watch", "watch-ui"]],
    ["watch --in", ["watch --interval"]],
    ["watch", undefined],
    ["watch stop", undefined],
    ["--json", undefined],
  ])("completes %j", async (typed, values) => {
    expect((await complete(typed))?.map(({ value }) => value).sort()).toEqual(values?.toSorted());
  });
});

describe("the tool and the skill", () => {
  it("are found by Pi", async () => {
    const { commands } = await pi.request({ type: "get_commands" });
    expect(commands.map(({ name }) => name)).toContain("skill:merge-ready-loop");
    expect(JSON.parse((await pi.tool("merge_ready_status")).text)).toMatchObject({
      state: "blocked",
      target: { mode: "current_branch", owner: "acme", repo: pull.repo.name, branch: pull.branch },
      pr: { lifecycle: "open", number: 1, url: pull.url, headRefName: pull.branch, baseRefName: "main" },
      openItems: [{ id: "ci_failing", details: [{ label: "test", status: "failing" }] }],
    });
  });

  it.each([{ url: "acme/app#1" }, { number: 1 }])("refuses %o", async (args) => {
    expect((await pi.tool("merge_ready_status", args)).isError).toBe(true);
  });
});

describe("the status bar", () => {
  it("follows the current branch, and no URL", async () => {
    await barShows("❌ Checks failing");
    await pi.type(`/merge-ready --url ${github.repo().open().url}`);
    expect(pi.status).toBe("❌ Checks failing");
    await machine.git(cwd, "switch", "-q", "main");
    await barShows("❔ No PR");
    await machine.git(cwd, "switch", "-q", pull.branch);
    await barShows("❌ Checks failing");
  });

  it("refreshes after a gh pr command, and after a push made outside Pi", async () => {
    pull.draft = true;
    await pi.bash("gh pr view --json number");
    await barShows("📝 Draft");
    pull.draft = false;
    await machine.sh(cwd, "git commit -q --allow-empty -m More && git push -q");
    await until(() => /Checks/.test(pi.status), "the bar to follow the push", 15_000);
  });

  it("follows a branch switch where git is slow", async () => {
    const [clone, slow] = [await world.clone(pull), join(machine.home, "slow")];
    await machine.sh(
      machine.home,
      `mkdir slow; printf '#!/bin/sh\\nsleep 1\\nexec "%s" "$@"\\n' "$(command -v git)" > slow/git; chmod +x slow/git`,
    );
    const other = await machine.pi({ cwd: clone, env: { PATH: `${slow}${delimiter}${machine.env.PATH}` } });
    await until(() => /Checks/.test(other.status), "the bar to appear", 30_000);
    await machine.git(clone, "switch", "-q", "main");
    await until(() => other.status === "❔ No PR", "the bar to follow the switch", 30_000);
    await other.stop();
  });

  it("stays out of the way outside a GitHub checkout", async () => {
    const other = await machine.pi();
    expect(await other.type("/merge-ready")).toMatch(/not in a git repository/);
    await other.bash("sleep 1");
    expect([other.status, other.notices.length]).toEqual(["", 1]);
    await other.stop();
  });
});

it("names a broken setting once, and a missing login, without harming Pi", async () => {
  const other = await world.newMachine({ hosts: [], settings: { maxRepairs: "many" } }).pi();
  const text = await other.type(`/merge-ready --url ${pull.url}`);
  expect(text).toMatch(/settings\.json: "pi-merge-ready\.maxRepairs" cannot be used.*gh auth login/s);
  expect(await other.type(`/merge-ready --url ${pull.url}`)).not.toMatch(/maxRepairs/);
});
