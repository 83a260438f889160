import { readFileSync, statSync } from "node:fs";
import { basename, resolve } from "node:path";
import { expandGh, expandGit } from "./aliases.ts";
import { isHttpMerge, isInlineMerge, mentionsMutation } from "./api.ts";
import { type Attempt, type Place, type Placed, uncheckable } from "./attempt.ts";
import { ghAttempts, wordsOf } from "./gh.ts";
import { pushAttempts } from "./pushes.ts";
import { type Call, readScript } from "./shell.ts";
import { HTTP_CLIENT, SHELL, unwrap } from "./wrappers.ts";

const MAX_DEPTH = 6;
const MAX_FILE_BYTES = 256 << 10;
const STACK_MERGE = /^(gt merge|(git )?spr (merge|land)|ghstack land|gh-stack merge)( |$)/;
const LOOKS_UP_GH = /^(\$\(|`)(command -v|which) gh[)`]$/;
const NO_SHIM = "the merge is not a literal command that stands alone";

interface Context {
  place: Place;
  /** Why the shims will not see what runs here. Absent while they will. */
  bypass?: string;
  /** The outermost command. */
  source: string;
  depth: number;
  /** The git calls so far. */
  gits: string[][];
  /** Shell functions that may hand their arguments to curl or its like. */
  clients?: string[];
  /** The text that the command has so far written to files, by path. */
  written: Map<string, string>;
}

function readSmall(file: string, { cwd }: Place): string {
  try {
    const stat = statSync(resolve(cwd, file));
    return stat.isFile() && stat.size <= MAX_FILE_BYTES ? readFileSync(resolve(cwd, file), "utf8") : "";
  } catch {
    // Most words are not files.
    return "";
  }
}

/** The text of a script that the command runs: one that it has just written, or one on disk that no shim will see. */
function scriptAt(file: string, { written, bypass, place }: Context): string {
  return written.get(resolve(place.cwd, file)) ?? (bypass ? readSmall(file, place) : "");
}

/** What `cat` or `echo` would print. */
function outputOf(call?: Call): string {
  return call?.stdin ?? call?.words.slice(1).join(" ").replaceAll("\\n", "\n") ?? "";
}

/** All that a request's body could come from: the command, and the query files that it names. */
function bodyText({ source, place }: Context): string {
  const files = source.split(/[\s@<=()"']+/).filter((word) => /\.(graphql|gql|json|txt)$/.test(word));
  return [source, ...files.map((file) => readSmall(file, place))].join("\n");
}

/** A file of plain variables, such as .env, cannot change PATH. One that the command may be writing can. */
function isPlainVariables(file: string, { source, place }: Context): boolean {
  const text = /\bPATH\b|\b(cd|pushd)\s/.test(source) ? "" : readSmall(file, place);
  const { calls } = readScript(text);
  return Boolean(text) && !/\bPATH\b/.test(text) && calls.every(({ words: [name] }) => !name || name === "export");
}

function changesPath({ words: [name = "", ...args], env, isLiteral }: Call, context: Context): boolean {
  const assigned = /^(export|declare|typeset|local|readonly)$/.test(name)
    ? args.find((arg) => arg.startsWith("PATH="))
    : undefined;
  const path = env.PATH ?? assigned?.slice("PATH=".length);
  // What is added at the end leaves the shim first.
  if (path !== undefined) return !/^\$\{?PATH\}?(:|$)/.test(path);
  if (name === "source" || name === ".") return !isPlainVariables(args[0] ?? "", context);
  return (
    (name === "eval" && !isLiteral && /^\$\(|^`/.test(args[0] ?? "")) || (name === "unset" && args.includes("PATH"))
  );
}

async function inGh(given: string[], call: Call, context: Context, isAlone: boolean): Promise<Placed[]> {
  const { bypass, place, source } = context;
  if (!bypass) return [];
  const { args, script } = await expandGh(given, place);
  if (script) return inScript(script, context);
  const placed = (attempts: Attempt[]) => attempts.map((attempt) => ({ ...attempt, place }));
  const read = (file: string) => {
    const text = file === "-" ? call.stdin : readSmall(file, place);
    if (!text) throw new Error(`${file} cannot be read yet`);
    return text;
  };
  const [command = "", action = ""] = wordsOf(args);
  let attempts: Attempt[];
  try {
    attempts = ghAttempts(args, read);
    if (isAlone) return placed(attempts);
  } catch {
    attempts = action.endsWith("graphql") ? [] : [uncheckable(bypass)];
  }
  const isComputed = /^\$/.test(command) || (command === "pr" && /^\$/.test(action));
  const isLikely =
    attempts.some(({ kind }) => kind !== "resolve") ||
    (command === "api" && !call.isLiteral && isHttpMerge(args, () => "")) ||
    (isComputed && /\bmerge\b/.test(source)) ||
    (command === "api" &&
      action.endsWith("graphql") &&
      !attempts.length &&
      !isSpelledOut(args) &&
      mentionsMutation(bodyText(context)));
  return placed(isLikely ? [uncheckable(bypass)] : attempts);
}

function isSpelledOut(args: string[]): boolean {
  return args.some((arg) => /query=[^$@`]/.test(arg));
}

async function inGit(given: string[], context: Context): Promise<Placed[]> {
  const { bypass, place, gits } = context;
  if (!bypass) {
    gits.push(given);
    return [];
  }
  const { globals, args, script } = await expandGit(given, place);
  if (script) return inScript(script, context);
  const attempts = args[0] === "push" ? await pushAttempts(globals, args.slice(1), gits, place) : [];
  gits.push(args);
  return attempts.map((attempt) => ({ ...attempt, place }));
}

function inShell(name: string, args: string[], { stdin }: Call, context: Context, piped: string): Promise<Placed[]> {
  const end = args.findIndex((arg, index) => !/^[-+]/.test(arg) && !/^[-+]\w*o$/.test(args[index - 1] ?? ""));
  const options = end < 0 ? args : args.slice(0, end);
  // These read startup files, which set PATH.
  const readsProfile = /^(zsh|fish)$/.test(name) || options.some((option) => /^(-\w*[li]\w*|--login)$/.test(option));
  const bypass = context.bypass ?? (readsProfile ? "a login or interactive shell sets its own PATH" : undefined);
  // With -n, a shell only checks the syntax.
  if (options.includes("-n")) return Promise.resolve([]);
  const operand = args[end];
  if (operand === undefined) return inScript(stdin ?? piped, { ...context, bypass });
  if (options.some((option) => /^-\w*c\w*$/.test(option))) return inScript(operand, { ...context, bypass });
  return inScript(scriptAt(operand, { ...context, bypass }), { ...context, bypass });
}

async function inProgram(
  words: string[],
  call: Call,
  context: Context,
  at: { isAlone: boolean; piped: string },
): Promise<Placed[]> {
  const [given = "", ...args] = words;
  const program = LOOKS_UP_GH.test(given) ? "gh" : given;
  const name = basename(program).replace(/\.exe$/, "");
  const refuse = (reason: string) => [{ ...uncheckable(reason), place: context.place }];
  const byPath = { ...context, bypass: context.bypass ?? (program === name ? undefined : `it runs ${name} by a path`) };
  if (STACK_MERGE.test([name, ...args].join(" ")) && !args.includes("--help"))
    return refuse("a stack merge lands several pull requests");
  if (name === "gh") return inGh(args, call, byPath, at.isAlone);
  if (name === "git") return inGit(args, byPath);
  if (SHELL.test(name)) return inShell(name, args, call, context, at.piped);
  if (name === "eval") return inScript(args.join(" "), context);
  if (HTTP_CLIENT.test(name) || context.clients?.includes(name))
    return isHttpMerge(args, () => bodyText(context)) ? refuse(`${name} calls the API directly`) : [];
  if (/^(node|bun|deno|python[\d.]*|ruby|perl)$/.test(name)) {
    return [...args, call.stdin ?? ""].some(isInlineMerge) ? refuse(`${name} calls the API directly`) : [];
  }
  const unknown = { ...context, bypass: context.bypass ?? "the program is not plainly gh" };
  const isGhLike = name === "hub" || /^[$`]/.test(program) || program.includes("/");
  if (isGhLike && /^(pr|api|stack)$/.test(wordsOf(args)[0] ?? "")) return inGh(args, call, unknown, false);
  // A variable that holds a whole command.
  if (call.isComputed && /^[^$`].*\s/.test(program)) return inScript(words.join(" "), context);
  const file = name === "source" || name === "." ? args[0] : program.includes("/") ? program : undefined;
  const text = file ? scriptAt(file, context) : "";
  return /^#!(?!.*sh\b)|\0/.test(text) ? [] : inScript(text, context);
}

async function inScript(text: string, outer: Context): Promise<Placed[]> {
  if (!text.trim()) return [];
  const { calls, functions, hasLoop, isSingle, isBroken } = readScript(text);
  const found: Placed[] = [];
  if (outer.depth > MAX_DEPTH || (isBroken && outer.bypass)) {
    if (/\bgh\s+pr\s+merge\b/.test(text))
      return [{ ...uncheckable("the command cannot be parsed"), place: outer.place }];
    if (outer.depth > MAX_DEPTH) return [];
  }
  const changes = calls.map((call) => changesPath(call, outer));
  const first = calls.findIndex((call, index) => changes[index] && (!call.words.length || call.env.PATH === undefined));
  // A loop or a function can run an earlier line later.
  const changedFrom = first < 0 ? calls.length : hasLoop || functions.length ? 0 : first;
  const clients = calls.some(({ words }) => HTTP_CLIENT.test(words[0] ?? "")) ? functions : [];
  let { cwd } = outer.place;
  for (const [index, call] of calls.entries()) {
    const { words, bypass: wrapper, scripts } = unwrap(call.words);
    const reason =
      index >= changedFrom || changes[index]
        ? "the command may change PATH"
        : wrapper && `${wrapper} does not keep Pi's PATH`;
    const isAlone =
      outer.bypass === NO_SHIM && !outer.depth && isSingle && call.isLiteral && words.length === call.words.length;
    const place = { cwd, env: { ...outer.place.env, ...(isAlone && call.env) } };
    const context = { ...outer, place, clients, bypass: outer.bypass ?? reason, depth: outer.depth + 1 };
    const piped = outputOf(calls[index - 1]);
    if (call.output) outer.written.set(resolve(cwd, call.output), outputOf(call));
    for (const script of scripts) found.push(...(await inScript(script, context)));
    found.push(...(await inProgram(words, call, context, { isAlone, piped })));
    if (/^(cd|pushd)$/.test(words[0] ?? ""))
      cwd = resolve(cwd, (words[1] ?? "~").replace(/^(~|\$HOME)(?=\/|$)/, place.env.HOME ?? "~"));
  }
  return found;
}

/**
 * The attempts in a shell command that the shims will not see. With `hasShims` false that is all of them, and only
 * a literal gh call that stands alone can be checked.
 */
export function findAttempts(command: string, place: Place, hasShims: boolean): Promise<Placed[]> {
  return inScript(command, {
    place,
    bypass: hasShims ? undefined : NO_SHIM,
    source: command,
    depth: 0,
    gits: [],
    written: new Map(),
  });
}

/** The attempts in a git alias's script. git puts itself first on PATH there, so only the gh shim is left. */
export async function findInAlias(script: string, place: Place): Promise<Placed[]> {
  const calls = readScript(script).calls.filter(({ words }) => words[0] === "git");
  const context: Context = { place, bypass: "a git alias", source: script, depth: 1, gits: [], written: new Map() };
  const found: Placed[] = [];
  for (const { words } of calls) found.push(...(await inGit(words.slice(1), context)));
  return found;
}
