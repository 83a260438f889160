export interface Command {
  usage: string;
  about: string;
  /** The exit code when it throws, if not EXIT.error. */
  onError?: number;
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
    usage: "merge-ready ui [add [URL...] [--mine] [--follow] [--reviews] [--merge] | unfollow | stop]",
    about: "Watch many PRs in the background, with a page that shows them. Starts the supervisor if none runs.",
    load: () => import("./commands/ui.ts"),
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
