import { type Launch, type Launched, launchSupervisor } from "../../core/launch/start.ts";
import { watchPaths } from "../../core/paths.ts";
import { parsePrUrl, prKey } from "../../core/pr.ts";
import { extensionEntry } from "../../core/repair/launcher.ts";
import type { Pull } from "../github/pull.ts";
import { MODELS, PROVIDER } from "../model/index.ts";
import type { Machine } from "./machine.ts";
import { PI_LINE, piCommand } from "./pi-line.ts";

export const idOf = (pull: Pull) => prKey(parsePrUrl(pull.url));
export const pathsOf = (machine: Machine, pull: Pull) => watchPaths(machine.agentDir, idOf(pull));

/** What the machine's Pi would hand over. */
export function launchOf({ agentDir, env }: Machine): Launch {
  const line = PI_LINE === "old" ? "old" : "new";
  const launcher = { command: piCommand(), line, agentDir, env, extension: extensionEntry } as const;
  const model = { provider: PROVIDER, id: MODELS[0], thinking: "low" };
  return { agentDir, env, launcher, model };
}

/** Launches the machine's supervisor as its Pi would, without the cost of starting that Pi. */
export function launchOn(machine: Machine, options: Partial<Launch> = {}): Promise<Launched> {
  return launchSupervisor({ ...launchOf(machine), ...options });
}
