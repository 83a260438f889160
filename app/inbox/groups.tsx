import {
  AlertFillIcon,
  ArchiveIcon,
  CheckCircleFillIcon,
  CircleSlashIcon,
  ClockIcon,
  GitMergeIcon,
  IssueDraftIcon,
} from "@primer/octicons-react";
import type { ReactNode } from "react";
import type { Group, Row } from "../../server/view.ts";
import { Spinner } from "../ui/spinner.tsx";
import { useNow } from "../ui/time.tsx";
import { isOld } from "./arrange.ts";

const GROUP_LOOKS: Record<Group, { icon: ReactNode; color: string }> = {
  needs_you: { icon: <AlertFillIcon size={14} className="m-px" />, color: "text-red" },
  working: { icon: <Spinner />, color: "text-accent" },
  waiting: { icon: <ClockIcon />, color: "text-yellow" },
  ready: { icon: <CheckCircleFillIcon />, color: "text-green" },
  stale: { icon: <IssueDraftIcon />, color: "text-soft" },
  stopped: { icon: <CircleSlashIcon />, color: "text-soft" },
  done: { icon: <ArchiveIcon />, color: "text-soft" },
};

const MERGED = { icon: <GitMergeIcon />, color: "text-purple" };

/** An old reading loses its colour, so that an old "ready" does not pass for a fresh one. */
export function RowIcon({ row }: { row: Row }): ReactNode {
  const { icon, color } = row.merged ? MERGED : GROUP_LOOKS[row.group];
  return <span className={`flex shrink-0 ${isOld(row, useNow()) ? "text-soft" : color}`}>{icon}</span>;
}
