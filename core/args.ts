import { type ParseArgsConfig, parseArgs } from "node:util";
import { messageOf, oneLine } from "./text.ts";

type Flags = NonNullable<ParseArgsConfig["options"]>;
type Parsed<T extends Flags> = ReturnType<typeof parseArgs<{ options: T; allowPositionals: true }>>;

/** Splits what was typed after a slash command. Quotes around a word, and a dash that an editor made of "--", are undone. */
export function splitWords(text: string): string[] {
  const words = text.split(/\s+/).filter(Boolean);
  return words.map((word) => word.replace(/^[—–](?=\w)/, "--").replace(/^(--\w+=)?["'“‘](.*)["'”’]$/, "$1$2"));
}

/** Throws one line that names the mistake, followed by `usage`. */
export function parseFlags<const T extends Flags>(args: string[], options: T, usage: string): Parsed<T> {
  try {
    return parseArgs({ args, options, allowPositionals: true });
  } catch (error) {
    throw new Error(`${oneLine(messageOf(error).split(/\.\s/)[0] ?? "")}.\n${usage}`);
  }
}

export function expectNoMore([stray]: string[], usage: string): void {
  if (stray !== undefined) throw new Error(`Unexpected "${oneLine(stray, 60)}".\n${usage}`);
}

/** The PR that a command names, with --url or as its only word. */
export function urlArgument(url: string | undefined, words: string[], usage: string): string | undefined {
  const [given, extra] = url === undefined ? words : [url, ...words];
  const stray = extra ?? (url === undefined && !given?.includes("/") ? given : undefined);
  if (stray !== undefined) throw new Error(`Unexpected "${oneLine(stray, 60)}". Name a PR by its full URL.\n${usage}`);
  return given;
}
