import { Tabs } from "radix-ui";
import type { ReactNode } from "react";

export function TabList({ labels, className = "" }: { labels: Record<string, string>; className?: string }): ReactNode {
  return (
    <Tabs.List className={`flex shrink-0 gap-5 border-b ${className}`}>
      {Object.entries(labels).map(([value, label]) => (
        <Tabs.Trigger
          key={value}
          value={value}
          className="-mb-px h-9 border-b-2 border-transparent font-medium text-soft -outline-offset-2 hover:text-ink aria-selected:border-accent aria-selected:text-ink"
        >
          {label}
        </Tabs.Trigger>
      ))}
    </Tabs.List>
  );
}
