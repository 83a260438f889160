/** Most severe first. */
const SEVERITIES = ["Critical", "Major", "Minor", "Nitpick"] as const;
export type Severity = (typeof SEVERITIES)[number] | "untagged";

const TAGS: [Severity, RegExp][] = [
  ["Critical", /^(critical|blocker|p0)$/],
  ["Major", /^(major|high|important|blocking|must[ -]fix|action required|p1)$/],
  ["Minor", /^(minor|medium|optional|(remediation|review) recommended|p2)$/],
  ["Nitpick", /^((minor|tiny|small|super|style) )?(nit|nits|nit[ -]?pick)$|^(low|trivial|quibble|p3)$/],
];
// Conventional Comments. A label such as "issue:" decides only if no tag or decoration names a severity.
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
const BREAK = /[|:\]—–·]|(?<!\w)\[|\*+(?! )|(?<! )\*+|(?<![a-z\d])_+|_+(?![a-z\d])|(?:[.!]|\s-+)(?=\s|$)/;
const EMOJI = /\p{Extended_Pictographic}|\ufe0f|\u200d|(?<!\w):[a-z_]+:/gu;
const ROW = /^(_[^_]+_|\*\*[^*]+\*\*)( [|·] (_[^_]+_|\*\*[^*]+\*\*))+$/;
const IMAGE = /!\[[^\]]*\]\([^)]*\)|<img[^>]*>/g;
// Devin and Claude grade by colour alone. Yellow is Devin's Minor before a bold title, and Claude's nit before prose.
const CIRCLES: [Severity, RegExp][] = [
  ["Major", /^(\*\*)?(🔴|🟥|:red_circle:)/u],
  ["Minor", /^(🟡|:yellow_circle:) *\*\*/u],
  ["Nitpick", /^(🟡|:yellow_circle:)/u],
];

export interface Tag {
  severity: Severity;
  /** The severity is spelled out, and not inferred from a colour or from a label such as "issue". */
  isNamed: boolean;
  /** What the line says after its tag. */
  rest: string;
}

function piecesOf(line: string): string[] {
  // Qodo's alt text is the same for its Critical and High badges.
  return line
    .replace(/<img[^>]*\/badge\/critical-[^>]*>/g, "|critical|")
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

/** The tag that opens one line. */
export function tagOf(text: string): Tag {
  const line = text.toLowerCase();
  const pieces = piecesOf(line);
  const prose = pieces.findIndex((piece) => !lookUp(TAGS, piece) && !lookUp(LABELS, piece));
  // CodeRabbit's row of italic or bold fields is all tags, whatever categories it invents. So is a label's decoration.
  const isAllTags = ROW.test(line) || prose < 0;
  const opening = isAllTags ? pieces : pieces.slice(0, prose);
  const decorations = prose > 0 ? piecesOf(/^[*_]*[a-z]+ ?(\([^()]*\))\**:/.exec(line)?.[1] ?? "") : [];
  const found = (table: typeof TAGS) => [...opening, ...decorations].map((piece) => lookUp(table, piece));
  const [tags, labels] = [found(TAGS), found(LABELS)];
  const named = SEVERITIES.find((severity) => tags.includes(severity));
  const word = named ?? LABELS.find(([severity]) => labels.includes(severity))?.[0];
  const circle = CIRCLES.find(([, pattern]) => pattern.test(line))?.[0];
  const words = text.replace(IMAGE, "");
  const start = words.toLowerCase().indexOf(pieces[prose]?.split("…")[0] ?? "");
  return {
    severity: SEVERITIES.find((severity) => severity === word || severity === circle) ?? "untagged",
    isNamed: named !== undefined,
    rest: isAllTags ? "" : words.slice(Math.max(0, start)),
  };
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
  return tagOf(isSeverity && /^(#|\*\*(potential )?bug\b)/.test(first) ? second : first).severity;
}
