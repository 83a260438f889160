import { TriangleDownIcon } from "@primer/octicons-react";
import type { ReactNode } from "react";
import { HEADINGS } from "../../core/watch/groups.ts";
import { Button } from "../ui/button.tsx";
import { NO_FILTER, type Section } from "./arrange.ts";
import { Blank } from "./blank.tsx";
import type { Browse } from "./browse.ts";
import { FigureNames } from "./figures.tsx";
import { RowView } from "./row.tsx";

function Heading({ section: { group, rows }, browse }: { section: Section; browse: Browse }): ReactNode {
  const open = !browse.folded.has(group);
  const label = HEADINGS[group];
  const all = rows.every((row) => browse.picked.includes(row));
  return (
    <div className="group sticky top-0 z-10 flex h-8 items-center border-b bg-sunken pr-4">
      <h2 className="flex h-full">
        <button
          type="button"
          aria-expanded={open}
          onClick={() => browse.fold(group)}
          className="flex items-center gap-2 px-3 font-medium -outline-offset-2"
        >
          <TriangleDownIcon className={`text-soft ${open ? "" : "-rotate-90"}`} />
          {label} <span className="font-normal text-soft tabular-nums">{rows.length}</span>
        </button>
      </h2>
      {open && (
        <Button
          look="quiet"
          aria-label={`${all ? "Deselect" : "Select"} all in ${label}`}
          onClick={() => browse.pick(rows, !all)}
          className="h-6! text-xs opacity-0 group-hover:opacity-100 focus-visible:opacity-100 pointer-coarse:opacity-100"
        >
          {all ? "Deselect all" : "Select all"}
        </Button>
      )}
      {group === browse.sections[0]?.group && <FigureNames />}
    </div>
  );
}

export function ListView({ browse, openId }: { browse: Browse; openId?: string }): ReactNode {
  const { sections, folded, cursor, shown, handlers } = browse;
  const picked = new Set(browse.picked);
  if (sections.length === 0) {
    return (
      <Blank title="No pull request matches">
        <Button onClick={() => browse.setFilter(NO_FILTER)}>Clear the filter</Button>
      </Blank>
    );
  }
  return sections.map((section) => (
    <section key={section.group} aria-label={HEADINGS[section.group]}>
      <Heading section={section} browse={browse} />
      {!folded.has(section.group) && (
        <ul>
          {section.rows.map((row) => (
            <RowView
              key={row.id}
              row={row}
              isOpen={row.id === openId}
              isCursor={row === cursor}
              isPicked={picked.has(row)}
              isTabStop={row === (cursor ?? shown[0])}
              {...handlers}
            />
          ))}
        </ul>
      )}
    </section>
  ));
}
