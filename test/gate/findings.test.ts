import fc from "fast-check";
import { expect, it } from "vitest";
import { findingsIn } from "../../core/reviews/findings.ts";
import { bugbot, codex, greptile, qodo, REFUND, rabbit, rabbitItem, rabbitWithIcons } from "./bots.ts";

it.each([
  ["CodeRabbit's outside-diff fold", rabbit(), "Major"],
  ["its Critical", rabbit([rabbitItem("_🔒 Security_ | _🔴 Critical_")]), "Critical"],
  ["its bold row", rabbit([rabbitItem("**🩺 Stability** | **🟠 Major** | **⚡ Quick win**")]), "Major"],
  ["its Major after a Minor", rabbit([rabbitItem("_🟡 Minor_", "Rename it.", "9"), rabbitItem()]), "Major"],
  ["its repeated comments", rabbit(undefined, "♻️ Duplicate comments"), "Major"],
  ["its fold of Majors", rabbit([`\`2-3\`: **${REFUND}**`], "🟠 Major comments"), "Major"],
  ["its layout with icons", rabbitWithIcons("Major"), "Major"],
  ["its body with CRLF", rabbit().replaceAll("\n", "\r\n"), "Major"],
  ["a fold after a code block left open", `\`\`\`\nx\n</blockquote></details>\n${rabbit()}`, "Major"],
  ["Codex's P0", codex("P0"), "Critical"],
  ["Codex's P1", codex("P1"), "Major"],
  ["Greptile's summary", greptile("P1"), "Major"],
  ["Bugbot's", bugbot("High"), "Major"],
  ["Qodo's comment", qodo(), "Major"],
  [
    "its fold of further ones",
    qodo().replace("<details>", "<details><summary>View more (1)</summary>\n<details>"),
    "Major",
  ],
  [
    "Claude's circle",
    `Additional findings:\n\n- 🔴 \`src/pay.ts:2-3\` — ${REFUND}\n- 🟡 \`src/name.ts:7\` — Rename it.`,
    "Major",
  ],
  ["a table", `| Severity | File | Issue |\n|---|---|---|\n| 🔴 Important | \`src/pay.ts:2\` | ${REFUND} |`, "Major"],
  ["a place before the tag", `- \`src/pay.ts:2\` — **Critical:** ${REFUND}`, "Critical"],
])("finds %s, with its place", (_name, body, severity) => {
  expect(findingsIn(body)).toMatchObject([{ severity, title: REFUND, path: "src/pay.ts", line: 2 }]);
});

it.each([
  [`**Major:** ${REFUND}`, REFUND],
  [`🔴 **${REFUND}**\n\nNothing records the first one.`, REFUND],
  [`_⚠️ Potential issue_ | _🟠 Major_\n\n**${REFUND}**`, REFUND],
  [`[P1] ${REFUND}`, REFUND],
  [`**Major**\n\n### ${REFUND}`, REFUND],
  [`### Bug: ${REFUND}`, REFUND],
  [`## Review\n\n### 🔴 Critical Issues\n\n#### 1. ${REFUND}\n\nText.\n\n### Minor issues\n\nNames.`, REFUND],
  [`### Resolved issues\n\n- **Major:** An old one.\n\n### New\n\n- **Major:** ${REFUND}`, REFUND],
  [`**🔴 Critical issues (1)**\n- ${REFUND}`, REFUND],
  [`<details><summary>Resolved (1)</summary>\n\nAn old one.\n</details>\n\n**Major:** ${REFUND}`, REFUND],
  ["### Fixed-size buffer overflows\n\n**High Severity**", "Fixed-size buffer overflows"],
  ["**Major:** No retry means a bug goes unseen", "No retry means a bug goes unseen"],
  ["**Critical:** No check of the caller's rights", "No check of the caller's rights"],
  ["**Critical:** None of the callers handles the error", "None of the callers handles the error"],
])("finds one with no place in %j", (body, title) => {
  expect(findingsIn(body)).toMatchObject([{ title, path: undefined }]);
});

