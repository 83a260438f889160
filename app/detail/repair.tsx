import { AlertIcon, GitCommitIcon } from "@primer/octicons-react";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import type { Blocker } from "../../core/repair/repairer.ts";
import { plural, shortOid } from "../../core/text.ts";
import type { Repair } from "../../core/watch/record.ts";
import type { Detail, Moment } from "../../server/view.ts";
import { useTRPC, useTRPCClient } from "../client/api.tsx";
import { Patch } from "../ui/diff.tsx";
import { Fold } from "../ui/fold.tsx";
import { dollars, span } from "../ui/format.ts";
import { Markdown } from "../ui/markdown.tsx";
import { Failure, Hint, Link, Message } from "../ui/text.tsx";
import { Ago } from "../ui/time.tsx";

const BLOCKERS: Record<Blocker, string> = {
  ci_failing: "Failing checks",
  merge_conflicts: "Merge conflicts",
  unresolved_conversations: "Review threads",
  instruction: "Your instruction",
};

function Changes({ id, repair }: { id: string; repair: Repair }): ReactNode {
  const { data, error } = useQuery(useTRPC().watch.diff.queryOptions({ id, repairId: repair.id }));
  if (error) return <Failure text={error.message} />;
  if (!data) return <Hint>Loading…</Hint>;
  if (!data.text && repair.files.length === 0)
    return <Hint>It changed nothing beyond what came in with the base.</Hint>;
  return <Patch text={data.text} files={repair.files} />;
}

function Confirmation({ verdict, repair }: Pick<Moment, "verdict"> & { repair: Repair }): ReactNode {
  if (verdict?.cleared) return <span className="badge text-green">Confirmed by GitHub</span>;
  if (verdict) return <span className="badge text-red">Not cleared</span>;
  return <span className="badge text-soft">{repair.pushed.length > 0 ? "Not confirmed yet" : "Nothing pushed"}</span>;
}

/** The agent's last words between two times, if the transcript's last page has them. */
export function Account({ id, from, to }: { id: string; from: number; to: number }): ReactNode {
  const client = useTRPCClient();
  const { data } = useQuery({ queryKey: ["account", id, to], queryFn: () => client.watch.transcript.query({ id }) });
  const reply = data?.entries.findLast(({ kind, at = 0 }) => kind === "reply" && at >= from && at <= to);
  if (reply?.kind !== "reply") return null;
  return (
    <blockquote aria-label="The agent's account" className="my-2.5 last:mb-0.5 border-l-2 border-accent/40 pl-3">
      <Markdown text={reply.body.text} />
    </blockquote>
  );
}

interface Props {
  detail: Detail;
  repair: Repair;
  text: string;
  at?: number;
  children?: ReactNode;
}

export function RepairView({ detail, repair, text, at, children }: Props): ReactNode {
  const { id, url } = detail.row;
  const verdict = detail.timeline.findLast((moment) => moment.verdict?.repairId === repair.id)?.verdict;
  // The log's words were written before GitHub answered, and for a clean repair they say nothing more.
  const isPlain = verdict && repair.end === "finished" && !repair.raced && !repair.dirty && repair.unpushed === 0;
  return (
    <>
      <div className="space-y-1.5 px-3 py-2.5">
        <div className="flex flex-wrap items-center gap-x-2 gap-y-1">
          <span className="font-medium">{BLOCKERS[repair.blocker]}</span>
          <Confirmation verdict={verdict} repair={repair} />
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
        {children}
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
            It changed tests or workflows: {repair.flagged.join(", ")}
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
