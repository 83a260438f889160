// The terminal's view of the supervisor, and its controls: `list`, `report`, `stop`, `restart`, `allow`, `ask`, `ui add`.
import { join } from "node:path";
import { afterAll, beforeEach, expect, it } from "vitest";
import { rememberFlake } from "../../core/checks/flakes.ts";
import { findSupervisor } from "../../core/launch/client.ts";
import { stopSupervisor } from "../../core/launch/stop.ts";
import { parsePrUrl } from "../../core/pr.ts";
import { complete, wordsOf } from "../../extension/usage.ts";
import { pathsOf, Ui } from "../supervisor/support.ts";
import { bash, FIX, ROOT, say, startWorld, turn, until } from "../support/index.ts";
import type { RunOptions } from "../support/machine.ts";

const world = await startWorld();
const { github, model, machine } = world;
const AGENT = { env: { MERGE_READY_PI: "1" } };
const TEXT = `Use  "two  spaces" --help\n—keep 'it' $HOME`;
const cli = (args: string[], options?: RunOptions) =>
  machine.run(process.execPath, [join(ROOT, "bin/merge-ready.mjs"), ...args], options);
const json = async (args: string[], options?: RunOptions) =>
  JSON.parse((await cli([...args, "--json"], options)).stdout);

function green(name?: string, options: object = {}) {
  const pull = github.repo(name).open(options);
  pull.check("test", "SUCCESS");
  return pull;
}

beforeEach(() => world.reset());
afterAll(async () => {
  await stopSupervisor(machine.agentDir);
  await world.stop();
});

const PR = "https://github.com/acme/app/pull/7";
it.each([
  ["list now", {}, 'Unexpected "now"'],
  ["report --since 12", {}, "--since takes"],
  ["report --since 2020-02-30", {}, "--since takes"],
  [`ask ${PR}`, {}, "say what its agent is to do"],
  [`ask ${PR} hello`, {}, "acme/app#7 is not watched"],
  [`allow ${PR} --head abc`, {}, "7 or more digits"],
  ["ui add --include acme", {}, "go with --mine"],
  ["ui add --mine --include=", {}, "Name an owner"],
  ["ui add --mine --exclude a/b/c", {}, "Name an owner"],
  ...["stop", "restart", "allow", "ask"].map((name): [string, object, string] => [
    `${name} ${PR}`,
    AGENT,
    "Only a person",
  ]),
])("refuses `%s` with %j, and starts nothing", async (line, options, text) => {
  expect(await cli(line.split(" "), options)).toEqual({ code: 4, stdout: "", stderr: expect.stringContaining(text) });
  expect([findSupervisor(machine.agentDir), github.requests]).toEqual([undefined, []]);
});

it("keeps the text of an ask in Pi as it was typed", () => {
  expect(wordsOf(` watch-ui  ask "${PR}" ${TEXT}`)).toEqual(["watch-ui", "ask", PR, TEXT]);
  expect(complete(`watch-ui ask ${PR} please st`)).toBeNull();
});

it("adds and follows within a scope, and changes nothing in a dry run", async () => {
  const [inside, excluded] = [green("work/api", { draft: true }), green("work/legacy"), green("hobby/game")];
  const scope = ["--include", "Work", "--exclude", excluded.repo.fullName];
  const dry = await cli(["ui", "add", "--follow", "--merge", "--dry-run", ...scope]);
  expect(dry.stdout).toMatch(new RegExp(`^A dry run of 1 PR.*\n${inside.url}\n  Would .*draft`));
  const ui = Ui.of(machine);
  expect([await json(["list"]), (await ui.header()).following, github.actions]).toEqual([[], undefined, []]);

  expect((await cli(["ui", "add", "--follow", ...scope])).stdout).toContain("Added 1 PR");
  expect((await ui.header()).following?.scope).toEqual({ include: ["Work"], exclude: ["work/legacy"] });
  await ui.sees(inside, "needs_you");
  expect((await cli(["list"], AGENT)).stdout).toMatch(
    new RegExp(`^Needs you \\(1\\)\n.*\n.*draft.*\n +${inside.url}\n$`),
  );

  await stopSupervisor(machine.agentDir);
  expect(await json(["list"])).toMatchObject([{ url: inside.url, group: "stale" }]);
  expect((await cli(["ui", "add", inside.url, "--dry-run"])).stderr).toContain("would go on following");
  expect((await cli(["stop", inside.url])).stderr).toContain("not running");
  await cli(["ui", "unfollow"]);
  expect((await cli(["restart", inside.url])).stdout).toBe("Watching work/api#1.\n");
  expect(await cli(["stop", inside.url, excluded.url])).toEqual({
    code: 4,
    stdout: "Stopped watching work/api#1.\n",
    stderr: expect.stringContaining("work/legacy#1 is not watched"),
  });
  expect(await json(["list"])).toMatchObject([{ group: "stopped" }]);
});

it("allows a head, says in Pi that the branch is being repaired, passes on what is asked, and reports it once", async () => {
  const pull = await world.project({ author: "stranger", fork: true });
  const cwd = await world.clone(pull);
  const ui = await Ui.launch(machine);
  await ui.add(pull);
  await ui.sees(pull, "needs_you");
  const pi = await machine.pi({ cwd });
  expect(await pi.type("/merge-ready")).not.toContain("repairing");
  expect((await cli(["allow", pull.url, "--head", "0000000"])).stderr).toContain("Look at the new commits");
  model.script = turn(bash(`until [ -e "$HOME/go" ]; do sleep 0.1; done; ${FIX}`), say("Fixed the value."));
  expect((await cli(["allow", "1", "--head", pull.headOid], { cwd })).stdout).toContain("Allowed");
  await until(() => pi.status.includes("repairing this branch"), "the status bar");
  expect(await pi.type("/merge-ready")).toContain("repairing this branch");
  expect(await pi.type("/merge-ready list")).toMatch(/Agent working \(1\)/);
  machine.write("go", "");
  await ui.sees(pull, "ready");
  await until(() => !pi.status.includes("repairing"), "the status bar to clear");
  expect((await cli(["allow", pull.url])).stderr).toContain("Nothing of");

  rememberFlake(
    machine.agentDir,
    parsePrUrl(pull.url),
    { name: "e2e", errors: ["Timed out"], tests: ["logs in"] },
    { reruns: 1, turns: 0, dollars: 0 },
  );
  expect((await cli(["flakes"])).stdout).toContain("logs in (e2e)");
  expect(await json(["report"], AGENT)).toMatchObject({ repairs: [{ url: pull.url, state: "confirmed" }] });
  expect((await cli(["report"])).stdout).toMatch(/1 repair.*Fixed the value.*Flaky tests/s);
  expect([(await json(["report"])).repairs, (await json(["report", "--since", "1h"])).repairs.length]).toEqual([[], 1]);

  model.script = turn(say("Noted."));
  for (const ask of [
    () => pi.type(`/merge-ready watch-ui ask ${pull.url} ${TEXT}`),
    () => cli(["ask", pull.url, TEXT]),
  ]) {
    const before = model.turns.length;
    expect(JSON.stringify(await ask())).toContain("Passed on");
    expect((await until(() => model.turns[before])).prompt).toContain(TEXT);
    await ui.sees(pull, ({ group }) => group !== "working");
  }

  machine.write(pathsOf(machine, green()).record, "{");
  expect(await cli(["list"])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(pull.url),
    stderr: expect.stringContaining("damaged"),
  });
});
