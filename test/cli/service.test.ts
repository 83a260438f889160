// No real unit is installed or started: the home is a scratch one, and systemctl, loginctl and launchctl are stand-ins.
import { existsSync, mkdirSync, symlinkSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { parse } from "plist";
import { afterAll, describe, expect, it } from "vitest";
import { Service } from "../../core/launch/service.ts";
import { API_KEY, type Machine, ROOT, startWorld } from "../support/index.ts";

const world = await startWorld();
afterAll(() => world.stop());

const BIN = join(ROOT, "bin/merge-ready.mjs");
const UNIT = ".config/systemd/user/merge-ready.service";
const ODD_FOLDER = '/opt/50% "off" & <more>/$HOME\\bin';
const SECRETS = { GH_TOKEN: "ghp_s3cret", ANTHROPIC_API_KEY: "sk-s3cret", http_proxy: "http://me:s3cret@127.0.0.1:9" };
const cli = (machine: Machine, line: string, env = {}) =>
  machine.run(process.execPath, [BIN, ...line.split(" ")], { env });
const oddEnv = (machine: Machine) => ({ ...machine.env, ...SECRETS, PATH: `${machine.env.PATH}:${ODD_FOLDER}:.` });

describe.runIf(process.platform === "linux")("with systemd", () => {
  it("installs a unit that systemd accepts, with no secret, and removes it", async () => {
    const machine = world.newMachine();
    expect(await cli(machine, "service status")).toMatchObject({ code: 1, stdout: "The service is not installed.\n" });
    const installed = await cli(machine, "service install --port 7391", oddEnv(machine));
    expect(installed).toMatchObject({ code: 0, stdout: expect.stringContaining("loginctl enable-linger") });
    const unit = machine.read(UNIT);
    expect(unit).toMatch(/^ExecStart="\/.*node" "\/.*merge-ready.mjs" "serve" "--port" "7391"$/m);
    expect(unit).toContain('/opt/50%% \\"off\\" & <more>/$HOME\\\\bin');
    expect(unit).toContain("Restart=on-failure");
    expect(unit).not.toMatch(/s3cret|:\.[:"]/);
    // It only warns of a line that it cannot read.
    const verified = await machine.run("systemd-analyze", ["verify", "--man=no", join(machine.home, UNIT)]);
    expect([verified.code, verified.stderr]).toEqual([0, expect.not.stringContaining("merge-ready")]);
    expect(machine.read("services.log")).toMatch(
      /--user daemon-reload\n.*--user enable merge.*\n.*--user restart merge/,
    );

    machine.write("services.sh", "echo Linger=yes");
    const status = await cli(machine, "service status");
    expect(status).toMatchObject({ code: 1, stdout: expect.stringMatching(/not running.*journalctl[^\n]*\n$/s) });
    expect((await cli(machine, "service uninstall")).code).toBe(0);
    expect([machine.read(UNIT), machine.read("services.log")]).toEqual(["", expect.stringContaining("disable --now")]);
  });

  it.each([
    ["missing", "", /no systemd.*merge-ready serve/],
    ["out of reach", "echo 'Failed to connect to bus' >&2; exit 1", /connect to bus.*merge-ready serve/],
  ])("says once that systemd is %s, and writes nothing", async (_name, script, message) => {
    const machine = world.newMachine();
    machine.write("services.sh", script);
    const { code, stdout, stderr } = await cli(machine, "service install", script ? {} : { PATH: machine.home });
    expect([code, stdout, stderr.trim().split("\n")]).toEqual([4, "", [expect.stringMatching(message)]]);
    expect(machine.read(UNIT)).toBe("");
  });

  it("has doctor name what an installed service lacks, though the shell has it", async () => {
    const machine = world.newMachine({ hosts: [] });
    machine.write(".pi/agent/models.json", { providers: {} });
    machine.write(".pi/agent/settings.json", { packages: [ROOT] });
    const env = { GH_TOKEN: world.github.token(), ANTHROPIC_API_KEY: API_KEY };
    await cli(machine, "service install", env);
    const { code, stdout } = await cli(machine, "doctor", env);
    expect(stdout).toMatch(
      /✓ login.*✓ model.*✗ service: It has no login.*✗ service: It has no model.*not running.*enable-linger/s,
    );
    expect(code).toBe(1);
  });
});

it("installs a launchd agent that parses as a plist, with no secret, and removes it", async () => {
  const machine = world.newMachine();
  const service = new Service(oddEnv(machine), "darwin");
  await service.install();
  const text = machine.read("Library/LaunchAgents/pi-merge-ready.plist");
  const agent = parse(text) as { ProgramArguments: string[]; EnvironmentVariables: { PATH: string } };
  expect(agent).toMatchObject({ Label: "pi-merge-ready", RunAtLoad: true, KeepAlive: { SuccessfulExit: false } });
  const [node, ...rest] = agent.ProgramArguments;
  expect([isAbsolute(node), existsSync(node), rest]).toEqual([true, true, [BIN, "serve"]]);
  expect(agent.EnvironmentVariables.PATH.split(":")).toContain(ODD_FOLDER);
  expect(text).not.toContain("s3cret");
  expect(machine.read("services.log")).toMatch(/launchctl bootstrap gui\/\d+ \/.*\.plist\n$/);
  await service.uninstall();
  expect([service.isInstalled, machine.read("services.log")]).toEqual([false, expect.stringMatching(/bootout.*\n$/)]);
});

it("keeps the folder behind a link on the PATH, which may not outlast a reboot", async () => {
  const machine = world.newMachine();
  const [real, link] = [join(machine.home, "versions/22"), join(machine.home, "this-shell")];
  mkdirSync(real, { recursive: true });
  symlinkSync(real, link);
  await new Service({ ...machine.env, PATH: `${machine.bin}:${link}` }, "linux").install();
  expect(machine.read(UNIT)).toContain(`${link}:${real}"`);
});

it.each([
  ["service", {}, "Say install, uninstall or status"],
  ["service start", {}, 'Unexpected "start"'],
  ["service status --port 1", {}, 'Unexpected "--port"'],
  ["serve --port 70000", {}, "from 1 to 65535"],
  ["serve", { MERGE_READY_PI: "1" }, "Only a person"],
  ["service install", { MERGE_READY_PI: "1" }, "Only a person"],
])("refuses `%s` with %j", async (line, env, text) => {
  expect(await cli(world.machine, line, env)).toEqual({ code: 4, stdout: "", stderr: expect.stringContaining(text) });
  expect(world.machine.read("services.log")).toBe("");
});
