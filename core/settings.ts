import { join } from "node:path";
import { distance } from "fastest-levenshtein";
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
  "devin-ai-integration",
  "gemini-code-assist",
  "greptile-apps",
  "qodo-code-review",
  "qodo-free-for-open-source-projects",
  "qodo-merge-pro",
];

// "3" in quotes can mean only one thing.
const number = (schema: z.ZodNumber) =>
  z.preprocess((value) => (typeof value === "string" && /^[\d.]+$/.test(value) ? Number(value) : value), schema);
const command = z.string().trim().min(1).optional();
// Plain HTTP would carry the page's token in the clear, so it is allowed only within the machine.
const origin = z
  .string()
  .trim()
  .regex(
    /^(https:\/\/[\w.-]+|https:\/\/\[[\da-f:]+\]|http:\/\/(localhost|127\.0\.0\.1))(:\d+)?\/?$/i,
    "give one exact origin with no path, like https://box.example.ts.net",
  )
  .pipe(z.url())
  .transform((text) => new URL(text).origin);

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
  proxyOrigin: origin.optional(),
});
export type Settings = z.infer<typeof Settings>;

/** The limits and guards: the settings whose default may allow more than the user meant to. */
const LIMITS: string[] = [
  "maxRepairs",
  "repairTimeoutMinutes",
  "repairDespite",
  "holdMarkers",
  "maxDailyRepairs",
  "maxParallelRepairs",
  "trustedBots",
  "maxDailyCost",
] satisfies (keyof Settings)[];
const NAMES = Object.keys(Settings.shape);
const Section = z.record(z.string(), z.unknown());
type Section = z.infer<typeof Section>;

interface Problem {
  text: string;
  /** A limit may be lost with it. */
  isSerious: boolean;
}

export interface SettingsFile {
  /** The valid values. Undefined if the file does not exist, or says nothing to this package. */
  values?: Section;
  problems: Problem[];
  /** Pi has not trusted its folder, so it may only tighten limits. */
  isUntrusted?: boolean;
}

export interface LoadedSettings {
  settings: Settings;
  /** One message for each thing that could not be used. */
  problems: string[];
  /** Set while a file, or a limit in it, cannot be read: the cause and the remedy. Nothing may be changed meanwhile. */
  unreadable?: string;
}

const letters = (text: string) => text.toLowerCase().replace(/[^a-z]/g, "");

/** The setting that `key` was probably meant to be. */
function meantBy(key: string): string | undefined {
  const typed = letters(key);
  const gap = (name: string) => distance(typed, letters(name));
  const isNear = (name: string) =>
    gap(name) <= 3 || typed.includes(letters(name)) || (typed.length > 5 && letters(name).includes(typed));
  return NAMES.filter(isNear).sort((a, b) => gap(a) - gap(b))[0];
}

function soundsLikeLimit(key: string): boolean {
  const meant = meantBy(key);
  return meant ? LIMITS.includes(meant) : /max|limit|budget|cost|timeout|trust|hold/i.test(key);
}

/** What is meant for this package, and stands outside its section. */
function straysIn(path: string, file: Section): Problem[] {
  return Object.entries(file).flatMap(([key, value]) => {
    const typed = letters(key);
    const isOurs = typed.includes("mergeready") || distance(typed.replace(/^pi/, ""), "mergeready") <= 2;
    if (key === KEY || !(isOurs || NAMES.includes(key))) return [];
    const isSerious = [key, ...Object.keys(Section.safeParse(value).data ?? {})].some(soundsLikeLimit);
    return {
      text: `${path}: "${oneLine(key, 60)}" is not read. Put the settings in an object named "${KEY}".`,
      isSerious,
    };
  });
}

