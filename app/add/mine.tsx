import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { useTRPC } from "../client/api.tsx";
import { toggled } from "../ui/sets.ts";
import { Failure, Hint, PrName } from "../ui/text.tsx";
import { Ago } from "../ui/time.tsx";

interface Props {
  /** By URL. */
  picked: ReadonlySet<string>;
  onPick: (picked: ReadonlySet<string>) => void;
}

const LINE = "flex h-9 items-center gap-2.5 px-3";

export function Mine({ picked, onPick }: Props): ReactNode {
  const { data, error } = useQuery(useTRPC().mine.list.queryOptions(undefined, { gcTime: 0 }));
  if (error) return <Failure text={error.message} />;
  if (!data) return <Hint>Asking GitHub…</Hint>;
  if (data.prs.length === 0) return <Hint>You have no open pull requests.</Hint>;
  const free = data.prs.filter((pr) => !pr.watched).map((pr) => pr.url);
  const all = free.every((url) => picked.has(url));
  return (
    <div className="card">
      <label className={`${LINE} bg-sunken font-medium`}>
        <input
          type="checkbox"
          disabled={free.length === 0}
          checked={all}
          onChange={() => onPick(toggled(picked, free, !all))}
        />
        {free.length > 0 ? `Select all ${free.length}` : "All are watched"}
      </label>
      <ul className="max-h-[30vh] divide-y overflow-y-auto">
        {data.prs
          .toSorted((a, b) => Number(a.watched) - Number(b.watched))
          .map((pr) => (
            <li key={pr.id}>
              <label className={`${LINE} ${pr.watched ? "text-soft" : "hover:bg-hover"}`}>
                <input
                  type="checkbox"
                  aria-disabled={pr.watched}
                  checked={pr.watched || picked.has(pr.url)}
                  onChange={() => pr.watched || onPick(toggled(picked, [pr.url]))}
                  className="aria-disabled:opacity-40 aria-disabled:grayscale"
                />
                <PrName pr={pr} className="w-28 shrink-0 sm:w-44" />
                <span dir="auto" className="truncate">
                  {pr.title}
                </span>
                {pr.isDraft && <span className="badge text-soft">draft</span>}
                <span className="ml-auto flex text-xs max-sm:hidden">
                  {pr.watched ? "Watched" : <Ago at={pr.updatedAt} />}
                </span>
              </label>
            </li>
          ))}
      </ul>
      {data.omitted > 0 && <Hint>{data.omitted} more are not listed. Paste their URLs instead.</Hint>}
    </div>
  );
}
