import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { ifPresent } from "../core/files.ts";
import { entriesOf, MAX_BLOCKS, note } from "./entries.ts";
import type { Entry, Transcript } from "./view.ts";

const PAGE_BYTES = 256 << 10;
const PAGE_ENTRIES = 150;
const MAX_LINE_BYTES = 8 << 20;
const NEWLINE = 10;

interface File {
  size: number;
  read(from: number, to: number): Buffer;
}

function withFile(path: string, use: (file: File) => Transcript): Transcript {
  const descriptor = ifPresent(() => openSync(path, "r"));
  if (descriptor === undefined) return { entries: [], start: 0, end: 0 };
  const read = (from: number, to: number) => {
    const buffer = Buffer.allocUnsafe(to - from);
    return buffer.subarray(0, readSync(descriptor, buffer, 0, buffer.length, from));
  };
  try {
    return use({ size: fstatSync(descriptor).size, read });
  } finally {
    closeSync(descriptor);
  }
}

// Most lines are short, and a few are megabytes long.
const STEP = 8 << 10;

/** Where the line that holds the byte before `offset` starts, or `offset` itself if that byte ends a line. */
function lineStart(file: File, offset: number): number {
  for (let to = offset; to > 0; to -= STEP) {
    const from = Math.max(0, to - STEP);
    const found = file.read(from, to).lastIndexOf(NEWLINE);
    if (found >= 0) return from + found + 1;
  }
  return 0;
}

/** Where the next line starts. Undefined while this one is still being written. */
function lineEnd(file: File, offset: number): number | undefined {
  for (let from = offset; from < file.size; from += STEP) {
    const found = file.read(from, from + STEP).indexOf(NEWLINE);
    if (found >= 0) return from + found + 1;
  }
  return undefined;
}

function entriesIn(file: File, from: number, to: number): Entry[] {
  if (to - from <= MAX_LINE_BYTES) return entriesOf(file.read(from, to).toString(), from);
  return [{ ...note(`An entry of ${Math.round((to - from) / 2 ** 20)} MB is too large to show.`), key: `${from}.0` }];
}

function isFull({ entries, start, end }: Transcript): boolean {
  return entries.length >= PAGE_ENTRIES || end - start >= PAGE_BYTES;
}

/** A result is shown with its call. If the call came with an earlier page, the result would move while it is read. */
function lacksCall({ entries }: Transcript): boolean {
  return entries[0]?.kind === "result" && entries.length < PAGE_ENTRIES + MAX_BLOCKS;
}

/** The page that ends at `before`, or at the last whole line. Its cost does not depend on the file's size. */
export function pageBefore(path: string, before: number = Number.POSITIVE_INFINITY): Transcript {
  return withFile(path, (file) => {
    const end = lineStart(file, Math.min(before, file.size));
    const page: Transcript = { entries: [], start: end, end };
    while (page.start > 0 && (!isFull(page) || lacksCall(page))) {
      const from = lineStart(file, page.start - 1);
      page.entries.unshift(...entriesIn(file, from, page.start));
      page.start = from;
    }
    return page;
  });
}

/** The page that starts at `from`, or at 0 if the file has been replaced by a shorter one. */
export function pageFrom(path: string, from: number): Transcript {
  return withFile(path, (file) => {
    const start = from > file.size ? 0 : from;
    const page: Transcript = { entries: [], start, end: start };
    for (let to = lineEnd(file, start); to && !isFull(page); to = lineEnd(file, to)) {
      page.entries.push(...entriesIn(file, page.end, to));
      page.end = to;
    }
    return page;
  });
}

export function pageAt(path: string, { before, from }: { before?: number; from?: number }): Transcript {
  return from === undefined ? pageBefore(path, before) : pageFrom(path, from);
}
