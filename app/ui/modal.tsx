import { XIcon } from "@primer/octicons-react";
import { Dialog } from "radix-ui";
import { type ReactNode, useState } from "react";
import { IconButton } from "./button.tsx";
import { Form } from "./form.tsx";

interface Props {
  title: string;
  about: ReactNode;
  wide?: boolean;
  /** Absent while it may not be closed. */
  onClose?: () => void;
  onSubmit?: () => Promise<unknown>;
  footer?: ReactNode;
  children?: ReactNode;
}

export function Modal({ title, about, wide, onClose, onSubmit, footer, children }: Props): ReactNode {
  // Radix gives focus back only to a trigger of its own, and a shortcut has none.
  const [opener] = useState(() => document.activeElement as HTMLElement | null);
  return (
    <Dialog.Root open onOpenChange={onClose}>
      <Dialog.Overlay className="fixed inset-0 z-40 flex items-start justify-center overflow-y-auto bg-veil p-3 sm:py-[10vh]">
        <Dialog.Content
          // A stray click must not throw away what was typed or chosen.
          onInteractOutside={(event) => onSubmit && event.preventDefault()}
          onCloseAutoFocus={() => opener?.focus()}
          className={`relative w-full min-w-0 rounded-xl border border-edge bg-raised shadow-float outline-none ${wide ? "max-w-2xl" : "max-w-lg"}`}
        >
          <Form onSubmit={onSubmit}>
            <div className="space-y-4 p-5">
              <div className="space-y-1">
                <Dialog.Title className="pr-8 text-[0.9375rem] font-semibold wrap-anywhere">{title}</Dialog.Title>
                <Dialog.Description className="text-soft">{about}</Dialog.Description>
              </div>
              {children}
            </div>
            {footer && <div className="flex flex-wrap items-center justify-end gap-2 border-t px-5 py-3">{footer}</div>}
          </Form>
          <IconButton
            icon={XIcon}
            label="Close"
            disabled={!onClose}
            onClick={onClose}
            className="absolute top-4 right-4"
          />
        </Dialog.Content>
      </Dialog.Overlay>
    </Dialog.Root>
  );
}
