/** Loudest first. */
const SEVERITIES = ["Critical", "Major", "Minor", "Nitpick"] as const;
export type Severity = (typeof SEVERITIES)[number] | "untagged";

const TAGS: [Severity, RegExp][] = [
  ["Critical", /^(critical|blocker|p0)$/],
  ["Major", /^(major|high|important|blocking|must[ -]fix|p1)$/],
  ["Minor", /^(minor|medium|optional|p2)$/],
  ["Nitpick", /^((minor|tiny|small|super|style) )?(nit|nits|nit[ -]?pick)$|^(low|trivial|quibble|p3)$/],
];
// Conventional Comments. A label speaks only where no decoration or tag does.
const LABELS: [Severity, RegExp][] = [
  ["Nitpick", /^(praise|thought|typo|polish)$/],
  ["Minor", /^non[ -]?blocking$/],
  ["Major", /^(issue|bug)$/],
  [
    "untagged",
    /^(suggestion|question|todo|chore|note|severity|priority|security|potential issue|refactor suggestion)$/,
  ],
];
const QUALIFIERS =
  /^(severity|priority|security)[ =-]+|[ -](severity|priority|badge|issue|comment|suggestion|point|thing|note)$/g;
// What sets a tag off from the text. In `low.value`, `minor_version` and `low[0]` nothing does.
const BREAK = /[|:\]—–]|(?<!\w)\[|\*+(?! )|(?<! )\*+|(?<![a-z\d])_+|_+(?![a-z\d])|(?:[.!]|\s-+)(?=\s|$)/;
const EMOJI = /\p{Extended_Pictographic}|\ufe0f|\u200d|(?<!\w):[a-z_]+:/gu;

function piecesOf(line: string): string[] {
  return line
    .replace(/!\[([^\]]*)\]\([^)]*\)|<img[^>]*\balt=["']([^"']*)["'][^>]*>/g, "|$1$2|")
    .replace(/^`(\[\w+\]|p[0-3]|nit|nitpick)`/, "$1|")
    .replace(/^(\W*\w+) ?\/ ?(\w+)(?=\W*:)/, "$1|$2")
    .replace(/<\/?(b|strong|em|i|kbd)>/g, "|")
    .replace(/<[^>]*>|^(#+|-) /g, "")
    .replace(EMOJI, "|")
    .replace(/(?<=\w )\([^()]*\)(?= [a-z])/g, "…")
    .replace(/(?<!\w)\(([^()]*)\)|\(([^()]*)\)(?=\**:)/g, (_, a, b) => `|${(a ?? b).replaceAll(",", "|")}|`)
    .replace(/^(nit|nitpick|p[01])(?:[ ,;]|-(?= ))/, "$1|")
    .split(BREAK)
    .map((piece) => piece.trim())
    .filter(Boolean);
}

function lookUp(table: [Severity, RegExp][], piece: string): Severity | undefined {
  return table.find(([, pattern]) => pattern.test(piece) || pattern.test(piece.replace(QUALIFIERS, "")))?.[0];
}

function tagOf(line: string): Severity {
  const pieces = piecesOf(line);
  const prose = pieces.findIndex((piece) => !lookUp(TAGS, piece) && !lookUp(LABELS, piece));
  // A row of italic fields is all tags, whatever categories a bot invents. So is the decoration of a label.
  const isRow = /^_[^_]+_( \| _[^_]+_)+$/.test(line);
  const opening = isRow || prose < 0 ? pieces : pieces.slice(0, prose);
  const decorations = prose > 0 ? piecesOf(/^[*_]*[a-z]+ ?(\([^()]*\))\**:/.exec(line)?.[1] ?? "") : [];
  const found = (table: typeof TAGS) => [...opening, ...decorations].map((piece) => lookUp(table, piece));
  const [tags, labels] = [found(TAGS), found(LABELS)];
  return (
    SEVERITIES.find((severity) => tags.includes(severity)) ??
    LABELS.find(([severity]) => labels.includes(severity))?.[0] ??
    "untagged"
  );
}

/** The severity in the tag that opens a comment. A word in a sentence is no tag. */
export function severityOf(body: string): Severity {
  const [first = "", second = ""] = body
    .slice(0, 2000)
    .toLowerCase()
    .replace(/<!--.*?-->/gs, "")
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
  // Some bots put a title or a one-line summary first.
  const isSeverity = /^\W*\w+ severity\W*$|^(<sub>)?\W*severity\W+\w+( \| [^<]*)?(<\/sub>)?\W*$/.test(second);
  return tagOf(isSeverity && /^(#|\*\*(potential )?bug\b)/.test(first) ? second : first);
}
