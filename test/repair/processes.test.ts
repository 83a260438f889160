import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { expect, onTestFinished, test, vi } from "vitest";
import { within } from "../../core/deadline.ts";
import { startOf } from "../../core/lock.ts";
import { startReaper } from "../../core/repair/reaper.ts";

/** Runs `script` as Pi runs a command, without the repair's variable, as if macOS hid it. Gives the id that it prints. */
async function unmarked(script: string): Promise<{ shell: number; job: number }> {
  const child = spawn("/bin/sh", ["-c", script], { detached: true, stdio: ["ignore", "pipe", "inherit"] });
  const [line] = await once(createInterface(child.stdout), "line");
  const [shell, job] = [child.pid as number, Number(line)];
  onTestFinished(() => {
    for (const pid of [shell, job].filter(startOf)) process.kill(pid, "SIGKILL");
  });
  return { shell, job };
}

const DETACHED = `node -e 'console.log(String(require("child_process").spawn("sleep", ["60"], { detached: true }).pid))'`;

test.each([
  ["a background job whose shell has gone", "sleep 60 & echo $!"],
  ["a command that ignores TERM", "trap '' TERM; sleep 60 & echo $!; wait"],
  ["a descendant in a group of its own", DETACHED],
])("%s is ended by its id, and a stranger is not", async (_name, script) => {
  const reaper = startReaper();
  const [{ job }, stranger] = [await unmarked(reaper.prelude + script), await unmarked("sleep 60 & echo $!")];
  expect(startOf(job)).toBeDefined();
  await reaper.reap();
  expect([job, stranger.job].filter(startOf)).toEqual([stranger.job]);
});

test("a group that is added by its id is ended with its children's, unless it is spared", async () => {
  const [reaped, spared] = [startReaper(), startReaper()];
  const [first, second] = [await unmarked(DETACHED), await unmarked(DETACHED)];
  reaped.add(first.shell);
  spared.add(second.shell);
  await Promise.all([reaped.reap(), spared.spare()]);
  expect([first.job, second.job].filter(startOf)).toEqual([second.job]);
});

test("a night's sleep does not use up a time limit", async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  let limit: AbortSignal | undefined;
  const late = new Error("late");
  const work = within(60_000, late, undefined, (signal) => {
    limit = signal;
    return once(signal, "abort");
  });
  // On waking, the wall clock has jumped, and the one timer that was set fires.
  vi.setSystemTime(Date.now() + 8 * 3_600_000);
  vi.runOnlyPendingTimers();
  vi.advanceTimersByTime(54_000);
  expect(limit?.aborted).toBe(false);
  vi.advanceTimersByTime(1000);
  await work;
  expect(limit?.reason).toBe(late);
});
