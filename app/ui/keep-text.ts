import type { Nodes, PhrasingContent, Root } from "mdast";

// A definition swallows a line such as "[ERROR]: ECONNREFUSED", and an escape the backslash of a path or a pattern.
const SWITCHED_OFF = ["definition", "gfmFootnoteDefinition", "characterEscape"];
const MARKS: Record<string, number> = { emphasis: 1, strong: 2, delete: 2 };

/** As in `pkg/__init__.py`, `2*3*4` and `__main__`, where the marks are part of what is said. */
function isPartOfWord(source: string, start: number, end: number): boolean {
  const [before, after] = [source.slice(Math.max(0, start - 1), start), source.slice(end, end + 2)];
  return /[a-z\d/.\\)\]]/i.test(before) || /^(?:[\d/]|\.\w)/.test(after) || /^__\w+__$/.test(source.slice(start, end));
}

function restoreMarks(node: Nodes, source: string): void {
  if (!("children" in node)) return;
  node.children = node.children.flatMap((child): Nodes[] => {
    restoreMarks(child, source);
    const [size, start = 0, end = 0] = [MARKS[child.type], child.position?.start.offset, child.position?.end.offset];
    if (!size || !("children" in child) || !isPartOfWord(source, start, end)) return [child];
    const mark = { type: "text", value: source.slice(start, start + size) } as const;
    return [mark, ...child.children, mark];
  }) as PhrasingContent[];
}

/** A remark plugin for text about code, which is full of what Markdown would take for its own syntax. */
export function keepText(this: { data(): object }): (tree: Root, file: { toString(): string }) => void {
  const data: { micromarkExtensions?: object[] } = this.data();
  data.micromarkExtensions = [...(data.micromarkExtensions ?? []), { disable: { null: SWITCHED_OFF } }];
  return (tree, file) => restoreMarks(tree, String(file));
}
