import { useEffect, useRef } from "react";
import type { List } from "../../server/view.ts";
import { nameOf } from "../ui/format.ts";
import type { Go } from "./address.ts";
import { useStored } from "./stored.ts";

interface News {
  title: string;
  body: string;
  watch?: string;
}

/** What holds up every watch alike, and so is told once. */
function haltsOf({ header: { paused, faults } }: List): News[] {
  const logins = faults.filter(({ kind }) => kind === "login");
  return [
    ...(paused ? [{ title: "Repairs are paused", body: paused.text }] : []),
    ...logins.map(({ host, text }) => ({ title: `Not signed in to ${host}`, body: text })),
  ];
}

function newsOf(before: List, after: List): News[] {
  const told = new Map(before.rows.map((row) => [row.id, row.told]));
  const moved = after.rows.filter(
    (row) => ["needs_you", "ready"].includes(row.group) && row.told && row.told !== told.get(row.id),
  );
  const news: News[] = moved.map((row) => ({
    title: `${nameOf(row)} ${row.group === "ready" ? "is ready" : "needs you"}`,
    body: [row.title, row.text].filter(Boolean).join("\n"),
    watch: row.id,
  }));
  const known = haltsOf(before).map(({ title }) => title);
  return [...news, ...haltsOf(after).filter(({ title }) => !known.includes(title))];
}

/** Tells of changes while the user looks elsewhere. The tag makes one notification of those from several tabs. */
export function useNotifications(list: List | undefined, go: Go): void {
  const [wanted] = useStored("notify");
  const last = useRef(list);
  useEffect(() => {
    const before = last.current;
    last.current = list;
    if (!wanted || !before || !list || document.hasFocus() || Notification.permission !== "granted") return;
    for (const { title, body, watch } of newsOf(before, list)) {
      new Notification(title, { body, tag: title }).onclick = () => {
        window.focus();
        go({ watch });
      };
    }
  }, [list, wanted, go]);
}