it.each([
  "",
  "**Actionable comments posted: 0**\n\nNo critical problem was found in this major version bump.",
  rabbit([rabbitItem("_⚠️ Potential issue_ | _🟡 Minor_")]),
  rabbit([rabbitItem("_🛠️ Refactor suggestion_")]),
  rabbitWithIcons("Minor"),
  codex("P2"),
  "Codex Review: Didn't find any major issues. :tada:",
  greptile("P2"),
  bugbot("Medium"),
  "> [!NOTE]\n> **High Risk**\n> It changes how refunds are sent.",
  qodo("<s>The refund is sent twice</s> <code>✓ Resolved</code>"),
  "> [!IMPORTANT]\n> ## Review skipped\n> Draft detected.",
  "<!-- walkthrough_start -->\n- **Major**: the API moves to v2\n<!-- walkthrough_end -->",
  "**Important:** run the migration first.\n**Priority:** 🔴 High\nIssue: #12",
  "### Major changes\n\n- Moves the API to v2.",
  "### 🔴 Critical issues\n\nNone found. ✅\n\n### Major issues\nNo major issues were found.",
  "- **Critical:** 0\n- **Major:** none\n- **Blocking:** no\n- **Minor:** 2",
  "| Severity | Count |\n|---|---|\n| 🔴 Important | 0 |\n| 🟡 Nit | 2 |",
  "<details>\n<summary>Suppressed comments (1)</summary>\n\n**src/pay.ts:2**\n* This is a critical path.\n</details>",
  '- <img alt="High severity" src="https://example.com/h.svg"> [The refund is sent twice](#discussion_r12)',
  "### Fixed since the last review\n\n- **Critical:** The refund was sent twice.",
  "````md\n```\n**Major:** quoted\n```\n**Major:** still quoted\n````",
])("finds nothing in %j", (body) => expect(findingsIn(body)).toEqual([]));

it("keeps a graded finding whose title cannot be told", () => {
  expect(findingsIn(rabbit(["`2`: _🟠 Major_\n<summary>🪛 Lint results (1)</summary>"]))).toMatchObject([{ line: 2 }]);
});

it("keeps a finding's own words, and not the next one's", () => {
  const [first, second] = findingsIn(rabbit([rabbitItem(), rabbitItem(undefined, "A second one.", "8")]));
  expect(first.body).toMatch(/See `other.ts:9`/);
  expect([first.body.includes("second"), second.body.includes("longer name")]).toEqual([false, false]);
});

it("finds exactly the Critical and Major ones of any fold", () => {
  const grades = fc.array(fc.constantFrom("🔴 Critical", "🟠 Major", "🟡 Minor", "🔵 Trivial"), { minLength: 1 });
  const property = fc.property(grades, fc.constantFrom("_", "**"), (all, mark) => {
    const items = all.map((it, n) =>
      rabbitItem(`${mark}🎯 Correctness${mark} | ${mark}${it}${mark}`, `Point ${n}.`, `${n + 1}`),
    );
    const loud = all.flatMap((it, n) => (/Critical|Major/.test(it) ? n + 1 : []));
    expect(findingsIn(rabbit(items)).map(({ line }) => line)).toEqual(loud);
  });
  fc.assert(property, { seed: 14, numRuns: 100 });
});

it("gives bounded findings for any mix of the bots' lines", () => {
  const lines = [rabbit(), rabbitWithIcons("Major"), codex("P1"), greptile("P0"), bugbot("High"), qodo()]
    .join("\n")
    .split("\n");
  const line = fc.oneof(fc.constantFrom(...lines), fc.string({ unit: "binary" }), fc.constant("a.b/".repeat(2000)));
  const property = fc.property(fc.array(line, { maxLength: 30 }), (picked) =>
    findingsIn(picked.join("\n")).every(({ title, body }) => title && title.length <= 200 && body.length <= 4000),
  );
  fc.assert(property, { seed: 14, numRuns: 200 });
});
