import { CheckIcon, CodeIcon, DashIcon, XIcon } from "@primer/octicons-react";
import type { ReactNode } from "react";
import { IconButton } from "../ui/button.tsx";
import { Diff } from "../ui/diff.tsx";
import { HeldFold } from "../ui/fold.tsx";
import { Markdown } from "../ui/markdown.tsx";
import { Spinner } from "../ui/spinner.tsx";
import { Ago } from "../ui/time.tsx";
import type { Block, Tool } from "./blocks.ts";

interface Folding {
  open: boolean;
  onToggle: () => void;
}

function ToolView({ tool: { call, result }, live, ...folding }: Folding & { tool: Tool; live: boolean }): ReactNode {
  const pending = live ? <Spinner className="text-accent" /> : <DashIcon size={14} aria-label="No result" />;
  const [Glyph, color, label] = result?.isError
    ? [XIcon, "text-red", "Failed"]
    : [CheckIcon, "text-green", "Succeeded"];
  const summary = (
    <>
      <span className="shrink-0 text-xs font-medium text-ink">{(call ?? result)?.tool}</span>
      <span className="flex-1 truncate font-mono text-xs">{call?.summary}</span>
      {result ? <Glyph size={14} className={color} aria-label={label} /> : pending}
    </>
  );
  return (
    <div className="card bg-sunken">
      <HeldFold summary={summary} {...folding}>
        {call && !result?.diff && <pre className="listing px-3 py-2">{call.input}</pre>}
        {result && (
          <div className="bg-page py-2">
            {result.diff ? (
              <Diff text={result.diff} />
            ) : (
              <pre className="listing bidi px-3 text-soft">{result.output || "No output."}</pre>
            )}
          </div>
        )}
      </HeldFold>
    </div>
  );
}

/** Text that is long and seldom wanted folds to its first line. It may hold logs, so it is not read as Markdown. */
function Aside({
  label,
  text,
  at,
  className,
  ...folding
}: Folding & { label: string; text: string; at?: number; className: string }) {
  const summary = (
    <>
      <span className="max-w-full shrink-0 truncate text-xs font-medium text-ink">{label}</span>
      <span className="flex-1 truncate text-xs">{text.trimStart().split("\n", 1)[0]}</span>
      {at !== undefined && <Ago at={at} />}
    </>
  );
  return (
    <div className={`card ${className}`}>
      <HeldFold summary={summary} {...folding}>
        <pre className="listing bidi bg-page px-3 py-2">{text}</pre>
      </HeldFold>
    </div>
  );
}

function Reply({ text, open: isRaw, onToggle }: Folding & { text: string }): ReactNode {
  return (
    <div className="group flex items-start gap-1 pt-1 pl-0.5">
      <div className="min-w-0 flex-1 pt-1 pb-0.5">
        {isRaw ? <pre className="listing bidi">{text}</pre> : <Markdown text={text} />}
      </div>
      <IconButton
        icon={CodeIcon}
        label="Raw text"
        aria-pressed={isRaw}
        onClick={onToggle}
        className="opacity-0 group-hover:opacity-100 focus-visible:opacity-100 aria-pressed:bg-hover aria-pressed:opacity-100 pointer-coarse:opacity-100"
      />
    </div>
  );
}

export function BlockView({ block, live, ...folding }: Folding & { block: Block; live: boolean }): ReactNode {
  switch (block.kind) {
    case "tool":
      return <ToolView tool={block} live={live} {...folding} />;
    case "reply":
      return <Reply text={block.body} {...folding} />;
    case "prompt":
      return (
        <Aside
          label="Prompt"
          text={block.body}
          at={block.at}
          className="mt-2 border-accent/25 bg-chosen"
          {...folding}
        />
      );
    case "thinking":
      return <Aside label="Thinking" text={block.body} className="border-dashed" {...folding} />;
    case "note":
      if (block.body) return <Aside label={block.text} text={block.body} className="border-dashed" {...folding} />;
      return (
        <p className={`text-center text-xs wrap-anywhere ${block.isError ? "text-red" : "text-soft"}`}>{block.text}</p>
      );
  }
}
