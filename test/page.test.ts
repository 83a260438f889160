import fc from "fast-check";
import { createElement } from "react";
import { renderToStaticMarkup } from "react-dom/server";
import { describe, expect, it } from "vitest";
import { urlsIn } from "../app/add/urls.ts";
import { withEarlier, withLater } from "../app/client/updates.ts";
import { blocksOf } from "../app/transcript/blocks.ts";
import { Patch } from "../app/ui/diff.tsx";
import { Markdown } from "../app/ui/markdown.tsx";
import { partsOf, runsOf } from "../app/ui/patch.ts";
import { isGenerated } from "../core/git/flags.ts";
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
  [`Hi,\n${A}: cache fix\n${B}!\nThanks,`, [A, B]],
  [`**${A}** and _${B}_`, [A, B]],
  [`“${A}”, ‘${B}’`, [A, B]],
  [`\`${A}\` (${B}).`, [A, B]],
  [`${A}，${B}。`, [A, B]],
  [`${A} and github.com/acme/app/pull/2`, [A, B]],
  [`${A}/files#diff-1 ${A}?w=1`, [A]],
  ["ghe.corp:8443/acme/_app/pull/7", ["https://ghe.corp:8443/acme/_app/pull/7"]],
  [`${A}x`, [`${A}x`]],
  ["See README.md, mail me@example.com, and acme/app#3", ["acme/app#3"]],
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

describe("a patch", () => {
  it("loses its preambles, and no change that looks like one", () => {
    const preamble = "diff --git a/my file b/my file\nindex 1..2\n--- a/my file\n+++ b/my file";
    const [commit, file] = partsOf(`commit ${"a".repeat(40)}\nFix it\n\n${preamble}\n@@ -1 +1 @@\n--- a\n+++ b\n+c\n`);
    expect([commit?.name, file?.name]).toEqual(["aaaaaaa Fix it", "my file"]);
    expect(runsOf(file?.body ?? "").map(({ kind, text }) => [kind, text])).toEqual([
      ["hunk", "@@ -1 +1 @@"],
      ["removed", "--- a"],
      ["added", "+++ b\n+c"],
    ]);
  });

  it.each([
    ["diff --git a/a b/c.txt b/a b/c.txt", "a b/c.txt"],
    [String.raw`diff --git "a/donn\303\251es \346\227\245.txt" "b/donn\303\251es \346\227\245.txt"`, "données 日.txt"],
    [String.raw`diff --git "a/日\"\\101\t" "b/日\"\\101\t"`, '日"\\101\t'],
    ["diff --cc src/both.ts", "src/both.ts"],
  ])("names the file of %s", (header, name) => {
    expect(partsOf(`${header}\n`)).toMatchObject([{ name }]);
  });

  it("lists the files that an older one was cut short of", () => {
    const text = "diff --git a/a.lock b/a.lock\n@@ -1 +1 @@\n+locked\n[The rest of the diff is left out.]\n";
    const html = renderToStaticMarkup(createElement(Patch, { text, files: ["a.lock", "fix.ts"] }));
    expect(html.replace(/(<[^>]*>)+/g, " ").trim()).toBe("a.lock generated fix.ts not stored");
  });

  it("tells generated files from those that only sound like it", () => {
    const generated = ["package-lock.json", "a/pnpm-lock.yaml", "Cargo.lock", "go.sum", "a.min.js"];
    const written = ["src/lock.ts", "src/file-lock.ts", "block.json", "package.json", "a.snap"];
    expect([...generated, ...written].filter(isGenerated)).toEqual(generated);
  });
});

describe("Markdown", () => {
  const html = (text: string) => renderToStaticMarkup(createElement(Markdown, { text }));

  it.each([
    "[ERROR]: ECONNREFUSED",
    "[^1]: a footnote that nothing cites",
    "pkg/__init__.py and __main__",
    "2*3*4 and a*b*c",
    "src/**/a/**/*.ts",
    String.raw`C:\Users\_me matches \.\*`,
    "~5~ minutes",
  ])("keeps every character of %s", (text) => {
    expect(html(text)).toBe(`<div class="prose"><p>${text}</p></div>`);
  });

  it("still reads emphasis, as review bots write it", () => {
    expect(html("_Potential issue_ | **Cause:** it is *wrong*. ***Very***")).toContain(
      "<em>Potential issue</em> | <strong>Cause:</strong> it is <em>wrong</em>. <em><strong>Very</strong></em>",
    );
  });
});
