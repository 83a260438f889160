import { type MouseEvent, memo, type ReactNode } from "react";
import type { Row } from "../../server/view.ts";
import { hrefOf } from "../client/address.ts";
import { nameOf } from "../ui/format.ts";
import { PrName } from "../ui/text.tsx";
import { OptionBadges } from "../ui/toggle.tsx";
import { Figures } from "./figures.tsx";
import { RowIcon } from "./groups.tsx";

export interface RowHandlers {
  onOpen: (row: Row) => void;
  onCursor: (row: Row) => void;
  /** With `range`, every row from the last one picked. */
  onPick: (id: string, range: boolean) => void;
}

interface Props extends RowHandlers {
  row: Row;
  isOpen: boolean;
  isCursor: boolean;
  isPicked: boolean;
  /** The list is one stop for Tab, and arrows move within it. */
  isTabStop: boolean;
}

export function linkId(id: string): string {
  return `row-${id}`;
}

export const RowView = memo(function RowView(props: Props): ReactNode {
  const { row, isOpen, isCursor, isPicked, isTabStop, onOpen, onCursor, onPick } = props;
  const tabIndex = isTabStop ? 0 : -1;
  const open = (event: MouseEvent) => {
    if (event.metaKey || event.ctrlKey) return;
    event.preventDefault();
    if (event.shiftKey) onPick(row.id, true);
    else onOpen(row);
  };
  const surface = isOpen || isPicked ? "bg-chosen" : isCursor ? "bg-hover" : "hover:bg-sunken";
  return (
    <li
      className={`group flex h-14 scroll-mt-8 scroll-mb-16 border-b [content-visibility:auto] @max-md:h-auto @max-md:[contain-intrinsic-height:auto_5rem] @5xl:h-10 ${surface} ${isCursor ? "shadow-[inset_2px_0_var(--color-accent)]" : ""}`}
    >
      <label className="flex w-9 shrink-0 justify-end pt-3 pr-2.5 @5xl:pt-3.25">
        <input
          type="checkbox"
          aria-label={`Select ${nameOf(row)}`}
          tabIndex={tabIndex}
          checked={isPicked}
          onChange={(event) => onPick(row.id, (event.nativeEvent as PointerEvent).shiftKey)}
          className="size-3.5 opacity-0 group-hover:opacity-100 checked:opacity-100 focus-visible:opacity-100 pointer-coarse:opacity-100"
        />
      </label>
      <a
        id={linkId(row.id)}
        href={hrefOf({ watch: row.id })}
        aria-current={isOpen || undefined}
        tabIndex={tabIndex}
        onClick={open}
        onFocus={() => onCursor(row)}
        className="grid min-w-0 flex-1 grid-cols-[auto_auto_minmax(0,1fr)_auto] content-center items-center gap-x-2.5 gap-y-0.5 pr-4 outline-none @max-md:py-2.25 @5xl:grid-cols-[auto_11.5rem_minmax(0,1fr)_minmax(0,2fr)] @5xl:gap-x-3"
      >
        <RowIcon row={row} />
        <PrName
          pr={row}
          className="col-start-4 row-start-1 justify-end text-xs @md:max-w-46 @max-md:col-span-2 @max-md:col-start-2 @max-md:row-start-3 @max-md:justify-start @5xl:col-start-2 @5xl:justify-start @5xl:text-sm"
        />
        <span className="col-span-2 col-start-2 row-start-1 flex min-w-0 items-center gap-2 @max-md:col-end-5 @max-md:col-start-2 @5xl:col-span-1 @5xl:col-start-3">
          <span
            dir="auto"
            title={row.title}
            className={`truncate font-medium ${row.group === "done" ? "text-soft" : ""}`}
          >
            {row.title ?? nameOf(row)}
          </span>
          {row.question && <span className="badge text-accent">question</span>}
          <OptionBadges {...row} />
          {row.heldWork && <span className="badge text-amber">unpushed</span>}
        </span>
        <span className="col-span-3 col-start-2 flex min-w-0 items-center gap-3 @max-md:contents @5xl:col-span-1 @5xl:col-start-4">
          <span
            title={row.brief}
            className={`flex-1 wrap-anywhere @md:truncate @max-5xl:text-xs @max-md:col-start-2 @max-md:col-end-5 @max-md:line-clamp-3 ${row.group === "needs_you" ? "" : "text-soft"}`}
          >
            {row.brief}
          </span>
          <Figures row={row} />
        </span>
      </a>
    </li>
  );
});
