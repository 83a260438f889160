import { createContext, type ReactNode, use, useEffect, useState } from "react";
import { ago } from "./format.ts";

const Now = createContext(0);

/** One timer for every age on the page. */
export function Clock({ children }: { children: ReactNode }): ReactNode {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const tick = () => setNow(Date.now());
    const timer = setInterval(tick, 5000);
    // A hidden tab's timers are slowed, so its ages are behind when it is shown again.
    document.addEventListener("visibilitychange", tick);
    return () => {
      clearInterval(timer);
      document.removeEventListener("visibilitychange", tick);
    };
  }, []);
  return <Now value={now}>{children}</Now>;
}

export function useNow(): number {
  return use(Now);
}

export function Ago({ at }: { at: number }): ReactNode {
  const date = new Date(at);
  return (
    <time dateTime={date.toISOString()} title={date.toLocaleString()} className="shrink-0 text-xs text-soft">
      {ago(useNow() - at)}
    </time>
  );
}
