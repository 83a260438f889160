import { XIcon } from "@primer/octicons-react";
import type { ReactNode } from "react";
import { CommandButton, type Run } from "../commands/commands.tsx";
import { IconButton } from "../ui/button.tsx";
import type { Browse } from "./browse.ts";

export function Bulk({ browse: { picked, pick }, run }: { browse: Browse; run: Run }): ReactNode {
  if (picked.length === 0) return null;
  return (
    <div
      role="toolbar"
      aria-label="Selected watches"
      className="absolute bottom-4 left-1/2 z-20 flex w-max max-w-[calc(100%-1rem)] -translate-x-1/2 flex-wrap items-center justify-center gap-0.5 rounded-xl border border-edge bg-raised p-1.5 shadow-float"
    >
      <span className="px-2.5 font-medium whitespace-nowrap tabular-nums @max-lg:w-[calc(100%-3rem)] @lg:mr-1 @lg:border-r">
        {picked.length} selected
      </span>
      <IconButton
        icon={XIcon}
        label="Clear the selection"
        onClick={() => pick(picked, false)}
        className="@lg:order-1"
      />
      {(["refresh", "restart", "stop", "remove"] as const).map((name) => (
        <CommandButton key={name} name={name} rows={picked} run={run} look="quiet" />
      ))}
    </div>
  );
}
