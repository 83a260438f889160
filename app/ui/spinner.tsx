import type { ReactNode } from "react";

export function Spinner({ className = "" }: { className?: string }): ReactNode {
  const ring = "inline-block size-3.5 shrink-0 rounded-full border-2 border-current/25 border-t-current";
  return <span className={`${ring} m-px motion-safe:animate-spin ${className}`} />;
}
