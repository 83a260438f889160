import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, describe, expect, it } from "vitest";
import { entriesOf } from "../../server/entries.ts";
import { pageBefore, pageFrom } from "../../server/transcript.ts";

const folder = mkdtempSync(join(tmpdir(), "transcript-"));
const path = join(folder, "session.jsonl");
afterAll(() => rmSync(folder, { recursive: true }));

const message = (fields: object) => JSON.stringify({ type: "message", message: fields });
const prompt = (content: string) => `${message({ role: "user", content })}\n`;

describe("an entry", () => {
  it.each([
    ["a header", '{"type":"session","id":"a"}', []],
    ["an unknown type", '{"type":"hologram","message":7}', []],
    ["an unknown role", message({ role: "system", content: "rules" }), []],
    ["a line cut short", '{"type":"mess', [{ kind: "note", isError: true }]],
    ["a compaction", '{"type":"compaction","summary":"So far"}', [{ kind: "note", body: "So far" }]],
    [
      "a provider's error",
      message({ role: "assistant", content: [], stopReason: "error", errorMessage: "429" }),
      [{ kind: "note", isError: true, text: expect.stringContaining("429") }],
    ],
    [
      "a reply with a call",
      message({
        role: "assistant",
        content: [
          { type: "text", text: "So" },
          5,
          { type: "toolCall", id: "c", name: "bash", arguments: { command: "a\nb" } },
        ],
      }),
      [{ kind: "reply" }, { kind: "call", callId: "c", summary: "a b", input: "a\nb" }],
    ],
    [
      "an edit's result, with colours and an image",
      message({
        role: "toolResult",
        content: [
          { type: "text", text: "\u001b[31mred" },
          { type: "image", data: "AAAA" },
        ],
        details: { diff: "+a" },
      }),
      [{ kind: "result", output: "red\n[image]", diff: "+a" }],
    ],
  ])("reduces %s", (_, line, entries) => {
    expect(entriesOf(line, 0)).toMatchObject(entries);
  });

  it.each([
    ["a progress bar", "10%\r50%\r100%\r\ndone\r\n", "100%\ndone\n"],
    ["a spinner", "|\x1b[1G\x1b[0K/\x1b[1G\x1b[0Kok -\b\\\b.", "ok ."],
    ["a title, a link and a bell", "\x1b]0;my title\x07a\x1b]8;;https://x.test\x1b\\b\x1b]8;;\x1b\\\x07", "ab"],
    ["rarer codes", "\x1b[38:5:1ma\x1b(B\x1b[m\x1b7\x1b[?25l\x1b[2 qb", "ab"],
    ["a mark that reverses text", "a\u202eb", "a<U+202E>b"],
  ])("shows %s as a terminal leaves it", (_, content, text) => {
    expect(entriesOf(message({ role: "toolResult", content }), 0)).toMatchObject([{ output: text }]);
  });

  it("shows a written file line by line", () => {
    const write = { type: "toolCall", name: "write", arguments: { path: "a.ts", content: 'a("b");\nc();' } };
    expect(entriesOf(message({ role: "assistant", content: [write] }), 0)).toMatchObject([
      { summary: "a.ts", input: 'path: a.ts\ncontent:\na("b");\nc();' },
    ]);
  });

  it("keeps both ends of a long text", () => {
    const [entry] = entriesOf(prompt(`start${"x".repeat(1e6)}end`), 0);
    expect(entry).toMatchObject({ body: expect.stringMatching(/^start.*984,008 characters left out.*end$/s) });
  });

  it("tolerates any JSON", () => {
    const role = fc.constantFrom("user", "assistant", "toolResult", "bashExecution");
    const fields = fc.record({ role, content: fc.jsonValue(), details: fc.jsonValue() });
    const line = fc.oneof(fc.json(), fields.map(message));
    fc.assert(
      fc.property(line, (text) => entriesOf(text, 9).every(({ key }) => key.startsWith("9."))),
      { seed: 1 },
    );
  });
});

describe("pages", () => {
  it("give every whole line once, read backwards or forwards", () => {
    const text = fc.tuple(fc.string({ unit: "grapheme", minLength: 1 }), fc.constantFrom(1, 1, 1, 3000));
    const property = fc.property(fc.array(text, { maxLength: 400, size: "max" }), fc.nat(20), (texts, torn) => {
      writeFileSync(
        path,
        texts.map(([part, times]) => prompt(part.repeat(times))).join("") + prompt("torn").slice(0, torn),
      );
      const [backwards, forwards] = [[pageBefore(path)], [pageFrom(path, 0)]];
      while (backwards[0].start) backwards.unshift(pageBefore(path, backwards[0].start));
      while (forwards[0].entries.length) forwards.unshift(pageFrom(path, forwards[0].end));
      const keys = (pages: typeof forwards) => pages.flatMap(({ entries }) => entries.map(({ key }) => key));
      expect(new Set(keys(backwards)).size).toBe(texts.length);
      expect(keys(forwards.reverse())).toEqual(keys(backwards));
    });
    fc.assert(property, { seed: 1, numRuns: 10 });
  });

  it("hold only the end of a 20 MB file", () => {
    writeFileSync(path, prompt("x".repeat(2000)).repeat(10_000) + prompt("last"));
    const { entries, start, end } = pageBefore(path);
    expect(entries.at(-1)).toMatchObject({ body: "last" });
    expect(end - start).toBeLessThan(300_000);
  });

  it("do not part a result from its call", () => {
    const call = message({ role: "assistant", content: [{ type: "toolCall", id: "c" }] });
    const result = message({ role: "toolResult", toolCallId: "c", content: "x".repeat(300_000) });
    writeFileSync(path, `${prompt("first")}${call}\n${result}\n`);
    expect(pageBefore(path).entries.map(({ kind }) => kind)).toEqual(["call", "result"]);
  });

  it("name a line that is too large, and go past it", () => {
    writeFileSync(path, prompt("first") + prompt("x".repeat(9 << 20)));
    const last = pageBefore(path);
    expect(last.entries).toMatchObject([{ text: "An entry of 9 MB is too large to show." }]);
    expect(pageBefore(path, last.start).entries).toMatchObject([{ body: "first" }]);
  });

  it("are empty for a missing file, and start again in one that became shorter", () => {
    expect(pageBefore(join(folder, "none"))).toEqual({ entries: [], start: 0, end: 0 });
    writeFileSync(path, prompt("new"));
    expect(pageFrom(path, 5000)).toMatchObject({ start: 0, entries: [{ body: "new" }] });
  });
});
