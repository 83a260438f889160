import { useCallback, useEffect, useState } from "react";

export const TABS = ["overview", "timeline", "transcript"] as const;
export type Tab = (typeof TABS)[number];

export interface Address {
  watch?: string;
  tab: Tab;
}

export type Go = (to: Partial<Address>, how?: "push" | "replace") => void;

function current(): Address {
  const query = new URLSearchParams(location.search);
  return { watch: query.get("watch") ?? undefined, tab: TABS.find((tab) => tab === query.get("tab")) ?? "overview" };
}

export function hrefOf({ watch, tab = "overview" }: Partial<Address>): string {
  if (!watch) return "/";
  return `/?watch=${encodeURIComponent(watch)}${tab === "overview" ? "" : `&tab=${tab}`}`;
}

/** The open watch lives in the query string, so that one prerendered page serves every address. */
export function useAddress(): [Address, Go] {
  const [address, setAddress] = useState(current);
  useEffect(() => {
    const onPop = () => setAddress(current());
    addEventListener("popstate", onPop);
    return () => removeEventListener("popstate", onPop);
  }, []);
  const go = useCallback<Go>((to, how = "push") => {
    // Next reloads the page on going back to an entry that lacks its state.
    history[`${how}State`](history.state, "", hrefOf({ ...current(), ...to }));
    setAddress(current());
  }, []);
  return [address, go];
}
