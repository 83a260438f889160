import { createHash } from "node:crypto";
import { anyOf } from "../text.ts";

/**
 * What one line of a log says about a failure.
 * - test: it names a failing test or suite.
 * - error: a tool's own error message.
 * - hint: it has a word of trouble in it, as harmless output often has too.
 * - summary: it counts the failures.
 * - exit: it says that something failed, and nothing about what.
 */
export type Kind = "test" | "error" | "hint" | "summary" | "exit";

const MAX_WIDTH = 400;
const MAX_KEY = 240;

const TROUBLE =
  /error|exception|fail|fatal|panic|traceback|assert|time[d ]* ?out|denied|refused|not found|no such|cannot|can't|could(?: not|n't)|unable to|undefined|unexpected|expected|invalid|missing|mismatch|broken|conflict|violat|vulnerab|crash|abort|killed|segmentation|out of (?:memory|date|sync)|no space|exceed|threshold|forbidden|unauthori[sz]ed|not (?:ok|allowed|met|formatted|up.to.date)|does(?: not|n't)|no tests|would (?:be )?(?:reformat|fix)|problems?|offenses?|issues?|data race/i;
// Most lines have none of this, and cost one search.
const NOTABLE = anyOf(
  [
    TROUBLE,
    /[✗✕✖✘×●❌⨯]|ERR[!_]|^E {2}|^\s*\d+\) |^rspec |^\[warn\]|^Diff in |^___|^[a-z]{1,4}\d{3,4} |exit|cancel|\w[:(]\d+[:,)]|^\s+\d+:\d+ /,
  ],
  "i",
);

