import { ChevronRightIcon } from "@primer/octicons-react";
import { type ReactNode, useState } from "react";

interface Props {
  summary: ReactNode;
  /** Rendered only while open. */
  children: ReactNode;
}

export function HeldFold({
  summary,
  open,
  onToggle,
  children,
}: Props & { open: boolean; onToggle: () => void }): ReactNode {
  return (
    <div>
      <button
        type="button"
        aria-expanded={open}
        onClick={onToggle}
        className="flex min-h-8 w-full items-center gap-2 px-3 text-left text-soft -outline-offset-2 hover:bg-hover"
      >
        <ChevronRightIcon size={12} className={`mx-0.5 ${open ? "rotate-90" : ""}`} />
        {summary}
      </button>
      {open && <div className="divide-y border-t">{children}</div>}
    </div>
  );
}

export function Fold({ startsOpen = false, ...props }: Props & { startsOpen?: boolean }): ReactNode {
  const [open, setOpen] = useState(startsOpen);
  return <HeldFold {...props} open={open} onToggle={() => setOpen(!open)} />;
}
