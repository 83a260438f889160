import { CheckIcon, CommentIcon, DotFillIcon, HistoryIcon, ToolsIcon, XIcon } from "@primer/octicons-react";
import type { ReactNode } from "react";
import { plural } from "../../core/text.ts";
import type { Row } from "../../server/view.ts";
import { ago, span } from "../ui/format.ts";
import { useNow } from "../ui/time.tsx";
import { isOld } from "./arrange.ts";

function Figure({ label, className, children }: { label?: string; className: string; children: ReactNode }): ReactNode {
  const shape = `flex shrink-0 items-center gap-1 ${className}`;
  if (!label) return <span className={`${shape} @max-5xl:hidden`} />;
  return (
    <span role="img" aria-label={label} title={label} className={shape}>
      {children}
    </span>
  );
}

function Checks({
  checks: { passing, failing, running } = { passing: 0, failing: 0, running: 0 },
}: Pick<Row, "checks">) {
  const total = passing + failing + running;
  const [Glyph, color] = failing
    ? [XIcon, "text-red"]
    : running
      ? [DotFillIcon, "text-yellow"]
      : [CheckIcon, "text-green"];
  const label = total ? `Checks: ${passing} passing, ${failing} failing, ${running} running` : undefined;
  return (
    <Figure label={label} className="@5xl:w-26">
      <span className="mr-1 hidden h-1 w-10 gap-px overflow-hidden rounded-full @5xl:flex">
        {passing > 0 && <span className="bg-green" style={{ flex: passing }} />}
        {failing > 0 && <span className="min-w-1 bg-red" style={{ flex: failing }} />}
        {running > 0 && <span className="min-w-1 bg-edge" style={{ flex: running }} />}
      </span>
      <Glyph size={14} className={color} />
      {passing}/{total}
    </Figure>
  );
}

export function readingOf({ readAt, unreadable }: Row, now: number): string {
  const age = readAt === undefined ? "Not read yet" : `Read ${ago(now - readAt)}`;
  return unreadable ? `${age}. The latest read failed: ${unreadable}` : age;
}

export function Figures({ row }: { row: Row }): ReactNode {
  const now = useNow();
  const old = isOld(row, now);
  const { openThreads, repairs, readAt } = row;
  const age = readAt === undefined ? "–" : now - readAt < 10_000 ? "now" : span(now - readAt);
  return (
    <span className="flex items-center gap-3 text-xs text-soft tabular-nums @max-md:col-start-4 @max-md:row-start-3">
      <span className={`flex gap-[inherit] ${old ? "grayscale" : ""}`}>
        <Checks checks={row.checks} />
        <Figure label={openThreads ? plural(openThreads, "open thread") : undefined} className="@5xl:w-12">
          <CommentIcon size={14} />
          {openThreads}
        </Figure>
      </span>
      <Figure
        label={repairs.used ? `${repairs.used} of ${repairs.allowed} repairs used` : undefined}
        className={`@5xl:w-12 ${repairs.usedUp ? "text-red" : ""}`}
      >
        <ToolsIcon size={14} />
        {repairs.used}/{repairs.allowed}
      </Figure>
      <Figure
        label={`${old ? "Not current. " : ""}${readingOf(row, now)}`}
        className={`min-w-6 justify-end @5xl:w-10 ${old ? "text-amber" : ""}`}
      >
        {old && <HistoryIcon size={12} />}
        {age}
      </Figure>
    </span>
  );
}

/** Each figure names itself to a screen reader. */
export function FigureNames(): ReactNode {
  return (
    <span aria-hidden className="ml-auto hidden gap-3 text-xs text-soft @5xl:flex">
      <span className="w-26">Checks</span>
      <span className="w-12">Threads</span>
      <span className="w-12">Repairs</span>
      <span className="w-10 text-right">Read</span>
    </span>
  );
}