// Turborepo, pnpm, Docker and Compose put the task before each line, and the runner marks a line that it annotates.
const PREFIX = /^(?:##\[error\]|#\d+ \d+\.\d+ |[\w@/.-]+(?::[a-z][\w-]*){1,2}: (?!error)|[\w.-]+-\d+ +\| )/;

const PASSED = anyOf([
  /^\s*(?:[✓✔√○↓◇]|ok\b|PASS\b|SKIP\b|Passed |--- (?:PASS|SKIP)|=== (?:RUN|CONT|PAUSE|NAME)|\? .*no test files)/,
  /\b(?:PASSED|SKIPPED|XFAIL|XPASS|UP-TO-DATE|FROM-CACHE|NO-SOURCE)\b|\.\.\. ?(?:ok|ignored|skipped|Passed)\b/,
  /^\W*Test (?:[Cc]ase|[Ss]uite) .* (?:passed|started)|^\S* ?[.sxXFE]+ *\[ *\d+%\]$|^[.sxFE*]+$/,
]);
const CHATTER = anyOf(
  [
    /^(?:\[command\]|##\[(?!error|warning))/,
    /^\s*(?:Compiling|Checking|Download(?:ing|ed)|Fresh|Collecting|Installing|Requirement already|Running `|Get:\d)/,
    /^(?:> (?:\S+@\S+ |Task \S+$)|\$ |\+{2,} |yarn run |info Visit |npm (?:warn|WARN|notice)|\[INFO\] (?:Download|-))/,
    /A complete log of this run|Run with --|Re-run Maven|Get more help at|\[Help \d\]|RUST_BACKTRACE/,
    /^[^\p{L}\p{N}^]*$|^\[\w+\]$/u,
  ],
  "u",
);

const EXIT = anyOf(
  [
    /^(?:##\[error\])?(?:Process completed with exit code|The operation was canceled)/,
    /^\W*(?:error:? )?(?:(?:the )?(?:command|process|script|task)(?: ["'][^"']*["'])? )?(?:failed with |exit(?:ed|ing) with )?exit (?:code|status):? \d+\W*$/,
    /^\W*exit(?:ed|ing) with code \d+\W*$|ELIFECYCLE|^g?make.*Error \d+$|^npm (?:ERR!|error)(?: (?:code|errno) \d+| command failed| path .*)?$/,
    /^\W*(?:error: |failure: )?(?:some )?(?:(?:tests?|test run|build|job|checks?|command) )?(?:fail(?:ed|ures?|ing)?|errors?)(?: with an exception| in [\dhms. ]+)?\W*$/,
  ],
  "i",
);

const SUMMARY = anyOf(
  [
    /(?<![\w.:-])[1-9]\d* (?:of \d+ )?(?:(?:tests?|test suites?|suites?|specs?|examples?|files?|checks?|tasks?) )?(?:failed|failing|failures?)\b/,
    /(?<![\w.:-])[1-9]\d* (?:\w+ )?(?:errors?|error\(s\)|problems?|issues?|offenses?|violations?|vulnerabilit(?:y|ies))(?![\w:-])/,
    /\b(?:failed|failures|errors)[:=] *[1-9]\d*(?:[,)]|$)|^# fail [1-9]|\d+ files? would be|issues found in|Failed (?:Tests|Suites) \d/,
  ],
  "i",
);
const NONE_FAILED =
  /\b(?:0|no|without) (?:\w+ )?(?:errors?|fail|problems?|issues?|vulnerab)|(?:fail\w*|errors?):? +0\b/i;

// The first group that takes part is the test's name.
const TEST = anyOf([
  /^\s*--- FAIL: (\S+)/, // go
  /^(?:\[gw\d+\] \[ *\d+%\] )?(?:FAILED|ERROR) (\S+\.py|[^\s[]+::[^\s[]+(?:\[.*?\])?)(?: |$)/, // pytest
  /^(\S+::\S+) (?:FAILED|ERROR)\b|^_{3,} (?:ERROR collecting )?(.+?) _{3,}$/,
  /^(?:FAIL|ERROR): (\w+ \(.*\))/, // unittest
  /^test (.+) \.\.\. FAILED|^---- (.+) stdout ----/, // cargo
  /^\s*(?:TRY \d+ )?(?:FAIL|TIMEOUT|SIG[A-Z]+) +\[[^\]]*\] +(?:\([ \d/]+\) )?(.+)/, // nextest
  /^\s*FAIL\s+(\S.*)/, // jest, vitest
  /^\s*● (?!Console)(.+)|^\s*[✗✕✘×] +(?!Test run with)(?:\d+ (?=\[))?(.+)|^\s*✖ (.+) \([\d.]+m?s\)$|^\(fail\) (.+)/,
  /^\s*not ok \d+ (?:- )?(?!.*# TODO)(.+)/, // TAP
  /^\s+\d+\) (\S.*)|^\d+\) (\S+::.*)|^rspec \S+ # (.+)/, // mocha, Playwright, PHPUnit, RSpec
  /^(?!> Task)(\S.* > .+) FAILED$/, // Gradle
  /^\[ERROR\] (?!Tests run)(\S+) .*<<< (?:FAILURE|ERROR)/, // Maven
  /^\s+Failed (\S.*) \[[^\]]*s\]$/, // dotnet
  /^Test [Cc]ase '(.+)' failed/, // XCTest
  /^\[ {2}FAILED {2}\] ([A-Za-z]\S+)|^\s*\d+ - (\S+) \((?:Failed|Timeout|SEGFAULT)\)/, // GoogleTest, CTest
]);

const THROWN = /(?:^|[\s.:[('"])\w*(?:Error|Exception)(?: \[\w+\])?(?::(?!:)|$)|^E {2,}\S/;
const ERROR = anyOf([
  /(?:^|[\s:[(])(?:error|fatal|panic)(?:\[\w+\]| [A-Z]+\d+)?(?::(?!:)|\])/,
  /^\W*(?:ERROR|FATAL|CRITICAL|FAILURE|error|Error)\s|\bFAILED\b|ERR[!_]|^\s*[✖❌⨯]|\.{3}Failed$/,
  /^\s+\d+:\d+\s+error\s|^e: |^[A-Z]{1,4}\d{3,4} |^\S+\.\w+:\d+:\d+:? (?!warning|note)|^\s*--> \S+:\d+/,
  /panicked at|Caused by:|Execution failed for|What went wrong|[Aa]ssertion.* failed|Failure\/Error|DATA RACE/,
  /[Ww]ould reformat|^\[warn\] |^Diff in |undefined reference|Segmentation fault|: (?:command )?not found$/,
  /(?:Permission|[Aa]ccess) .{0,80}denied|No such file or directory|No space left|out of memory|No tests found/,
  /failed to (?:pass|solve|compile|build|load|resolve)|^Traceback /,
]);
// A word of trouble means nothing inside a flag, a path or a name: --error-format, api/error.js, on_failure.
const NAMES = /(?<!\S)(?:--?\w\S*|\S*(?:[/\\_=]|\w[.-]\w|[a-z][A-Z])\S*)/g;
const LOCATED = /^\s*\S+\.\w+(?::\d+|\(\d+,\d+\)):\s|^\s+\d+:\d+\s+warning\s/;
const WARNING = /^\W*(?:warn(?:ing)?|debug|info|note)\b|\bwarning:|Warning:/i;

/** Undefined for ordinary output. */
export function kindOf(line: string): Kind | undefined {
  if (!NOTABLE.test(line)) return undefined;
  const text = line.replace(PREFIX, "");
  if (EXIT.test(text)) return "exit";
  const isAnnotated = line.startsWith("##[error]");
  if (!isAnnotated && (isNoise(text) || isQuotedCode(text))) return undefined;
  if (TEST.test(text)) return "test";
  if (THROWN.test(text)) return "error";
  if (SUMMARY.test(text) && !LOCATED.test(text) && !/\bexpect|assert/i.test(text)) return "summary";
  if (isAnnotated || ERROR.test(text)) return "error";
  if (WARNING.test(text) || NONE_FAILED.test(text) || isFrame(text)) return undefined;
  return LOCATED.test(text) || TROUBLE.test(text.replace(NAMES, "")) ? "hint" : undefined;
}

/** The name in a line of the kind "test". */
export function testIn(line: string): string {
  const name = TEST.exec(line.replace(PREFIX, ""))?.slice(1).find(Boolean) ?? line;
  return name
    .replace(
      /\s(?:[([][\d.]+ ?m?s[)\]]|\d+ ?ms|\d+m ?[\d.]+s|\d+\.\d+ ?m?s|(?:failed after|recorded an issue) .*)$/,
      "",
    )
    .trim();
}

export function isPassingTest(text: string): boolean {
  return PASSED.test(text);
}

/** A test that passed, progress, or a tool's stock advice. */
export function isNoise(text: string): boolean {
  return PASSED.test(text) || CHATTER.test(text);
}

/** A runner's closing figures, which change with every test that is added. */
export function isStatistic(text: string): boolean {
  return /^\W*(?:Tasks|Tests|Time|Duration|Start at|Seed|Snapshots|Cached|Ran|Finished|Done|Total|Checked)\b.*\d|\d (?:pass(?:ed|ing)|pending|skipped|total)\b/.test(
    text,
  );
}

const FRAME =
  /^\s*(?:at \S|File ".*", line \d|❯ \S*.*:\d+|#\s+\S+:\d+|\d+: +[\w<]\S*::|from \S+:\d+:in |\/\S+:\d+ \+0x)/;
const LIBRARY =
  /node_modules|node:|<anonymous>\)?$|site-packages|\/lib\/python|\/rustc\/|\.cargo\/|\/gems\/|\/go\/.*src\/|\b(?:java|jdk|sun|org\.(?:junit|gradle|apache|springframework)|System|Microsoft)\.|\b(?:core|std)::/;

/** A line of a stack trace. */
export function isFrame(text: string): boolean {
  return FRAME.test(text);
}

export function isLibraryFrame(text: string): boolean {
  return isFrame(text) && LIBRARY.test(text);
}

/** Source code as a compiler or test runner quotes it, with its line number. */
export function isQuotedCode(text: string): boolean {
  return /^\s*(?:(?:> *)?\d+ *[|│]|\| +[\^`~-])/.test(text);
}

/** It gives what a test wanted or got, or a line of their difference. */
export function isComparison(text: string): boolean {
  return /^\W*(?:expected|received|actual|got|want|left|right|but was)\b|^\s*[-+](?![-+])\s*\S/i.test(text);
}

export function isPath(text: string): boolean {
  return /^[\s*-]*(?:[A-Z]:)?[\w@./\\[\]()-]+\.[a-z]\w*$/.test(text);
}

const UNIT = "(?:[nuµμm]?s|secs?|(?:milli)?seconds?|m|mins?|minutes?|h)";

// What differs between two runs of one failure, whatever the line says.
const VOLATILE = anyOf(
  [
    /\d{4}[-/]\d\d[-/]\d\d[T _][\d:._]+(?:Z|[+-]\d\d:?\d\d)?|\b\d\d?:\d\d:\d\d(?:[.,]\d+)?|\b\d\d:\d\d\.\d+/,
    /\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b|\b0x[\da-f]{6,}\b|(?<=\w@)[\da-f]{6,8}\b/,
    // A temporary folder, up to the name of a file in it.
    /(?:\/private)?(?:\/var\/folders|[/\\]_?te?mp)(?=[/\\])(?:[^\s:'"),]*(?=[/\\][a-z_-]+\.[a-z]{1,5}\b)|[^\s:'"),]+)|\.?\btmp[-_.]?(?=[a-z]*\d)\w{4,}/,
    /(?<=\b(?:localhost|\d{1,3}(?:\.\d{1,3}){3})|\]|::1?):\d{4,5}\b|(?<=\b(?:tcp|use) ):+\d{4,5}\b/,
    /(?<=\b(?:p?pid|tid|seed|shuffle|duration(?:_ms)?|elapsed|(?:request|trace|run|job|session|thread|process)[ _-]?id)["']?[ :=#(]{1,3})-?\d[\w.-]*/,
    /(?<=\b(?:process|thread|goroutine|worker|attempt|retry|try|shard)[ :=#(_-]{1,2})\d+\b(?!'|\.[a-z])|(?<=\bpath: ")[\d:]+|(?<=\b(?:ERROR|FATAL) \()\d+/,
    /(?<=\bthread '[^']{0,200}') \(\d+\)|(?<=\(node:|\bgw|\bpool-|-exec-|^==|^#)\d+|(?<=\w)\[\d{3,}\](?=:)|\b\d+(?= (?:Killed|Aborted|Segmentation))/,
    // A test's place in the run.
    /\[ *\d+%\]|[[(] *\d+\/\d+[\])]|^\s*\d+\)|(?<=^\s*not ok )\d+/,
    // A change above an error moves it.
    /(?<=\.[a-z]\w{0,5})(?::\d+(?::\d+)?|\(\d+,\d+\)|:\[\d+,\d+\])|(?<=\bline )\d+|^\s+\d+:\d+(?=\s)/,
  ],
  "gi",
);
// These vary too, except where an assertion compares them: then they are the failure.
const MEASURED = new RegExp(
  [
    `(?<![\\w.'"])(?:< ?)?\\d[\\d.,]* ?${UNIT}(?: ?\\d[\\d.]* ?${UNIT})*\\b`,
    "(?<![\\w.])\\d[\\d.]* ?[kmg]i?b\\b|(?<=\\bport[ :=]{1,2})\\d+",
    "\\b(?=[a-f]*\\d)(?:(?=\\d*[a-f])[\\da-f]{7,}|\\d{10,})\\b|\\b(?:10|172|192)(?:\\.\\d{1,3}){3}\\b",
  ].join("|"),
  "gi",
);
const ASSERTS = /\b(?:expected|received|actual|got|want|left|right|assert)\b|[!=]==? /i;
const BOUNDS = /\b(?:less|greater|below|above|under|within|took|time[d ]* ?out|after|elapsed)\b| [<>]=? /i;
// A runner gives the time of a slow test only.
const TIMING = new RegExp(`\\s*[([] *(?:< ?)?\\d[\\d.]* ?${UNIT}(?: ?\\d[\\d.]* ?${UNIT})*[)\\]]`, "g");

function withoutMeasures(text: string): string {
  return ASSERTS.test(text) && !BOUNDS.test(text) ? text : text.replace(MEASURED, "#");
}

/** The line in a form that two runs of one failure share. */
export function stable(line: string): string {
  const text = line.replace(PREFIX, "").replace(/\s+/g, " ").replace(TIMING, "").replace(VOLATILE, "#");
  // The numbers in a test's title tell it from its neighbours.
  const title = TEST.test(text) ? / [>›] .*/.exec(testIn(text))?.[0] : undefined;
  const key = (title ? text.split(title) : [text])
    .map(withoutMeasures)
    .join(title)
    .replace(/([-_=.─⎯])\1{2,}/g, "$1$1$1")
    .trim()
    .replace(/^(?:# ?)+|(?: #)+$/g, "");
  return key.length > MAX_KEY ? `${key.slice(0, MAX_KEY)}… ${hash([key])}` : key;
}

/** Equal for one message about different files, names or numbers. */
export function shapeOf(key: string): string {
  return key
    .replace(/"[^"]*"|'[^']*'|`[^`]*`/g, "")
    .replace(NAMES, "")
    .replace(/[^a-z]+/gi, "");
}

/** Short, and the same in any order. */
export function hash(keys: Iterable<string>): string {
  const sorted = [...new Set(keys)].sort();
  return createHash("sha256").update(sorted.join("\n")).digest("hex").slice(0, 12);
}

/** The line without long rules, cut so that its first word of trouble stays. */
export function shorten(line: string): string {
  const text = line.length > 60 ? line.replace(/([-_=*.─━⎯═])\1{8,}/g, "$1$1$1$1$1$1$1$1") : line;
  if (text.length <= MAX_WIDTH) return text;
  const at = text.search(TROUBLE);
  if (at < MAX_WIDTH - 100) return `${text.slice(0, MAX_WIDTH)}…`;
  return `${text.slice(0, 100)}…${text.slice(at - 60, at + MAX_WIDTH - 160)}…`;
}
