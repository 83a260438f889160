import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Env } from "../paths.ts";

/** Whether commands are looked at. It needs no dependency, so that a gate which cannot load can still be turned off. */
export function isGateOn(agentDir: string, env: Env): boolean {
  if (env.MERGE_READY_REPAIR) return true;
  try {
    const settings = JSON.parse(new TextDecoder().decode(readFileSync(join(agentDir, "settings.json"))));
    return settings["pi-merge-ready"]?.mergeGate !== false;
  } catch {
    // Settings that cannot be read are ignored, and loadSettings reports them.
    return true;
  }
}
