import { join } from "node:path";
import * as z from "zod";
import { readText } from "./files.ts";
import { messageOf, oneLine } from "./text.ts";

const KEY = "pi-merge-ready";
const REVIEW_BOTS = [
  "chatgpt-codex-connector",
  "claude",
  "coderabbitai",
  "copilot-pull-request-reviewer",
  "cursor",
  "gemini-code-assist",
  "greptile-apps",
];

// "3" in quotes can mean only one thing.
const number = (schema: z.ZodNumber) =>
  z.preprocess((value) => (typeof value === "string" && /^[\d.]+$/.test(value) ? Number(value) : value), schema);
const command = z.string().trim().min(1).optional();

const ProjectSettings = z.object({
  autoCompactRepair: z.boolean().default(true),
  maxRepairs: number(z.int().min(0).max(100)).default(5),
  repairTimeoutMinutes: number(z.number().positive().max(1440)).default(20),
  repairDespite: z
    .array(z.enum(["draft", "changes_requested", "unresolved_conversations", "merge_blocked"]))
    .optional(),
  repairGuidance: z
    .partialRecord(z.enum(["ci_failing", "merge_conflicts", "unresolved_conversations"]), z.string().max(8000))
    .default({}),
  setupCommand: command,
  holdMarkers: z.array(z.string().trim().min(1)).default(["do not merge", "WIP", "hold", "blocked"]),
  ignoreChecks: z.array(z.string().trim().min(1)).default([]),
});

export const Settings = ProjectSettings.extend({
  maxDailyRepairs: number(z.int().min(0).max(10_000)).default(50),
  maxParallelRepairs: number(z.int().min(1).max(16)).default(2),
  trustedBots: z.array(z.string().trim().min(1)).default(REVIEW_BOTS),
  mergeGate: z.boolean().default(true),
  notifyCommand: command,
  maxDailyCost: number(z.number().min(0)).optional(),
  keepAwake: z.boolean().default(true),
  proxyOrigin: z.string().optional(),
});
export type Settings = z.infer<typeof Settings>;

const SettingsFile = z.object({ [KEY]: z.record(z.string(), z.unknown()).nullish() });

export interface LoadedSettings {
  settings: Settings;
  /** One message for each value that was ignored. */
  problems: string[];
}

function readSection(path: string, allowed: Record<string, z.ZodType>, problems: string[]): Record<string, unknown> {
  let section: Record<string, unknown>;
  try {
    section = SettingsFile.parse(JSON.parse(readText(path)?.trim() || "{}"))[KEY] ?? {};
  } catch (error) {
    const cause = error instanceof z.ZodError ? `"${KEY}" must be an object` : oneLine(messageOf(error));
    problems.push(`${path} cannot be read (${cause}). Its settings are ignored until it is fixed.`);
    return {};
  }
  const good = Object.entries(section).filter(([key, value]) => {
    const problem = Object.hasOwn(allowed, key)
      ? allowed[key]?.safeParse(value).error?.issues[0]?.message
      : Object.hasOwn(Settings.shape, key)
        ? "it belongs in the global settings"
        : `the settings are ${Object.keys(allowed).join(", ")}`;
    if (problem) problems.push(`${path}: "${KEY}.${oneLine(key, 60)}" is ignored: ${oneLine(problem, 300)}.`);
    return !problem;
  });
  return Object.fromEntries(good);
}

/** `project` is a checkout that Pi trusts, never a PR's worktree. */
export function loadSettings(agentDir: string, project?: string): LoadedSettings {
  const problems: string[] = [];
  const global = readSection(join(agentDir, "settings.json"), Settings.shape, problems);
  const local = project && readSection(join(project, ".pi", "settings.json"), ProjectSettings.shape, problems);
  return { settings: Settings.parse({ ...global, ...local }), problems };
}
