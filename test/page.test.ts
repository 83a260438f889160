import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { urlsIn } from "../app/add/urls.ts";
import { withEarlier, withLater } from "../app/client/updates.ts";
import { blocksOf } from "../app/transcript/blocks.ts";
import { runsOf } from "../app/ui/diff-lines.ts";
import type { Entry, Transcript } from "../server/view.ts";

const [A, B] = ["https://github.com/acme/app/pull/1", "https://github.com/acme/app/pull/2"];
const body = { text: "", omitted: 0 };

/** A file in which each byte is one entry. */
function part(start: number, end: number): Transcript {
  const entry = (_: unknown, at: number): Entry => ({ key: `${start + at}`, kind: "reply", body });
  return { entries: Array.from({ length: end - start }, entry), start, end };
}

it.each([
  [`${A},${B}`, [A, B]],
  [`- [Fix it](${A}) and <${B}|this>`, [A, B]],
  [`${A}\r\n\r\n${A}\r\n`, [A]],
  [` 64 \n${B}`, ["64", B]],
  [" \n", []],
])("finds the addresses in %j", (text, urls) => {
  expect(urlsIn(text)).toEqual(urls);
});

describe("a transcript", () => {
  it("has no gap and no repeat, whatever parts arrive", () => {
    const parts = fc.array(fc.tuple(fc.boolean(), fc.nat(30), fc.nat(10)));
    const holds = fc.property(parts, (arrivals) => {
      let known = part(10, 15);
      for (const [isLater, start, size] of arrivals) {
        known = (isLater ? withLater : withEarlier)(known, part(start, start + size));
        expect(known).toEqual(part(known.start, known.end));
      }
    });
    fc.assert(holds, { seed: 1 });
  });

  it("keeps what it has when a part overlaps its end", () => {
    expect(withLater(part(0, 5), part(3, 8))).toEqual(part(0, 8));
  });

  it("pairs each result with its own call, though ids come again", () => {
    const call = (key: string): Entry => ({ key, kind: "call", callId: "1", tool: "bash", summary: "", input: body });
    const result = (key: string): Entry => ({
      key,
      kind: "result",
      callId: "1",
      tool: "",
      isError: false,
      output: body,
    });
    const blocks = blocksOf([result("a"), call("b"), call("c"), result("d")]);
    const pairs = blocks.map((block) => block.kind === "tool" && [block.call?.key, block.result?.key]);
    expect(pairs).toEqual([
      [undefined, "a"],
      ["b", undefined],
      ["c", "d"],
    ]);
  });
});

it("hides a diff's preamble, and no change that looks like one", () => {
  const diff = [
    `commit ${"a".repeat(40)}`,
    "Fix it",
    "",
    "diff --git a/my file b/my file",
    "index 1..2",
    "--- a/my file",
    "+++ b/my file",
    "@@ -1 +1 @@",
    "--- a comment",
    "+++ more",
    "+and more",
    "",
  ];
  expect(runsOf(diff.join("\n")).map(({ kind, text }) => [kind, text])).toEqual([
    ["commit", "aaaaaaa Fix it"],
    ["file", "my file"],
    ["hunk", "@@ -1 +1 @@"],
    ["removed", "--- a comment"],
    ["added", "+++ more\n+and more"],
  ]);
});
