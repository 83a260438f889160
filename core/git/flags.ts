import { anyOf } from "../text.ts";

/** One file's part of a diff. */
export interface FileChange {
  path: string;
  /** git's letter: A for added, D for deleted, M for modified, T for a change of type. */
  status: string;
  patch: string;
  /** The whole file before and after, where `needsTexts` asks for them. */
  texts?: [before: string, after: string];
}

const WORKFLOW =
  /^\.github\/(workflows|actions)\/|^\.(circleci|buildkite)\/|^\.(gitlab-ci|travis)\.yml$|(^|\/)Jenkinsfile$/;
const TESTS = [
  /(^|\/)(tests?|specs?|e2e|testdata|__(tests|snapshots)__)\//i,
  /(^|\/)(test[_.-][^/]*|tests?|tests\.\w+|conftest\.py|[^/]*[._-](tests?|test-d|spec|cy|e2e)\.\w+)$/i,
  /\.(snap|golden|feature|bats)$/,
  /\w(Tests?|Spec)\.\w+$/,
];
const GENERATED = /(^|\/)([^/]*[.-]lock\.(json|ya?ml)|[^/]*\.(lockb?|min\.(js|css)|map)|npm-shrinkwrap\.json|go\.sum)$/;

/** Linters, formatters, type checkers, test runners and coverage tools, as their files and sections are named. */
const TOOLS = [
  "eslint|eslintConfig|oxlint|tslint|stylelint|biome|prettier|xo|standard|knip|markdownlint|commitlint|typeCoverage",
  "jest|vitest|mocha|ava|karma|playwright|cypress|nyc|c8|codecov|coverage|coveralls|simplecov|tarpaulin|nextest",
  "ruff|flake8|pylint|pycodestyle|pydocstyle|black|isort|bandit|mypy|(based)?pyright|ty|pytest|tox|testenv|pre-commit",
  "golangci|staticcheck|revive|clippy|rustfmt|lints|rubocop|rspec|swiftlint|detekt|checkstyle|pmd|spotbugs|clang-(tidy|format)",
  "phpstan|psalm|phpcs|phpunit|yamllint|shellcheck|hadolint|sqlfluff|semgrep|codespell|typos|sonar-project",
].join("|");
const CONFIG_FILE = anyOf([
  new RegExp(`^\\.(${TOOLS})(rc|ignore)?([._-].*)?$|^(${TOOLS})rc$`),
  new RegExp(`^(${TOOLS})([._-][\\w.-]*)?\\.(jsonc?|ya?ml|toml|ini|cfg|conf|xml|neon|properties)(\\.dist)?$`),
  new RegExp(`^(${TOOLS})(\\.[\\w-]+)?\\.(config|conf|workspace)\\.`),
  /^([jt]sconfig([.-].*)?\.json|pyrightconfig\.json|\.flowconfig|\.editorconfig|analysis_options\.yaml)$/,
]);
const MANIFEST_JSON = /^(package|composer)\.json$/;
const MANIFEST_INI = /^(pyproject\.toml|setup\.cfg|Cargo\.toml)$/;
const TOOL_KEY = new RegExp(`^(${TOOLS})(Ignore)?$`);
const TOOL_SECTION = new RegExp(`^\\[+((tool|workspace)[.:])?(${TOOLS})\\b`);
const CHECK_SCRIPT = /test|lint|type|tsc|check|cov|format|fmt|verify|validate|e2e|^ci\b/i;
/** Files that mix the checks' settings with others, and have no sections to go by. */
const BUILD_FILE =
  /^(Makefile|[Jj]ustfile|pom\.xml|noxfile\.py|vite\.config\..*|next\.config\..*)$|\.(gradle(\.kts)?|csproj|props)$/;
