import { memo, type ReactNode } from "react";
import { type Run, runsOf } from "./diff-lines.ts";

const LOOKS: Record<Run["kind"], string> = {
  commit: "border-t py-1 text-soft first:border-t-0",
  file: "border-y bg-sunken py-1 font-semibold first:border-t-0",
  hunk: "bg-chosen text-soft",
  added: "bg-green/10 text-green",
  removed: "bg-red/8 text-red",
  same: "text-soft",
};

export const Diff = memo(function Diff({ text }: { text: string }): ReactNode {
  return (
    <div className="listing">
      {runsOf(text).map((run) => (
        <div key={run.at} className={`px-3 ${LOOKS[run.kind]}`}>
          {run.text}
        </div>
      ))}
    </div>
  );
});
