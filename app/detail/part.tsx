import type { ReactNode } from "react";

export function Part({ title, aside, children }: { title: string; aside?: string; children: ReactNode }): ReactNode {
  return (
    <section aria-label={title}>
      <div className="mb-2 flex items-baseline justify-between gap-3">
        <h3 className="font-semibold">{title}</h3>
        <p className="text-xs text-soft">{aside}</p>
      </div>
      <div className="card">{children}</div>
    </section>
  );
}
