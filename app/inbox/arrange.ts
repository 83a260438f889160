import { GROUPS, type Group, type Row } from "../../server/view.ts";
import { nameOf } from "../ui/format.ts";

export interface Filter {
  text: string;
  repository: string;
}

export interface Section {
  group: Group;
  rows: Row[];
}

export const NO_FILTER: Filter = { text: "", repository: "" };

/** Rows keep their order within a group, so that nothing moves under the pointer unless its turn changes. */
export function arrange(rows: Row[], { text, repository }: Filter): Section[] {
  const terms = text.toLowerCase().split(/\s+/);
  const matches = rows
    .filter((row) => !repository || row.repository === repository)
    .filter((row) => {
      const said = `${nameOf(row)} ${row.title ?? ""} ${row.text}`.toLowerCase();
      return terms.every((term) => said.includes(term) || term === row.url.toLowerCase());
    })
    .sort((a, b) => a.repository.localeCompare(b.repository) || b.number - a.number);
  return GROUPS.map((group) => ({ group, rows: matches.filter((row) => row.group === group) })).filter(
    (section) => section.rows.length > 0,
  );
}

export function isActive({ group }: Row): boolean {
  return group !== "stale" && group !== "stopped" && group !== "done";
}

// A quiet PR is confirmed once a minute, so this is three missed turns.
const OLD_MS = 180_000;

export function isOld({ readAt, unreadable, group }: Row, now: number): boolean {
  return group !== "done" && (readAt === undefined || unreadable !== undefined || now - readAt > OLD_MS);
}
