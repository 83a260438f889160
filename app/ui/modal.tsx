import { XIcon } from "@primer/octicons-react";
import { Dialog } from "radix-ui";
import { type KeyboardEvent, type ReactNode, useState } from "react";
import { IconButton } from "./button.tsx";

interface Props {
  title: string;
  about: ReactNode;
  wide?: boolean;
  onClose: () => void;
  onSubmit?: () => void;
  footer?: ReactNode;
  children?: ReactNode;
}

function submitOnChord(event: KeyboardEvent<HTMLFormElement>): void {
  if (event.key !== "Enter" || !(event.metaKey || event.ctrlKey)) return;
  event.preventDefault();
  event.currentTarget.querySelector<HTMLElement>("[type=submit]")?.click();
}

export function Modal({ title, about, wide, onClose, onSubmit, footer, children }: Props): ReactNode {
  // Radix gives focus back only to a trigger of its own, and a shortcut has none.
  const [opener] = useState(() => document.activeElement as HTMLElement | null);
  return (
    <Dialog.Root open onOpenChange={onClose}>
      <Dialog.Overlay className="fixed inset-0 z-40 flex items-start justify-center overflow-y-auto bg-veil px-4 py-[10vh]">
        <Dialog.Content
          onCloseAutoFocus={() => opener?.focus()}
          className={`relative w-full rounded-xl border border-edge bg-raised shadow-float outline-none ${wide ? "max-w-2xl" : "max-w-lg"}`}
        >
          <form
            onKeyDown={submitOnChord}
            onSubmit={(event) => {
              event.preventDefault();
              onSubmit?.();
            }}
          >
            <div className="space-y-4 p-5">
              <div className="space-y-1">
                <Dialog.Title className="pr-8 text-[0.9375rem] font-semibold wrap-anywhere">{title}</Dialog.Title>
                <Dialog.Description className="text-soft">{about}</Dialog.Description>
              </div>
              {children}
            </div>
            {footer && <div className="flex items-center justify-end gap-2 border-t px-5 py-3">{footer}</div>}
          </form>
          <IconButton icon={XIcon} label="Close" onClick={onClose} className="absolute top-4 right-4" />
        </Dialog.Content>
      </Dialog.Overlay>
    </Dialog.Root>
  );
}
