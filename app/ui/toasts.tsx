import { AlertIcon, CheckCircleFillIcon, XIcon } from "@primer/octicons-react";
import { createContext, type ReactNode, use, useEffect, useState } from "react";
import { IconButton } from "./button.tsx";
import { Message } from "./text.tsx";

interface Toast {
  text: string;
  /** A failure stays until it is dismissed. */
  failed?: boolean;
}

const Show = createContext<(toast: Toast) => void>(() => {});

export function useToast(): (toast: Toast) => void {
  return use(Show);
}

export function Toasts({ children }: { children: ReactNode }): ReactNode {
  const [toast, setToast] = useState<Toast>();
  useEffect(() => {
    if (!toast || toast.failed) return;
    const timer = setTimeout(() => setToast(undefined), 4000);
    return () => clearTimeout(timer);
  }, [toast]);
  return (
    <Show value={setToast}>
      {children}
      <div role="status" aria-live="polite" className="fixed right-4 bottom-16 z-50 max-w-[min(28rem,90vw)]">
        {toast && (
          <div className="flex gap-2 rounded-lg border border-edge bg-raised py-1.5 pr-1.5 pl-3 shadow-float">
            {toast.failed ? (
              <AlertIcon className="mt-1.5 text-red" />
            ) : (
              <CheckCircleFillIcon className="mt-1.5 text-green" />
            )}
            <p className="min-w-0 py-1 wrap-anywhere whitespace-pre-wrap">
              <Message text={toast.text} />
            </p>
            <IconButton icon={XIcon} label="Dismiss" onClick={() => setToast(undefined)} />
          </div>
        )}
      </div>
    </Show>
  );
}
