import type { ReactNode } from "react";
import type { Hold } from "../../core/gate/holds.ts";
import { Message } from "../ui/text.tsx";

const LABELS: Record<Hold["reason"], string> = {
  marker: "Hold marker",
  stack: "Stack",
  dequeued: "Merge queue",
  reviewing: "Still reviewing",
  finding: "Finding",
  dismissed: "Closed without a fix",
  optional_check: "Optional check",
  flagged: "Flagged repair",
};

export function Holds({ holds }: { holds: Hold[] }): ReactNode {
  return holds.map(({ reason, text }) => (
    <div key={reason} className="px-3 py-2 wrap-anywhere">
      <p className="font-medium">{LABELS[reason]}</p>
      <p className="text-soft first-letter:uppercase">
        <Message text={text} />.
      </p>
    </div>
  ));
}
