import { CheckIcon, CommentIcon, DotFillIcon, HistoryIcon, ToolsIcon, XIcon } from "@primer/octicons-react";
import type { ReactNode } from "react";
import { plural } from "../../core/text.ts";
import type { Row } from "../../server/view.ts";
import { ago, span } from "../ui/format.ts";
import { useNow } from "../ui/time.tsx";
import { isOld } from "./arrange.ts";

function Figure({ label, className, children }: { label?: string; className: string; children: ReactNode }): ReactNode {
  const shape = `pointer-events-auto flex shrink-0 items-center gap-1 ${className}`;
  if (!label) return <span className={shape} />;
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
      ? [DotFillIcon, "text-amber"]
      : [CheckIcon, "text-green"];
  const label = total ? `Checks: ${passing} passing, ${failing} failing, ${running} running` : undefined;
  return (
    <Figure label={label} className="w-14 @4xl:w-26">
      <span className="mr-1 hidden h-1 w-10 gap-px overflow-hidden rounded-full @4xl:flex">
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
    <span className="flex items-center gap-2 text-xs text-soft tabular-nums @4xl:gap-3">
      <span className={`flex gap-[inherit] ${old ? "grayscale" : ""}`}>
        <Checks checks={row.checks} />
        <Figure label={openThreads ? plural(openThreads, "open thread") : undefined} className="w-8">
          <CommentIcon size={14} />
          {openThreads}
        </Figure>
      </span>
      <Figure
        label={repairs.used ? `${repairs.used} of ${repairs.allowed} repairs used` : undefined}
        className={`w-10 ${repairs.usedUp ? "text-red" : ""}`}
      >
        <ToolsIcon size={14} />
        {repairs.used}/{repairs.allowed}
      </Figure>
      <Figure
        label={`${old ? "Not current. " : ""}${readingOf(row, now)}`}
        className={`w-10 justify-end ${old ? "text-amber" : ""}`}
      >
        {old && <HistoryIcon size={12} />}
        {age}
      </Figure>
    </span>
  );
}
