import { useEffect, useEffectEvent } from "react";

/** By `KeyboardEvent.key`. A handler that returns false leaves the key to the browser. */
export type Keys = Record<string, () => unknown>;

const TAKES_KEYS = "input:not([type=checkbox]), textarea, select, [role=dialog], [role=menu]";

/** Single-key shortcuts, which rest while the user types or a dialog is open. */
export function useKeys(keys: Keys): void {
  const onKey = useEffectEvent((event: KeyboardEvent) => {
    if (event.defaultPrevented || event.metaKey || event.ctrlKey || event.altKey) return;
    if ((event.target as Element).closest(TAKES_KEYS) || document.querySelector("[role=dialog]")) return;
    // Caps Lock must not turn a letter into its shifted command.
    const handler = keys[event.key.length === 1 && !event.shiftKey ? event.key.toLowerCase() : event.key];
    if (handler && handler() !== false) event.preventDefault();
  });
  useEffect(() => {
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
}
