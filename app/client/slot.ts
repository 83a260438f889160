import { useEffect, useState } from "react";
import { store, stored, useStored } from "./stored.ts";

// A browser allows six connections to one origin over all its tabs, and a stream holds one for good.
const STREAMS = 3;

function holders(): string[] {
  return stored("streams")?.split(" ").filter(Boolean) ?? [];
}

/** Whether this tab may hold a stream. The tabs that were used last do, so one that crashed is soon pushed out. */
export function useSlot(): boolean {
  const [tab] = useState(() => crypto.randomUUID());
  useEffect(() => {
    const others = () => holders().filter((holder) => holder !== tab);
    const save = (tabs: string[]) => store("streams", tabs.slice(0, STREAMS).join(" "));
    let left = false;
    const fill = () => {
      if (!left && holders().length < STREAMS && !holders().includes(tab)) save([...holders(), tab]);
    };
    const claim = () => {
      if (!left && !document.hidden && holders()[0] !== tab) save([tab, ...others()]);
    };
    const leave = () => {
      left = true;
      save(others());
    };
    const arrive = () => {
      left = false;
      claim();
      fill();
    };
    const listening = new AbortController();
    const options = { signal: listening.signal, capture: true };
    for (const type of ["focus", "visibilitychange", "pointerdown", "keydown"]) addEventListener(type, claim, options);
    addEventListener("storage", fill, options);
    addEventListener("pagehide", leave, options);
    addEventListener("pageshow", arrive, options);
    arrive();
    return () => {
      listening.abort();
      leave();
    };
  }, [tab]);
  return useStored("streams")[0]?.includes(tab) ?? false;
}
