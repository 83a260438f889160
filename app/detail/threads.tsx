import { type UseQueryResult, useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { plural } from "../../core/text.ts";
import type { Row, Thread } from "../../server/view.ts";
import { useTRPCClient } from "../client/api.tsx";
import { Fold } from "../ui/fold.tsx";
import { words } from "../ui/format.ts";
import { Markdown } from "../ui/markdown.tsx";
import { Failure, Hint, Link } from "../ui/text.tsx";
import { Part } from "./part.tsx";

/** The most severe first. */
const COLORS: Record<Thread["severity"], string> = {
  critical: "text-red",
  major: "text-amber",
  untagged: "text-ink",
  minor: "text-soft",
  nitpick: "text-soft",
};
const ORDER = Object.keys(COLORS);
// Review bots follow their point with pages of HTML, which is better read on GitHub.
const HIDDEN = /<!--|<details/;

type Remark = Pick<Thread, "url" | "severity" | "author" | "line"> &
  Partial<Pick<Thread, "path" | "isOutdated" | "replies">>;

function RemarkView({ remark, text }: { remark: Remark; text: string }): ReactNode {
  const { path = "On GitHub", line, url, severity, isOutdated, author, replies = 0 } = remark;
  const [point = "", ...rest] = text.split(HIDDEN);
  return (
    <article className="space-y-1.5 px-3 py-2.5">
      <div className="flex items-center gap-2 text-xs text-soft">
        <span className={`badge ${COLORS[severity]}`}>{words(severity)}</span>
        <Link href={url} className="truncate py-1 font-mono text-ink">
          {line ? `${path}:${line}` : path}
        </Link>
        {isOutdated && <span className="badge">Outdated</span>}
        <span className="ml-auto shrink-0">
          {author}
          {replies > 0 && ` · ${plural(replies + 1, "comment")}`}
        </span>
      </div>
      <Markdown text={point.trim() ? point : text} />
      {point.trim() && rest.length > 0 && (
        <Link href={url} className="inline-block py-1 text-xs text-accent">
          Read the rest on GitHub
        </Link>
      )}
    </article>
  );
}

/** Each read spends the rate limit, so it is kept until the row hints at a change, or Refresh now is pressed. */
function useFromGitHub<T>(name: string, row: Row, read: (signal: AbortSignal) => Promise<T>): UseQueryResult<T> {
  return useQuery({
    queryKey: ["github", name, row.id, row.head, row.threadsStamp, row.unreadable],
    queryFn: ({ signal }) => read(signal),
    staleTime: 60_000,
  });
}

export function Findings({ row }: { row: Row }): ReactNode {
  const { watch } = useTRPCClient();
  const { data, error } = useFromGitHub("findings", row, (signal) => watch.findings.query({ id: row.id }, { signal }));
  if (!error && !data?.length) return null;
  return (
    <Part title="Findings outside threads">
      {error && <Failure text={error.message} />}
      {data?.map(({ id, title, body, severity, ...finding }) => (
        <RemarkView
          key={id}
          remark={{ ...finding, severity: severity === "Critical" ? "critical" : "major" }}
          text={body.includes(title) ? body : `**${title}**\n\n${body}`}
        />
      ))}
    </Part>
  );
}

function Some({ row, resolved }: { row: Row; resolved: boolean }): ReactNode {
  const { watch } = useTRPCClient();
  const { data, error } = useFromGitHub("threads", row, (signal) => watch.threads.query({ id: row.id }, { signal }));
  if (error) return <Failure text={error.message} />;
  if (!data) return <Hint>Asking GitHub…</Hint>;
  const threads = data
    .filter((thread) => thread.isResolved === resolved)
    .sort((a, b) => ORDER.indexOf(a.severity) - ORDER.indexOf(b.severity));
  return threads.length > 0 ? (
    threads.map((thread) => <RemarkView key={thread.id} remark={thread} text={thread.body} />)
  ) : (
    <Hint>None.</Hint>
  );
}

export function Threads({ row }: { row: Row }): ReactNode {
  return (
    <Part title="Review threads" aside={row.openThreads === undefined ? undefined : `${row.openThreads} open`}>
      {row.openThreads !== 0 && row.group !== "done" && <Some row={row} resolved={false} />}
      <Fold summary="Resolved threads">
        <Some row={row} resolved />
      </Fold>
    </Part>
  );
}
