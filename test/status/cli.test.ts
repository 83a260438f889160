import { appendFileSync, cpSync, readdirSync, rmSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeEach, describe, expect, it } from "vitest";
import { ROOT, startWorld } from "../support/index.ts";
import { replay } from "./replay.ts";
import { times, verdict } from "./wire.ts";

const world = await startWorld();
const { github, machine } = world;
beforeEach(() => world.reset());
afterAll(() => world.stop());

const cli = (args: string[], options = {}, root = ROOT) =>
  machine.run("node", [join(root, "bin/merge-ready.mjs"), ...args], options);

describe("--record", () => {
  it("saves a file without the token, which replays to the same status", async () => {
    const pull = github.repo("acme/big", { rules: [{ checks: ["job 0"], strict: true }] }).open();
    times(150, (i) => pull.check(`job ${i}`, i ? "SUCCESS" : "FAILURE"));
    pull.repo.push("main");
    github.fault(() => ({ status: 502, body: `<p>authorization: token ${github.token()}</p>` }), 1);
    const file = join(machine.home, "case.json");
    const { code, stdout } = await cli(["status", pull.url, "--json", "--record", file]);
    expect(code).toBe(1);
    expect(machine.read("case.json")).not.toContain(github.token());
    expect(statSync(file).mode & 0o077).toBe(0);

    const sent = github.requests.length;
    const { status, recorded } = await replay(file);
    expect(status.openItems).toEqual(JSON.parse(stdout).openItems);
    expect(recorded).toEqual({ state: "blocked", openItems: ["branch_out_of_date", "ci_failing"] });
    expect(github.requests).toHaveLength(sent);
  });

  it("leaves a file that is not a recording alone", async () => {
    machine.write("notes.txt", "mine");
    const { code, stderr } = await cli(["status", github.repo().open().url, "--record", "notes.txt"]);
    expect([code, machine.read("notes.txt")]).toEqual([4, "mine"]);
    expect(stderr).toMatch(/not saved.*not a recording/);
  });

  // To make a wrong verdict a case, put its file in recordings/ and correct the file's `verdict`.
  const folder = join(ROOT, "test/status/recordings");
  it.each(readdirSync(folder))("gives the verdict that %s expects", async (name) => {
    const { status, recorded } = await replay(join(folder, name));
    expect(verdict(status)).toBe([recorded.state, ...recorded.openItems].join(" "));
  });
});

it("takes a PR's number inside its repository, and says why not outside one", async () => {
  const repo = github.repo("acme/numbered");
  const [, second] = [repo.open(), repo.open({ draft: true })];
  await machine.sh(machine.home, `git init -q numbered && git -C numbered remote add origin ${repo.url}.git`);
  const inside = await cli(["status", "#2"], { cwd: join(machine.home, "numbered") });
  expect([inside.code, inside.stdout.includes(second.url)]).toEqual([1, true]);
  expect(await cli(["status", "2"])).toMatchObject({
    code: 4,
    stderr: expect.stringMatching(/not in a git repository/),
  });
});

it("sends its request over the connection that it opened early", async () => {
  const before = world.proxy.connections;
  expect((await cli(["status", github.repo().open().url])).code).toBe(0);
  expect(world.proxy.connections - before).toBe(1);
});

it("runs the compiled code only while its sources are unchanged", async () => {
  const copy = join(machine.home, "copy");
  for (const part of ["bin", "cli", "core", "extension", "server", "scripts", "package.json"]) {
    cpSync(join(ROOT, part), join(copy, part), { recursive: true });
  }
  const link = () => symlinkSync(join(ROOT, "node_modules"), join(copy, "node_modules"));
  const { url } = github.repo().open();
  link();
  await machine.sh(copy, "node node_modules/jiti/lib/jiti-cli.mjs scripts/compile.ts");
  // Without its dependencies, only the compiled code can answer.
  rmSync(join(copy, "node_modules"));
  expect((await cli(["status", url], {}, copy)).stdout).toContain("Ready to merge");

  link();
  appendFileSync(join(copy, "core/readiness/render.ts"), 'console.log("edited");\n');
  expect((await cli(["status", url], {}, copy)).stdout).toMatch(/^edited\n.*Ready to merge/);
});