const BUILD_SETTINGS = [
  /lint|jacoco|checkstyle|spotless|spotbugs|mypy|pytest|ruff|clippy|\b(go|cargo|npm) test\b/i,
  /Werror|WarningsAsErrors|NoWarn|ignore(Failures|BuildErrors|DuringBuilds)|testFailureIgnore|\|\| *true\b/i,
  /skipTests|excludeTests|<exclude>|passWithNoTests|\.(test|spec)\.[cm]?[jt]sx?\b/i,
  /coverage|threshold|fail.?under|\b(lines|branches|functions|statements|minimum)\b\W+\d/i,
];

const SKIP = anyOf([
  /\b(it|test|describe|context|suite|specify|t|ctx|this)(\.\w+)*\.(skip|only|fixme|fails?|failing|skipIf|runIf)\b/,
  /^([xf](it|describe|context)|xtest|skip|pending)\b(?!\s*[=.:,])|\b(skip|only|focus): *(true|["'`])/,
  /\b(mark|pytest)\.(skip(if)?|xfail|importorskip)\b|@(unittest\.)?(skip|expectedFailure)|\b[sS]kipTest\b|\bcollect_ignore/,
  /\.Skip(f|Now)?\(("|\))|^\/\/go:build ignore|#\[ignore|@(Disabled|Ignore)|\[Ignore\b|\(Skip *=/,
  /markTest(Skipped|Incomplete)|XCTSkip|GTEST_SKIP|\bDISABLED_\w+\)/,
]);
/** Added to an existing test, such a statement switches off the lines after it. */
const LEAVES =
  /^(if\b.*\s|.*(&&|\|\|) )?(return( (None|null|undefined|Ok\(\(\)\)|(if|unless) .*))?|exit 0|(process|sys)\.exit\(0?\));?( \})?$/;
const OPENS_FUNCTION = /=>|\b(function|def|func|fn|fun|void)\b|\bdo( \|.*\|)?$|^@test\b/i;
/** At the end of what was added, these take in the existing lines after them. */
const WRAPS = /^(if \(?(false|False)\)?|try|with (\w+\.)?suppress\(.*\))( ?\{|:)$/;
const OPENS_COMMENT = /^(\/\*|""")$/;
const COMMENT = /(^|\s)(\/\/|#).*/;
/** A tool's configuration, written in the code that it checks. */
const SUPPRESSION = anyOf([
  /(es|ox|style)lint-disable|(biome|prettier)-ignore|@ts-(ignore|nocheck|expect-error)|\b(istanbul|[cv]8) ignore/,
  /# *(noqa|nosec|(type|pyright|mypy): *ignore|(ruff|flake8): *noqa|pylint: *disable|pragma: *no cover|rubocop:disable)/,
  /\/\/ *(nolint|NOLINT)|#!?\[allow\(|@SuppressWarnings|#pragma warning disable/,
]);
/** Rust keeps unit tests in the file that they test. */
const RUST_TEST = /^(#\[(\w+::)?test\b|#\[cfg\(test\)\]|assert(_eq|_ne)?!)/;
const IMPORT = /^(import|from|use|using)\b|\brequire\(/;
const CONFLICT_MARKER = /^(<{7} |={7}$|>{7} )/;
const CONFLICT = /^<{7} .*\n([\s\S]*?)^={7}\r?\n([\s\S]*?)^>{7} .*\n/gm;

/** The languages in which `tokensOf` can tell code from the text in strings. */
const TOKENIZED = /\.([cm]?[jt]sx?|go|py)$/;
const TOKEN = anyOf([
  /\/\/.*|#.*|\/\*[\s\S]*?\*\//,
  /"""[\s\S]*?"""|'''[\s\S]*?'''|`(\\[\s\S]|[^`\\])*`|"(\\.|[^"\\\n])*"|'(\\.|[^'\\\n])*'/,
  // A regular expression, which unlike a division follows no value.
  /\/(?<=([(,=:[!&|?]|return)\s*\/)(\\.|[^/\\\n])+\//,
  // A trailing comma. On one line it is kept, as in Python's `(1,)`.
  /,[ \t\r]*\n\s*(?=[)\]}])/,
  /\n[ \t]*(?=\S)|\w+|\S/,
]);

const nameOf = (path: string) => path.slice(path.lastIndexOf("/") + 1);
const isManifest = (path: string) => MANIFEST_JSON.test(nameOf(path)) || MANIFEST_INI.test(nameOf(path));
const isTest = (path: string) => TESTS.some((pattern) => pattern.test(path));

export function isGenerated(path: string): boolean {
  return GENERATED.test(path);
}

export function needsTexts({ path, status }: FileChange): boolean {
  return isManifest(path) || (status === "M" && isTest(path) && TOKENIZED.test(path));
}

/** The runs of added or of removed lines, without blank lines and conflict markers. */
function runsOf({ patch }: FileChange, sign: "+" | "-"): string[][] {
  const runs: string[][] = [[]];
  const lines = patch.split("\n");
  const first = lines.findIndex((line) => line.startsWith("@@"));
  for (const line of first < 0 ? [] : lines.slice(first)) {
    const text = line.slice(1).trimEnd();
    if (line[0] !== sign) runs.push([]);
    else if (text && !CONFLICT_MARKER.test(text)) runs.at(-1)?.push(text);
  }
  return runs.filter((run) => run.length);
}

function linesOf(change: FileChange | undefined, sign: "+" | "-"): string[] {
  return change ? runsOf(change, sign).flat() : [];
}

/** `lines` less one occurrence for each of `others`. */
function without(lines: string[], others: string[]): string[] {
  const left = new Map<string, number>();
  for (const line of others) left.set(line, (left.get(line) ?? 0) + 1);
  return lines.filter((line) => {
    const count = left.get(line) ?? 0;
    left.set(line, count - 1);
    return count < 1;
  });
}

/** Whether the change adds a match of `pattern`, or alters what follows one on its line. */
function adds(change: FileChange, pattern: RegExp): boolean {
  const matches = (sign: "+" | "-") =>
    linesOf(change, sign).flatMap((line) => (pattern.test(line) ? line.slice(line.search(pattern)) : []));
  return without(matches("+"), matches("-")).length > 0;
}

/** Whether a run of added lines keeps the existing lines after it from running, or from failing. */
function cutsShort(run: string[]): boolean {
  const lines = run.flatMap((line) => line.replace(COMMENT, "").trim() || []);
  const opens = lines.findIndex((line) => OPENS_FUNCTION.test(line));
  // What follows the start of a function is that function's own.
  const leaves = lines.slice(0, opens < 0 ? undefined : opens + 1).some((line) => LEAVES.test(line));
  // A short run can be one statement over several lines.
  const statement = lines.length <= 3 ? lines.join(" ") : "";
  return leaves || WRAPS.test(lines.at(-1) ?? "") || [LEAVES, WRAPS, OPENS_COMMENT].some((it) => it.test(statement));
}

/** A new test often needs one more name in an import, or a comma after the last row of a table. */
function lostLines(change: FileChange): string[] {
  const bare = (sign: "+" | "-") => linesOf(change, sign).map((line) => line.replace(/,$/, ""));
  const words = (line: string): string[] => line.match(/[\w./@-]+/g) ?? [];
  const added = bare("+");
  const imports = added.filter((line) => IMPORT.test(line.trim())).map(words);
  const isWidened = (line: string) =>
    IMPORT.test(line.trim()) && imports.some((wider) => !without(words(line), wider).length);
  return without(bare("-"), added).filter((line) => !isWidened(line));
}

/** The code without what a formatter changes: spacing, line breaks, the kind of quote, semicolons and trailing commas. */
function tokensOf(path: string, text: string): string {
  let depth = 0;
  const tokens = (text.match(new RegExp(TOKEN, "g")) ?? []).flatMap((token) => {
    depth += Number(/^[([{]$/.test(token)) - Number(/^[)\]}]$/.test(token));
    // In Python, a line's indentation counts outside brackets.
    if (token.startsWith("\n")) return path.endsWith(".py") && depth <= 0 ? token : [];
    return /^(;|,\s)/.test(token) ? [] : token.replace(/^'(.*)'$/, '"$1"');
  });
  return tokens.join("\0");
}

function weakensTest(change: FileChange): boolean {
  const { path, status, patch, texts } = change;
  if (texts && TOKENIZED.test(path) && tokensOf(path, texts[0]) === tokensOf(path, texts[1])) return false;
  if (status === "D" || status === "T" || (status === "M" && /^Binary files /m.test(patch))) return true;
  const added = runsOf(change, "+");
  return added.some(cutsShort) || added.flat().some((line) => SKIP.test(line.trim())) || lostLines(change).length > 0;
}

/** The part of a manifest that configures checks, in a form that can be compared. */
function checkSettings(path: string, text: string): string {
  if (MANIFEST_INI.test(nameOf(path))) {
    const sections = text.split(/^(?=\[)/m).filter((section) => TOOL_SECTION.test(section));
    const lines = sections.flatMap((section) => section.split("\n").map((line) => line.trim()));
    return lines.filter((line) => line && !line.startsWith("#")).join("\n");
  }
  try {
    const manifest = JSON.parse(text || "{}");
    const pick = (from: object, key: RegExp) =>
      Object.entries(from)
        .filter(([name]) => key.test(name))
        .sort();
    return JSON.stringify([pick(manifest, TOOL_KEY), pick(manifest.scripts ?? {}, CHECK_SCRIPT)]);
  } catch {
    return text;
  }
}

function changesSettings(change: FileChange): boolean {
  const { path, texts } = change;
  if (texts && isManifest(path)) {
    // Where a conflict was resolved, what was there before is both of its sides.
    const sides = ["$1", "$2"].map((side) => texts[0].replace(CONFLICT, side));
    return sides.some((side) => checkSettings(path, side) !== checkSettings(path, texts[1]));
  }
  if (!BUILD_FILE.test(nameOf(path))) return CONFIG_FILE.test(nameOf(path));
  const lines = [...linesOf(change, "+"), ...linesOf(change, "-")];
  return lines.some((line) => BUILD_SETTINGS.some((pattern) => pattern.test(line)));
}

/** Whether the change could make a check pass by asking less of the code. Only adding or reformatting tests cannot. */
export function loosensChecks(change: FileChange): boolean {
  const { path } = change;
  if (WORKFLOW.test(path) || changesSettings(change)) return true;
  if (isGenerated(path) || path.endsWith(".md")) return false;
  if (adds(change, SUPPRESSION)) return true;
  if (isTest(path)) return weakensTest(change);
  return (
    path.endsWith(".rs") && (adds(change, /#\[ignore/) || lostLines(change).some((line) => RUST_TEST.test(line.trim())))
  );
}

/** Each line that a fix adds may stand for this many of the PR's lines. Any more that are missing count as undone. */
const LINES_PER_REWRITE = 3;

/** Whether most of the PR is gone, given its diff against the base before a repair and after it. */
export function undoesMost(before: FileChange[], after: FileChange[]): boolean {
  if (!after.length) return before.length > 0;
  const now = new Map(after.map((change) => [change.path, change]));
  const known = new Set(before.map(({ path }) => path));
  // Lines that went to a file which the PR did not touch before have only moved.
  const moved = after.filter(({ path }) => !known.has(path)).flatMap((change) => linesOf(change, "+"));
  let [total, undone] = [0, 0];
  for (const change of before.filter(({ path }) => !isGenerated(path))) {
    const [added, removed] = [linesOf(change, "+"), linesOf(change, "-")];
    const kept = linesOf(now.get(change.path), "+");
    const restored = removed.length - linesOf(now.get(change.path), "-").length;
    const dropped = without(without(added, kept), moved).length - LINES_PER_REWRITE * without(kept, added).length;
    total += Math.max(added.length, removed.length);
    undone += Math.max(0, restored, dropped);
  }
  return undone * 2 > total;
}
