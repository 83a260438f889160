import { useCallback, useMemo, useRef, useState } from "react";
import type { Group, Row } from "../../server/view.ts";
import type { Address, Go } from "../client/address.ts";
import { useKeys } from "../client/keys.ts";
import { toggled } from "../ui/sets.ts";
import { arrange, byPlace, type Filter, NO_FILTER, type Section } from "./arrange.ts";
import { linkId, type RowHandlers } from "./row.tsx";

export interface Browse {
  filter: Filter;
  setFilter: (filter: Filter) => void;
  sections: Section[];
  folded: ReadonlySet<string>;
  fold: (group: Group) => void;
  /** In the order on screen. */
  shown: Row[];
  /** Only rows on screen count as picked, so that a command never reaches one that is out of sight. */
  picked: Row[];
  pick: (rows: Row[], on: boolean) => void;
  cursor?: Row;
  move: (by: number) => void;
  close: () => void;
  handlers: RowHandlers;
}

function focusRow(id: string | undefined): void {
  const link = id && document.getElementById(linkId(id));
  if (!link) return;
  link.focus({ preventScroll: true });
  link.parentElement?.scrollIntoView({ block: "nearest" });
}

function neighbourOf(from: Row, shown: Row[], by: number): Row | undefined {
  const beyond = shown.filter((row) => byPlace(row, from) * by > 0);
  return beyond.at(by > 0 ? 0 : -1);
}

function usePicks(shown: Row[]): Pick<Browse, "picked" | "pick"> & Pick<RowHandlers, "onPick"> & { clear: () => void } {
  const [ids, setIds] = useState<ReadonlySet<string>>(new Set());
  const order = useRef<string[]>([]);
  const anchor = useRef("");
  order.current = shown.map((row) => row.id);
  const onPick = useCallback((id: string, range: boolean) => {
    const ends = [id, anchor.current].map((end) => order.current.indexOf(end));
    const between = order.current.slice(Math.min(...ends), Math.max(...ends) + 1);
    setIds((old) => (range && !ends.includes(-1) ? toggled(old, between, true) : toggled(old, [id])));
    anchor.current = id;
  }, []);
  const picked = shown.filter((row) => ids.has(row.id));
  const idsOf = (rows: Row[]) => rows.map((row) => row.id);
  const clear = useCallback(() => setIds(new Set()), []);
  return { picked, onPick, clear, pick: (rows, on) => setIds(toggled(new Set(idsOf(picked)), idsOf(rows), on)) };
}

/** What the list shows, where the cursor is and what is picked, with the keys that change them. */
export function useBrowse(rows: Row[], { watch }: Address, go: Go): Browse {
  const [filter, setFilter] = useState(NO_FILTER);
  const [folded, setFolded] = useState<ReadonlySet<string>>(new Set());
  // The cursor's row as it was when the cursor came to it.
  const [place, onCursor] = useState<Row>();
  const sections = useMemo(() => arrange(rows, filter), [rows, filter]);
  const shown = sections.flatMap((section) => (folded.has(section.group) ? [] : section.rows));
  const { picked, pick, onPick, clear } = usePicks(shown);
  const cursor = shown.find((row) => row.id === (watch ?? place?.id));
  // In a narrow window the details hide the list, and with it what is picked.
  const onOpen = useCallback(
    (row: Row) => {
      clear();
      onCursor(row);
      go({ watch: row.id });
    },
    [go, clear],
  );

  const move = (by: number) => {
    // If that row has since left its group, the cursor goes on from where it stood.
    const from = watch && watch !== place?.id ? cursor : place;
    const to = (from && neighbourOf(from, shown, by)) ?? cursor ?? shown.at(from && by > 0 ? -1 : 0);
    if (!to) return;
    onCursor(to);
    focusRow(to.id);
    if (watch) go({ watch: to.id }, "replace");
  };
  const close = () => {
    go({ watch: undefined });
    // In a narrow window the list is hidden until the next render.
    requestAnimationFrame(() => focusRow(watch));
  };
  // Within the detail, arrows scroll and move between its tabs.
  const arrow = (by: number) => () => !document.activeElement?.closest("aside") && move(by);
  useKeys({
    j: () => move(1),
    k: () => move(-1),
    ArrowDown: arrow(1),
    ArrowUp: arrow(-1),
    Enter: () => document.activeElement === document.body && cursor !== undefined && onOpen(cursor),
    x: () => cursor && onPick(cursor.id, false),
    X: () => pick(shown, picked.length < shown.length),
    Escape: () => (picked.length > 0 ? clear() : watch ? close() : setFilter(NO_FILTER)),
  });

  const fold = (group: Group) => setFolded(toggled(folded, [group]));
  const handlers = { onOpen, onCursor, onPick };
  return { filter, setFilter, sections, folded, fold, shown, picked, pick, cursor, move, close, handlers };
}
