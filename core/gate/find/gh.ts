import { graphqlAttempts } from "./api.ts";
import { type Attempt, uncheckable } from "./attempt.ts";

const MERGE_FLAGS = { A: "author-email", b: "body", F: "body-file", t: "subject", R: "repo", _: "match-head-commit" };
const API_FLAGS = {
  ...{ F: "field", f: "raw-field", H: "header", X: "method", q: "jq", p: "preview", t: "template" },
  ...{ _cache: "cache", _hostname: "hostname", _input: "input" },
};
const REPO_PATH = /^(repos\/[^/]+\/[^/]+|repositories\/\d+)\/(.+?)\/*$/;

/** Gives the text of a file that a request reads, where "-" is standard input. */
export type ReadInput = (file: string) => string;

interface Flags {
  positionals: string[];
  /** In order, by long name. A switch has the value "true" unless it was given another. */
  options: [name: string, value: string][];
}

/**
 * Reads arguments as gh does: flags anywhere, short ones clustered, and values that may start with a dash.
 * `valued` maps each flag that takes a value to its long name.
 */
function readFlags(args: string[], valued: Record<string, string>): Flags {
  const flags: Flags = { positionals: [], options: [] };
  const rest = [...args];
  for (let arg = rest.shift(); arg !== undefined; arg = rest.shift()) {
    const [, long, given] = /^--([^=]+)(?:=(.*))?$/s.exec(arg) ?? [];
    if (arg === "--") flags.positionals.push(...rest.splice(0));
    else if (long)
      flags.options.push([long, given ?? (Object.values(valued).includes(long) ? (rest.shift() ?? "") : "true")]);
    else if (!/^-./.test(arg)) flags.positionals.push(arg);
    else {
      for (let at = 1; at < arg.length; at++) {
        const [letter, tail] = [arg.charAt(at), arg.slice(at + 1)];
        const name = valued[letter];
        const takesTail = name !== undefined || tail.startsWith("=");
        flags.options.push([
          name ?? letter,
          takesTail ? (tail ? tail.replace(/^=/, "") : (rest.shift() ?? "")) : "true",
        ]);
        if (takesTail) break;
      }
    }
  }
  return flags;
}

export function optionOf({ options }: Flags, ...names: string[]): string | undefined {
  return options.findLast(([name]) => names.includes(name))?.[1];
}

export function isOn(flags: Flags, ...names: string[]): boolean {
  return /^(1|t|true)$/i.test(optionOf(flags, ...names) ?? "");
}

/** Any call's arguments. Commands other than `api` are read with the flags of `pr merge`, which most of them share. */
export function readGhFlags(args: string[]): Flags {
  return readFlags(args, args[0] === "api" ? API_FLAGS : MERGE_FLAGS);
}

/** The subcommand's words and then its other positional arguments. */
export function wordsOf(args: string[]): string[] {
  return readGhFlags(args).positionals;
}

function flatten(value: unknown, key = ""): [string, string][] {
  if (typeof value !== "object" || value === null) return [[key, String(value)]];
  return Object.entries(value).flatMap(([name, inner]) => flatten(inner, key ? `${key}[${name}]` : name));
}

/** The request's parameters, flat. A GraphQL request's variables stand beside its `query`, as gh's fields do. */
function parametersOf(flags: Flags, read: ReadInput): Map<string, string> {
  const fields = flags.options
    .filter(([name]) => name === "field" || name === "raw-field")
    .map(([name, field]): [string, string] => {
      const [, key = "", value = ""] = /^([^=]*)=(.*)$/s.exec(field) ?? [];
      return [key, name === "field" && value.startsWith("@") ? read(value.slice(1)) : value];
    });
  const input = optionOf(flags, "input");
  const { variables, ...body } = input ? JSON.parse(read(input)) : { variables: {} };
  const given = typeof variables === "string" ? JSON.parse(variables) : variables;
  return new Map([...fields, ...flatten(given ?? {}), ...flatten(body)]);
}

function apiAttempts(args: string[], read: ReadInput): Attempt[] {
  const flags = readFlags(args, API_FLAGS);
  const endpoint = flags.positionals[1] ?? "";
  const url = /^https?:\/\//i.test(endpoint) ? URL.parse(endpoint) : undefined;
  const host = url?.host.replace(/^api\./, "") ?? optionOf(flags, "hostname");
  const path = endpoint.replace(/^https?:\/\/[^/]+(\/api(\/v3)?)?/i, "").replace(/^\/+|[?#].*$/g, "");
  const hasBody = optionOf(flags, "field", "raw-field", "input") !== undefined;
  const method = optionOf(flags, "method")?.toUpperCase() ?? (hasBody ? "POST" : "GET");
  if (method === "GET" || isOn(flags, "help", "h")) return [];
  if (path === "graphql") {
    const parameters = parametersOf(flags, read);
    return graphqlAttempts(parameters.get("query") ?? "", parameters, host);
  }

  const [, repoPath = "", rest = ""] = REPO_PATH.exec(path) ?? [];
  const repo = { host, path: repoPath };
  const number = /^pulls\/([^/]+)\/merge(-async)?$/.exec(rest)?.[1];
  if (number && method === "PUT") return [{ kind: "rest", repo, number: Number(number) }];
  const branch = method === "PATCH" ? /^git\/refs\/heads\/(.+)$/.exec(rest)?.[1] : undefined;
  if (!branch && !(rest === "merges" && method === "POST")) return [];
  const parameters = parametersOf(flags, read);
  const [base, head] = branch ? [branch, parameters.get("sha")] : [parameters.get("base"), parameters.get("head")];
  return [base && head ? { kind: "branch", repo, base, head } : uncheckable("the request names no branch and commit")];
}

/** What gh would attempt with `args`, whose aliases are already expanded. Throws on a body that cannot be read. */
export function ghAttempts(args: string[], read: ReadInput): Attempt[] {
  const words = wordsOf(args);
  if (words[0] === "api") return apiAttempts(args, read);
  const flags = readFlags(args, MERGE_FLAGS);
  if (isOn(flags, "help", "h")) return [];
  const [command, action, selector] = /^ext/.test(words[0] ?? "") && words[1] === "exec" ? words.slice(2) : words;
  if (action !== "merge") return [];
  if (command === "stack") return [uncheckable("a stack merge lands several pull requests")];
  if (command !== "pr" || isOn(flags, "disable-auto")) return [];
  return [
    { kind: "pr", selector, repo: optionOf(flags, "repo"), auto: isOn(flags, "auto"), queues: !isOn(flags, "admin") },
  ];
}

/** The same call, made to merge `head` or nothing. A request with a body or a commit of its own is left as it is. */
export function pinTo(args: string[], attempt: Attempt, head: string): string[] {
  const flags = readFlags(args, attempt.kind === "pr" ? MERGE_FLAGS : API_FLAGS);
  const hasSha = flags.options.some(([name, value]) => name.endsWith("field") && value.startsWith("sha="));
  const isOpen = attempt.kind === "pr" || (attempt.kind === "rest" && !hasSha && !optionOf(flags, "input"));
  if (!isOpen || optionOf(flags, "match-head-commit")) return args;
  const pin = attempt.kind === "pr" ? `--match-head-commit=${head}` : `--raw-field=sha=${head}`;
  return args.toSpliced(args.includes("--") ? args.lastIndexOf("--") : args.length, 0, pin);
}
