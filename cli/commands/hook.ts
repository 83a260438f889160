import { text } from "node:stream/consumers";
import * as z from "zod";
import { parseJson } from "../../core/files.ts";
import { toolAttempts } from "../../core/gate/find/attempt.ts";
import { findAttempts } from "../../core/gate/find/command.ts";
import { commandIn, isGateOn, posesAsPerson } from "../../core/gate/suspect.ts";
import { agentDirOf } from "../../core/paths.ts";

// Claude Code runs the command if a hook outlasts its timeout, which can be as short as a minute.
const DEADLINE_MS = 45_000;

const ToolUse = z.object({
  tool_name: z.string(),
  tool_input: z.record(z.string(), z.unknown()),
  cwd: z.string().optional(),
});

export async function run(_args: string[], usage: string): Promise<number> {
  const use = process.stdin.isTTY ? undefined : ToolUse.safeParse(parseJson(await text(process.stdin))).data;
  if (!isGateOn(agentDirOf(process.env), process.env)) return 0;
  if (!use) throw new Error(`Expected a PreToolUse event as JSON on stdin, with tool_name and tool_input.\n${usage}`);
  setTimeout(() => {
    console.error("Merge blocked: its review threads could not be checked in time. Try again.");
    process.exit(2);
  }, DEADLINE_MS).unref();

  const { tool_name: name, tool_input: input, cwd = process.cwd() } = use;
  const place = { cwd, env: process.env };
  const command = commandIn(input);
  if (command === undefined && /^bash$/i.test(name)) throw new Error("The event has no command.");
  const posing = posesAsPerson(command ?? "");
  if (posing) throw new Error(posing);
  const attempts = [...(await findAttempts(command ?? "", place, false)), ...toolAttempts(name, input, place)];
  if (attempts.length) await (await import("../enforce.ts")).enforceHere(attempts, { via: "hook", outside: true });
  return 0;
}
