import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { type Placed, toolAttempts } from "../core/gate/find/attempt.ts";
import { findAttempts } from "../core/gate/find/command.ts";
import type { App } from "./app.ts";
import { lazy } from "./lazy.ts";

const loadEnforce = lazy(() => import("../core/gate/enforce.ts"));

export interface Asker {
  ctx: ExtensionContext;
  app: () => Promise<App>;
  via: string;
  hasShims: boolean;
  hasThreadsTool: boolean;
}

async function refusalOf(attempts: Placed[], { ctx, app, via, hasThreadsTool }: Asker): Promise<string | undefined> {
  if (!attempts.length) return undefined;
  const { github, agentDir } = await app();
  const { enforce } = await loadEnforce();
  return (await enforce({ github, agentDir, via, signal: ctx.signal }, attempts, hasThreadsTool)).refusal;
}

export async function screenCommand(command: string, asker: Asker): Promise<string | undefined> {
  return refusalOf(await findAttempts(command, { cwd: asker.ctx.cwd, env: process.env }, asker.hasShims), asker);
}

export function screenTool(name: string, input: Record<string, unknown>, asker: Asker): Promise<string | undefined> {
  return refusalOf(toolAttempts(name, input, { cwd: asker.ctx.cwd, env: process.env }), asker);
}
