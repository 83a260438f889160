import { spawnSync } from "node:child_process";
import { readdirSync, readlinkSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { ifPresent, makePrivateDir, parseJson, readText } from "./files.ts";

const Holder = z.object({ pid: z.int().positive(), started: z.string(), name: z.string() });
export type Holder = z.infer<typeof Holder>;

/** When a process started, which tells it from a later one with the same pid. Undefined once it is gone. */
export function startOf(pid: number): string | undefined {
  if (process.platform === "linux") {
    const fields = readText(`/proc/${pid}/stat`)?.split(") ").at(-1)?.split(" ");
    return fields?.[0] === "Z" ? undefined : fields?.[19];
  }
  const env = { ...process.env, LC_ALL: "C", TZ: "UTC" };
  return (
    spawnSync("/bin/ps", ["-o", "lstart=", "-p", String(pid)], { encoding: "utf8", env }).stdout.trim() || undefined
  );
}

function newest(folder: string): number {
  return Math.max(0, ...(ifPresent(() => readdirSync(folder)) ?? []).map(Number).filter(Number.isInteger));
}

function holderAt(folder: string, serial: number): Holder | undefined {
  const holder = Holder.safeParse(parseJson(ifPresent(() => readlinkSync(join(folder, String(serial)))) ?? "")).data;
  return holder && startOf(holder.pid) === holder.started ? holder : undefined;
}

/** The living process that holds the lock. A lock never goes stale by age: laptops sleep. */
export function holderOf(folder: string): Holder | undefined {
  return holderAt(folder, newest(folder));
}

// Each change of hands is a new numbered symlink, which is made with its content in one step and only once.
// So of two processes that find a dead holder, one wins.
function advance(folder: string, from: number, content: string): boolean {
  try {
    symlinkSync(content, join(folder, String(from + 1)));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EEXIST") return false;
    throw error;
  }
  rmSync(join(folder, String(from)), { force: true });
  return newest(folder) === from + 1;
}

/** Takes the lock in `folder`, or says who has it. `name` tells others who this is. */
export function takeLock(folder: string, name: string): { release: () => void } | { holder: Holder } {
  makePrivateDir(folder);
  const self = JSON.stringify({ pid: process.pid, started: startOf(process.pid), name });
  for (let tries = 0; tries < 100; tries++) {
    const serial = newest(folder);
    const holder = holderAt(folder, serial);
    if (holder) return { holder };
    if (advance(folder, serial, self))
      return { release: () => void ifPresent(() => advance(folder, serial + 1, "free")) };
  }
  throw new Error(`The lock in ${folder} keeps changing hands. Try again.`);
}
