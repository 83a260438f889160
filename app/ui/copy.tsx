import { CopyIcon } from "@primer/octicons-react";
import type { ReactNode } from "react";
import { IconButton } from "./button.tsx";
import { useToast } from "./toasts.tsx";

export function useCopy(): (text: string, what: string) => Promise<void> {
  const toast = useToast();
  return (text, what) =>
    navigator.clipboard.writeText(text).then(
      () => toast({ text: `Copied the ${what}.` }),
      () => toast({ text: `The browser did not allow copying. Select the ${what} and copy it.`, failed: true }),
    );
}

export function Copyable({ text, what }: { text: string; what: string }): ReactNode {
  const copy = useCopy();
  return (
    <div className="flex min-w-0 items-start gap-2">
      <code className="listing min-w-0 flex-1 py-1 select-all">{text}</code>
      <IconButton icon={CopyIcon} label={`Copy the ${what}`} onClick={() => copy(text, what)} />
    </div>
  );
}
