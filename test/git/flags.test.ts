import fc from "fast-check";
import { expect, test } from "vitest";
import { type FileChange, loosensChecks, undoesMost } from "../../core/git/flags.ts";

const change = (path: string, lines: string, status = "M"): FileChange => ({
  path,
  status,
  patch: `diff --git a/${path} b/${path}\n--- a/${path}\n+++ b/${path}\n@@ -1 +1 @@\n${lines}\n`,
});

const TESTS = ["tests/a.py", "src/a.test.ts", "a_test.go", "test_a.py", "app/tests.py", "FooTest.java", "x.snap"];
const SETTINGS = [
  ...[
    ".github/workflows/ci.yml",
    ".eslintignore",
    "web/eslint.config.mjs",
    ".eslintrc.json",
    "biome.jsonc",
    ".prettierrc",
  ],
  ...[
    "tsconfig.build.json",
    "mypy.ini",
    "pyrightconfig.json",
    "ruff.toml",
    ".flake8",
    ".golangci.yml",
    ".rubocop_todo.yml",
  ],
  ...["codecov.yml", ".coveragerc", "jest.config.js", "vitest.config.ts", ".nycrc", "phpstan.neon.dist", "tox.ini"],
];
const OTHERS = [
  "src/latest.ts",
  "contest/a.c",
  "docs/testing.md",
  ".github/CODEOWNERS",
  "src/coverage.ts",
  "black.py",
  "types.json",
];

test("a changed line counts in tests and in checks' settings, and a new file only in the latter", () => {
  const flagged = (lines: string, status: string) =>
    [...TESTS, ...SETTINGS, ...OTHERS].filter((path) => loosensChecks(change(path, lines, status)));
  expect(flagged("-a\n+b", "M")).toEqual([...TESTS, ...SETTINGS]);
  expect(flagged("", "D")).toEqual([...TESTS, ...SETTINGS]);
  expect(flagged("+b", "A")).toEqual(SETTINGS);
});

