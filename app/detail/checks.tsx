import { CheckIcon, DotFillIcon, QuestionIcon, XIcon } from "@primer/octicons-react";
import type { ReactNode } from "react";
import type { Check } from "../../core/readiness/checks.ts";
import { plural } from "../../core/text.ts";
import type { Detail } from "../../server/view.ts";
import { Fold } from "../ui/fold.tsx";
import { words } from "../ui/format.ts";
import { Link } from "../ui/text.tsx";
import { Part } from "./part.tsx";

/** The most pressing first. */
const ICONS: Record<Check["state"], ReactNode> = {
  failing: <XIcon className="text-red" />,
  unknown: <QuestionIcon className="text-soft" />,
  running: <DotFillIcon className="text-yellow" />,
  passing: <CheckIcon className="text-green" />,
};
const ORDER = Object.keys(ICONS);
const UNFOLDED = 4;

export function StateIcon({ state }: { state: Check["state"] }): ReactNode {
  return ICONS[state];
}

export function Checks({ detail: { checks, checksRequired } }: { detail: Detail }): ReactNode {
  const sorted = checks.toSorted((a, b) => ORDER.indexOf(a.state) - ORDER.indexOf(b.state) || +b.counts - +a.counts);
  const folded = checks.length > UNFOLDED ? sorted.filter((check) => check.state === "passing") : [];
  const line = ({ id, name, workflow, state, result, counts, url, summary }: Check) => (
    <div key={`${id} ${workflow} ${name}`} className="flex h-8.5 items-center gap-2.5 px-3">
      <StateIcon state={state} />
      <Link href={url} className="max-w-[60%] shrink-0 truncate py-0.5 font-medium">
        {name}
      </Link>
      <span className="flex-1 truncate text-soft">
        {[result === "MISSING" ? "Not reported yet" : words(result), summary].filter(Boolean).join(" · ")}
      </span>
      {checksRequired && (
        <span className={counts ? "badge text-soft" : "px-1.5 text-xs text-soft"}>
          {counts ? "Required" : "Optional"}
        </span>
      )}
    </div>
  );
  return (
    <Part title="Checks" aside={checksRequired ? undefined : "None is required, so all count"}>
      {sorted.slice(0, sorted.length - folded.length).map(line)}
      {folded.length > 0 && <Fold summary={plural(folded.length, "passing check")}>{folded.map(line)}</Fold>}
    </Part>
  );
}
