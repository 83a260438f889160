import { memo, type ReactNode } from "react";
import { isGenerated } from "../../core/git/flags.ts";
import { Fold } from "./fold.tsx";
import { type PatchPart, partsOf, type Run, runsOf } from "./patch.ts";
import { Hint } from "./text.tsx";

const LOOKS: Record<Run["kind"], string> = {
  hunk: "bg-chosen text-soft",
  added: "bg-green/10 text-green",
  removed: "bg-red/8 text-red",
  same: "text-soft",
};
const LONG_CHARS = 20_000;

/** Lines that each start with "+", "-" or a space. */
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

function Part({ kind, name, body }: PatchPart): ReactNode {
  if (kind === "commit") return <p className="listing px-3 py-1 text-soft">{name}</p>;
  const whyFolded = !body ? "not stored" : isGenerated(name) ? "generated" : body.length > LONG_CHARS && "long";
  const summary = (
    <>
      <span className="listing min-w-0 py-1 font-semibold text-ink">{name}</span>
      {whyFolded && <span className="badge">{whyFolded}</span>}
    </>
  );
  return (
    <div className="bg-sunken">
      <Fold summary={summary} startsOpen={!whyFolded}>
        <div className="bg-page">{body ? <Diff text={body} /> : <Hint>The commits on GitHub have it.</Hint>}</div>
      </Fold>
    </div>
  );
}

/** A git patch by file. Those of `files` that it was cut short of are listed too. */
export const Patch = memo(function Patch({ text, files }: { text: string; files: string[] }): ReactNode {
  const parts = partsOf(text);
  const missing = files.filter((path) => !parts.some(({ name }) => name === path));
  return [...parts, ...missing.map((name): PatchPart => ({ kind: "file", name, body: "" }))].map((part, index) => (
    <Part key={index} {...part} />
  ));
});
