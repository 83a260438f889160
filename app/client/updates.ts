import type { List, Transcript, Update } from "../../server/view.ts";

export function withDelta(list: List, { header, rows, removed }: Extract<Update, { type: "delta" }>): List {
  const byId = new Map([...list.rows, ...rows].map((row) => [row.id, row]));
  for (const id of removed) byId.delete(id);
  return { header: header ?? list.header, rows: [...byId.values()] };
}

/** Adds what the file has gained. A part that does not join on replaces the rest, so that a gap is never shown. */
export function withLater(known: Transcript, { entries, start, end }: Transcript): Transcript {
  if (start > known.end || start <= known.start) return { entries, start, end };
  const keys = new Set(known.entries.map((entry) => entry.key));
  const fresh = entries.filter((entry) => !keys.has(entry.key));
  return { entries: [...known.entries, ...fresh], start: known.start, end: Math.max(end, known.end) };
}

export function withEarlier(known: Transcript, page: Transcript): Transcript {
  if (page.end !== known.start) return known;
  return { entries: [...page.entries, ...known.entries], start: page.start, end: known.end };
}
