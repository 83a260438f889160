import { useMutation, useQueryClient } from "@tanstack/react-query";
import { type MouseEvent, type ReactNode, useState } from "react";
import type { Row } from "../../server/view.ts";
import { useTRPC } from "../client/api.tsx";
import { useKeys } from "../client/keys.ts";
import { Button, IconButton, type Look } from "../ui/button.tsx";
import { Allow, type Asked, Discard, Merge, MergeWhenReady, Remove, Restart, TakeOver } from "./dialogs.tsx";
import { useReport } from "./report.ts";
import { COMMANDS, capsOf, type Name, targetsOf } from "./table.ts";

export type Run = (name: Name, rows: Row[]) => void;

const DIALOGS = {
  restart: Restart,
  remove: Remove,
  takeOver: TakeOver,
  allow: Allow,
  merge: Merge,
  mergeWhenReady: MergeWhenReady,
  discard: Discard,
};

/** `current` is what the keys act on. A dialog keeps the rows as they were, so the user confirms what they saw. */
export function useCommands(current: Row[], onRemoved: Asked["onRemoved"]): { run: Run; dialog: ReactNode } {
  const [trpc, cache] = [useTRPC(), useQueryClient()];
  const { onActed, onError } = useReport();
  const [asked, setAsked] = useState<{ name: keyof typeof DIALOGS; rows: Asked["rows"] }>();
  const direct = {
    stop: useMutation(trpc.watches.stop.mutationOptions({ onSuccess: onActed("Stopped"), onError })),
    refresh: useMutation(
      trpc.watches.refresh.mutationOptions({
        onMutate: () => void cache.invalidateQueries({ queryKey: ["github"] }),
        onSuccess: onActed("Refreshing"),
        onError,
      }),
    ),
  };
  const run: Run = (name, rows) => {
    const [first, ...rest] = targetsOf(name, rows);
    if (!first) return;
    if (name === "github") window.open(first.url, "_blank", "noreferrer");
    else if (name === "stop" || name === "refresh") direct[name].mutate({ ids: [first, ...rest].map((row) => row.id) });
    else setAsked({ name, rows: [first, ...rest] });
  };
  const keyed = Object.entries(COMMANDS).flatMap(([name, { key }]) =>
    key ? [[key, () => run(name as Name, current)]] : [],
  );
  useKeys(Object.fromEntries(keyed));

  const Dialog = asked && DIALOGS[asked.name];
  return {
    run,
    dialog: Dialog && <Dialog rows={asked.rows} onRemoved={onRemoved} onClose={() => setAsked(undefined)} />,
  };
}

interface Props {
  name: Name;
  rows: Row[];
  run: Run;
  look?: Look | "icon";
}

export function CommandButton({ name, rows, run, look }: Props): ReactNode {
  const { label, icon, key } = COMMANDS[name];
  if (targetsOf(name, rows).length === 0) return null;
  // By the second click of a double click, another button may have moved under the pointer.
  const onClick = ({ detail: clicks }: MouseEvent) => clicks > 1 || run(name, rows);
  const shared = { icon, title: key && `${label} (${capsOf(key).join("+")})`, onClick };
  if (look === "icon") return <IconButton label={label} {...shared} />;
  return (
    <Button look={look} className="max-sm:*:hidden!" {...shared}>
      {label}
    </Button>
  );
}
