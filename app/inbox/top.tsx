import {
  BellIcon,
  BellSlashIcon,
  DeviceDesktopIcon,
  GitMergeIcon,
  LogIcon,
  MoonIcon,
  PlusIcon,
  QuestionIcon,
  SunIcon,
} from "@primer/octicons-react";
import type { ReactNode } from "react";
import type { Header } from "../../server/view.ts";
import { useStored } from "../client/stored.ts";
import { Button, IconButton } from "../ui/button.tsx";
import { dollars, timeOfDay } from "../ui/format.ts";
import { useToast } from "../ui/toasts.tsx";

function Usage({ header: { today, rateLimit } }: { header: Header }): ReactNode {
  const figure = "font-medium text-ink";
  return (
    <div className="mr-2 flex gap-4 text-xs whitespace-nowrap text-soft tabular-nums max-sm:hidden">
      <p title={`In the last 24 hours, of ${today.allowed} allowed`}>
        <b className={figure}>{today.repairs}</b> {today.repairs === 1 ? "repair" : "repairs"} today ·{" "}
        <b className={figure}>{dollars(today.cost)}</b>
        {today.maxCost !== undefined && ` of ${dollars(today.maxCost)}`}
      </p>
      {rateLimit && (
        <p
          title={`Of ${rateLimit.limit} points an hour on ${rateLimit.host}. Resets at ${timeOfDay(rateLimit.resetAt)}.`}
        >
          <span className="max-split:hidden">Rate limit</span>
          <span className="split:hidden">API</span>{" "}
          <b className={rateLimit.remaining < rateLimit.limit / 5 ? "font-medium text-red" : figure}>
            {rateLimit.remaining.toLocaleString()}
          </b>{" "}
          left
        </p>
      )}
    </div>
  );
}

function Bell(): ReactNode {
  const [wanted, setWanted] = useStored("notify");
  const toast = useToast();
  if (!("Notification" in window)) return null;
  const on = Boolean(wanted) && Notification.permission === "granted";
  const toggle = async () => {
    setWanted(undefined);
    if (on) return toast({ text: "Desktop notifications are off." });
    if ((await Notification.requestPermission()) !== "granted") {
      return toast({ text: "The browser blocks notifications here. Allow them in its site settings.", failed: true });
    }
    setWanted("on");
    toast({ text: "You will be notified when a PR needs you or becomes ready." });
  };
  return (
    // A phone's browser grants the permission, and then throws when a page makes a notification.
    <IconButton
      icon={on ? BellIcon : BellSlashIcon}
      label="Desktop notifications"
      aria-pressed={on}
      onClick={toggle}
      className="pointer-coarse:hidden"
    />
  );
}

function Theme(): ReactNode {
  const [theme = "system", setTheme] = useStored("theme");
  const [icon, next] =
    theme === "light" ? [SunIcon, "dark"] : theme === "dark" ? [MoonIcon, undefined] : [DeviceDesktopIcon, "light"];
  return <IconButton icon={icon} label={`Theme: ${theme}`} onClick={() => setTheme(next)} />;
}

export function Top({
  header,
  onOpen,
}: {
  header?: Header;
  onOpen: (sheet: "urls" | "help" | "report") => void;
}): ReactNode {
  return (
    <header className="flex h-12 shrink-0 items-center gap-1 border-b pr-3 pl-3.5">
      <h1 className="mr-2 flex items-center gap-2 font-semibold whitespace-nowrap">
        <span className="rounded-md bg-solid p-1 text-white">
          <GitMergeIcon size={14} className="block!" />
        </span>
        <span className="max-sm:sr-only">Merge Ready</span>
      </h1>
      {header?.simulated && (
        <span className="badge bg-amber/8 py-0.5 text-amber" title="No real repository or model is involved.">
          Simulated<span className="max-split:hidden"> GitHub and model</span>
        </span>
      )}
      <span className="flex-1" />
      {header && <Usage header={header} />}
      <IconButton icon={LogIcon} label="What happened" onClick={() => onOpen("report")} />
      <Bell />
      <Theme />
      <IconButton
        icon={QuestionIcon}
        label="Keyboard shortcuts"
        onClick={() => onOpen("help")}
        className="max-sm:hidden"
      />
      <Button look="primary" icon={PlusIcon} disabled={!header} onClick={() => onOpen("urls")} className="ml-1.5">
        Add PRs
      </Button>
    </header>
  );
}
