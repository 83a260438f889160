export interface Run {
  kind: "commit" | "file" | "hunk" | "added" | "removed" | "same";
  /** The number of its first line in the diff. */
  at: number;
  text: string;
}

// What git prints between a file's name and its first hunk, where it adds nothing for a reader.
const PREAMBLE = /^(index |--- |\+\+\+ )/;
const KINDS: Record<string, Run["kind"]> = { "+": "added", "-": "removed", "@": "hunk" };

/** Joins neighbouring lines of one kind, which keeps a long diff to few elements. */
export function runsOf(diff: string): Run[] {
  const runs: Run[] = [];
  let inPreamble = false;
  for (const [at, line] of diff.replace(/\n$/, "").split("\n").entries()) {
    const commit = runs.at(-1)?.kind === "commit" ? runs.at(-1) : undefined;
    if (/^commit [0-9a-f]{40,}$/.test(line)) {
      runs.push({ kind: "commit", at, text: line.slice(7, 14) });
      continue;
    }
    if (line.startsWith("diff --")) {
      inPreamble = true;
      runs.push({ kind: "file", at, text: line.replace(/^diff --(git "?a\/.* "?b\/|\w+ )|"$/g, "") });
      continue;
    }
    if (commit) {
      commit.text = `${commit.text} ${line}`.trimEnd();
      continue;
    }
    inPreamble &&= !line.startsWith("@@");
    if (inPreamble && PREAMBLE.test(line)) continue;
    const kind = KINDS[line.charAt(0)] ?? "same";
    const last = runs.at(-1);
    if (last?.kind === kind) last.text += `\n${line}`;
    else runs.push({ kind, at, text: line });
  }
  return runs;
}
