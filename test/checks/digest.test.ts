import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { excerpt, excerpts } from "../../core/checks/excerpt.ts";
import { kindOf } from "../../core/checks/lines.ts";
import { OUTPUTS } from "./outputs.ts";
import { digest, noise, printing } from "./rig.ts";

const errorsOf = (output: string) => digest(printing(output).log).errors;

/** One run of a failure: `run` picks what varies, and `failure` picks which failure it is. */
function written(template: string, run: 1 | 2, failure: 1 | 2): string {
  return template
    .replace(/\{([^{|}]*)\|([^{|}]*)\}/g, `$${run}`)
    .replace(/⟦(.*?)\|(.*?)⟧/g, `$${failure}`)
    .replace(/[«»]/g, "");
}

const HARMLESS = [
  "     Running `rustc --crate-name app --error-format=json src/lib.rs`",
  "dist/api/error.js   2.1 kB",
  "copying lib/on_failure.py -> build/lib",
  "  ✓ throws an error when it fails",
  "tests/test_errors.py::test_fail PASSED",
  "npm warn deprecated old-errors@1.0.0: cannot be supported",
  "Found 0 errors.",
  "   54 |   } catch let error as NetworkError {",
  "+++ set -eo pipefail",
];

function buried(output: string): string {
  const chatter = (from: number) => HARMLESS.map((line) => noise(40, `${line} ${from}`)).join("\n");
  return `${chatter(1)}\n${output}\n${chatter(2)}\n${noise(300, "uploading artifact")}`;
}

describe.each(Object.entries(OUTPUTS))("the output of %s", (_, template) => {
  test("has its cause in 1500 bytes, from the middle of a long log", () => {
    const text = excerpt(digest(printing(buried(written(template, 1, 1))).log).lines, 1500);
    const needed = [...template.matchAll(/«.*?»/g)].map(([part]) => written(part, 1, 1));
    expect(needed.filter((part) => !text.includes(part))).toEqual([]);
  });

  test.each([
    ["short", (output: string) => output],
    ["long", buried],
  ])("compares equal with its next run, and not with another failure, in a %s log", (_, wrap) => {
    const first = errorsOf(wrap(written(template, 1, 1)));
    expect(first).not.toEqual([]);
    expect(errorsOf(wrap(written(template, 2, 1)))).toEqual(first);
    expect(errorsOf(wrap(written(template, 1, 2))).filter((error) => !first.includes(error))).not.toEqual([]);
  });
});

test("harmless lines are of no kind", () => {
  expect(HARMLESS.filter(kindOf)).toEqual([]);
});

test.each([
  ["Error: worker 3 (pid 4411) died after 1m 58s", "Error: worker 12 (pid 90) died after 2m 3s"],
  [
    "Error: listen EADDRINUSE: address already in use :::4100",
    "Error: listen EADDRINUSE: address already in use :::39211",
  ],
  ["Error: nothing listens on port 41234", "Error: nothing listens on port 50001"],
  ["Error: dial tcp 10.1.0.4:5432: i/o timeout", "Error: dial tcp 10.1.3.77:5432: i/o timeout"],
  ["Error: ENOENT: open '/tmp/jest_x8Kq/out.json'", "Error: ENOENT: open '/tmp/jest_a1/out.json'"],
  ["Error: lock /var/folders/zz/k3/T/a1/db.lock", "Error: lock /var/folders/q1/m9/T/b7/db.lock"],
  ["Error: C:\\Users\\r\\AppData\\Local\\Temp\\a1x is busy", "Error: C:\\Users\\r\\AppData\\Local\\Temp\\k2 is busy"],
  [
    'Exception in thread "pool-1-thread-4" java.io.IOException: closed',
    'Exception in thread "pool-2-thread-11" java.io.IOException: closed',
  ],
  ["ERROR [tid=140233] ThreadId(7) lost the lock", "ERROR [tid=9] ThreadId(12) lost the lock"],
  ['Error: Property failed { seed: -1201, path: "3:0" }', 'Error: Property failed { seed: 77, path: "12:1:4" }'],
  ["AssertionError: expected 212ms to be below 200ms", "AssertionError: expected 340ms to be below 200ms"],
  [
    "[12:00:01.200] ERROR (4411): container 3f9a1c2b7d10 is gone",
    "[08:13:44.001] ERROR (902): container 77aa01c9e2f3 is gone",
  ],
  ["FAIL a.test.js\nError: a\nFAIL b.test.js\nError: b", "FAIL b.test.js\nError: b\nFAIL a.test.js\nError: a"],
  [
    "Error: 3f9a1c2b-7d10-4b2d-9b5d-ab8dfbbd4bed at 2026-03-01T10:00:00.120Z",
    "Error: 6ec0bd7f-11c0-43da-975e-2a8ad9ebae0b at 2026-03-02T11:30:09.004Z",
  ],
  ["Error: lost /tmp/a1b2c3d4e5/x at 1700000001", "Error: lost /tmp/zz/x at 1700000555"],
  ["FAILED a.py::test_b - OSError: port 41234 after 1.2s", "FAILED a.py::test_b - OSError: port 50001 after 3.9s"],
  ["FAIL a.test.js (1m 58s)\nRan 12 tests", "FAIL a.test.js (59s)\nRan 14 tests"],
  ["FAIL a.test.js 1m 58s", "FAIL a.test.js 2m 3s"],
  ["FAIL a.test.js after 1m 58s on port 4100", "FAIL a.test.js after 59s on port 5311"],
  ["> app@1.0.0 test\nstatus.txt says no", "> app@1.1.0 test\nstatus.txt says no"],
])("one failure: %s", (one, other) => {
  expect(errorsOf(one)).not.toEqual([]);
  expect(errorsOf(other)).toEqual(errorsOf(one));
});

