import { AlertIcon, GitCommitIcon } from "@primer/octicons-react";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import type { Blocker } from "../../core/repair/repairer.ts";
import { plural, shortOid } from "../../core/text.ts";
import type { Repair, RepairState } from "../../core/watch/record.ts";
import type { Detail } from "../../server/view.ts";
import { useTRPC } from "../client/api.tsx";
import { Patch } from "../ui/diff.tsx";
import { Fold } from "../ui/fold.tsx";
import { dollars, span } from "../ui/format.ts";
import { Markdown } from "../ui/markdown.tsx";
import { Failure, Hint, Link, Message } from "../ui/text.tsx";
import { Ago } from "../ui/time.tsx";

const BLOCKERS: Record<Blocker, string> = {
  ci_failing: "Failing checks",
  merge_conflicts: "Merge conflicts",
  unresolved_conversations: "Review feedback",
  instruction: "Your instruction",
};

function Changes({ id, repair }: { id: string; repair: Repair }): ReactNode {
  const { data, error } = useQuery(useTRPC().watch.diff.queryOptions({ id, repairId: repair.id }));
  if (error) return <Failure text={error.message} />;
  if (data === undefined) return <Hint>Loading…</Hint>;
  if (!data && repair.files.length === 0) return <Hint>It changed nothing beyond what came in with the base.</Hint>;
  return <Patch text={data} files={repair.files} />;
}

const STATES: Record<RepairState, [label: string, color: string]> = {
  confirmed: ["Confirmed by GitHub", "text-green"],
  failed: ["Not cleared", "text-red"],
  superseded: ["The PR moved on before GitHub judged it", "text-soft"],
  answered: ["Answered", "text-green"],
  merged: ["Merged", "text-purple"],
};

export function StateBadge({ state, hasPushed }: { state?: RepairState; hasPushed: boolean }): ReactNode {
  const [label, color] = state ? STATES[state] : [hasPushed ? "Not confirmed yet" : "Nothing pushed", "text-soft"];
  return <span className={`badge ${color}`}>{label}</span>;
}

export function Account({ words }: { words?: string }): ReactNode {
  if (!words) return null;
  return (
    <blockquote aria-label="The agent's account" className="my-2 border-l-2 border-accent/40 pl-3 last:mb-0.5">
      <Markdown text={words} />
    </blockquote>
  );
}

interface Props {
  detail: Detail;
  repair: Repair;
  text: string;
  at?: number;
}

export function RepairView({ detail, repair, text, at }: Props): ReactNode {
  const { id, url } = detail.row;
  const verdict = detail.timeline.findLast((moment) => moment.verdict?.repairId === repair.id)?.verdict;
  // The log's words were written before GitHub answered, and for a clean repair they say nothing more.
  const isPlain = verdict && repair.end === "finished" && !repair.raced && !repair.dirty && repair.unpushed === 0;
  return (
    <>
      <div className="space-y-1.5 px-3 py-2.5">
        <div className="flex flex-wrap items-center gap-x-2 gap-y-1">
          <span className="font-medium">{BLOCKERS[repair.blocker]}</span>
          <StateBadge state={verdict?.state} hasPushed={repair.pushed.length > 0} />
          <span className="ml-auto text-xs text-soft tabular-nums">
            {span(repair.ms)} · {repair.tokens.toLocaleString()} tokens · {dollars(repair.cost)}
            {at !== undefined && " · "}
            {at !== undefined && <Ago at={at} />}
          </span>
        </div>
        {!isPlain && (
          <p className="wrap-anywhere text-soft">
            <Message text={text} />
          </p>
        )}
        <Account words={repair.words} />
        {repair.pushed.map(({ oid, subject }) => (
          <p key={oid} className="flex items-center gap-2">
            <GitCommitIcon className="text-soft" />
            <Link href={`${url}/commits/${oid}`} className="py-1 font-mono text-xs text-accent">
              {shortOid(oid)}
            </Link>
            <span className="truncate">{subject}</span>
          </p>
        ))}
        {repair.flagged.length > 0 && (
          <p className="flex gap-2 wrap-anywhere text-amber">
            <AlertIcon className="mt-0.5" />
            Look at this before it merges: {repair.flagged.join(", ")}
          </p>
        )}
      </div>
      {repair.pushed.length > 0 && (
        <Fold summary={`Diff of ${plural(repair.files.length, "file")}`}>
          <Changes id={id} repair={repair} />
        </Fold>
      )}
    </>
  );
}
