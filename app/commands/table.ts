import {
  GitMergeIcon,
  type Icon,
  LinkExternalIcon,
  PlayIcon,
  ShieldCheckIcon,
  SquareCircleIcon,
  SyncIcon,
  TerminalIcon,
  TrashIcon,
} from "@primer/octicons-react";
import type { Row } from "../../server/view.ts";
import { isActive } from "../inbox/arrange.ts";

export type Name =
  "refresh" | "restart" | "stop" | "remove" | "takeOver" | "allow" | "merge" | "mergeWhenReady" | "discard" | "github";

interface Command {
  label: string;
  icon: Icon;
  /** As in `KeyboardEvent.key`, so a capital needs Shift. */
  key?: string;
  /** It can act on several watches at once. */
  many?: boolean;
  suits?: (row: Row) => boolean;
}

const isOpen = (row: Row) => row.group !== "done";

/** The buttons, the keys and the help sheet are all made from this. */
export const COMMANDS: Record<Name, Command> = {
  refresh: { label: "Refresh now", icon: SyncIcon, key: "u", many: true },
  restart: { label: "Restart", icon: PlayIcon, key: "r", many: true },
  stop: {
    label: "Stop",
    icon: SquareCircleIcon,
    key: "S",
    many: true,
    suits: (row) => isActive(row) || row.group === "stale",
  },
  remove: { label: "Remove", icon: TrashIcon, key: "Backspace", many: true },
  takeOver: { label: "Take over", icon: TerminalIcon, key: "t", suits: isOpen },
  allow: { label: "Allow", icon: ShieldCheckIcon, key: "l", suits: (row) => row.allow !== undefined },
  merge: { label: "Merge", icon: GitMergeIcon, key: "m", suits: (row) => isOpen(row) && row.head !== undefined },
  mergeWhenReady: { label: "Merge when ready", icon: GitMergeIcon },
  discard: { label: "Discard", icon: TrashIcon, suits: (row) => row.heldWork !== undefined && row.group !== "working" },
  github: { label: "Open on GitHub", icon: LinkExternalIcon, key: "o" },
};

/** Those of `rows` that the command would act on. */
export function targetsOf(name: Name, rows: Row[]): Row[] {
  const { many, suits = () => true } = COMMANDS[name];
  return many || rows.length === 1 ? rows.filter(suits) : [];
}

export function capsOf(key: string): string[] {
  if (key.length > 1) return [key];
  return key === key.toUpperCase() ? ["Shift", key] : [key.toUpperCase()];
}
