import { type Assignment, type Command, forEachChild, parse, type SyntaxNode, type Word } from "unbash";

const EXPANSION = /^(Simple|Parameter|Command|Arithmetic|Brace)Expansion$|^ProcessSubstitution$/;

/** One simple command, unquoted. A variable that the script set before it is filled in. */
export interface Call {
  /** The program and its arguments. Empty for a bare assignment. */
  words: string[];
  /** The assignments in front of it. */
  env: Record<string, string>;
  /** No word is worked out at run time. */
  isLiteral: boolean;
  /** The program is worked out at run time. */
  isComputed: boolean;
  /** A here-document or here-string. */
  stdin?: string;
  /** The file that `>` writes. */
  output?: string;
}

export interface Script {
  /** In order, with those in substitutions, loops and functions. */
  calls: Call[];
  /** The names of those that it defines. */
  functions: string[];
  hasLoop: boolean;
  /** It is one simple command and nothing else. */
  isSingle: boolean;
  /** Bash would reject a part of it. */
  isBroken: boolean;
}

function expands(node: SyntaxNode): boolean {
  let found = EXPANSION.test(node.type);
  if (!found) {
    forEachChild(node, (child) => {
      found ||= expands(child);
    });
  }
  return found;
}

function toCall(command: Command, known: Map<string, string>): Call {
  const fill = (text: string) => text.replace(/\$(\w+)|\$\{(\w+)\}/g, (all, a, b) => known.get(a ?? b) ?? all);
  const textOf = (node: Word | Assignment): string => {
    if (node.type === "Word") return expands(node) ? fill(node.value) : node.value;
    const value = node.value.type === "Word" ? textOf(node.value) : node.value.elements.map(textOf).join(" ");
    known.set(node.name, node.append ? `$${node.name}${value}` : value);
    return `${node.name}=${known.get(node.name)}`;
  };
  const assignments = command.prefix.filter((node) => node.type === "Assignment");
  const words = [...(command.name ? [command.name] : []), ...command.args];
  const input = command.redirects.findLast((redirect) => redirect.type !== "Redirect");
  const output = command.redirects.find((redirect) => redirect.type === "Redirect" && redirect.operator === ">");
  return {
    output: output?.type === "Redirect" ? output.target?.value : undefined,
    words: words.map(textOf),
    env: Object.fromEntries(assignments.map((node) => [node.name, textOf(node).slice(node.name.length + 1)])),
    isLiteral: ![...assignments, ...words].some(expands),
    isComputed: command.name !== undefined && expands(command.name),
    stdin: input?.type === "HereDoc" ? input.body.text : input?.target && textOf(input.target),
  };
}

/** The only place that knows the bash parser. It recovers from bad input, and does not throw. */
export function readScript(source: string): Script {
  const root = parse(source);
  const known = new Map<string, string>();
  const script: Script = { calls: [], functions: [], hasLoop: false, isSingle: false, isBroken: false };
  const visit = (node: SyntaxNode) => {
    if (node.type === "Script" && node.errors?.length) script.isBroken = true;
    if (node.type === "Command") script.calls.push(toCall(node, known));
    if (node.type === "Function") script.functions.push(node.name.value);
    if (/^(For|ArithmeticFor|While|Select)$/.test(node.type)) script.hasLoop = true;
    forEachChild(node, visit);
  };
  visit(root);
  const [first, second] = root.commands;
  script.isSingle = first?.command.type === "Command" && !first.background && !second && script.calls.length === 1;
  return script;
}
