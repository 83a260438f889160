// The cheap first look at every command and tool call. Pi loads this file at start, so it imports no dependency.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { AGENT_MARKS } from "../env.ts";
import { type Env, shimsDir } from "../paths.ts";
import { shellWord } from "../text.ts";

const LISTS = readFileSync(join(shimsDir, "words.sh"), "utf8");

/** One of the word lists that the shims use too. */
export function wordList(name: string): string[] {
  const words = new RegExp(`^${name}='([^']+)'`, "m").exec(LISTS)?.[1];
  if (!words) throw new Error(`words.sh has no list named ${name}.`);
  return words.split(/\s+/);
}

const MERGE = /\b(pr|stack|spr|gt)["']?\s+(-\S+\s+(\S+\s+)?)?["']?(merge|land)\b|\bghstack\b/;
const API = /\/merge(s|-async)?\b|\/git\/refs\b|\/graphql\b/;
const RUNS_GH = /\bgh\b|\bpush\b|\.(ba)?sh\b|\.\/|\bmerge\b/;
const BYPASS =
  /\/(gh|git)["']?\s|\bPATH\+?=|\b(sudo|doas|su|ssh|zsh|fish|hub|unset|source|eval)\s|\b(env|command) +-|sh +(-\S+ +)*(-\w*[li]|--login)|(^|[;&|(\n]) *("?\$|`|\. )/;
const PUSH = new RegExp(`\\bgit\\b(?! +(${wordList("git_commands").join("|")})(\\s|$))|\\.(ba)?sh\\b`);
const MARKS = AGENT_MARKS.join("|");
const UNMARKS = new RegExp(
  `(\\bunset|\\s-u|--unset)[ =]*(\\w+ +)*(${MARKS})\\b|\\b(${MARKS})=|\\benv +(-i?\\s|--ignore-env)`,
);
const RUNS_US = /\bmerge-ready(\.mjs)?["']? +(ui|ask|allow|restart|stop|serve|service|watch)\b/;
const MERGE_TOOL =
  /(^|_)(merge_(pull_request|pull|pr)|(pull_request|pulls?|pr)_merge|(enable|set)_(pull_request_|pr_)?auto_?merge|enqueue_(pull_request|pr))$/;
const NOT_OURS = /(^|_)(get|check|is|can|list|gitea|forgejo|gitlab|bitbucket|azure)_/;

/** Whether a command is worth parsing: it may merge in a way that the shims cannot see. */
export function mayBypassShims(command: string): boolean {
  return MERGE.test(command) || API.test(command) || (RUNS_GH.test(command) && BYPASS.test(command));
}

/** The shell command in a tool's input. Any tool may run one, whatever its name: Claude Code's Monitor does. */
export function commandIn({ command, cmd }: Record<string, unknown>): string | undefined {
  const given = command ?? cmd;
  if (Array.isArray(given)) return given.map((word) => shellWord(String(word))).join(" ");
  return typeof given === "string" ? given : undefined;
}

/** Why an agent may not run `command`, if it runs this package without the variables that say that an agent did. */
export function posesAsPerson(command: string): string | undefined {
  if (!RUNS_US.test(command) || !UNMARKS.test(command)) return undefined;
  return "Blocked: only a person can set a watch's options, allow a head or give it an instruction. Ask the user to.";
}

export function mayPush(command: string): boolean {
  return PUSH.test(command);
}

/** What a tool other than the shell does, by its name. An MCP proxy names the real tool in its input. */
export function toolEffect(toolName: string, input: Record<string, unknown>): "merge" | "auto" | "resolve" | undefined {
  const called = /^mcp$|call_tool$/.test(toolName) ? (input.tool ?? input.name) : toolName;
  const verb = input.method ?? input.action;
  const names = [called, ...(typeof verb === "string" ? [`${called}_${verb}`] : [])].map((name) =>
    String(name)
      .replace(/([a-z])([A-Z])/g, "$1_$2")
      .replace(/[\W_]+/g, "_")
      .toLowerCase(),
  );
  const [name] = names.filter((it) => !NOT_OURS.test(it) && MERGE_TOOL.test(it.replace(/_(write|monitor)_/, "_")));
  if (name) return /auto_?merge$/.test(name) ? "auto" : "merge";
  const resolves = /_resolve_(pull_request_|pr_)?review_thread$|review_write_resolve_thread$/;
  return names.some((it) => resolves.test(`_${it}`)) ? "resolve" : undefined;
}

/** The `mergeGate` setting, read with no dependency so that a gate which cannot load can still be turned off. */
export function isGateOn(agentDir: string, env: Env): boolean {
  if (env.MERGE_READY_REPAIR) return true;
  try {
    const settings = JSON.parse(new TextDecoder().decode(readFileSync(join(agentDir, "settings.json"))));
    return settings["pi-merge-ready"]?.mergeGate !== false;
  } catch {
    // loadSettings reports settings that cannot be read.
    return true;
  }
}
