import { AlertIcon } from "@primer/octicons-react";
import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { plural } from "../../core/text.ts";
import type { Header, List } from "../../server/view.ts";
import { useTRPC } from "../client/api.tsx";
import { useHowToStart } from "../client/live.ts";
import { useReport } from "../commands/report.ts";
import { Button } from "../ui/button.tsx";
import { span, timeOfDay } from "../ui/format.ts";
import { Message } from "../ui/text.tsx";
import { useNow } from "../ui/time.tsx";

const FAULTS: Record<Header["faults"][number]["kind"], string> = {
  login: "Not signed in",
  rate_limit: "Rate limited",
  outage: "GitHub is unreachable",
  slow: "GitHub is slow",
};

interface Props {
  title: string;
  text: string;
  until?: number;
  severe?: boolean;
  children?: ReactNode;
}

function Notice({ title, text, until, severe, children }: Props): ReactNode {
  const now = useNow();
  return (
    <div
      className={`flex min-h-10 items-center gap-2.5 border-b py-1.5 pr-3 pl-4 ${severe ? "bg-red/8" : "bg-amber/8"}`}
    >
      <AlertIcon className={severe ? "text-red" : "text-amber"} />
      <p className="min-w-0 flex-1 wrap-anywhere">
        <b className="font-semibold">
          {title}
          {until !== undefined && until > now && ` until ${timeOfDay(until)} (${span(until - now)})`}.
        </b>{" "}
        <Message text={text} />
      </p>
      {children}
    </div>
  );
}

function Troubles({ list: { header, rows } }: { list: List }): ReactNode {
  const trpc = useTRPC();
  const { onActed, onError } = useReport();
  const resumeStale = useMutation(trpc.watches.resumeStale.mutationOptions({ onSuccess: onActed("Resumed"), onError }));
  const resumeRepairs = useMutation(trpc.supervisor.resumeRepairs.mutationOptions({ onError }));
  const stale = rows.filter((row) => row.group === "stale").length;
  return (
    <>
      {header.faults.map(({ host, kind, text, until }) => (
        <Notice
          key={host + text}
          title={FAULTS[kind]}
          text={kind === "rate_limit" ? `Watching on ${host} goes on by itself then. There is nothing to do.` : text}
          until={until}
          severe={kind === "login"}
        />
      ))}
      {header.paused && (
        <Notice
          title="Repairs are paused"
          text={header.paused.text.replace(/^Repairs are paused: /, "")}
          until={header.paused.until}
        >
          {header.paused.until && <Button onClick={() => resumeRepairs.mutate()}>Try again now</Button>}
        </Notice>
      )}
      {header.noModel && <Notice title="Watching without repairs" text={header.noModel} />}
      {header.problems.map((text) => (
        <Notice key={text} title="Problem" text={text} />
      ))}
      {stale > 0 && (
        <Notice
          title={`${plural(stale, "PR")} went stale`}
          text="The supervisor restarted, and waits for you before it carries on."
        >
          <Button disabled={resumeStale.isPending} onClick={() => resumeStale.mutate()}>
            Resume all
          </Button>
        </Notice>
      )}
    </>
  );
}

export function Notices({ list, lost }: { list?: List; lost: boolean }): ReactNode {
  const advice = `What you see may be out of date. This page keeps trying. If the supervisor has stopped, ${useHowToStart()}.`;
  return (
    <section aria-label="Notices" aria-live="polite" className="max-h-[40vh] shrink-0 overflow-y-auto">
      {lost ? <Notice severe title="Connection lost" text={advice} /> : list && <Troubles list={list} />}
    </section>
  );
}