test.each([
  ["Error: the server answered 500", "Error: the server answered 404"],
  ["AssertionError: expected 30s, got 60s", "AssertionError: expected 30s, got 90s"],
  ["AssertionError: expected port 8080, got port 80", "AssertionError: expected port 8080, got port 81"],
  ["AssertionError: expected 1700000001 to equal 5", "AssertionError: expected 1700000002 to equal 5"],
  ["AssertionError: expected 'worker 1' to be idle", "AssertionError: expected 'worker 2' to be idle"],
  ["Error: cannot read /tmp/x1/a.json", "Error: cannot read /tmp/x1/b.json"],
  ["FAIL test/case-1.test.js", "FAIL test/case-2.test.js"],
  ["FAIL test/retry2.test.js", "FAIL test/retry3.test.js"],
  ["FAIL a.test.js > waits 5s", "FAIL a.test.js > waits 10s"],
  ["a.ts: error: x is unused", "b.ts: error: x is unused"],
  ["a.ts:3: error: x is unused", "b.ts:3: error: x is unused"],
  ["FAIL a.test.js\nsum gave 3", "FAIL a.test.js\nsum gave 4"],
  ["FAILED a.rst::a\nExpected:\n    1\nGot:\n    2", "FAILED a.rst::a\nExpected:\n    1\nGot:\n    3"],
  ["Package: a\nVulnerable versions: <2", "Package: b\nVulnerable versions: <2"],
  ["a.txt says no", "b.txt says no"],
  [`Error: ${"x ".repeat(400)}1`, `Error: ${"x ".repeat(400)}2`],
  [noise(1000, "Error: case"), `${noise(1000, "Error: case")}\nError: case 999b`],
])("two failures: case %#", (one, other) => {
  const first = errorsOf(one);
  expect(errorsOf(other).filter((error) => !first.includes(error))).not.toEqual([]);
});

test("a step that hung shows what it was doing, before any error that passing tests printed", () => {
  const output = `${noise(200, "Error: retrying")}\n=== RUN   TestDrain\n##[error]The operation was canceled.`;
  expect(excerpt(digest(printing(output).log).lines, 200)).toContain("TestDrain");
});

test("a step that only exits shows the error of an earlier one that was allowed to fail", () => {
  const steps = ["##[group]Run lint", "##[endgroup]", "a.c:1:1: error: no", "##[group]Run exit 1", "##[endgroup]"];
  const log = [...steps, "##[error]Process completed with exit code 1."].join("\n");
  expect(excerpt(digest(log).lines, 200)).toContain("error: no");
});

test("a byte order mark in mid-log hides no marker", () => {
  const lines = ["##[group]Run make", "##[endgroup]", "error: no rule", "##[error]Process completed with exit code 2."];
  const log = lines.map((line) => `\uFEFF2027-01-01T00:00:00.0000000Z ${line}`).join("\n");
  expect(digest(log)).toMatchObject({ errors: ["error: no rule"], command: ["make"] });
});

test("a flood of errors cannot be compared, and still shows its first and last", () => {
  const { errors, lines } = digest(printing(noise(21_000, "Error: row")).log);
  expect(errors).toEqual([]);
  expect(excerpt(lines, 1000)).toMatch(/row 0\n.*row 20999\n/s);
});

test("any failures have the same errors in any order, among any tests that pass", () => {
  const word = fc.stringMatching(/^[g-z]{3,9}$/);
  const failure = fc
    .tuple(word, fc.nat(999))
    .map(([name, got]) => `FAIL ${name}.test.js\nError: expected 1, got ${got}`);
  const passing = fc.tuple(word, fc.nat()).map(([name, ms]) => `  ✓ ${name} fails with an error (${ms} ms)`);
  const runs = fc
    .tuple(fc.uniqueArray(failure, { minLength: 2 }), fc.array(passing, { size: "medium" }))
    .chain(([failures, passes]) => {
      const all = [...failures, ...passes];
      return fc.tuple(fc.constant(failures), fc.shuffledSubarray(all, { minLength: all.length }));
    });
  const property = fc.property(runs, ([failures, shuffled]) => {
    const errors = errorsOf(failures.join("\n"));
    expect(errorsOf(shuffled.join("\n"))).toEqual(errors);
    expect(errors).toEqual([...new Set(failures.flatMap((text) => text.split("\n")))].sort());
  });
  fc.assert(property, { seed: 1, numRuns: 100 });
});

test("a shared budget is never passed, and nothing is left out while all fits", () => {
  const line = fc.record({ text: fc.stringMatching(/^\w{1,60}$/), rank: fc.nat(30), order: fc.nat() });
  const property = fc.property(fc.array(fc.array(line), { maxLength: 6 }), fc.nat(1500), (texts, bytes) => {
    const shown = excerpts(texts, bytes).flatMap((text) => text.split("\n").filter(Boolean));
    const size = (lines: string[]) => lines.reduce((sum, text) => sum + text.length + 1, 0);
    const all = texts.flat().map(({ text }) => text);
    expect(size(shown)).toBeLessThanOrEqual(bytes);
    if (size(all) <= bytes) expect(shown).toHaveLength(all.length);
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});
