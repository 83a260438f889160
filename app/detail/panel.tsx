import { ArrowRightIcon, ChevronDownIcon, ChevronUpIcon, GitPullRequestIcon, XIcon } from "@primer/octicons-react";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Tabs } from "radix-ui";
import { type ReactNode, useEffect, useRef, useState } from "react";
import type { Detail, Row } from "../../server/view.ts";
import { type Go, TABS, type Tab } from "../client/address.ts";
import { useTRPCClient } from "../client/api.tsx";
import { useKeys } from "../client/keys.ts";
import { CommandButton, type Run } from "../commands/commands.tsx";
import { Blank } from "../inbox/blank.tsx";
import type { Browse } from "../inbox/browse.ts";
import { TranscriptView } from "../transcript/transcript.tsx";
import { IconButton } from "../ui/button.tsx";
import { nameOf, words } from "../ui/format.ts";
import { TabList } from "../ui/tabs.tsx";
import { Failure, Hint, Link, PrName } from "../ui/text.tsx";
import { Overview } from "./overview.tsx";
import { Timeline } from "./timeline.tsx";
import { Verdict } from "./verdict.tsx";

interface Props {
  row: Row;
  tab: Tab;
  go: Go;
  run: Run;
}

const LABELS = Object.fromEntries(TABS.map((tab) => [tab, words(tab)]));
// On a phone the whole of the details scrolls instead.
const SCROLLS = "p-3 sm:absolute sm:inset-0 sm:overflow-y-auto sm:p-5";

function Branches({ detail }: { detail?: Detail }): ReactNode {
  const pr = detail?.status?.pr;
  return (
    <p className="mt-1.5 flex h-5 items-center gap-1.5 text-xs text-soft">
      {pr && (
        <>
          <code className="chip truncate">{pr.headRefName}</code>
          <ArrowRightIcon size={12} aria-label="into" />
          <code className="chip max-w-48 shrink-0 truncate">{pr.baseRefName}</code>
          {detail.author && <span className="ml-1 shrink-0">by {detail.author}</span>}
        </>
      )}
    </p>
  );
}

function Body({ row, tab, go, run }: Props): ReactNode {
  const client = useTRPCClient();
  const { data: detail, error } = useQuery({
    queryKey: ["detail", row.id, row.revision, row.group],
    queryFn: ({ signal }) => client.watch.detail.query({ id: row.id }, { signal }),
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  const enter = (tab: Tab) => {
    go({ tab }, "replace");
    // With the focus in it, the arrows scroll the tab.
    requestAnimationFrame(() =>
      document.querySelector<HTMLElement>("aside [role=tabpanel][data-state=active]")?.focus(),
    );
  };
  useKeys(Object.fromEntries(TABS.map((tab, index) => [index + 1, () => enter(tab)])));
  const failure = error ? <Failure text={error.message} /> : <Hint>Loading…</Hint>;
  const [hasTranscript, setHasTranscript] = useState(false);
  if (tab === "transcript" && !hasTranscript) setHasTranscript(true);
  const transcript = useRef<HTMLDivElement>(null);
  // On a phone its end would be below the fold.
  useEffect(() => {
    if (tab === "transcript") transcript.current?.scrollIntoView({ block: "nearest" });
  }, [tab]);
  return (
    <Tabs.Root
      value={tab}
      onValueChange={(to) => go({ tab: to as Tab }, "replace")}
      className="flex min-h-0 flex-1 flex-col overflow-y-auto"
    >
      <div className="px-3 pt-4 pb-1 sm:px-5">
        <h2 dir="auto" className="line-clamp-2 text-lg/6 font-semibold tracking-tight wrap-anywhere">
          {row.title ?? nameOf(row)}
        </h2>
        <Branches detail={detail} />
        <Verdict row={row} run={run} note={detail?.note} />
      </div>
      <TabList labels={LABELS} className="px-3 sm:px-5" />
      <div className="relative min-h-[70dvh] shrink-0 sm:min-h-64 sm:flex-1">
        <Tabs.Content value="overview" className={SCROLLS}>
          {detail ? <Overview row={row} detail={detail} run={run} /> : failure}
        </Tabs.Content>
        <Tabs.Content value="timeline" className={SCROLLS}>
          {detail ? <Timeline detail={detail} /> : failure}
        </Tabs.Content>
        {/* Once opened it stays laid out behind the other tabs, and so keeps its place. */}
        <Tabs.Content
          ref={transcript}
          forceMount
          value="transcript"
          tabIndex={-1}
          onFocus={({ target }) => target.querySelector<HTMLElement>(":scope > [role=log]")?.focus()}
          className="absolute inset-x-0 top-0 h-[70dvh] outline-none data-[state=inactive]:invisible sm:h-full"
        >
          {hasTranscript && <TranscriptView row={row} />}
        </Tabs.Content>
      </div>
    </Tabs.Root>
  );
}

export function Panel({ row, browse, ...rest }: Omit<Props, "row"> & { row?: Row; browse: Browse }): ReactNode {
  return (
    <aside aria-label="Details" className="flex w-full min-w-0 flex-col split:w-[54%] split:max-w-5xl split:border-l">
      <div className="flex h-11 shrink-0 items-center gap-0.5 border-b pr-1.5 pl-3 sm:pr-3 sm:pl-5">
        <span className="flex min-w-0 flex-1 items-center gap-2 text-soft">
          <GitPullRequestIcon size={14} />
          {row && (
            <Link href={row.url} className="min-w-0 py-1 font-medium">
              <PrName pr={row} />
            </Link>
          )}
        </span>
        {row &&
          (["github", "refresh", "remove"] as const).map((name) => (
            <CommandButton key={name} name={name} rows={[row]} run={rest.run} look="icon" />
          ))}
        <span className="mx-1.5 h-4 border-l" />
        <IconButton icon={ChevronUpIcon} label="Previous" onClick={() => browse.move(-1)} className="max-sm:hidden" />
        <IconButton icon={ChevronDownIcon} label="Next" onClick={() => browse.move(1)} />
        <IconButton icon={XIcon} label="Close the details" onClick={browse.close} />
      </div>
      {row ? (
        <Body key={row.id} row={row} {...rest} />
      ) : (
        <Blank title="This PR is not being watched" text="It may have been removed. Add its URL to watch it again." />
      )}
    </aside>
  );
}
