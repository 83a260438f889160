import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { ITEM_STATES, type OpenItem } from "../../core/readiness/status.ts";
import type { Detail, Row } from "../../server/view.ts";
import { useTRPC } from "../client/api.tsx";
import type { Run } from "../commands/commands.tsx";
import { useReport } from "../commands/report.ts";
import { isOld } from "../inbox/arrange.ts";
import { Copyable } from "../ui/copy.tsx";
import { Hint, Link, Message } from "../ui/text.tsx";
import { useNow } from "../ui/time.tsx";
import { OptionToggles, type Switches } from "../ui/toggle.tsx";
import { Checks, StateIcon } from "./checks.tsx";
import { Holds } from "./holds.tsx";
import { Part } from "./part.tsx";
import { RepairView } from "./repair.tsx";
import { Findings, Threads } from "./threads.tsx";

interface Props {
  row: Row;
  detail: Detail;
  run: Run;
}

const ICONS = { blocked: "failing", pending: "running", unknown: "unknown" } as const;

function Item({ item: { id, summary, details = [], omittedDetails } }: { item: OpenItem }): ReactNode {
  return (
    <div className="flex gap-2.5 px-3 py-2">
      <span className="flex pt-0.5">
        <StateIcon state={ICONS[ITEM_STATES[id]]} />
      </span>
      <div className="min-w-0 wrap-anywhere">
        <p className="font-medium">{summary}</p>
        <ul className="text-soft">
          {details.map(({ label, status, url }) => (
            <li key={`${label} ${url}`}>
              <Link href={url} className={url ? "text-accent underline decoration-current/30 underline-offset-2" : ""}>
                {url ? label : <Message text={label} />}
              </Link>
              {status && ` · ${status}`}
            </li>
          ))}
          {omittedDetails ? <li>and {omittedDetails} more</li> : null}
        </ul>
      </div>
    </div>
  );
}

function Fact({ name, children }: { name: string; children: ReactNode }): ReactNode {
  return (
    <div className="grid grid-cols-[6.5rem_minmax(0,1fr)] items-baseline py-1 pr-1.5 pl-3">
      <dt className="py-1 text-soft">{name}</dt>
      <dd className="wrap-anywhere whitespace-pre-wrap">{children}</dd>
    </div>
  );
}

function Settings({ row, run, detail: { model, session, worktree } }: Props): ReactNode {
  const { onActed, onError } = useReport();
  const change = useMutation(useTRPC().watches.setOptions.mutationOptions({ onSuccess: onActed("Updated"), onError }));
  const onChange = (options: Partial<Switches>) => {
    if (options.merge && row.mergesAtOnce) run("mergeWhenReady", [row]);
    else change.mutate({ ids: [row.id], options });
  };
  return (
    <Part title="Watch" aside={`${row.repairs.used} of ${row.repairs.allowed} repairs used`}>
      <OptionToggles options={row.options} onChange={onChange} />
      <dl className="divide-y">
        <Fact name="Model">{model ? `${model.provider}/${model.id} · thinking ${model.thinking}` : "None"}</Fact>
        {Object.entries({ "Session id": session?.id, "Session path": session?.path, Worktree: worktree }).map(
          ([name, text]) =>
            text && (
              <Fact key={name} name={name}>
                <Copyable text={text} what={name.toLowerCase()} />
              </Fact>
            ),
        )}
      </dl>
    </Part>
  );
}

export function Overview({ row, detail, run }: Props): ReactNode {
  const { status, timeline } = detail;
  const old = isOld(row, useNow());
  const faded = old ? "grayscale" : "";
  const last = timeline.findLast((moment) => moment.repair);
  return (
    <div className="space-y-6">
      {row.holds.length > 0 && (
        <Part title="Holds" aside="Why it is not merged">
          <Holds holds={row.holds} />
        </Part>
      )}
      <div className={faded}>
        <Part title="Open items" aside={old && status ? "From an old reading" : undefined}>
          {status?.openItems.map((item) => (
            <Item key={item.id} item={item} />
          ))}
          {status?.openItems.length === 0 && <Hint>None. {status.summary}.</Hint>}
          {!status && <Hint>This PR has not been read since the supervisor started. Refresh now reads it.</Hint>}
        </Part>
      </div>
      {last?.repair && (
        <Part title="Latest repair">
          <RepairView detail={detail} repair={last.repair} at={last.at} text={last.text} />
        </Part>
      )}
      {detail.checks.length > 0 && (
        <div className={faded}>
          <Checks detail={detail} />
        </div>
      )}
      {status?.pr?.lifecycle === "open" && <Findings row={row} />}
      {status?.pr && <Threads row={row} />}
      <Settings row={row} detail={detail} run={run} />
    </div>
  );
}
