import type { Env } from "../../paths.ts";
import { toolEffect } from "../suspect.ts";

/** Where a program runs. */
export interface Place {
  cwd: string;
  env: Env;
}

/** A way to name a repository in the API: gh's `--hostname`, and a path such as repos/{owner}/{repo}. */
export interface ApiRepo {
  host?: string;
  path: string;
}

/** Something that a call would do, and that the gate has a say in. `auto` arms GitHub's auto-merge. */
export type Attempt =
  /** As `gh pr merge` takes it. `queues` means that it arms auto-merge where the base has a queue. */
  | { kind: "pr"; selector?: string; repo?: string; auto?: boolean; queues?: boolean }
  | { kind: "rest"; repo: ApiRepo; number: number }
  | { kind: "node"; host?: string; id: string; auto: boolean }
  /** Moves the branch `base` to include `head`. A node is a repository, or the branch itself. */
  | { kind: "branch"; repo: ApiRepo | { host?: string; node: string }; base?: string; head: string }
  | { kind: "push"; globals: string[]; args: string[] }
  | { kind: "resolve" }
  /** A likely merge that cannot be checked, and why. With `remotes`, it is one only if one of those is on GitHub. */
  | { kind: "uncheckable"; reason: string; remotes?: string[] };

export type Placed = Attempt & { place: Place };

export function uncheckable(reason: string, remotes?: string[]): Attempt {
  return { kind: "uncheckable", reason, remotes };
}

function attemptsOf(toolName: string, input: Record<string, unknown>): Attempt[] {
  const effect = toolEffect(toolName, input);
  if (!effect || effect === "resolve") return effect ? [{ kind: "resolve" }] : [];
  const inner = input.args ?? input.arguments ?? input;
  const entries = Object.entries(typeof inner === "string" ? JSON.parse(inner) : inner);
  const find = (names: RegExp) => {
    const value = entries.find(([key]) => names.test(key.replace(/[_-]/g, "").toLowerCase()))?.[1];
    return typeof value === "string" || typeof value === "number" ? String(value) : undefined;
  };
  const selector = find(/^(pull|pullrequest|pr)?url$/) ?? find(/^((pull|pullrequest|pr)?number|pr|pullrequest)$/);
  if (!selector) return [uncheckable("the tool call does not name its pull request")];
  const [owner, name] = [find(/^(repo)?owner$/), find(/^repo(sitory)?(name|fullname)?$/)];
  const repo = owner && name && !name.includes("/") ? `${owner}/${name}` : name;
  return [{ kind: "pr", selector, repo, auto: effect === "auto" }];
}

/** What an MCP tool call attempts. Servers name their parameters in several ways. */
export function toolAttempts(toolName: string, input: Record<string, unknown>, place: Place): Placed[] {
  return attemptsOf(toolName, input).map((attempt) => ({ ...attempt, place }));
}
