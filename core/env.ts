import { accessSync, constants, existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, isAbsolute, join, relative, sep } from "node:path";
import { withoutShims } from "./exec.ts";
import { agentDirOf, type Env } from "./paths.ts";

/*
 * Every variable that this package sets or reads, less its prefix MERGE_READY_. None is for a user to set.
 *
 * For whatever Pi starts:
 *   PI            The id of the Pi whose agent ran the command. See `isByPerson`.
 *   NODE          The Node that the shims run the CLI with.
 *   AGENT_DIR     That Pi's agent folder, since a command may have its own HOME.
 * During a repair:
 *   REPAIR        The PR's URL. It makes the gate refuse every merge, and keeps the tools to that PR.
 *   CHECKOUT      The user's checkout, for `setupCommand`.
 *   TURN          Marks the turn's processes, so that bin/reap.sh finds them.
 *   PUSH_*        Where and what the git shim may push. core/git/pushes.ts sets them for bin/shims/git/git.
 *   SHELL_VALUE_* Carry secret values to the shell of a turn in the user's own Pi. See extension/guard.ts.
 * For a repair's child Pi:
 *   CHILD         Says that it is one.
 *   KEY_FOR       The provider whose key waits on a pipe.
 *   SHELL_PREFIX  The project's `shellCommandPrefix`.
 *   SHELL_PATH    The project's `shellPath`.
 */

/** What Pi, a repair, Claude Code, Codex, Cursor and Gemini CLI set for the commands that their agents run. */
export const AGENT_MARKS = [
  "MERGE_READY_PI",
  "MERGE_READY_CHILD",
  "CLAUDECODE",
  "CODEX_THREAD_ID",
  "CODEX_SANDBOX",
  "CURSOR_AGENT",
  "GEMINI_CLI",
];

// What belongs to one shell, project or turn: a virtualenv, npm's script variables, and git's pointers to a repository.
const LOCAL =
  /^(VIRTUAL_ENV(_PROMPT)?|_OLD_VIRTUAL_\w+|(POETRY|PIPENV)_ACTIVE|DIRENV_\w+|INIT_CWD|(OLD)?PWD|BUN_BE_BUN|npm_(package_\w+|lifecycle_\w+|command|config_local_prefix)|MERGE_READY_(REPAIR|CHILD|TURN|KEY_FOR|SHELL_\w+|PUSH_\w+)|GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|PREFIX))$/;
const SEARCH_PATHS = ["PATH", "PYTHONPATH", "NODE_PATH", "BUNDLE_GEMFILE", "UV_PROJECT_ENVIRONMENT"];

function isInside(folder: string, path: string): boolean {
  return relative(folder, path).split(sep)[0] !== "..";
}

/** The checkout that holds `cwd`. A home folder is no project, even if it is a repository. */
function projectOf(cwd: string, home: string): string | undefined {
  for (let folder = cwd; !isInside(folder, home); folder = dirname(folder)) {
    if (existsSync(join(folder, ".git"))) return folder;
  }
  return undefined;
}

/** `env` without what leads back into the project at `cwd`, whose code a worktree's tests would otherwise import. */
export function portableEnv(env: Env, cwd: string): Record<string, string> {
  const own = [projectOf(cwd, env.HOME ?? homedir()), env.VIRTUAL_ENV].filter((folder) => folder !== undefined);
  const leadsBack = (entry: string) => isAbsolute(entry) && own.some((folder) => folder && isInside(folder, entry));
  const kept: Record<string, string> = {};
  for (const [name, value] of Object.entries(withoutShims(env))) {
    if (value === undefined || LOCAL.test(name)) continue;
    if (!SEARCH_PATHS.includes(name)) kept[name] = value;
    else {
      const entries = value.split(delimiter).filter((entry) => !leadsBack(entry));
      if (entries.length) kept[name] = entries.join(delimiter);
    }
  }
  return kept;
}

export function findProgram(name: string, env: Env): string | undefined {
  const candidates = (env.PATH ?? "").split(delimiter).map((folder) => join(folder, name));
  return candidates.find((path) => {
    try {
      accessSync(path, constants.X_OK);
      return isAbsolute(path);
    } catch {
      return false;
    }
  });
}

/**
 * Whether a person started this process, and not an agent. Only a person may set a watch's options, allow a head, give
 * an instruction or see the page's token. Pi's mark does not count in the Pi that set it, where a person types.
 */
export function isByPerson(env: Env): boolean {
  return AGENT_MARKS.every((name) => !env[name] || (name === "MERGE_READY_PI" && env[name] === String(process.pid)));
}

/** The agent folder whose settings and audit log the shims use. */
export function gateAgentDir(env: Env): string {
  return env.MERGE_READY_AGENT_DIR ?? agentDirOf(env);
}
