// Finds the Critical and Major findings in what a bot writes outside a thread: a review's body, or a comment on the PR.
import { clip, oneLine } from "../text.ts";
import { type Severity, type Tag, tagOf } from "./severity.ts";

const MAX_BODY_BYTES = 4000;
const MAX_LINE = 1500;

interface Location {
  path?: string;
  line?: number;
  lastLine?: number;
  /** The commit that the finding's link names. */
  commit?: string;
}

export interface ParsedFinding extends Location {
  severity: "Critical" | "Major";
  title: string;
  body: string;
}

interface Line {
  text: string;
  isCode: boolean;
}

/** A graded line and the lines that follow it. */
interface Entry extends Location {
  severity: Severity;
  title?: string;
  lines: Line[];
  /** Set where the entry is a whole section: the level of its heading. */
  level?: number;
}

const PERMALINK = /\/blob\/(?<commit>[0-9a-f]{7,40})\/(?<path>[^\s#?)]+)(\?plain=1)?#L(?<first>\d+)(-L(?<last>\d+))?/;
// `a.ts:3-5`, Bugbot's a.ts#L3-L5, Qodo's a.ts[R3-5] and Greptile's `a.ts`, line 3-5.
const FILE_AND_LINES =
  /(?<![\w./@-])(?<path>[\w./@-]*[\w-]\.[a-z]\w*)`?(:|#L|\[R?|, lines? )(?<first>\d+)(-[LR]?(?<last>\d+))?/i;
// Other lines may mention code that is not the finding's own.
const LOCATION_LINE = /^(<code>\[|\W*(file|location)s?\W*:|[\w./@-]+#L\d+(-L\d+)?$)/i;

// CodeRabbit folds findings by kind and then by file, each fold with a count. A finding opens with its lines.
const FOLD = /<summary>(?<name>.*) \(\d+\)(<\/\w+>)*<\/summary>/;
const RANGE = /^(Line range hint )?`(?<first>\d+)(-(?<last>\d+))?`(, `[\d-]+`)*: */;
// Qodo numbers its findings under an image that grades them, and strikes out those that are done with.
const NUMBERED = /^(<details[^>]*>)?<summary>\s*\d+\.\s+(?<title>.*?)(\s<code>|<\/summary>)/;
const SETTLED = /<s>|<del>|~~.+~~|✓ Resolved|✗ Dismissed|#discussion_r\d/;
const SETTLED_SECTION = /^\W*(resolved|fixed|addressed|dismissed)( (since|in|issues|findings|comments)\b.*)?\W*$/i;
const GRADED_SECTION =
  /^\W*(?<grade>\w+)([ -](severity|priority))? (issue|finding|comment|bug|problem|concern)s\b( found)?\W*(\(.*\))?$/i;
// A count, or a grade that is listed only to say that nothing earned it.
const NOTHING =
  /^\W*((none|nothing|n\/a)( (found|identified|noted|detected|to \w+|blocking|here|remain\w*))?\s*([.,;!—–(✅-]|$)|no\W*$|\d+\W*($|important|critical|major|minor|nit|issue|finding|bug)|no (\w+[ /-]){0,4}(issue|problem|finding|bug|concern|blocker|vulnerabilitie)s?(\W*$|[.,;!]| (was|were|found|identified|detected|noted|remain|in|to)\b))/i;
// "Important:" and "Priority: High" open many a note, so these words grade only beside a colour, a badge or a place.
const STRONG = /critical|major|block(er|ing)|must[ -]fix|\bp[01]\b|severity|🔴|🟠|🟥|_circle:|!\[|<img/iu;

function linesOf(body: string): Line[] {
  const text = body
    .replace(/<!-- walkthrough_start -->.*?<!-- walkthrough_end -->/s, "")
    .replace(/<!-- LOCATIONS START\s+(\S+)/g, "$1\n<!--")
    .replace(/<!--[^<]*?-->/g, "");
  let closing: RegExp | undefined;
  return text.split(/\r?\n/).map((quoted) => {
    const text = quoted.replace(/^(\s*>)+ ?/, "").slice(0, MAX_LINE);
    const wasCode = closing !== undefined;
    const fence = /^\s*(`{3,}(?!.*`)|~{3,})/.exec(text)?.[1];
    if (!closing && fence) closing = new RegExp(`^\\s*${fence}+\\s*$`);
    else if (!closing && /^\s*<pre>(?!.*<\/pre>)/.test(text)) closing = /<\/pre>/;
    // The end of a fold also ends a block that a bot left open, which would otherwise hide every later finding.
    else if (closing?.test(text) || text.startsWith("</blockquote></details>")) closing = undefined;
    return { text, isCode: wasCode || closing !== undefined };
  });
}

/** A line of Markdown or HTML as plain words. */
export function wordsOf(markup: string): string {
  return markup
    .replace(/!\[[^\]]*\]\([^)]*\)|<\/?[a-z][^<>]*>|\*\*|`|^\s*((#+|[-*]|\d+\\?\.)\s)+/g, "")
    .replace(/\[([^\]]*)\]\([^)]*\)/g, "$1")
    .replace(/&nbsp;|\s+/g, " ")
    .trim();
}

function locationIn(text: string): Location | undefined {
  const found = (PERMALINK.exec(text) ?? FILE_AND_LINES.exec(text.replace(/https?:\S+/g, "")))?.groups;
  return found && { path: found.path, commit: found.commit, ...rangeOf(found) };
}

function rangeOf({ first, last }: Record<string, string | undefined>): Location {
  return { line: Number(first), lastLine: Number(last ?? first) };
}

function gradeOfSection(name: string): Severity | undefined {
  const grade = GRADED_SECTION.exec(name)?.groups?.grade;
  const { severity, isNamed } = tagOf(grade ?? "");
  return isNamed ? severity : undefined;
}

/** The tag of a line that opens a finding, with or without a list's marker, a table's bar or a place before it. */
function openingTag(text: string): Tag | undefined {
  const line = text
    .replace(/^(<details[^>]*>)?<summary>|^(#+ |[-*] |\d+\\?\. |\| )+/, "")
    .replace(/^\**`[^`]+:[\d-]+`\**\s*[—–:-]?\s*/, "");
  const tag = tagOf(line);
  if (tag.severity === "untagged") return undefined;
  const hasPlace = locationIn(text) !== undefined;
  // A table without places counts or explains the grades.
  if (text.startsWith("|") && !hasPlace) return undefined;
  const isGraded = tag.isNamed || /^\W*(🔴|🟡|🟥)|^:\w+_circle:/u.test(line) || /^#+ Bug:/.test(text);
  const isSerious = tag.severity === "Critical" || tag.severity === "Major";
  return isGraded && (!isSerious || hasPlace || /^#+ Bug:/.test(text) || isStrong(line, tag)) ? tag : undefined;
}

function isStrong(line: string, { rest }: Tag): boolean {
  const tag = rest ? line.slice(0, line.lastIndexOf(rest.slice(0, 20))) : line;
  return STRONG.test(tag) && !/^\W*priority\W*:/i.test(tag);
}

function entriesOf(lines: Line[]): Entry[] {
  const entries: Entry[] = [];
  let entry: Entry | undefined;
  let section: { severity?: Severity; isSettled?: boolean; path?: string } = {};
  let imageGrade: Severity = "untagged";
  let previous = "";
  const open = (opened: Omit<Entry, "lines">, text: string) => {
    entry = { ...opened, lines: [] };
    if (!section.isSettled && !SETTLED.test(text)) entries.push(entry);
  };
  for (const line of lines) {
    const text = line.isCode ? "" : line.text.trim();
    const graded = /^(#|\W*\*\*)/.test(text) ? gradeOfSection(wordsOf(text)) : undefined;
    const level = /^#+(?= )/.exec(text)?.[0].length ?? (graded && 6);
    const fold = FOLD.exec(text)?.groups?.name;
    const range = RANGE.exec(text);
    const numbered = NUMBERED.exec(text)?.groups?.title;
    const tag = text && !fold && !range && !numbered && !graded ? openingTag(text) : undefined;
    const isImage = /^<img[^>]*>$/.test(text);
    if (isImage) imageGrade = tag?.severity ?? "untagged";
    // A heading right under a bare grade is its title.
    const isTitle = entry && !entry.title && !entry.level && !graded && !entry.lines.some((it) => it.text.trim());
    if (fold && /^\S+$/.test(fold) && /[./]|file$/.test(fold)) {
      section.path = fold;
      entry = undefined;
    } else if (range?.groups) {
      const { severity, rest } = tagOf(text.slice(range[0].length));
      const place = { path: section.path, ...rangeOf(range.groups) };
      const fallback = severity === "untagged" ? section.severity : undefined;
      open({ severity: fallback ?? severity, title: rest, ...place }, text);
    } else if (numbered) {
      open({ severity: imageGrade, title: numbered }, text);
    } else if (tag) {
      // Bugbot's title is the heading above its grade. Codex and Greptile put the place above their badge.
      const heading = /^#+ /.test(previous) && /severity/i.test(text) ? previous : "";
      const above = /!\[|<img/.test(text) && /^(\d+\. )?(`|https:)/.test(previous) ? locationIn(previous) : undefined;
      if (isImage || (level && !tag.rest)) section = {};
      open({ severity: tag.severity, title: tag.rest || heading, level, ...(above ?? locationIn(text)) }, text);
    } else if (fold || isImage || (level && !isTitle && level <= (entry?.level ?? 6))) {
      const name = wordsOf(fold ?? text);
      // A fold inside a finding, such as its tools' output, does not end the file's fold.
      section = { severity: gradeOfSection(name), isSettled: SETTLED_SECTION.test(name), path: section.path };
      if (section.severity && level) open({ severity: section.severity, level }, text);
      else entry = undefined;
    } else entry?.lines.push(line);
    if (section.isSettled && text.includes("</details>")) section = {};
    previous = text || previous;
  }
  return entries;
}

function titleOf({ title, lines }: Entry): string {
  const prose = lines.filter(({ text, isCode }) => !isCode && !text.includes("<summary>")).map(({ text }) => text);
  // CodeRabbit may put its analysis between the grade and the bold title.
  const bold = lines[lines.findIndex(({ text }) => text.trim())]?.text.startsWith("<details>")
    ? prose.find((text) => /^\*\*.+\*\*$/.test(text))
    : undefined;
  const found = [title ?? "", bold ?? "", ...prose].map(wordsOf).find((words) => /[\p{L}\d]/u.test(words));
  return oneLine(found?.replace(/^\S+:[\d-]+ [—–|] | · \S+:[\d-]+$| \|$/g, "") ?? "", 200);
}

/** A summary that grades nothing has no findings, whatever words its sentences use. */
export function findingsIn(body: string): ParsedFinding[] {
  const findings = new Map<string, ParsedFinding>();
  for (const entry of entriesOf(linesOf(body))) {
    const { severity, lines } = entry;
    if (severity !== "Critical" && severity !== "Major") continue;
    const named = lines.find(({ text, isCode }) => !isCode && LOCATION_LINE.test(text.trim()));
    const { path, line, lastLine, commit } = entry.line ? entry : (locationIn(named?.text ?? "") ?? {});
    const title = titleOf(entry) || (line ? `A finding at line ${line}` : "");
    if (!title || (!line && NOTHING.test(title))) continue;
    const text = lines.map((it) => (it.isCode ? it.text : it.text.replace(/<\/?[a-z][^<>]*>/g, ""))).join("\n");
    const said = clip(text.replace(/\n\s*\n/g, "\n\n").trim() || title, MAX_BODY_BYTES);
    // CodeRabbit's newer folds state a finding twice, and in full the second time.
    findings.set(`${path}:${line} ${title}`, { severity, title, body: said, path, line, lastLine, commit });
  }
  return [...findings.values()];
}
