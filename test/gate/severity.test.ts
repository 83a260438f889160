import fc from "fast-check";
import { expect, it } from "vitest";
import { severityOf } from "../../core/reviews/severity.ts";

const CASES = {
  Critical: [
    "**Critical** SQL injection",
    "[P0] Data loss",
    "🔴 Critical: this drops the table",
    "_⚠️ Potential issue_ | _🔴 Critical_\n\n**Close the file.**",
    "![security-critical](https://example.com/a.svg) ![critical](https://example.com/b.svg)\n\nA token leaks.",
    "**Bug:** The token is logged.\n\n<sub>Severity: CRITICAL | Confidence: 0.9</sub>",
    "Blocker - the build breaks",
    "[minor] [critical] two tags, and the louder one counts",
  ],
  Major: [
    "**Major** handled",
    "**Major:** wrong lock",
    "MAJOR: wrong lock",
    "(major) wrong lock",
    "### Major\nWrong lock.",
    "**Severity:** High\nWrong lock.",
    "_🎯 Functional Correctness_ | _🟠 Major_ | _⚡ Quick win_",
    "**<sub><sub>![P1 Badge](https://example.com/P1-orange)</sub></sub>  Guard the index**",
    '<a href="#"><img alt="P1" src="https://example.com/p1.svg" align="top"></a> **Race**',
    "### Cache is never cleared\n\n**High Severity**\n\nIt grows.",
    "P1 Guard the index",
    "**issue (bug_risk):** this leaks",
    "issue: this leaks",
    "suggestion (security,blocking): escape it",
    "issue (ux, blocking): no way back",
    "nitpick (blocking): our linter insists",
    ":warning: **High**: wrong lock",
  ],
  Minor: [
    "Minor: rename",
    "minor — rename",
    "Minor issue: rename",
    "Minor. Rename it.",
    "🟡 **Minor** rename",
    "<!-- id: 4 -->\n[Minor] rename",
    "<b>Minor</b> rename",
    "![medium](https://example.com/medium-priority.svg)\n\nRename.",
    "P2: rename",
    "`P2` rename",
    "<img src='https://example.com/p2.svg' alt='P2'> Rename.",
    "**Minor / nit:** rename",
    "Minor point: rename",
    "Minor (style) - rename",
    "**Bug:** The label is stale.\n<sub>Severity: MEDIUM</sub>\n<!-- id -->",
    "issue (non-blocking): rename",
    "**suggestion (non-blocking):** rename",
    "_⚠️ Potential issue_ | _🟡 Minor_",
  ],
  Nitpick: [
    "nit: spacing",
    "Nit, spacing",
    "nit spacing",
    "nit- spacing",
    "[nitpick] spacing",
    "Nitpick: rename this.",
    "**nitpick (non-blocking):** spacing",
    "_🧹 Nitpick (assertive)_\n\nSpacing.",
    "_🧹 Nitpick_ | _🔵 Trivial_",
    "[P3] spacing",
    "Low priority: spacing",
    "praise: neat",
  ],
  untagged: [
    "",
    "This is a minor problem, but it corrupts data.",
    "Minor version bumps break this.",
    "**Minor version bumps break this**",
    "Not minor: it corrupts data",
    "Low-level locks are wrong here",
    "Low (but not zero) chance of data loss",
    "Optional (nil) values crash here",
    "Low- and high-water marks are swapped",
    "P2 is never initialised",
    "High memory use here",
    "low.value can be null",
    "low[0] is out of range",
    "low(x) can throw",
    "minor_version is never set",
    "`minor` is undefined here",
    "> nit: spacing\n\nI disagree: it is a bug.",
    "This corrupts data.\nnit: also spacing",
    "question: can this overflow?",
    "nitrogen levels are misread",
  ],
};

it.each(Object.entries(CASES).flatMap(([severity, bodies]) => bodies.map((body) => [body, severity])))(
  "reads %j as %s",
  (body, severity) => expect(severityOf(body)).toBe(severity),
);

it("takes no tag from what follows a sentence's first words", () => {
  const tail = fc.array(fc.oneof(fc.string(), fc.constantFrom("nit:", "**Minor**", "[P3]", "|", "\n")));
  const property = fc.property(tail, (words) => severityOf(`This breaks ${words.join(" ")}`) === "untagged");
  fc.assert(property, { seed: 6, numRuns: 500 });
});
