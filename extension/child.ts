import { closeSync, readFileSync, writeSync } from "node:fs";
import type { ExtensionAPI, ExtensionContext } from "@mariozechner/pi-coding-agent";
import { GUARD_COMMAND, type GuardAnswers, type GuardQuestion, type Guards } from "../core/repair/agent.ts";
import { shellWord } from "../core/text.ts";
import { keysOf, RepairGuard } from "./guard.ts";

const KEY_FD = 3;

function adoptKey(pi: ExtensionAPI, provider: string): void {
  const apiKey = readFileSync(KEY_FD, "utf8");
  closeSync(KEY_FD);
  delete process.env.MERGE_READY_KEY_FOR;
  pi.registerProvider(provider, { apiKey });
  pi.on("session_start", async (_event, ctx) => {
    if ((await ctx.modelRegistry.getApiKeyForProvider(provider)) === apiKey) return;
    // Carrying on would bill an account that the user did not choose.
    writeSync(2, `the stored login for ${provider} would replace --api-key. Drop the flag, or use /logout\n`);
    process.exit(1);
  });
}

/** The shell settings of the user's checkout. This runs after the gate's hook, so the shims follow the prefix. */
function adoptShell(pi: ExtensionAPI): void {
  const { MERGE_READY_SHELL_PREFIX: prefix, MERGE_READY_SHELL_PATH: shell } = process.env;
  pi.on("tool_call", ({ toolName, input }) => {
    if (toolName !== "bash" || !("command" in input)) return;
    if (prefix) input.command = `${prefix}\n${input.command}`;
    if (shell) input.command = `exec ${shellWord(shell)} -c ${shellWord(String(input.command))}`;
  });
}

/** Lets the parent ask this Pi for its keys and put the guards in place. A command reaches no model and no transcript. */
function answerParent(pi: ExtensionAPI): void {
  let guards: Guards | undefined;
  const guard = new RepairGuard(pi, () => guards);
  const answer = async (question: GuardQuestion, ctx: ExtensionContext): Promise<GuardAnswers[keyof GuardAnswers]> => {
    if (question.type === "keys") return keysOf(ctx);
    if (question.type === "overflowed") return guard.overflowed();
    // The whole process is the repair's, so what other extensions start is confined too.
    Object.assign(process.env, question.guards.env);
    guards = { ...question.guards, env: {} };
    return true;
  };
  pi.registerCommand(GUARD_COMMAND, {
    description: "Used by the watch that started this Pi",
    handler: async (text, ctx) =>
      ctx.ui.notify(`${GUARD_COMMAND} ${JSON.stringify(await answer(JSON.parse(text), ctx))}`),
  });
}

/** What the extension does in a repair's child, beside its tools and the gate. */
export function registerChild(pi: ExtensionAPI): void {
  if (process.env.MERGE_READY_KEY_FOR) adoptKey(pi, process.env.MERGE_READY_KEY_FOR);
  adoptShell(pi);
  answerParent(pi);
  // Old Pi leaves a running command behind when its input ends.
  pi.on("session_shutdown", (_event, ctx) => ctx.abort());
}
