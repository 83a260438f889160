import { type RunResult, run } from "../exec.ts";
import type { Env } from "../paths.ts";
import { oneLine } from "../text.ts";

// Long enough for the first clone of a large repository.
const TIMEOUT_MS = 15 * 60_000;
// Errors that only the user can fix. Any other counts as temporary, since network faults have too many spellings to list.
const NEEDS_USER = [
  /authentication failed|could not read (username|password)|invalid username|permission (to .* )?denied/i,
  /returned error: 40[134]|repository ('.*' )?not found|access denied|SAML|was archived|host key verification failed/i,
  /\bGH0\d\d\b|protected branch|hook declined|refusing to allow|exceeded its LFS budget|over its data quota/i,
  /dubious ownership|no space left|would be overwritten|unrelated histories|bad config|not a git repository/i,
];
// For commits that are never pushed, which must not depend on the user's identity or key.
const OWN_IDENTITY: Config = [
  ["user.name", "pi-merge-ready"],
  ["user.email", "pi-merge-ready@localhost"],
];

/** Makes git, ssh and credential managers fail where they would ask. */
export const UNATTENDED = {
  GIT_TERMINAL_PROMPT: "0",
  GIT_ASKPASS: "",
  GIT_EDITOR: "true",
  GIT_SEQUENCE_EDITOR: "true",
  GCM_INTERACTIVE: "never",
  GPG_TTY: "",
  SSH_ASKPASS: "false",
  SSH_ASKPASS_REQUIRE: "force",
};

export type Config = [key: string, value: string][];

export class GitError extends Error {
  /** Nothing says that it needs the user, so it is worth another try. */
  readonly isTemporary: boolean;

  constructor(command: string, { stderr, missing }: RunResult) {
    const said = oneLine(stderr.replace(/\/\/[^/\s]*@/g, "//").slice(-600), 600);
    super(missing ? "git is not installed, or its folder is gone" : `git ${command} failed: ${said}`);
    this.isTemporary = !missing && !NEEDS_USER.some((pattern) => pattern.test(stderr));
  }
}

/** `env` with `config` added, for every git below it. */
export function withConfig(env: Env, config: Config): Env {
  const first = Number(env.GIT_CONFIG_COUNT) || 0;
  const entries = config.flatMap(([key, value], index) => [
    [`GIT_CONFIG_KEY_${first + index}`, key],
    [`GIT_CONFIG_VALUE_${first + index}`, value],
  ]);
  return { ...env, ...Object.fromEntries(entries), GIT_CONFIG_COUNT: String(first + config.length) };
}

/** The real git in one folder, never prompting. */
export class Git {
  readonly cwd: string;
  readonly env: Env;
  readonly signal?: AbortSignal;

  constructor(cwd: string, env: Env, signal?: AbortSignal) {
    this.cwd = cwd;
    // Without optional locks, `git status` does not rewrite the index.
    this.env = { ...env, ...UNATTENDED, LC_ALL: "C", GIT_OPTIONAL_LOCKS: "0" };
    this.signal = signal;
  }

  at(cwd: string): Git {
    return new Git(cwd, this.env, this.signal);
  }

  /** With another signal, or with none, for what must still be done after a cancellation. */
  until(signal?: AbortSignal): Git {
    return new Git(this.cwd, this.env, signal);
  }

  with(config: Config): Git {
    return new Git(this.cwd, withConfig(this.env, config), this.signal);
  }

  attempt(args: string[], timeoutMs: number = TIMEOUT_MS): Promise<RunResult> {
    return run("git", args, { cwd: this.cwd, env: this.env, signal: this.signal, timeoutMs });
  }

  /** Its output. Throws a GitError if it fails. */
  async run(...args: string[]): Promise<string> {
    const result = await this.attempt(args);
    if (!result.ok) throw new GitError(args[0] ?? "", result);
    return result.stdout.replace(/\n$/, "");
  }

  /** Its output, or undefined if it fails. */
  async ask(...args: string[]): Promise<string | undefined> {
    const { ok, stdout } = await this.attempt(args);
    return ok ? stdout.replace(/\n$/, "") : undefined;
  }

  /** Its lines of output, or with `-z` its entries. */
  async list(...args: string[]): Promise<string[]> {
    return (await this.run(...args)).split(args.includes("-z") ? "\0" : "\n").filter(Boolean);
  }

  async isAncestor(older: string, newer: string): Promise<boolean> {
    return (await this.attempt(["merge-base", "--is-ancestor", older, newer])).ok;
  }

  /** Makes a commit that is for local use only, and moves no ref. */
  commitAside(tree: string, parents: string[], message: string): Promise<string> {
    const flags = parents.flatMap((parent) => ["-p", parent]);
    return this.with(OWN_IDENTITY).run("commit-tree", "--no-gpg-sign", ...flags, "-m", message, tree);
  }

  /** Edited, staged and untracked paths, whatever the user's settings hide. */
  async changes(untracked: "no" | "normal" | "all" = "normal"): Promise<string[]> {
    const ignored = untracked === "no" ? "untracked" : "none";
    const flags = ["--no-renames", `--ignore-submodules=${ignored}`, `--untracked-files=${untracked}`];
    const entries = await this.list("status", "--porcelain", "-z", ...flags);
    return entries.map((entry) => entry.slice(3));
  }
}
