import {
  AlertFillIcon,
  CheckCircleFillIcon,
  CircleSlashIcon,
  ClockIcon,
  GitMergeIcon,
  IssueDraftIcon,
} from "@primer/octicons-react";
import type { ReactNode } from "react";
import type { Group } from "../../server/view.ts";
import { Spinner } from "../ui/spinner.tsx";

export const GROUP_LOOKS: Record<Group, { label: string; icon: ReactNode; color: string }> = {
  needs_you: { label: "Needs you", icon: <AlertFillIcon size={14} className="m-px" />, color: "text-red" },
  working: { label: "Agent working", icon: <Spinner />, color: "text-accent" },
  waiting: { label: "Waiting", icon: <ClockIcon />, color: "text-yellow" },
  ready: { label: "Ready", icon: <CheckCircleFillIcon />, color: "text-green" },
  stale: { label: "Stale", icon: <IssueDraftIcon />, color: "text-soft" },
  stopped: { label: "Stopped", icon: <CircleSlashIcon />, color: "text-soft" },
  done: { label: "Done", icon: <GitMergeIcon />, color: "text-purple" },
};

export function GroupIcon({ group }: { group: Group }): ReactNode {
  const { icon, color } = GROUP_LOOKS[group];
  return <span className={`flex shrink-0 ${color}`}>{icon}</span>;
}
