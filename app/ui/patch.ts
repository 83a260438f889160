// Reads a git patch, which may have been cut short anywhere. Pure.

/** Neighbouring lines of one kind, which keeps a long diff to few elements. */
export interface Run {
  kind: "hunk" | "added" | "removed" | "same";
  /** The number of its first line. */
  at: number;
  text: string;
}

export interface PatchPart {
  kind: "commit" | "file";
  /** A commit's id and subject, or a file's path. */
  name: string;
  body: string;
}

const KINDS: Record<string, Run["kind"]> = { "+": "added", "-": "removed", "@": "hunk" };

export function runsOf(diff: string): Run[] {
  const runs: Run[] = [];
  for (const [at, line] of diff.replace(/\n$/, "").split("\n").entries()) {
    const kind = KINDS[line.charAt(0)] ?? "same";
    const last = runs.at(-1);
    if (last?.kind === kind) last.text += `\n${line}`;
    else runs.push({ kind, at, text: line });
  }
  return runs;
}

const ESCAPES: Record<string, string> = { a: "\x07", b: "\b", t: "\t", n: "\n", v: "\v", f: "\f", r: "\r" };

/** Git puts an unusual path in quotes, with C's escapes and its UTF-8 bytes in octal. */
function unquoted(path: string): string {
  if (!path.startsWith('"')) return path;
  return path.slice(1, -1).replace(/(?:\\[0-7]{3})+|\\(.)/g, (octal, letter?: string) => {
    if (letter) return ESCAPES[letter] ?? letter;
    const bytes = octal.slice(1).split("\\");
    return new TextDecoder().decode(Uint8Array.from(bytes, (byte) => Number.parseInt(byte, 8)));
  });
}

function pathOf(header: string): string {
  const [, format, paths = ""] = /^diff --(\w+) (.*)/.exec(header) ?? [];
  // "a/PATH b/PATH" can only be split in the middle, since a path may itself hold " b/".
  return format === "git" ? unquoted(paths.slice((paths.length + 1) / 2)).slice("b/".length) : unquoted(paths);
}

function partOf(text: string): PatchPart {
  const [header = "", ...lines] = text.split("\n");
  if (header.startsWith("commit ")) {
    return { kind: "commit", name: `${header.slice(7, 14)} ${lines.join(" ").trim()}`, body: "" };
  }
  const rest = lines.join("\n");
  const [preamble = ""] = rest.split(/^@@/m, 1);
  const body = preamble.replace(/^(?:index |--- |\+\+\+ ).*\n?/gm, "") + rest.slice(preamble.length);
  return { kind: "file", name: pathOf(header), body };
}

export function partsOf(patch: string): PatchPart[] {
  const texts = patch.split(/(?<=^|\n)(?=diff --|commit [0-9a-f]{40,}\n)/);
  return texts.filter((text) => /^(?:diff --|commit )/.test(text)).map(partOf);
}
