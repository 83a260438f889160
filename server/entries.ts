// One line of a Pi session file as what the page shows of it. Pure.
import * as z from "zod";
import { parseJson } from "../core/files.ts";
import { oneLine } from "../core/text.ts";
import type { Entry } from "./view.ts";

const MAX_CHARS = 16_000;
export const MAX_BLOCKS = 100;

const Block = z.looseObject({
  type: z.string(),
  text: z.string().optional(),
  thinking: z.string().optional(),
  id: z.string().optional(),
  name: z.string().optional(),
  arguments: z.record(z.string(), z.unknown()).catch({}),
});
type Block = z.infer<typeof Block>;

const Content = z.union([z.string(), z.array(Block.catch({ type: "unknown", arguments: {} }))]).catch("");

const Message = z.object({
  role: z.string(),
  content: Content,
  toolCallId: z.string().catch(""),
  toolName: z.string().catch("tool"),
  isError: z.boolean().catch(false),
  details: z.object({ diff: z.string().optional() }).catch({}),
  stopReason: z.string().catch(""),
  errorMessage: z.string().catch(""),
  command: z.string().catch(""),
  output: z.string().catch(""),
});

const Line = z.object({
  type: z.string(),
  timestamp: z.string().catch(""),
  message: Message.optional().catch(undefined),
  content: Content,
  summary: z.string().catch(""),
  provider: z.string().catch(""),
  modelId: z.string().catch(""),
});

type Unkeyed<T = Entry> = T extends unknown ? Omit<T, "key" | "at"> : never;

// Control characters but for tab and newline, and the marks that reverse the text after them.
const UNSEEN = /[^\P{Cc}\t\n]|[\u202a-\u202e]/gu;
// The three forms of escape sequence in ECMA-48: a control string, a control sequence, and a short one.
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it is for
const ESCAPES = /\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?|(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|\x1b[ -/]*[0-~]|\x07/g;
// biome-ignore lint/suspicious/noControlCharactersInRegex: the same
const TO_LINE_START = /\x1b\[[01]?G/g;

/** Keeps both ends, since a command's verdict is at its end. What cannot be seen is shown by its code. */
export function keepEnds(given: string, max: number = MAX_CHARS): string {
  const omitted = Math.max(0, given.length - max);
  const gap = `\n… ${omitted.toLocaleString("en")} characters left out …\n`;
  const text = omitted ? given.slice(0, max / 2) + gap + given.slice(-max / 2) : given;
  const code = (mark: string) => `<U+${mark.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}>`;
  return text.replaceAll("\r\n", "\n").replace(UNSEEN, code);
}

function withoutErased(line: string): string {
  const kept: string[] = [];
  for (const character of line) character === "\b" ? kept.pop() : kept.push(character);
  return kept.join("");
}

/** What a terminal would be left showing: no colours, and of a progress bar only its last state. */
function asPrinted(output: string): string {
  const lines = output.replace(TO_LINE_START, "\r").replace(ESCAPES, "").split("\n");
  const last = lines.map((line) => line.split("\r").findLast(Boolean) ?? "");
  return keepEnds(last.map((line) => (line.includes("\b") ? withoutErased(line) : line)).join("\n"));
}

function textOf(content: z.infer<typeof Content>): string {
  const parts = typeof content === "string" ? [content] : content.map((part) => part.text ?? `[${part.type}]`);
  return asPrinted(parts.join("\n"));
}

/** A call's arguments by name, with each string as it is, since JSON would put a whole file on one line. */
function fieldsOf(value: unknown, name = "", depth = 0): string[] {
  if (typeof value === "string") return [`${name}:${value.includes("\n") ? "\n" : " "}${value}`];
  if (!value || typeof value !== "object" || depth > 3) return [`${name}: ${JSON.stringify(value)}`];
  return Object.entries(value).flatMap(([key, inner]) => fieldsOf(inner, name ? `${name}.${key}` : key, depth + 1));
}

export function note(text: string, isError = false, body?: string): Unkeyed {
  return { kind: "note", text: oneLine(text, 500), isError, body };
}

function fromBlock(block: Block): Unkeyed[] {
  if (block.type === "text" && block.text?.trim()) return [{ kind: "reply", body: asPrinted(block.text) }];
  if (block.type === "thinking" && block.thinking?.trim())
    return [{ kind: "thinking", body: keepEnds(block.thinking) }];
  if (block.type !== "toolCall") return [];
  const { command, path, pattern } = block.arguments;
  const subject = [command, pattern, path].find((value) => typeof value === "string");
  const summary = oneLine((subject ?? JSON.stringify(block.arguments)).slice(0, 1000));
  const input = keepEnds(typeof command === "string" ? command : fieldsOf(block.arguments).join("\n"));
  return [{ kind: "call", callId: oneLine(block.id ?? ""), tool: oneLine(block.name ?? "tool"), summary, input }];
}

function fromMessage(message: z.infer<typeof Message>): Unkeyed[] {
  const { role, content, stopReason, isError, details } = message;
  if (role === "user" || role === "custom") return [{ kind: "prompt", body: textOf(content) }];
  if (role === "bashExecution") return [note(`You ran: ${message.command}`, false, asPrinted(message.output))];
  if (role === "toolResult") {
    const [callId, tool] = [oneLine(message.toolCallId), oneLine(message.toolName)];
    const diff = details.diff ? keepEnds(details.diff) : undefined;
    return [{ kind: "result", callId, tool, isError, output: textOf(content), diff }];
  }
  if (role !== "assistant") return [];
  const blocks = typeof content === "string" ? [{ type: "text", text: content, arguments: {} }] : content;
  const entries = blocks.slice(0, MAX_BLOCKS).flatMap(fromBlock);
  if (blocks.length > MAX_BLOCKS) entries.push(note(`${blocks.length - MAX_BLOCKS} more parts are left out.`));
  if (stopReason === "error") entries.push(note(`The model's provider failed: ${message.errorMessage}`, true));
  if (stopReason === "aborted") entries.push(note("The turn was stopped."));
  return entries;
}

function fromLine({ type, message, content, summary, provider, modelId }: z.infer<typeof Line>): Unkeyed[] {
  if (type === "message" && message) return fromMessage(message);
  if (type === "custom_message") return [{ kind: "prompt", body: textOf(content) }];
  if (type === "compaction") return [note("The conversation was compacted.", false, keepEnds(summary))];
  return type === "model_change" ? [note(`Model: ${provider}/${modelId}`)] : [];
}

/** `offset` is where the line starts. A kind of entry that is unknown here gives nothing. */
export function entriesOf(text: string, offset: number): Entry[] {
  if (!text.trim()) return [];
  const line = Line.safeParse(parseJson(text)).data;
  const entries = line ? fromLine(line) : [note("A line of the session file is damaged, and is left out.", true)];
  const at = Date.parse(line?.timestamp ?? "") || undefined;
  return entries.map((entry, index) => ({ ...entry, key: `${offset}.${index}`, at }));
}
