import type { ExtensionCommandContext, RegisteredCommand } from "@mariozechner/pi-coding-agent";
import { splitWords } from "../core/args.ts";
import type { App } from "./app.ts";
import { lazy } from "./lazy.ts";

export interface Subcommand {
  usage: string;
  about: string;
  /** What may follow it, for completion. */
  words: string[];
  load(): Promise<{ run(args: string[], ctx: ExtensionCommandContext, app: App): Promise<void> }>;
}

export const STATUS: Subcommand = {
  usage: "/merge-ready [--url URL] [--json]",
  about: "Say whether the PR can merge, and why not",
  words: ["--url", "--json"],
  load: lazy(() => import("./commands/status.ts")),
};

export const WATCH: Subcommand = {
  usage: "/merge-ready watch [--url URL] [--interval SECONDS] [--reviews] [--merge] [--allow SHA] | watch stop",
  about: "Watch one PR, and hand what can be repaired to the agent",
  words: ["stop", "--url", "--interval", "--reviews", "--merge", "--allow"],
  load: lazy(() => import("./commands/watch.ts")),
};

export const WATCH_UI: Subcommand = {
  usage:
    "/merge-ready watch-ui [add [URL…] [--mine] [--follow] [--include OWNER] [--exclude OWNER] [--reviews] [--merge] [--dry-run] | ask URL TEXT | unfollow | stop]",
  about: "Watch many PRs in the background, with a page that shows them",
  words: [
    "add",
    "ask",
    "unfollow",
    "stop",
    "--mine",
    "--follow",
    "--include",
    "--exclude",
    "--dry-run",
    "--reviews",
    "--merge",
  ],
  load: lazy(() => import("./commands/watch-ui.ts")),
};

export const MERGE: Subcommand = {
  usage: "/merge-ready merge [--url URL] [--squash | --merge | --rebase] [--admin]",
  about: "Merge the PR, if every review thread is resolved",
  words: ["--url", "--squash", "--merge", "--rebase", "--admin"],
  load: lazy(() => import("./commands/merge.ts")),
};

export const LIST: Subcommand = {
  usage: "/merge-ready list [--json]",
  about: "List the PRs that are watched in the background, and what each waits for",
  words: ["--json"],
  load: lazy(() => import("./commands/list.ts")),
};

export const SUBCOMMANDS: Map<string, Subcommand> = new Map([
  ["watch", WATCH],
  ["merge", MERGE],
  ["watch-ui", WATCH_UI],
  ["list", LIST],
]);

/** The words of a command line. The text of an `ask` is one word, exactly as it was typed. */
export function wordsOf(line: string): string[] {
  const [, start, text] = /^(\s*watch-ui\s+ask\s+\S+)\s+(.*)$/s.exec(line) ?? [];
  return start && text ? [...splitWords(start), text] : splitWords(line);
}

export function help(): string {
  return [STATUS, ...SUBCOMMANDS.values()].map(({ usage, about }) => `${usage}\n    ${about}`).join("\n");
}

export const complete: NonNullable<RegisteredCommand["getArgumentCompletions"]> = (typed) => {
  const before = typed.trimStart().split(/\s+/);
  const last = before.pop() ?? "";
  // A completion would rewrite the text of an `ask`.
  if (before[1] === "ask") return null;
  const all = before.length
    ? (SUBCOMMANDS.get(before[0] ?? "") ?? STATUS).words
    : [...SUBCOMMANDS.keys(), ...STATUS.words];
  // With a list open, Enter picks from it. So a word that is already whole opens none, and runs on one Enter.
  if (all.includes(last) || (before.length && !last)) return null;
  const words = all.filter((word) => word.startsWith(last) && !before.includes(word));
  return words.map((label) => ({
    label,
    value: [...before, label].join(" "),
    description: SUBCOMMANDS.get(label)?.about,
  }));
};
