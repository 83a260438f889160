import * as z from "zod";
import { withoutShims } from "../exec.ts";
import type { Env } from "../paths.ts";
import { findLauncher, Launcher } from "../repair/launcher.ts";
import { ModelChoice } from "../repair/repairer.ts";
import { messageOf } from "../text.ts";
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

/** How a supervisor was started. */
export const Start = z.object({
  agentDir: z.string(),
  ui: z.string(),
  edition: Edition,
  simulated: z.boolean(),
  /** What shows the page's address again. */
  command: z.string(),
  /** Run by `merge-ready serve`, and not started in the background by a launch. */
  isService: z.boolean(),
  /** The port that it must have. */
  port: z.int().optional(),
});
export type Start = z.infer<typeof Start>;

/** `env` without this package's own marks of a Pi or a repair, which must not follow into every later repair. */
function unmarked(env: Env): Record<string, string> {
  const entries = Object.entries(withoutShims(env));
  return Object.fromEntries(
    entries.flatMap(([name, value]) => (value === undefined || name.startsWith("MERGE_READY_") ? [] : [[name, value]])),
  );
}

export function handoverOf({ env, launcher, model }: Omit<Handover, "env"> & { env: Env }): Handover {
  return { env: unmarked(env), launcher: launcher && { ...launcher, env: unmarked(launcher.env) }, model };
}

/** The `pi` on the PATH and its default model, with a sentence that names the model or says why there is none. */
export async function findPi(env: Env): Promise<Omit<Handover, "env"> & { text: string }> {
  const without = (cause: string) => ({ text: `PRs are watched, but there is no model to repair with. ${cause}` });
  try {
    const found = await findLauncher(env);
    if (!found) return without("Pi is not on the PATH. Install it and sign in to a model.");
    if (!found.model) return without("Run `pi` and sign in to one with /login.");
    return { ...found, text: `Repairs use your Pi with ${found.model.provider}/${found.model.id}.` };
  } catch (error) {
    return without(`Pi did not start: ${messageOf(error)}`);
  }
}
