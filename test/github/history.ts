import { createHash } from "node:crypto";

/** Path to content. `null` deletes, and content that starts with `#!` is executable. */
export type Files = Record<string, string | null | { submodule: string }>;
export type Header = { parents: string[]; message: string; at: number; signed: boolean };
export type Change = { path: string; status: "added" | "modified" | "removed"; blob: string; patch: string };

/** A repository's commits and trees: real ones on disk, or stand-ins in memory. */
export interface History {
  commit(parent: string | undefined, files: Files, message: string): string;
  commitTree(tree: string, parents: string[], message: string): string;
  /** The merged tree, or undefined on a conflict. */
  mergeTree(ours: string, theirs: string): string | undefined;
  rebase(head: string, onto: string): string;
  header(oid: string): Header | undefined;
  read(oid: string, path: string): string | undefined;
  contains(tip: string, oid: string): boolean;
  mergeBase(one: string, other: string): string;
  /** Commits that `to` has and `from` lacks, oldest first. */
  between(from: string | undefined, to: string): string[];
  changes(from: string | undefined, to: string): Change[];
}

type Tree = Record<string, string>;

const sha1 = (text: string) => createHash("sha1").update(text).digest("hex");
const lines = (text: string | undefined) => text?.replace(/\n$/, "").split("\n") ?? [];

/** History with no git. It merges whole files, so two different edits of one file conflict. */
export class MemoryHistory implements History {
  private readonly commits = new Map<string, Header & { tree: string; serial: number }>();
  private readonly trees = new Map<string, Tree>();

  files(oid: string | undefined): Tree {
    return this.trees.get(this.commits.get(oid ?? "")?.tree ?? "") ?? {};
  }

  writeTree(files: Files): string {
    const id = `tree ${this.trees.size}`;
    const kept = Object.entries(files).flatMap(([path, content]) =>
      content === null ? [] : [[path, typeof content === "string" ? content : content.submodule]],
    );
    this.trees.set(id, Object.fromEntries(kept));
    return id;
  }

  commit(parent: string | undefined, files: Files, message: string): string {
    return this.commitTree(this.writeTree({ ...this.files(parent), ...files }), parent ? [parent] : [], message);
  }

  commitTree(tree: string, parents: string[], message: string): string {
    const serial = this.commits.size;
    const oid = sha1(`commit ${serial}`);
    this.commits.set(oid, { tree, parents, message, serial, at: Date.now(), signed: true });
    return oid;
  }

  /** A three-way merge. A file in conflict keeps our content. */
  merge(ours: string, theirs: string, ancestor = this.mergeBase(ours, theirs)): { files: Files; conflicts: string[] } {
    const [before, left, right] = [ancestor, ours, theirs].map((oid) => this.files(oid)) as [Tree, Tree, Tree];
    const differing = Object.keys({ ...left, ...right }).filter(
      (path) => right[path] !== before[path] && right[path] !== left[path],
    );
    const taken = differing.filter((path) => left[path] === before[path]);
    return {
      files: { ...left, ...Object.fromEntries(taken.map((path) => [path, right[path] ?? null])) },
      conflicts: differing.filter((path) => !taken.includes(path)),
    };
  }

  mergeTree(ours: string, theirs: string): string | undefined {
    const { files, conflicts } = this.merge(ours, theirs);
    return conflicts.length > 0 ? undefined : this.writeTree(files);
  }

  rebase(head: string, onto: string): string {
    return this.commitTree(this.mergeTree(onto, head) as string, [onto], this.header(head)?.message ?? "");
  }

  header(oid: string): Header | undefined {
    const found = this.commits.get(oid);
    return found && { parents: found.parents, message: found.message, at: found.at, signed: found.signed };
  }

  read(oid: string, path: string): string | undefined {
    return this.files(oid)[path];
  }

  contains(tip: string, oid: string): boolean {
    return this.ancestors(tip).has(oid);
  }

  mergeBase(one: string, other: string): string {
    const shared = this.ancestors(one);
    return this.between(undefined, other).findLast((oid) => shared.has(oid)) as string;
  }

  between(from: string | undefined, to: string): string[] {
    const shared = from ? this.ancestors(from) : new Set();
    const serial = (oid: string) => this.commits.get(oid)?.serial ?? 0;
    return [...this.ancestors(to)].filter((oid) => !shared.has(oid)).sort((a, b) => serial(a) - serial(b));
  }

  changes(from: string | undefined, to: string): Change[] {
    const [before, after] = [this.files(from), this.files(to)];
    const paths = Object.keys({ ...before, ...after }).filter((path) => before[path] !== after[path]);
    return paths.sort().map((path) => {
      const [removed, added] = [lines(before[path]), lines(after[path])];
      const range = (side: string[]) => `${Math.sign(side.length)},${side.length}`;
      const hunk = [...removed.map((line) => `-${line}`), ...added.map((line) => `+${line}`)];
      return {
        path,
        status: path in before ? (path in after ? "modified" : "removed") : "added",
        blob: sha1(after[path] ?? ""),
        patch: [`@@ -${range(removed)} +${range(added)} @@`, ...hunk].join("\n"),
      };
    });
  }

  private ancestors(tip: string): Set<string> {
    const seen = new Set([tip]);
    for (const oid of seen) for (const parent of this.commits.get(oid)?.parents ?? []) seen.add(parent);
    return seen;
  }
}

export function countLines({ patch }: Change): { additions: number; deletions: number } {
  const count = (sign: string) => patch.split("\n").filter((line) => line.startsWith(sign)).length;
  return { additions: count("+"), deletions: count("-") };
}
