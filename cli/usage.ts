// What the CLI offers, and how it answers: its commands, exit codes and colours.
import { styleText } from "node:util";

export interface Command {
  usage: string;
  about: string;
  /** The exit code when it throws, if not EXIT.error. */
  onError?: number;
  /** Its arguments end in free text, in which `--help` is only a word. */
  takesText?: boolean;
  /** `run` gives the exit code. */
  load(): Promise<{ run(args: string[], usage: string): Promise<number> }>;
}

export const EXIT = { ready: 0, blocked: 1, pending: 2, unknown: 3, error: 4 } as const;

export const COMMANDS: Record<string, Command> = {
  status: {
    usage: "merge-ready status [URL] [--json] [--record FILE]",
    about: "Say whether the PR can merge. Exits 0 if ready, 1 if blocked, 2 if pending, 3 if unknown.",
    load: () => import("./commands/status.ts"),
  },
  wait: {
    usage: "merge-ready wait [URL] [--timeout 30m] [--json]",
    about: "Wait while the PR is pending, then report and exit as status does.",
    load: () => import("./commands/wait.ts"),
  },
  gate: {
    usage: "merge-ready gate [URL]",
    about: "Exit 0 if every review thread is resolved, and 1 otherwise.",
    onError: 1,
    load: () => import("./commands/gate.ts"),
  },
  hook: {
    usage: "merge-ready hook",
    about: "The merge gate as a Claude Code PreToolUse hook. Reads JSON on stdin, and exits 2 to block.",
    onError: 2,
    load: () => import("./commands/hook.ts"),
  },
  ui: {
    usage:
      "merge-ready ui [add [URL...] [--mine] [--follow] [--include OWNER] [--exclude OWNER] [--reviews] [--merge] [--dry-run] | unfollow | stop]",
    about: "Watch many PRs in the background, with a page that shows them. Starts the supervisor if none runs.",
    load: () => import("./commands/ui.ts"),
  },
  list: {
    usage: "merge-ready list [--json]",
    about: "List the supervisor's watches as the page does: who or what each PR waits for, and its URL.",
    load: async () => ({ run: (await import("./commands/inbox.ts")).list }),
  },
  report: {
    usage: "merge-ready report [--since 12h] [--json]",
    about: "Say what merged, what was repaired, what waits for you and what it cost, since your last look.",
    load: async () => ({ run: (await import("./commands/inbox.ts")).report }),
  },
  flakes: {
    usage: "merge-ready flakes [--json]",
    about: "List the flaky tests of the last week, and what each has cost.",
    load: async () => ({ run: (await import("./commands/inbox.ts")).flakes }),
  },
  stop: {
    usage: "merge-ready stop [URL...]",
    about: "Stop watching a PR. `merge-ready ui stop` stops the supervisor.",
    load: async () => ({ run: (await import("./commands/controls.ts")).stop }),
  },
  restart: {
    usage: "merge-ready restart [URL...]",
    about: "Start a stopped or used-up watch again with fresh counts, or resume a stale one.",
    load: async () => ({ run: (await import("./commands/controls.ts")).restart }),
  },
  allow: {
    usage: "merge-ready allow [URL] [--head SHA]",
    about: "Release what holds the PR's present head. With --head, only if that is still its head.",
    load: async () => ({ run: (await import("./commands/controls.ts")).allow }),
  },
  ask: {
    usage: "merge-ready ask URL TEXT",
    about: "Answer the agent's question, or give it an instruction for that PR.",
    takesText: true,
    load: async () => ({ run: (await import("./commands/controls.ts")).ask }),
  },
  serve: {
    usage: "merge-ready serve [--port PORT]",
    about: "Run the supervisor in the foreground, and resume its watches. Repairs use the pi on the PATH.",
    load: () => import("./commands/serve.ts"),
  },
  service: {
    usage: "merge-ready service install [--port PORT] | uninstall | status",
    about: "Keep `merge-ready serve` running, as a systemd user unit or a launchd agent.",
    load: () => import("./commands/service.ts"),
  },
  doctor: {
    usage: "merge-ready doctor [URL]",
    about:
      "Check git, gh, the login, Pi and its model, and say how to fix each. With a PR, try every kind of read on it.",
    load: () => import("./commands/doctor.ts"),
  },
};

/** What the sh shims call. It is not for people, and not in the help. */
export const SHIM: Command = { usage: "", about: "", onError: 1, load: () => import("./commands/shim.ts") };

export function help(commands: Command[] = Object.values(COMMANDS)): string {
  return commands.map(({ usage, about }) => `${usage}\n    ${about}`).join("\n");
}

/** Colours text for a terminal, and leaves it plain for a pipe or under NO_COLOR. */
export function paint(colour: "green" | "red" | "yellow" | "magenta", text: string): string {
  const { NO_COLOR, TERM } = process.env;
  return process.stdout.isTTY && !NO_COLOR && TERM !== "dumb" ? styleText(colour, text) : text;
}
