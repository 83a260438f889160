import { type Attempt, unseen } from "./attempt.ts";
import { type Flags, isOn, optionOf, readFlags } from "./flags.ts";
import { graphqlAttempts } from "./graphql.ts";

const MERGE_FLAGS = { A: "author-email", b: "body", F: "body-file", t: "subject", R: "repo", _: "match-head-commit" };
const API_FLAGS = {
  ...{ F: "field", f: "raw-field", H: "header", X: "method", q: "jq", p: "preview", t: "template" },
  ...{ _cache: "cache", _hostname: "hostname", _input: "input" },
};
const REPO_PATH = /^(repos\/[^/]+\/[^/]+|repositories\/\d+)\/(.+?)\/*$/;

/** Gives the text of a file that a request reads, where "-" is standard input. */
export type ReadInput = (file: string) => string;

/** The subcommand's words and then its other positional arguments. */
export function wordsOf(args: string[]): string[] {
  return readFlags(args, args[0] === "api" ? API_FLAGS : MERGE_FLAGS).positionals;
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
  return [base && head ? { kind: "branch", repo, base, head } : unseen("the request names no branch and commit")];
}

/** What gh would attempt with `args`, whose aliases are already expanded. Throws on a body that cannot be read. */
export function ghAttempts(args: string[], read: ReadInput): Attempt[] {
  const words = wordsOf(args);
  if (words[0] === "api") return apiAttempts(args, read);
  const flags = readFlags(args, MERGE_FLAGS);
  if (isOn(flags, "help", "h")) return [];
  const [command, action, selector] = /^ext/.test(words[0] ?? "") && words[1] === "exec" ? words.slice(2) : words;
  if (action !== "merge") return [];
  if (command === "stack") return [unseen("a stack merge lands several pull requests")];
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
