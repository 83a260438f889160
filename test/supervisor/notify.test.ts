import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { readText } from "../../core/files.ts";
import { startOf } from "../../core/lock.ts";
import { KeepAwake } from "../../server/awake.ts";
import { type Notice, Notifier } from "../../server/notify.ts";
import { standIns } from "../support/stand-ins.ts";
import { until } from "../support/until.ts";

const NOTICE: Notice = { event: "paused", message: "Paused", text: "Paused", at: "" };
const COMMAND = 'cat >> "$HOME/told" # s3cret-hook';

function home(settings: object) {
  const dir = mkdtempSync(join(tmpdir(), "notify-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const write = (section: object, edit = (text: string) => text) =>
    writeFileSync(join(dir, "settings.json"), edit(JSON.stringify({ "pi-merge-ready": section })));
  write(settings);
  const env = { HOME: dir, PATH: join(dir, "bin") + delimiter + process.env.PATH };
  return { dir, env, write, read: (name: string) => readText(join(dir, name)) ?? "" };
}

describe("notifyCommand", () => {
  it("is the last good one while the settings are broken, also after a restart, and is not stored", async () => {
    const { dir, env, write, read } = home({ notifyCommand: COMMAND });
    const running = new Notifier(dir);
    write({ notifyCommand: COMMAND }, (text) => `// "notifyCommand": "touch \\"$HOME/retired\\""\n${text}`);
    await new Notifier(dir).send(NOTICE, env);
    write({}, () => "");
    await running.send(NOTICE, env);
    expect(read("told")).toBe(`${JSON.stringify(NOTICE)}\n`.repeat(2));
    expect(readdirSync(dir)).not.toContain("retired");
    const state = join(dir, "merge-ready/supervisor");
    expect(readdirSync(state).map((name) => readFileSync(join(state, name), "utf8"))).toEqual([
      expect.stringMatching(/^[\da-f]{64}$/),
    ]);
  });

  it("does not come back once the user has removed it", async () => {
    const { dir, env, write, read } = home({ notifyCommand: COMMAND });
    const running = new Notifier(dir);
    write({});
    await running.send(NOTICE, env);
    write({ notifyCommand: COMMAND }, (text) => `// ${text}`);
    await Promise.all([running, new Notifier(dir)].map((notifier) => notifier.send(NOTICE, env)));
    expect(read("told")).toBe("");
  });

  it("is ended after 30 s, with its whole pipeline", async () => {
    const { dir, env, read } = home({ notifyCommand: `cat | sh -c 'echo $$ > "$HOME/pid"; exec sleep 600' | cat` });
    const notifier = new Notifier(dir);
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    onTestFinished(() => void vi.useRealTimers());
    const sent = notifier.send(NOTICE, env);
    await vi.waitUntil(() => read("pid"), { timeout: 10_000 });
    expect(startOf(Number(read("pid")))).toBeDefined();
    vi.advanceTimersByTime(30_000);
    vi.useRealTimers();
    await sent;
    expect(notifier.problem).toContain("took over 30 s");
    await until(() => !startOf(Number(read("pid"))));
  });
});

it("keeps the machine awake once while busy, and not when the setting is off", async () => {
  const { dir, env, write, read } = home({});
  mkdirSync(join(dir, "bin"));
  for (const [name, script] of Object.entries(standIns(dir, "")))
    writeFileSync(join(dir, "bin", name), script, { mode: 0o755 });
  const awake = new KeepAwake(dir, env);
  for (const isBusy of [false, true, true]) awake.set(isBusy);
  await until(() => read("awake.log"));
  expect(read("awake.log")).toMatch(/^on (-i|--what=idle:sleep) .*\n$/);
  awake.set(false);
  await until(() => read("awake.log").endsWith("off\n"));
  awake.set(true);
  write({ keepAwake: false });
  awake.set(true);
  await until(() => /^(on .*\noff\n){2}$/.test(read("awake.log")));
});
