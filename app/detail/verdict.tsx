import type { ReactNode } from "react";
import { HEADINGS } from "../../core/watch/groups.ts";
import type { Row } from "../../server/view.ts";
import { CommandButton, type Run } from "../commands/commands.tsx";
import type { Name } from "../commands/table.ts";
import { isOld } from "../inbox/arrange.ts";
import { readingOf } from "../inbox/figures.tsx";
import { RowIcon } from "../inbox/groups.tsx";
import type { Look } from "../ui/button.tsx";
import { Message } from "../ui/text.tsx";
import { useNow } from "../ui/time.tsx";
import { Ask } from "./ask.tsx";
import { Account } from "./repair.tsx";

/** The step that the row is waiting for gets the one coloured button. */
function lookOf(name: Name, row: Row, old: boolean): Look {
  // The gate refuses over any open thread, also one that GitHub would pass.
  if (name === "merge") return row.group === "ready" && !old && !row.openThreads ? "go" : "plain";
  const halted = (row.repairs.usedUp && !row.question) || row.group === "stopped" || row.group === "stale";
  return name === "allow" || (name === "restart" && halted) ? "primary" : "plain";
}

export function Verdict({ row, run, note }: { row: Row; run: Run; note?: string }): ReactNode {
  const now = useNow();
  const old = isOld(row, now);
  const button = (name: Name) => <CommandButton name={name} rows={[row]} run={run} look={lookOf(name, row, old)} />;
  return (
    <section aria-label="Status" className="card mt-3.5">
      <div className="grid grid-cols-[auto_minmax(0,1fr)_auto] items-center gap-x-2.5 gap-y-0.5 px-3 py-2.5">
        <RowIcon row={row} />
        <h3 className="font-semibold">{HEADINGS[row.group]}</h3>
        <p className={`text-xs ${old ? "text-amber" : "text-soft"}`}>
          {readingOf({ ...row, unreadable: undefined }, now)}
        </p>
        <div className="col-span-2 col-start-2 wrap-anywhere text-soft">
          <p>{row.question ? "The agent stopped, and says:" : <Message text={row.text} />}</p>
          <div className="text-ink">
            <Account words={row.question} />
          </div>
          {row.unreadable && !row.text.includes(row.unreadable) && (
            <p className="text-amber">
              The latest read failed: <Message text={row.unreadable} />
            </p>
          )}
        </div>
      </div>
      <Ask row={row} note={note} />
      {row.heldWork && (
        <div className="flex items-center gap-3 bg-amber/8 px-3 py-2">
          <p className="min-w-0 flex-1 wrap-anywhere">The worktree holds {row.heldWork}.</p>
          {button("discard")}
        </div>
      )}
      <div className="flex flex-wrap gap-1.5 bg-sunken px-3 py-2">
        {button("allow")}
        {button("restart")}
        {button("stop")}
        {button("takeOver")}
        <span className="ml-auto flex">{button("merge")}</span>
      </div>
    </section>
  );
}
