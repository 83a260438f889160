import { type KeyboardEvent, type MouseEvent, type ReactNode, useRef } from "react";

interface Props {
  /** Shows its own failure. */
  onSubmit?: () => Promise<unknown>;
  className?: string;
  children: ReactNode;
}

function submitOnChord(event: KeyboardEvent<HTMLFormElement>): void {
  if (event.key !== "Enter" || !(event.metaKey || event.ctrlKey)) return;
  event.preventDefault();
  event.currentTarget.querySelector<HTMLElement>("[type=submit]")?.click();
}

/** The first click may have been answered already, or have opened this form under the pointer. */
function ignoreSecondClick(event: MouseEvent): void {
  if (event.detail > 1 && (event.target as Element).closest("[type=submit]")) event.preventDefault();
}

/** Sends one request at a time, on its submit button or Ctrl-Enter. */
export function Form({ onSubmit, className, children }: Props): ReactNode {
  // State would be set too late for a second press in the same frame.
  const isSending = useRef(false);
  const submit = async () => {
    if (isSending.current) return;
    isSending.current = true;
    await onSubmit?.().catch(() => {});
    isSending.current = false;
  };
  return (
    <form
      className={className}
      onKeyDown={submitOnChord}
      onClickCapture={ignoreSecondClick}
      onSubmit={(event) => {
        event.preventDefault();
        void submit();
      }}
    >
      {children}
    </form>
  );
}