/** Throws what is wrong with the file as a whole. */
function parseFile(text: string): { file: Section; section?: Section } {
  // A full disk leaves an empty file behind, and so does a save that is under way.
  if (!text.trim()) throw new Error("it is empty, and needs at least {}");
  const file = Section.safeParse(JSON.parse(text)).data;
  if (!file) throw new Error("it must hold an object");
  // JSON.parse keeps only the last of two keys.
  const twice = [KEY, ...LIMITS].find((key) => text.split(new RegExp(`"${key}"\\s*:`)).length > 2);
  if (twice && file[KEY] !== undefined) throw new Error(`"${twice}" is there twice`);
  const section = Section.nullish().safeParse(file[KEY]);
  if (!section.success) throw new Error(`"${KEY}" must be an object`);
  return { file, section: section.data ?? undefined };
}

function explain(error: unknown, text: string): string {
  if (!(error instanceof SyntaxError)) return oneLine(messageOf(error));
  if (text.includes("\0")) return "it must be saved as UTF-8";
  // The parser's own message quotes the file, which may hold a secret.
  const position = /position (\d+)/.exec(error.message)?.[1];
  const line = position ? ` at line ${text.slice(0, Number(position)).split("\n").length}` : "";
  return `it is not valid JSON${line}; look for a comment, a trailing comma or a missing quote`;
}

function faultOf(key: string, value: unknown, allowed: Record<string, z.ZodType>): string | undefined {
  if (Object.hasOwn(allowed, key)) return allowed[key]?.safeParse(value).error?.issues[0]?.message;
  if (NAMES.includes(key)) return "it belongs in the global settings";
  const meant = meantBy(key);
  return meant ? `the setting is spelled ${meant}` : `the settings are ${Object.keys(allowed).join(", ")}`;
}

function readFile(path: string, allowed: Record<string, z.ZodType>): SettingsFile {
  let text: string | undefined;
  try {
    text = readText(path);
    const { file, section } = parseFile(text ?? "{}");
    const problems = straysIn(path, file);
    const valid = Object.entries(section ?? {}).filter(([key, value]) => {
      const fault = faultOf(key, value, allowed);
      if (!fault) return true;
      const message = `${path}: "${KEY}.${oneLine(key, 60)}" cannot be used: ${oneLine(fault, 300)}.`;
      problems.push({ text: message, isSerious: soundsLikeLimit(key) });
      return false;
    });
    return { values: section || problems.length ? Object.fromEntries(valid) : undefined, problems };
  } catch (error) {
    return {
      values: {},
      problems: [{ text: `${path} cannot be read: ${explain(error, text ?? "")}.`, isSerious: true }],
    };
  }
}

export function globalSettingsPath(agentDir: string): string {
  return join(agentDir, "settings.json");
}

export function projectSettingsPath(folder: string): string {
  return join(folder, ".pi", "settings.json");
}

/** `folder` is in the user's checkout, never in a PR's clone. */
export function readProjectSettings(folder: string): SettingsFile {
  return readFile(projectSettingsPath(folder), ProjectSettings.shape);
}

function apply(settings: Settings, { values, isUntrusted }: SettingsFile): Settings {
  const next = Settings.parse({ ...settings, ...values });
  if (!isUntrusted) return next;
  return {
    ...settings,
    maxRepairs: Math.min(settings.maxRepairs, next.maxRepairs),
    repairTimeoutMinutes: Math.min(settings.repairTimeoutMinutes, next.repairTimeoutMinutes),
    holdMarkers: [...new Set([...settings.holdMarkers, ...next.holdMarkers])],
  };
}

/** The global settings, overridden by each of a project's files in turn. */
export function loadSettings(agentDir: string, project: SettingsFile[] = []): LoadedSettings {
  const files = [readFile(globalSettingsPath(agentDir), Settings.shape), ...project];
  const settings = files.reduce(apply, Settings.parse({}));
  const found = files.flatMap(({ problems }) => problems);
  const problems = found.map(({ text, isSerious }) =>
    isSerious ? `${text} Nothing is repaired, updated or merged until that is fixed.` : text,
  );
  const serious = found.find(({ isSerious }) => isSerious);
  if (!serious) return { settings, problems };
  // Code that does not ask about `unreadable` must not get the more generous defaults either.
  return { settings: { ...settings, maxRepairs: 0, trustedBots: [] }, problems, unreadable: serious.text };
}
