import { closeSync, readFileSync, writeSync } from "node:fs";
import type { ExtensionAPI } from "@mariozechner/pi-coding-agent";
import { shellWord } from "../core/text.ts";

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

/** What the extension does in a repair's child, beside its tools and the gate. */
export function registerChild(pi: ExtensionAPI): void {
  if (process.env.MERGE_READY_KEY_FOR) adoptKey(pi, process.env.MERGE_READY_KEY_FOR);
  adoptShell(pi);
  // Old Pi leaves a running command behind when its input ends.
  pi.on("session_shutdown", (_event, ctx) => ctx.abort());
}
