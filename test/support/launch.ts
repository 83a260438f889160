import { type Launch, type Launched, launchSupervisor } from "../../core/launch/start.ts";
import { extensionEntry } from "../../core/repair/launcher.ts";
import { MODELS, PROVIDER } from "../model/index.ts";
import type { Machine } from "./machine.ts";
import { PI_LINE, piCommand } from "./pi-line.ts";

/** Launches the machine's supervisor as its Pi would, without the cost of starting that Pi. */
export function launchOn({ agentDir, env }: Machine, options: Partial<Launch> = {}): Promise<Launched> {
  const line = PI_LINE === "old" ? "old" : "new";
  const launcher = { command: piCommand(), line, agentDir, env, extension: extensionEntry } as const;
  const model = { provider: PROVIDER, id: MODELS[0], thinking: "low" };
  return launchSupervisor({ agentDir, env, launcher, model, ...options });
}
