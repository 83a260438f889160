import { delimiter, join } from "node:path";
import type { ExtensionAPI, UserBashEventResult } from "@mariozechner/pi-coding-agent";
import { commandIn, isGateOn, mayBypassShims, mayPush, posesAsPerson, toolEffect } from "../core/gate/suspect.ts";
import { agentDirOf, shimsDir } from "../core/paths.ts";
import { messageOf, shellWord } from "../core/text.ts";
import type { App } from "./app.ts";
import { lazy } from "./lazy.ts";
import type { Asker } from "./screen.ts";

const loadScreen = lazy(() => import("./screen.ts"));
const loadPrefix = lazy(() => import("./prefix.ts"));

/** A git shim costs a process for each git call, so a command gets one only where it can matter. */
function shimsFor(command: string): string {
  const names = ["gh", process.env.MERGE_READY_REPAIR && "git", mayPush(command) && "push"];
  return names.flatMap((name) => (name ? join(shimsDir, name) : [])).join(delimiter);
}

const mayNeedShim = (command: string) => mayPush(command) || /\bgh\b/.test(command);
const exportPath = (shims: string) => `export PATH=${shellWord(shims)}:"$PATH"`;

/** For what Pi starts without a `tool_call`: `!` commands, and other extensions' programs. */
function putFirst(...shims: string[]): void {
  const others = (process.env.PATH ?? "").split(delimiter).filter((folder) => !folder.startsWith(shimsDir));
  process.env.PATH = [...shims, ...others].join(delimiter);
}

/** A failure of the gate itself is a reason to block. */
function failure(error: unknown): string {
  return `Blocked: this may be a merge, and pi-merge-ready could not check it. ${messageOf(error)}`;
}

function notRun(output: string): UserBashEventResult {
  return { result: { output, exitCode: 1, cancelled: false, truncated: false } };
}

/** The deliberate gate in Pi. An ordinary command meets only the regular expressions of suspect.ts. */
export function registerGate(pi: ExtensionAPI, app: () => Promise<App>): void {
  process.env.MERGE_READY_NODE = process.execPath;
  const agentDir = agentDirOf(process.env);
  process.env.MERGE_READY_AGENT_DIR = agentDir;
  /** Reads the setting afresh, and puts the gh shim on Pi's own PATH or takes it off. */
  const applySetting = () => {
    const isOn = isGateOn(agentDir, process.env);
    putFirst(...(isOn ? [join(shimsDir, "gh")] : []));
    return isOn;
  };
  applySetting();

  // Where dependencies are missing, the app's own failure to load gives the remedy.
  const screen = () => loadScreen().catch((error) => app().then(() => Promise.reject(error)));
  const screenCommand = (command: string, asker: Asker) =>
    screen()
      .then((it) => it.screenCommand(command, asker))
      .catch(failure);

  pi.on("user_bash", async ({ command }, ctx) => {
    if (!applySetting()) return undefined;
    const shims = shimsFor(command);
    putFirst(shims);
    try {
      const asker = { ctx, app, via: "! command", hasShims: true, hasThreadsTool: false };
      const reason = mayBypassShims(command) && (await screenCommand(command, asker));
      if (reason) return notRun(reason);
      return mayNeedShim(command)
        ? (await loadPrefix()).afterPrefix(command, `${exportPath(shims)}; `, ctx)
        : undefined;
    } catch (error) {
      // Old Pi would run the command if this handler threw.
      return notRun(failure(error));
    }
  });
  pi.on("tool_call", async (event, ctx) => {
    const { toolName } = event;
    const input: Record<string, unknown> = event.input;
    const command = commandIn(input);
    const asker = { ctx, app, via: toolName, hasShims: toolName === "bash", hasThreadsTool: true };
    // Whatever a tool starts, such as another Pi, inherits this.
    process.env.MERGE_READY_PI ??= String(process.pid);
    let reason: string | undefined;
    if (command !== undefined) {
      const isOn = applySetting();
      const isSuspect = isOn && (mayBypassShims(command) || (!asker.hasShims && mayNeedShim(command)));
      reason = posesAsPerson(command) ?? (isSuspect ? await screenCommand(command, asker) : undefined);
      // A shellCommandPrefix runs before this, and may have reordered PATH. One line keeps bash's line numbers.
      const marks = `${isOn ? exportPath(shimsFor(command)) : "export"} MERGE_READY_PI=${process.pid}`;
      if (asker.hasShims) input.command = `${marks}; ${command}`;
    }
    if (!reason && toolEffect(toolName, input) && applySetting()) {
      reason = await screen()
        .then((it) => it.screenTool(toolName, input, asker))
        .catch(failure);
    }
    return reason ? { block: true, reason } : undefined;
  });
  pi.on("turn_end", () => {
    // A mark that this Pi inherited stays, and the person's own `!` commands get none.
    if (process.env.MERGE_READY_PI === String(process.pid)) delete process.env.MERGE_READY_PI;
  });
}
