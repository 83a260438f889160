import { accessSync, constants, existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, isAbsolute, join, relative, sep } from "node:path";
import { withoutShims } from "./exec.ts";
import type { Env } from "./paths.ts";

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

/** The gate marks the shells of an agent, so a process that inherits the mark was started by one. */
export function isByPerson(env: Env): boolean {
  return [undefined, String(process.pid)].includes(env.MERGE_READY_PI);
}
