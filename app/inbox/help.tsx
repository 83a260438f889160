import type { ReactNode } from "react";
import { COMMANDS, capsOf } from "../commands/table.ts";
import { Kbd } from "../ui/button.tsx";
import { Modal } from "../ui/modal.tsx";

const SHEET: Record<string, [what: string, ...caps: string[]][]> = {
  "Move around": [
    ["Next", "J"],
    ["Previous", "K"],
    ["Open", "Enter"],
    ["Deselect, close or clear", "Esc"],
    ["Overview, timeline, transcript", "1", "2", "3"],
    ["Filter", "/"],
    ["What happened", "W"],
    ["Select", "X"],
    ["Select all", "Shift", "X"],
    ["Confirm or send", "Ctrl or ⌘", "Enter"],
  ],
  Act: [
    ["Add PRs", "A"],
    ["Ask or answer the agent", "I"],
    ...Object.values(COMMANDS).flatMap(({ label, key }) => (key ? [[label, ...capsOf(key)] as [string]] : [])),
  ],
};

export function Help({ onClose }: { onClose: () => void }): ReactNode {
  return (
    <Modal
      wide
      title="Keyboard shortcuts"
      about="A command acts on the selection, or else on the current row."
      onClose={onClose}
    >
      <div className="grid gap-x-10 gap-y-4 sm:grid-cols-2">
        {Object.entries(SHEET).map(([title, lines]) => (
          <div key={title}>
            <h3 className="mb-1 text-xs font-medium text-soft">{title}</h3>
            <dl className="divide-y">
              {lines.map(([what, ...caps]) => (
                <div key={what} className="flex h-8 items-center justify-between">
                  <dt>{what}</dt>
                  <dd className="flex gap-1">
                    {caps.map((cap) => (
                      <Kbd key={cap}>{cap}</Kbd>
                    ))}
                  </dd>
                </div>
              ))}
            </dl>
          </div>
        ))}
      </div>
    </Modal>
  );
}
