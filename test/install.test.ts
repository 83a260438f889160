// Each install route, outside the checkout. npm reaches the developer's own registry; everything else is simulated.
import { execFile } from "node:child_process";
import { cpSync, existsSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeEach, describe, expect, it, onTestFinished, vi } from "vitest";
import { findProgram } from "../core/env.ts";
import { stopSupervisor } from "../core/launch/stop.ts";
import { startOf } from "../core/lock.ts";
import { shellWord } from "../core/text.ts";
import { startServe } from "./supervisor/serve.ts";
import { bash, FIX, type Machine, mergeStateStatus, ROOT, say, startWorld, turn, until } from "./support/index.ts";

vi.setConfig({ testTimeout: 900_000 });
const exec = async (program: string, args: string[], cwd = ROOT) =>
  (await promisify(execFile)(program, args, { cwd, maxBuffer: 1 << 26 })).stdout;
const world = await startWorld({ packages: [] });
const scratch = mkdtempSync(join(tmpdir(), "install routes-"));
beforeEach(() => world.reset());
afterAll(async () => {
  await world.stop();
  rmSync(scratch, { recursive: true, force: true });
});

const [packed] = JSON.parse(await exec("npm", ["pack", "--json", "--ignore-scripts", "--pack-destination", scratch]));
const tarball = join(scratch, packed.filename);

/** The project's files as they are now, in a git repository with no node_modules and no build. */
async function freshClone(name: string) {
  const dir = join(scratch, name);
  const files = (await exec("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"])).split("\0");
  for (const file of files.filter((path) => path && existsSync(join(ROOT, path)))) {
    mkdirSync(dirname(join(dir, file)), { recursive: true });
    cpSync(join(ROOT, file), join(dir, file));
  }
  await world.machine.sh(dir, "git init -q && git add -A && git commit -qm Release");
  return dir;
}

function newMachine(): Machine {
  const machine = world.newMachine({ packages: [] });
  // npm gets the developer's settings, cache and network back, and a global prefix in the scratch home.
  const own = Object.keys(machine.env).filter((name) => /^HOME$|proxy|cert|_ca/i.test(name));
  const restore = own.map((name) =>
    process.env[name] ? `export ${name}=${shellWord(process.env[name])}` : `unset ${name}`,
  );
  const prefix = `export npm_config_prefix=${shellWord(join(machine.home, "global"))} npm_config_prefer_offline=true`;
  // The package is not published, so its name stands for the tarball.
  const swap = `for arg; do shift; [ "$arg" = pi-merge-ready ] && arg=${shellWord(tarball)}; set -- "$@" "$arg"; done`;
  machine.write(
    "bin/npm",
    ["#!/bin/sh", ...restore, prefix, swap, `exec ${shellWord(findProgram("npm", process.env) ?? "npm")} "$@"\n`].join(
      "\n",
    ),
  );
  onTestFinished(async () => void (await stopSupervisor(machine.agentDir)));
  return machine;
}

