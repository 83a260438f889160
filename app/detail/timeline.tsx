import {
  AlertIcon,
  CheckIcon,
  DotIcon,
  GitMergeIcon,
  PersonIcon,
  ShieldIcon,
  ToolsIcon,
  XIcon,
  ZapIcon,
} from "@primer/octicons-react";
import type { ReactNode } from "react";
import { plural } from "../../core/text.ts";
import type { Detail, Moment } from "../../server/view.ts";
import { dollars } from "../ui/format.ts";
import { Hint, Message } from "../ui/text.tsx";
import { Ago } from "../ui/time.tsx";
import { RepairView } from "./repair.tsx";

const ICONS: Record<Moment["kind"], ReactNode> = {
  status: <DotIcon size={14} />,
  action: <ZapIcon size={12} />,
  repair: <ToolsIcon size={12} className="text-accent" />,
  verdict: <CheckIcon size={14} className="text-green" />,
  needs_you: <AlertIcon size={12} className="text-red" />,
  control: <PersonIcon size={12} />,
  merged: <GitMergeIcon size={12} className="text-purple" />,
  gate: <ShieldIcon size={12} className="text-purple" />,
};

function MomentView({ moment, detail }: { moment: Moment; detail: Detail }): ReactNode {
  const { kind, text, at, repair, verdict } = moment;
  return (
    <li className="relative flex gap-3 pb-3 before:absolute before:inset-y-0 before:left-[11.5px] before:border-l before:border-edge last:before:hidden">
      <span className="relative flex size-6 shrink-0 items-center justify-center rounded-full border border-edge bg-page text-soft">
        {verdict?.state === "failed" ? (
          <XIcon size={14} className="text-red" />
        ) : (
          ICONS[verdict?.state === "superseded" ? "status" : kind]
        )}
      </span>
      <div className="min-w-0 flex-1 pt-0.5">
        <div className="flex items-baseline justify-between gap-3">
          <p className={`min-w-0 wrap-anywhere whitespace-pre-wrap ${kind === "status" ? "text-soft" : ""}`}>
            {repair ? "The agent's repair ended" : <Message text={text} />}
          </p>
          <Ago at={at} />
        </div>
        {repair && (
          <div className="card mt-2">
            <RepairView detail={detail} repair={repair} text={text} />
          </div>
        )}
      </div>
    </li>
  );
}

export function Timeline({ detail }: { detail: Detail }): ReactNode {
  const { timeline, omittedMoments, damagedMoments } = detail;
  const repairs = timeline.flatMap((moment) => moment.repair ?? []);
  const commits = repairs.flatMap((repair) => repair.pushed).length;
  const cost = repairs.reduce((sum, repair) => sum + repair.cost, 0);
  const views = timeline.map((moment, index) => (
    <MomentView key={omittedMoments + index} moment={moment} detail={detail} />
  ));
  return (
    <>
      {repairs.length > 0 && (
        <p className="mb-4 text-xs text-soft">
          {plural(repairs.length, "repair")} · {plural(commits, "commit")} · {dollars(cost)}
        </p>
      )}
      <ol>{views.reverse()}</ol>
      {omittedMoments > 0 && <Hint>Not shown: {plural(omittedMoments, "older event")}.</Hint>}
      {damagedMoments > 0 && <Hint>{plural(damagedMoments, "line")} of the log could not be read.</Hint>}
    </>
  );
}
