import { delimiter, join } from "node:path";
import type { ExtensionAPI, ExtensionContext, UserBashEventResult } from "@mariozechner/pi-coding-agent";
import { mayGoAround, mayPush, toolEffect } from "../core/gate/suspect.ts";
import { agentDirOf, shimsDir } from "../core/paths.ts";
import { messageOf, shellWord } from "../core/text.ts";
import type { App } from "./app.ts";

type Screen = typeof import("./screen.ts");

/** A git shim costs a process for each git call, so a command gets one only where it can matter. */
function shimsFor(command: string): string {
  const names = ["gh", process.env.MERGE_READY_REPAIR && "git", mayPush(command) && "push"];
  return names.flatMap((name) => (name ? join(shimsDir, name) : [])).join(delimiter);
}

/** For what Pi starts without a `tool_call`: `!` commands, and other extensions' programs. */
function putFirst(shims: string): void {
  const others = (process.env.PATH ?? "").split(delimiter).filter((folder) => !folder.startsWith(shimsDir));
  process.env.PATH = [shims, ...others].join(delimiter);
}

/** Why a call may not run, if it may not. A failure of the gate itself is such a reason. */
async function refusalOf(
  app: () => Promise<App>,
  check: (screen: Screen) => Promise<string | undefined>,
): Promise<string | undefined> {
  try {
    // Where dependencies are missing, the app's own failure to load gives the remedy.
    const screen = await import("./screen.ts").catch((error) => app().then(() => Promise.reject(error)));
    return await check(screen);
  } catch (error) {
    return `Blocked: this may be a merge, and pi-merge-ready could not check it. ${messageOf(error)}`;
  }
}

async function beforeUserCommand(command: string, ctx: ExtensionContext, app: () => Promise<App>) {
  const shims = shimsFor(command);
  putFirst(shims);
  let result: UserBashEventResult | undefined;
  if (!mayGoAround(command) && !mayPush(command) && !/\bgh\b/.test(command)) return result;
  // Old Pi runs the command if this handler throws.
  const output = await refusalOf(app, async (screen) => {
    result = screen.afterPrefix(command, `export PATH=${shellWord(shims)}:"$PATH"; `, ctx);
    return screen.screenCommand(command, { ctx, app, via: "! command", hasShims: true, byAgent: false });
  });
  return output ? { result: { output, exitCode: 1, cancelled: false, truncated: false } } : result;
}

/** The deliberate gate in Pi. An ordinary command meets only the regular expressions of suspect.ts. */
export function registerGate(pi: ExtensionAPI, app: () => Promise<App>): void {
  process.env.MERGE_READY_NODE = process.execPath;
  process.env.MERGE_READY_AGENT_DIR = agentDirOf(process.env);
  putFirst(join(shimsDir, "gh"));

  pi.on("user_bash", ({ command }, ctx) => beforeUserCommand(command, ctx, app));
  pi.on("tool_call", async (event, ctx) => {
    const { toolName } = event;
    const input: Record<string, unknown> = event.input;
    const { command } = input;
    const asker = { ctx, app, via: toolName, hasShims: toolName === "bash", byAgent: true };
    let reason: string | undefined;
    if (typeof command === "string" && /bash|shell|terminal/i.test(toolName)) {
      const isSuspect = mayGoAround(command) || (!asker.hasShims && (mayPush(command) || /\bgh\b/.test(command)));
      if (isSuspect) reason = await refusalOf(app, (screen) => screen.screenCommand(command, asker));
      // A shellCommandPrefix runs before this, and may have reordered PATH. One line keeps bash's line numbers.
      const marks = `export PATH=${shellWord(shimsFor(command))}:"$PATH" MERGE_READY_PI=${process.pid}`;
      if (asker.hasShims) input.command = `${marks}; ${command}`;
    } else if (toolEffect(toolName, input)) {
      reason = await refusalOf(app, (screen) => screen.screenTool(toolName, input, asker));
    }
    return reason ? { block: true, reason } : undefined;
  });
}
