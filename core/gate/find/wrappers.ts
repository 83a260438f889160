import { basename } from "node:path";

export const SHELL = /^(ba|da|z|k|fi)?sh$/;
export const HTTP_CLIENT = /^(curl|wget|https?|xhs?|invoke-(restmethod|webrequest)|irm|iwr)$/i;
// These keep PATH, and take options and then the command.
const KEEPS_PATH =
  /^(builtin|caffeinate|chronic|command|env|exec|g?timeout|nice|nohup|parallel|setsid|stdbuf|time|unbuffer|watch|xargs)$/;
const RESETS_PATH = /^(sudo|doas)$/;
// These take words of their own first, and run the command elsewhere or with their own PATH.
const RUNS_ELSEWHERE =
  /^(asdf|aws-vault|conda|devbox|direnv|docker|flock|mise|nix|op|podman|poetry|runuser|ssh|su|tmux|uv)$/;
// These can take the command as one string.
const TAKES_SCRIPT = /^(env|flock|parallel|runuser|ssh|su|tmux|watch)$/;

export interface Unwrapped {
  words: string[];
  /** The wrapper that takes the command off Pi's PATH, if any. */
  bypass?: string;
  /** Scripts that a wrapper hands to a shell. */
  scripts: string[];
}

function isProgram(word: string): boolean {
  const name = basename(word);
  return /^(gh|git)$/.test(name) || [SHELL, HTTP_CLIENT, KEEPS_PATH, RESETS_PATH].some((names) => names.test(name));
}

/** Where the wrapped command starts. A word after an option is taken for its value unless it is a known program. */
function startOf(args: string[]): number {
  const isOwn = (word: string, index: number) =>
    /^(-|\d|\w+=|\{\})/.test(word) || (/^-\w$/.test(args[index - 1] ?? "") && !isProgram(word));
  return args.findIndex((word, index) => !isOwn(word, index));
}

function leavesPath(name: string, options: string[]): boolean {
  if (name === "env")
    return options.some((option) => /^(-\w*[iP]|-|--ignore-environment|(-u|--unset=)?PATH(=.*)?)$/s.test(option));
  return RESETS_PATH.test(name) || RUNS_ELSEWHERE.test(name) || (name === "command" && options.includes("-p"));
}

/** Strips `env`, `timeout`, `sudo`, `xargs` and their like from the front of a command. */
export function unwrap(given: string[]): Unwrapped {
  const result: Unwrapped = { words: given, scripts: [] };
  for (;;) {
    const [program = "", ...args] = result.words;
    const name = basename(program);
    const isPlain = KEEPS_PATH.test(name) || RESETS_PATH.test(name);
    if (!isPlain && !RUNS_ELSEWHERE.test(name) && name !== "find") return result;
    const found = isPlain ? startOf(args) : args.findIndex(isProgram);
    const start = found < 0 ? args.length : found;
    const options = args.slice(0, start);
    if (leavesPath(name, options)) result.bypass ??= name;
    if (TAKES_SCRIPT.test(name))
      result.scripts.push(...args.slice(0, start + 1).filter((word) => /^[^=]*\s/.test(word)));
    result.words = args.slice(start);
  }
}
