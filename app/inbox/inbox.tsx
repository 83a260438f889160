import { type ReactNode, useMemo, useState } from "react";
import type { Row } from "../../server/view.ts";
import { Add, type Source } from "../add/add.tsx";
import { Follow, FollowingBar } from "../add/follow.tsx";
import { useAddress } from "../client/address.ts";
import { useKeys } from "../client/keys.ts";
import { useLive } from "../client/live.ts";
import { useNotifications } from "../client/notify.ts";
import { useCommands } from "../commands/commands.tsx";
import { Panel } from "../detail/panel.tsx";
import { ReportBar, ReportView } from "../report/report.tsx";
import { withSlowReads } from "./arrange.ts";
import { Empty } from "./blank.tsx";
import { useBrowse } from "./browse.ts";
import { Bulk } from "./bulk.tsx";
import { Help } from "./help.tsx";
import { ListView } from "./list.tsx";
import { Notices } from "./notices.tsx";
import { Toolbar } from "./toolbar.tsx";
import { Top } from "./top.tsx";

function titleOf(rows: Row[], lost: boolean): string {
  const count = rows.filter((row) => row.group === "needs_you").length;
  if (lost) return "Disconnected · Merge Ready";
  return count > 0 ? `(${count}) Needs you · Merge Ready` : "Merge Ready";
}

export function Inbox(): ReactNode {
  const [address, go] = useAddress();
  const { list, lost } = useLive(address.tab === "transcript" ? address.watch : undefined);
  const rows = useMemo(() => (list ? withSlowReads(list) : []), [list]);
  const open = rows.find((row) => row.id === address.watch);
  const browse = useBrowse(rows, address, go);
  const current = address.watch ? open : browse.cursor;
  const { run, dialog } = useCommands(browse.picked.length > 0 ? browse.picked : current ? [current] : [], (ids) => {
    if (address.watch && ids.includes(address.watch)) go({ watch: undefined }, "replace");
  });
  const [sheet, setSheet] = useState<Source | "help" | "follow" | "report">();
  const closeSheet = () => setSheet(undefined);
  const openFromSheet = (watch: string) => {
    closeSheet();
    go({ watch });
  };
  useNotifications(list, go);
  useKeys({ a: () => setSheet("urls"), w: () => setSheet("report"), "?": () => setSheet("help") });

  return (
    <div className="flex h-dvh flex-col">
      <title>{titleOf(rows, lost)}</title>
      <Top header={list?.header} onOpen={setSheet} />
      <Notices list={list} lost={lost} />
      <main className={`flex min-h-0 flex-1 ${lost ? "grayscale **:animate-none!" : ""}`}>
        <div className={`@container relative flex min-w-0 flex-1 flex-col ${address.watch ? "max-split:hidden" : ""}`}>
          <ReportBar onOpen={() => setSheet("report")} />
          {list?.header.following && (
            <FollowingBar following={list.header.following} onOpen={() => setSheet("follow")} />
          )}
          {list && rows.length === 0 && <Empty onAdd={setSheet} />}
          {list && rows.length > 0 && (
            <>
              <Toolbar list={list} browse={browse} />
              <div data-list className="min-h-0 flex-1 overflow-y-auto pb-28">
                <ListView browse={browse} openId={address.watch} />
              </div>
              <Bulk browse={browse} run={run} />
            </>
          )}
        </div>
        {list && address.watch && <Panel row={open} tab={address.tab} go={go} run={run} browse={browse} />}
      </main>
      {dialog}
      {sheet === "help" && <Help onClose={closeSheet} />}
      {(sheet === "urls" || sheet === "mine") && (
        <Add source={sheet} onFollow={() => setSheet("follow")} onClose={closeSheet} />
      )}
      {sheet === "follow" && list && <Follow list={list} onClose={closeSheet} />}
      {sheet === "report" && <ReportView onOpen={openFromSheet} onClose={closeSheet} />}
    </div>
  );
}
