import type { Env } from "../../paths.ts";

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
  /** A likely merge that cannot be checked, and why. */
  | { kind: "unseen"; reason: string };

export type Placed = Attempt & { place: Place };

export function unseen(reason: string): Attempt {
  return { kind: "unseen", reason };
}
