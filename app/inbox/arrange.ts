import { GROUPS, type Group, type List, type Row } from "../../server/view.ts";
import { nameOf, repositoryOf } from "../ui/format.ts";

export interface Filter {
  text: string;
  repository: string;
}

export interface Section {
  group: Group;
  rows: Row[];
}

export const NO_FILTER: Filter = { text: "", repository: "" };

/** The order on screen. It is fixed within a group, so that nothing moves under the pointer unless its group changes. */
export function byPlace(a: Row, b: Row): number {
  const byGroup = GROUPS.indexOf(a.group) - GROUPS.indexOf(b.group);
  return byGroup || a.repository.localeCompare(b.repository) || b.number - a.number || a.id.localeCompare(b.id);
}

export function arrange(rows: Row[], { text, repository }: Filter): Section[] {
  const terms = text.toLowerCase().split(/\s+/);
  const matches = rows
    .filter((row) => !repository || repositoryOf(row) === repository)
    .filter((row) => {
      const said = `${nameOf(row)} ${row.title ?? ""} ${row.text}`.toLowerCase();
      return terms.every((term) => said.includes(term) || term === row.url.toLowerCase());
    })
    .sort(byPlace);
  return GROUPS.map((group) => ({ group, rows: matches.filter((row) => row.group === group) })).filter(
    (section) => section.rows.length > 0,
  );
}

export function isActive({ group }: Row): boolean {
  return group !== "stale" && group !== "stopped" && group !== "done";
}

// A quiet PR is confirmed once a minute, so this is three missed readings.
const OLD_MS = 180_000;

/** A read that hangs has not failed yet, but its rows must not pass for current meanwhile. */
export function withSlowReads({ header, rows }: List): Row[] {
  return rows.map((row) => {
    const slow = header.faults.find(({ kind, host }) => kind === "slow" && host === row.host);
    return slow ? { ...row, unreadable: row.unreadable ?? slow.text } : row;
  });
}

export function isOld({ readAt, unreadable, group }: Row, now: number): boolean {
  return group !== "done" && (readAt === undefined || unreadable !== undefined || now - readAt > OLD_MS);
}
