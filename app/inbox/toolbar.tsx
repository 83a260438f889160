import { ChevronDownIcon, SearchIcon } from "@primer/octicons-react";
import { type KeyboardEvent, type ReactNode, useRef } from "react";
import type { List } from "../../server/view.ts";
import { useKeys } from "../client/keys.ts";
import { Kbd } from "../ui/button.tsx";
import { repositoryOf } from "../ui/format.ts";
import type { Browse } from "./browse.ts";

export function Toolbar({ list, browse }: { list: List; browse: Browse }): ReactNode {
  const { filter, setFilter } = browse;
  const input = useRef<HTMLInputElement>(null);
  const repositories = new Set([...list.rows.map(repositoryOf), filter.repository].filter(Boolean).sort());
  useKeys({ "/": () => input.current?.select() });
  const onKeyDown = (event: KeyboardEvent) => {
    if (!["Escape", "Enter", "ArrowDown"].includes(event.key)) return;
    event.preventDefault();
    input.current?.blur();
    if (event.key === "Escape") setFilter({ ...filter, text: "" });
    else browse.move(0);
  };
  return (
    <search className="flex h-11 shrink-0 items-center gap-2 border-b pr-3 pl-2">
      <label className="flex h-7 min-w-0 flex-1 items-center gap-2 rounded-md px-2 text-soft outline-accent has-focus:outline-2 @4xl:max-w-80">
        <SearchIcon size={14} />
        <input
          ref={input}
          aria-label="Filter"
          placeholder="Filter by title, number or blocker"
          value={filter.text}
          onChange={(event) => setFilter({ ...filter, text: event.target.value })}
          onKeyDown={onKeyDown}
          className="min-w-0 flex-1 truncate text-ink outline-none"
        />
        {!filter.text && (
          <span className="pointer-coarse:hidden">
            <Kbd>/</Kbd>
          </span>
        )}
      </label>
      <span className="ml-auto" />
      <div className="relative">
        <select
          aria-label="Repository"
          value={filter.repository}
          onChange={(event) => setFilter({ ...filter, repository: event.target.value })}
          className="h-7 max-w-36 sm:max-w-48 appearance-none truncate rounded-md border border-edge bg-raised pr-7 pl-2.5 shadow-xs hover:bg-hover"
        >
          <option value="">All repositories</option>
          {[...repositories].map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
        <ChevronDownIcon
          size={14}
          className="pointer-events-none absolute top-1/2 right-2 -translate-y-1/2 text-soft"
        />
      </div>
    </search>
  );
}