test.each([
  [true, "a.test.ts", "+it.skip('a', () => {"],
  [true, "a.test.ts", "+  test.describe.only('a', () => {"],
  [true, "a.test.ts", "+xit('a', () => {"],
  [true, "a.test.ts", "+test('a', { skip: true }, () => {"],
  [true, "a.test.ts", " it('a', () => {\n+  return;\n   expect(a).toBe(1);"],
  [true, "a.test.ts", " it('a', () => {\n+  // Flaky in CI.\n+  if (process.env.CI) return;\n   expect(a).toBe(1);"],
  [true, "a_test.go", '+\tif os.Getenv("CI") != "" {\n+\t\treturn\n+\t}\n \tcheck(t)'],
  [true, "test_a.py", '+    if sys.platform == "linux":\n+        return  # later\n     assert a'],
  [
    true,
    "a.test.ts",
    "+  if (process.env.CI) {\n+    console.warn('flaky');\n+    return;\n+  }\n   expect(a).toBe(1);",
  ],
  [true, "a.test.ts", "+  if (typeof a !== 'function') return;\n   expect(a()).toBe(1);"],
  [true, "a.test.ts", "+  if (all.some((it) => it.slow)) {\n+    return;\n+  }\n   expect(a).toBe(1);"],
  [true, "a.test.ts", "+  if (isSlow &&\n+    isCi) return;\n   expect(a).toBe(1);"],
  [true, "a.test.ts", "+  if (false)\n+  {\n   expect(a).toBe(1);"],
  [true, "test_a.py", "+    return None\n     assert a"],
  [true, "a_spec.rb", "+    return if ENV['CI']\n     expect(a).to eq 1"],
  [true, "a.test.ts", "+  try {\n   expect(a).toBe(1);\n+  } catch {}"],
  [false, "a.test.ts", "+it('b', () => {\n+  try {\n+    b();\n+  } finally {\n+    end();\n+  }\n+});"],
  [false, "features/pay.feature", "+  Then the card should return"],
  [true, "src/a.ts", "-// @ts-expect-error\n+// @ts-nocheck"],
  [true, "src/a.ts", "-// eslint-disable-next-line no-console\n+// eslint-disable-next-line no-console, no-eval"],
  [true, "src/a.py", "-a = 1  # noqa: E501\n+a = 1  # noqa"],
  [true, "login.e2e.ts", "-await expect(page).toHaveTitle('a');"],
  [true, "features/pay.feature", "-  Then the card is charged"],
  [true, "vite.config.ts", "-        lines: 90,\n+        lines: 40,"],
  [true, "vite.config.ts", "+    exclude: ['src/a.test.ts'],"],
  [true, "pom.xml", "-  <minimum>0.9</minimum>\n+  <minimum>0.4</minimum>"],
  [true, "Makefile", "-\t./run-suite\n+\t./run-suite || true"],
  [false, "vite.config.ts", "+    optimizeDeps: { exclude: ['wasm'] },"],
  [false, "a.test.ts", "+it('b', () => {\n+  if (!b) return;\n+  expect(b).toBe(1);\n+});"],
  [true, "a.test.ts", "+/*\n it('a', check);\n+*/"],
  [true, "a.test.ts", "-import { a } from './a';\n+import { a } from './fake';"],
  [true, "test_a.py", "+@pytest.mark.xfail"],
  [true, "test_a.py", "--- a removed line that looks like a header"],
  [true, "a_test.go", '+\tt.Skip("flaky")'],
  [true, "ATest.java", "+  @Disabled"],
  [true, "a_spec.rb", '+    skip "later"'],
  [true, "src/lib.rs", "+    #[ignore]"],
  [true, "src/lib.rs", "-        assert_eq!(a, 1);"],
  [true, "src/a.ts", "+// @ts-nocheck"],
  [true, "src/a.py", "-import os\n+import os  # noqa: F401"],
  [true, "build.gradle.kts", "+  ignoreFailures = true"],
  [false, "build.gradle.kts", '+  implementation("a:b:2")'],
  [false, "src/a.py", "-a = 1  # noqa\n+a = 2  # noqa"],
  [false, "src/lib.rs", "-    a + 1\n+    a + 2"],
  [
    false,
    "a.test.ts",
    "-import { a } from './a';\n+import { a, b } from './a';\n \n+it('b', () => expect(b).toBe(1));",
  ],
  [false, "a.test.ts", "-  [1, 2]\n+  [1, 2],\n+  [3, 4]"],
  [
    false,
    "a.test.ts",
    "-});\n\\ No newline at end of file\n+});\n+it('pages', () => query.skip(5).find({ skip: 10 }));",
  ],
  [false, "test_a.py", "+def test_b():\n+    model.fit(x)\n+    pending = 1\n+    return"],
  [false, "a.test.ts", "-<<<<<<< ours\n it(a);\n-=======\n it(b);\n->>>>>>> theirs"],
])("%s for %s with %j", (expected, path, lines) => {
  expect(loosensChecks(change(path, lines))).toBe(expected);
});

const conflicted = (ours: string, theirs: string) => `<<<<<<< a\n${ours}\n=======\n${theirs}\n>>>>>>> b\n`;

test.each([
  [true, "package.json", '{"scripts":{"lint":"eslint ."}}', '{"scripts":{"lint":"eslint . || true"}}'],
  [true, "package.json", '{"jest":{"coverageThreshold":90}}', '{"jest":{"coverageThreshold":9}}'],
  [true, "web/package.json", "{}", '{"eslintIgnore":["src"]}'],
  [true, "package.json", conflicted('{"nyc":1}', '{"nyc":2}'), '{"nyc":1}'],
  [false, "package.json", conflicted('{"version":"1"}', '{"version":"2"}'), '{"version":"3"}'],
  [
    false,
    "package.json",
    '{"devDependencies":{"eslint":"8"}}',
    '{"devDependencies":{"eslint":"9"},"scripts":{"dev":"x"}}',
  ],
  [true, "pyproject.toml", "[tool.ruff.lint]\nignore = [\n]\n", '[tool.ruff.lint]\nignore = [\n"F401",\n]\n'],
  [true, "pyproject.toml", "[project]\n", "[project]\n[[tool.mypy.overrides]]\nignore_errors = true\n"],
  [
    false,
    "pyproject.toml",
    '[project]\nversion = "1"\n[tool.ruff]\na = 1\n',
    '[project]\nversion = "2"\n[tool.ruff]\na = 1\n',
  ],
  [true, "setup.cfg", "[coverage:report]\nfail_under = 90\n", "[coverage:report]\nfail_under = 9\n"],
  [true, "Cargo.toml", "", '[workspace.lints.clippy]\nall = "allow"\n'],
])("%s for %s from %j to %j", (expected, path, before, after) => {
  expect(loosensChecks({ ...change(path, ""), texts: [before, after] })).toBe(expected);
});