/** Takes a failing PR to green from the watch UI, has the gate refuse a merge, and gives what Pi showed. */
async function repairsFromTheUi(machine: Machine) {
  const pull = await world.project();
  world.model.script = turn(bash(FIX), say("Fixed."));
  const pi = await machine.pi();
  pi.patience = 600_000;
  const url = /http:\S+/.exec(await pi.type("/merge-ready watch-ui"))?.[0] as string;
  expect(url, pi.notices.join("\n")).toBeDefined();
  const html = await (await fetch(url)).text();
  expect((await fetch(new URL(/\/_next\/static\/[^"]+\.js/.exec(html)?.[0] as string, url))).status).toBe(200);
  expect(await pi.type(`/merge-ready watch-ui add ${pull.url}`)).toContain("Added 1 PR");
  await until(() => mergeStateStatus(pull) === "CLEAN", "the repair");

  pull.thread();
  expect((await pi.bash(`gh pr merge ${pull.url} --squash`)).text).toMatch(/unresolved/i);
  expect(pull.state).toBe("OPEN");
  expect((await pi.request({ type: "get_commands" })).commands.map(({ name }) => name)).toContain(
    "skill:merge-ready-loop",
  );
  await pi.stop();
  return JSON.stringify(pi.events);
}

/** Gives the path of the globally installed command, having read a PR with it. */
async function expectCli(machine: Machine) {
  const bin = join(machine.home, "global/bin/merge-ready");
  const { code, stdout } = await machine.run(bin, ["status", world.github.repo().open({ draft: true }).url]);
  expect([code, stdout]).toEqual([1, expect.stringContaining("still a draft")]);
  return bin;
}

describe("the tarball", () => {
  it("carries the built UI, is under 5 MB, and has no install script, native code or path of this checkout", async () => {
    const paths = packed.files.map(({ path }) => path);
    expect(paths).toContain("dist/ui/stamp");
    // Compiled code whose sources are not all there would count as stale, and never run.
    const manifest = JSON.parse(await exec("tar", ["-xzOf", tarball, "package/dist/code/manifest.json"]));
    const needed = Object.values<{ file: string; sources: string[] }>(manifest).flatMap(({ file, sources }) => [
      `dist/code/${file}`,
      ...sources,
    ]);
    expect(needed.filter((path) => !paths.includes(path))).toEqual([]);
    expect(paths.filter((path) => /\.(node|so|dylib|dll|wasm)$|^(test|e2e)\//.test(path))).toEqual([]);
    expect(packed.size).toBeLessThan(5_000_000);
    const { scripts } = JSON.parse(await exec("tar", ["-xzOf", tarball, "package/package.json"]));
    expect(Object.keys(scripts).filter((name) => /install|prepare/.test(name))).toEqual([]);
    expect((await exec("tar", ["-xzOf", tarball, "package/dist"])).includes(`${ROOT}/`)).toBe(false);
  });

  it("repairs a PR when Pi installs it, with no build", async () => {
    const machine = newMachine();
    await machine.sh(machine.home, "pi install npm:pi-merge-ready");
    expect(await repairsFromTheUi(machine)).not.toContain("Building");
  });
});

it("serves from the installed tarball, and lands a PR with its counts kept after kill -9 in its repair", async () => {
  const machine = newMachine();
  await machine.sh(machine.home, `npm install -g ${shellWord(tarball)}`);
  const bin = await expectCli(machine);
  const [first, second] = [await world.project(), await world.project()];
  // Auto-merge lands them with no quiet minutes to sit out.
  const add = async (pull: typeof first) => {
    await machine.gh(machine.home, "pr", "merge", pull.url, "--auto", "--squash");
    expect((await machine.run(bin, ["ui", "add", pull.url])).stdout).toContain("Added 1 PR");
  };
  const before = await startServe(machine, { bin });
  world.model.script = turn(bash(FIX), say("Fixed."));
  await add(first);
  await until(() => first.state === "MERGED", "the first merge");

  world.model.script = turn(bash('sleep 600 & echo $! > "$HOME/pid"; wait'));
  await add(second);
  const pid = Number(await until(() => machine.read("pid")));
  await before.end("SIGKILL");
  await until(() => !startOf(pid), "the repair's end");
  world.model.script = turn(bash(FIX), say("Fixed."));
  const after = await startServe(machine, { bin });
  await until(() => second.state === "MERGED", "the second merge");
  expect((await after.ui.row(second))?.repairs.used).toBe(2);
  expect(after.ui.running.url).toBe(before.ui.running.url);
  expect(await after.end("SIGTERM")).toBe(0);
});

describe("a git URL", () => {
  it("builds its UI at first use and again after an update, and a failed build leaves the rest working", async () => {
    const [machine, source] = [newMachine(), await freshClone("git source")];
    const address = "https://git.example.com/acme/pi-merge-ready";
    await machine.git(machine.home, "config", "--global", `url.${source}.insteadOf`, address);
    await machine.sh(machine.home, `pi install ${address}`);
    const clone = join(machine.agentDir, "git/git.example.com/acme/pi-merge-ready");
    expect(["zod", "next"].map((name) => existsSync(join(clone, "node_modules", name)))).toEqual([true, false]);
    expect(await repairsFromTheUi(machine)).toContain("Building the watch UI");
    await machine.sh(machine.home, `npm install -g ${shellWord(clone)}`);
    await expectCli(machine);

    await machine.sh(source, "echo >> app/layout.tsx && git commit -qam Update");
    await machine.git(clone, "pull", "-q");
    machine.write("bin/npm", "#!/bin/sh\necho 'npm error code ENOSPC' >&2; exit 1\n");
    const pi = await machine.pi();
    expect(await pi.type("/merge-ready watch-ui")).toMatch(/could not be built.*ENOSPC/s);
    expect(await pi.type(`/merge-ready --url ${world.github.repo().open().url}`)).toContain("Ready to merge");
  });
});

describe("a local folder", () => {
  it("lets Pi start without npm install and says so once, then works after it", async () => {
    const [machine, folder] = [newMachine(), await freshClone("my folder")];
    await machine.sh(machine.home, `pi install ${shellWord(folder)}`);
    const cwd = await world.clone(await world.project(), machine);
    const pi = await machine.pi({ cwd });
    await pi.shown("npm install", "notify");
    expect((await pi.bash("echo still works")).text).toContain("still works");
    expect(pi.notices).toEqual([expect.stringContaining(folder)]);
    expect(await pi.type("/merge-ready")).toContain("npm install");
    await pi.stop();

    await machine.sh(folder, "npm install --omit=dev --legacy-peer-deps");
    // Its page is built as a git install's is.
    const next = await machine.pi({ cwd });
    expect(await next.type("/merge-ready")).toMatch(/checks are failing/i);
  });
});
