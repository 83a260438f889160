import {
  type BashOperations,
  createLocalBashOperations,
  type ExtensionContext,
  SettingsManager,
  type UserBashEventResult,
} from "@mariozechner/pi-coding-agent";
import type { Placed } from "../core/gate/find/attempt.ts";
import { findAttempts } from "../core/gate/find/command.ts";
import { toolAttempts } from "../core/gate/find/tool.ts";
import type { App } from "./app.ts";
import { isProjectTrusted } from "./lines.ts";

interface Asker {
  ctx: ExtensionContext;
  app: () => Promise<App>;
  via: string;
  hasShims: boolean;
  byAgent: boolean;
}

async function refusalOf(attempts: Placed[], { ctx, app, via, byAgent }: Asker): Promise<string | undefined> {
  if (!attempts.length) return undefined;
  const { github, agentDir } = await app();
  const { enforce } = await import("../core/gate/enforce.ts");
  return (await enforce({ github, agentDir, via, signal: ctx.signal }, attempts, byAgent)).refusal;
}

export async function screenCommand(command: string, asker: Asker): Promise<string | undefined> {
  return refusalOf(await findAttempts(command, { cwd: asker.ctx.cwd, env: process.env }, asker.hasShims), asker);
}

export function screenTool(name: string, input: Record<string, unknown>, asker: Asker): Promise<string | undefined> {
  return refusalOf(toolAttempts(name, input, { cwd: asker.ctx.cwd, env: process.env }), asker);
}

/**
 * Runs `prelude` between the user's shellCommandPrefix and a `!` command. Pi lets no handler edit such a command, and
 * taking over its execution shuts other extensions out, so this does so only where there is a prefix.
 */
export function afterPrefix(command: string, prelude: string, ctx: ExtensionContext): UserBashEventResult | undefined {
  const manager = SettingsManager.create(ctx.cwd);
  const settings = { ...manager.getGlobalSettings(), ...(isProjectTrusted(ctx) && manager.getProjectSettings()) };
  if (!settings.shellCommandPrefix) return undefined;
  const local = createLocalBashOperations({ shellPath: settings.shellPath });
  const exec: BashOperations["exec"] = (whole, cwd, options) =>
    local.exec(whole.slice(0, -command.length) + prelude + command, cwd, options);
  return { operations: { exec } };
}