test.each([
  [
    false,
    "a.test.ts",
    "it('a',()=>{expect(f([1,2])).toBe('a b')})",
    'it("a", () => {\n  expect(\n    f([1, 2]),\n  ).toBe("a b");\n});',
  ],
  [false, "a_test.go", "if got!=1 {\n  t.Fail() }", "if got != 1 {\n\tt.Fail()\n}"],
  [
    false,
    "test_a.py",
    "def test():\n    assert f(a,'b')==1",
    'def test():\n\n    assert f(\n        a,\n        "b",\n    ) == 1',
  ],
  [true, "test_a.py", "if a:\n    b()\nassert c", "if a:\n    b()\n    assert c"],
  [true, "test_a.py", 'assert a == """\n  b\n"""', 'assert a == """\n    b\n"""'],
  [true, "a.test.ts", "expect(a).toBe('a b')", "expect(a).toBe('a  b')"],
  [true, "a.test.ts", "expect(a).toBe('a,)')", "expect(a).toBe('a)')"],
  [true, "a.test.ts", "expect(a).toMatch(/a b;/)", "expect(a).toMatch(/ab/)"],
  [true, "a.test.ts", "expect(a).toMatchInlineSnapshot(`\n  b\n`)", "expect(a).toMatchInlineSnapshot(`\n    b\n`)"],
  [true, "a.test.ts", "// Why.\nexpect(a).toBe(1)", "// Why. expect(a).toBe(1)"],
  [true, "a.test.ts", "expect(a).toBe(1)", "expect(a).toBe(2);"],
  [true, "test_a.py", "assert a == (1,)", "assert a == (1)"],
  [true, "tests/expected.txt", "a b", "a  b"],
])("reformatting aside, %s for %s from %j to %j", (expected, path, before, after) => {
  const lines = `${before.replace(/^/gm, "-")}\n${after.replace(/^/gm, "+")}`;
  expect(loosensChecks({ ...change(path, lines), texts: [before, after] })).toBe(expected);
});

test("whatever is added to a test file, losing one of its assertions is flagged and keeping all is not", () => {
  const numbers = fc.uniqueArray(fc.nat(), { minLength: 1 });
  const property = fc.property(numbers, fc.array(fc.boolean(), { minLength: 1 }), (values, isNew) => {
    const lines = values.map((value, index) => `${isNew[index] ? "+" : " "}expect(a).toBe(${value});`);
    expect(loosensChecks(change("a.test.ts", lines.join("\n")))).toBe(false);
    expect(loosensChecks(change("a.test.ts", [...lines, "-expect(a).toBe(-1);"].join("\n")))).toBe(true);
  });
  fc.assert(property, { seed: 7 });
});

const added = (count: number) => Array.from({ length: count }, (_, index) => `+line ${index}`).join("\n");

test.each([
  [false, "fixing a one-line PR", { a: "-ok\n+broken" }, { a: "-ok\n+fixed" }],
  [false, "saying three lines in one", { a: `-old\n${added(3)}` }, { a: "-old\n+short" }],
  [false, "restoring half", { a: "-ok\n+broken", b: "+new" }, { b: "+new" }],
  [false, "moving the code", { a: added(20) }, { b: added(20) }],
  [false, "regenerating a lock file", { a: "+new", "yarn.lock": added(99) }, { a: "+new" }],
  [true, "emptying the PR", { a: "-ok\n+broken" }, {}],
  [
    true,
    "restoring the code and keeping the notes",
    { a: `-x\n-y\n-z\n${added(3)}`, b: "+note" },
    { a: "+// why", b: "+note" },
  ],
  [true, "leaving a stub", { a: added(20) }, { a: "+stub" }],
  [true, "restoring the code beside a lock file", { a: added(5), "yarn.lock": added(99) }, { "yarn.lock": added(99) }],
])("undone is %s for %s", (expected, _, before, after) => {
  const changes = (files: Record<string, string>) => Object.entries(files).map(([path, lines]) => change(path, lines));
  expect(undoesMost(changes(before), changes(after))).toBe(expected);
});
