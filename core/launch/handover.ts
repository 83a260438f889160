import * as z from "zod";
import { withoutShims } from "../exec.ts";
import type { Env } from "../paths.ts";
import { Launcher } from "../repair/launcher.ts";
import { ModelChoice } from "../repair/repairer.ts";
import { Edition } from "./address.ts";

/** What each launch gives the supervisor. It holds secrets, so it travels by pipe or API and stays in memory. */
export const Handover = z.object({
  /** For gh, git and `notifyCommand`. */
  env: z.record(z.string(), z.string()),
  /** Without both of these, the supervisor watches and cannot repair. */
  launcher: Launcher.optional(),
  model: ModelChoice.optional(),
});
export type Handover = z.infer<typeof Handover>;

/** A new supervisor's one argument. */
export const Start = z.object({
  agentDir: z.string(),
  ui: z.string(),
  edition: Edition,
  simulated: z.boolean(),
  /** Run by `merge-ready serve`, and not started in the background by a launch. */
  isService: z.boolean(),
});
export type Start = z.infer<typeof Start>;

/** `env` without what marks an agent's shell or a repair, which must not follow into every later repair. */
export function unmarked(env: Env): Record<string, string> {
  const entries = Object.entries(withoutShims(env));
  return Object.fromEntries(
    entries.flatMap(([name, value]) => (value === undefined || name.startsWith("MERGE_READY_") ? [] : [[name, value]])),
  );
}
