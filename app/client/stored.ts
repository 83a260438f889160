import { useCallback, useSyncExternalStore } from "react";

type Key = "token" | "startCommand" | "theme" | "notify" | "streamingTab" | `draft ${string}`;

export function store(key: Key, value: string | undefined): void {
  if (value) localStorage.setItem(key, value);
  else localStorage.removeItem(key);
  // The browser tells only the other tabs.
  dispatchEvent(new StorageEvent("storage", { key }));
}

export function stored(key: Key): string | undefined {
  return localStorage.getItem(key) ?? undefined;
}

function subscribe(onChange: () => void): () => void {
  addEventListener("storage", onChange);
  return () => removeEventListener("storage", onChange);
}

/** A value that all tabs of this origin share, and that outlasts a reload. */
export function useStored(key: Key): [string | undefined, (value: string | undefined) => void] {
  const value = useSyncExternalStore(subscribe, () => stored(key));
  return [value, useCallback((next) => store(key, next), [key])];
}
