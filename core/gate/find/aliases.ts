import { run } from "../../exec.ts";
import { shellWord } from "../../text.ts";
import { wordList } from "../suspect.ts";
import type { Place } from "./attempt.ts";
import { wordsOf } from "./gh.ts";
import { readScript } from "./shell.ts";

const MAX_DEPTH = 5;
// No alias can take these names.
const GH_OWN = ["api", "pr merge", ...wordList("gh_commands"), ...wordList("gh_pr_actions").map((it) => `pr ${it}`)];
const GIT_OWN = ["push", ...wordList("git_commands")];
const GIT_VALUED = wordList("git_valued_options");

/** An alias becomes other arguments, or a shell script. */
export type Expansion = { args: string[]; script?: string };

function split(text: string): string[] {
  return readScript(`_ ${text}`).calls[0]?.words.slice(1) ?? [];
}

/** `gh alias list` prints YAML, and before gh 2.28 a table. */
function parseAliases(listing: string): [name: string[], expansion: string][] {
  return [...listing.matchAll(/^(\S.*?):[ \t]+(.*(?:\n[ \t].*|\n(?=\n))*)/gm)].map(([, name = "", text = ""]) => {
    const quoted =
      /^'(.*)'$/s.exec(text)?.[1]?.replaceAll("''", "'") ?? /^"(.*)"$/s.exec(text)?.[1]?.replace(/\\(["\\])/g, "$1");
    return [name.split(" "), (quoted ?? text.replace(/^[|>][-+]?\n/, "")).trim()];
  });
}

function withArguments(script: string, args: string[]): string {
  return script.replace(/"?\$[@*]"?/g, () => args.map(shellWord).join(" "));
}

/** The arguments that gh acts on. */
export async function expandGh(given: string[], place: Place): Promise<Expansion> {
  const called = `${wordsOf(given).join(" ")} `;
  if (GH_OWN.some((name) => called.startsWith(`${name} `))) return { args: given };
  const listing = await run("gh", ["alias", "list"], { ...place, env: { ...place.env, GH_FORCE_TTY: undefined } });
  // With no aliases, gh fails and says so.
  if (!listing.ok && !listing.missing && !/no aliases/.test(listing.stderr)) throw new Error(listing.stderr);
  const aliases = parseAliases(listing.stdout);
  let args = given;
  for (let depth = 0; depth < MAX_DEPTH; depth++) {
    const words = wordsOf(args);
    const alias = aliases.find(([name]) => name.every((word, index) => word === words[index]));
    if (!alias) break;
    let [name, expansion] = alias;
    const rest = name.reduce((left, word) => left.toSpliced(left.indexOf(word), 1), args);
    if (expansion.startsWith("!")) return { args, script: withArguments(expansion.slice(1), rest) };
    // gh fills in $1, $2 and so on while any placeholder is left, and appends the remaining arguments.
    const extra = rest.filter((arg, index) => {
      const isExtra = !expansion.includes("$");
      expansion = expansion.replaceAll(`$${index + 1}`, () => arg);
      return isExtra;
    });
    args = [...split(expansion), ...extra];
  }
  return { args };
}

/** git's global options, and the subcommand and arguments that it acts on. */
export async function expandGit(given: string[], place: Place): Promise<Expansion & { globals: string[] }> {
  let at = 0;
  while (given[at]?.startsWith("-")) at += GIT_VALUED.includes(given[at] ?? "") ? 2 : 1;
  const globals = given.slice(0, at);
  let args = given.slice(at);
  for (let depth = 0; depth < MAX_DEPTH; depth++) {
    const [name, ...rest] = args;
    if (!name || GIT_OWN.includes(name)) break;
    const expansion = (await run("git", [...globals, "config", "--get", `alias.${name}`], place)).stdout.trim();
    if (!expansion) break;
    if (expansion.startsWith("!")) return { globals, args, script: withArguments(`${expansion.slice(1)} "$@"`, rest) };
    args = [...split(expansion), ...rest];
  }
  return { globals, args };
}
