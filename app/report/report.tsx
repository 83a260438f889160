import { LogIcon } from "@primer/octicons-react";
import { keepPreviousData, useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import type { Flake } from "../../core/checks/flakes.ts";
import { plural } from "../../core/text.ts";
import type { Report } from "../../core/watch/report.ts";
import { hrefOf } from "../client/address.ts";
import { useTRPC } from "../client/api.tsx";
import { Part } from "../detail/part.tsx";
import { Account, StateBadge } from "../detail/repair.tsx";
import { Button } from "../ui/button.tsx";
import { dollars } from "../ui/format.ts";
import { Modal } from "../ui/modal.tsx";
import { Failure, Hint, Link, Message } from "../ui/text.tsx";
import { Ago } from "../ui/time.tsx";

const HOUR = 3_600_000;
const PERIODS = { "Since I last looked": 0, "The last 24 hours": 24 * HOUR, "The last 7 days": 7 * 24 * HOUR };

function summaryOf({ merged, repairs, cost }: Report): string {
  return `${merged.length} merged, ${plural(repairs.length, "repair")} for ${dollars(cost)}`;
}

interface LineProps {
  pr: Report["merged"][number] | Report["needsYou"][number];
  onOpen: (id: string) => void;
  children?: ReactNode;
}

function Line({ pr, onOpen, children }: LineProps): ReactNode {
  return (
    <div className="space-y-1 px-3 py-2 wrap-anywhere">
      <div className="flex flex-wrap items-baseline gap-x-2">
        <a
          dir="auto"
          href={hrefOf({ watch: pr.id })}
          onClick={(event) => {
            event.preventDefault();
            onOpen(pr.id);
          }}
          className="py-0.5 font-medium hover:underline"
        >
          {pr.title || pr.name}
        </a>
        <Link href={pr.url} className="mr-auto py-1 text-xs text-soft">
          {pr.name}
        </Link>
        {"at" in pr && <Ago at={pr.at} />}
      </div>
      {children}
    </div>
  );
}

function FlakeLine({ flake }: { flake: Flake }): ReactNode {
  const { repository, job, tests, error, times, reruns, turns, dollars: cost } = flake;
  return (
    <div className="px-3 py-2 wrap-anywhere">
      <p className="listing">{tests.join("\n") || error || job}</p>
      <p className="text-xs/5 text-soft">
        {job} in {repository} · {plural(times, "time")} · {plural(reruns, "re-run")} · {plural(turns, "model turn")} ·{" "}
        {dollars(cost)}
      </p>
    </div>
  );
}

function Parts({ report, onOpen }: { report: Report; onOpen: LineProps["onOpen"] }): ReactNode {
  const parts = {
    "Waiting for you": report.needsYou.map((pr) => (
      <Line key={pr.id} pr={pr} onOpen={onOpen}>
        <p className="text-soft">
          <Message text={pr.text} />
        </p>
      </Line>
    )),
    Merged: report.merged.map((pr) => <Line key={pr.id} pr={pr} onOpen={onOpen} />),
    Repairs: report.repairs.map((repair) => (
      <Line key={repair.id + repair.at} pr={repair} onOpen={onOpen}>
        <p className="flex flex-wrap items-center gap-x-2 text-soft">
          Worked on {repair.blocker} for {dollars(repair.cost)}
          <StateBadge state={repair.state} hasPushed={repair.commits.length > 0} />
        </p>
        {repair.commits.length > 0 && <p className="text-soft">Pushed: {repair.commits.join("; ")}</p>}
        <Account words={repair.words} />
      </Line>
    )),
    "Flaky tests": report.flakes.map((flake) => <FlakeLine key={JSON.stringify(flake)} flake={flake} />),
  };
  return Object.entries(parts)
    .filter(([, lines]) => lines.length > 0)
    .map(([title, lines]) => (
      <Part key={title} title={title} aside={String(lines.length)}>
        {lines}
      </Part>
    ));
}

export function ReportView({ onOpen, onClose }: { onOpen: LineProps["onOpen"]; onClose: () => void }): ReactNode {
  const [trpc, cache] = [useTRPC(), useQueryClient()];
  const [since, setSince] = useState<number>();
  const { data, error } = useQuery(
    trpc.supervisor.report.queryOptions({ since }, { placeholderData: keepPreviousData }),
  );
  const onSuccess = () => {
    void cache.invalidateQueries(trpc.supervisor.report.pathFilter());
    onClose();
  };
  const markSeen = useMutation(trpc.supervisor.markSeen.mutationOptions({ onSuccess }));
  const failure = error ?? markSeen.error;
  const when = data && new Date(data.since).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const footer = (
    <Button look="primary" disabled={!data} onClick={() => markSeen.mutate({ at: data?.until })}>
      Mark as read
    </Button>
  );
  return (
    <Modal
      wide
      title="What happened"
      about={data && `Since ${when}: ${summaryOf(data)}.`}
      footer={footer}
      onClose={onClose}
    >
      <select
        aria-label="Period"
        onChange={({ target }) => setSince(Number(target.value) ? Date.now() - Number(target.value) : undefined)}
        className="field"
      >
        {Object.entries(PERIODS).map(([label, ms]) => (
          <option key={label} value={ms}>
            {label}
          </option>
        ))}
      </select>
      {data ? <Parts report={data} onOpen={onOpen} /> : <Hint>Loading…</Hint>}
      {failure && <Failure text={failure.message} />}
    </Modal>
  );
}

/** Read on arrival and on each return to the tab. What happens in plain sight needs no report. */
export function ReportBar({ onOpen }: { onOpen: () => void }): ReactNode {
  const { data } = useQuery(useTRPC().supervisor.report.queryOptions({}, { refetchOnWindowFocus: true }));
  if (!data || data.merged.length + data.repairs.length === 0) return null;
  return (
    <section
      aria-label="Since you last looked"
      className="flex shrink-0 items-center gap-2 border-b bg-chosen py-1 pr-3 pl-4"
    >
      <LogIcon size={14} className="text-accent" />
      <p className="min-w-0 flex-1">Since you last looked: {summaryOf(data)}.</p>
      <Button look="quiet" onClick={onOpen}>
        Read
      </Button>
    </section>
  );
}
