import { spawnSync } from "node:child_process";
import { constants } from "node:os";
import { delimiter, join } from "node:path";
import { expandGh, expandGit } from "../../core/gate/find/aliases.ts";
import type { Place, Placed } from "../../core/gate/find/attempt.ts";
import { ghAttempts, pinTo } from "../../core/gate/find/gh.ts";
import { shimsDir } from "../../core/paths.ts";
import { messageOf } from "../../core/text.ts";
import { Streams } from "../streams.ts";

interface Call {
  args: string[];
  /** It may start the same program again, as a shell alias or an extension does. */
  keepsShim?: boolean;
}

async function enforce(attempts: Placed[], via: string) {
  return attempts.length ? (await import("../enforce.ts")).enforceHere(attempts, { via }) : [];
}

async function checkGh(given: string[], place: Place, streams: Streams): Promise<Call> {
  const { args, script } = await expandGh(given, place);
  if (script) {
    await enforce(
      await (await import("../../core/gate/find/command.ts")).findAttempts(script, place, true),
      "gh alias",
    );
    return { args: given, keepsShim: true };
  }
  const read = (file: string) => streams.read(file);
  if (place.env.MERGE_READY_REPAIR) {
    await (await import("../../core/gate/repair.ts")).refuseInRepair(args, read, place);
  }
  let attempts: Placed[];
  try {
    attempts = ghAttempts(args, read).map((attempt) => ({ ...attempt, place }));
  } catch (error) {
    throw new Error(`Not sent: the merge gate cannot read this request. ${messageOf(error)}`);
  }
  const [[attempt], [passed]] = [attempts, await enforce(attempts, "gh")];
  return attempt && passed ? { args: pinTo(args, attempt, passed.head) } : { args: given, keepsShim: !attempt };
}

async function checkGit(given: string[], place: Place): Promise<Call> {
  const { globals, args, script } = await expandGit(given, place);
  if (script)
    await enforce(await (await import("../../core/gate/find/command.ts")).findInAlias(script, place), "git alias");
  else if (args[0] === "push") await enforce([{ kind: "push", globals, args: args.slice(1), place }], "git push");
  return { args: given };
}

/** Runs the real program if the gate lets it, with the caller's streams and exit code. */
export async function run([program, real = "", ...given]: string[]): Promise<number> {
  delete process.env.BUN_BE_BUN;
  const place = { cwd: process.cwd(), env: process.env };
  const streams = new Streams(given);
  const { args, keepsShim } = await (program === "gh" ? checkGh : checkGit)(given, place, streams);
  const own = join(shimsDir, program === "gh" ? "gh" : "push");
  const PATH = process.env.PATH?.split(delimiter).filter((folder) => keepsShim || folder !== own);
  const { status, signal, error } = spawnSync(real, args, {
    env: { ...process.env, PATH: PATH?.join(delimiter) },
    stdio: streams.stdio,
  });
  if (signal) return 128 + constants.signals[signal];
  if (status === null) throw error;
  return status;
}
