// The user may edit files while a repair runs in their checkout. What changes while none of the agent's tools runs is theirs.
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { run } from "../exec.ts";
import { shimsDir } from "../paths.ts";
import { oneLine, shortOid } from "../text.ts";
import { type Git, GitError } from "./git.ts";

const COPY_MS = 5 * 60_000;

interface Places {
  /** Its commits are the files as they were before and after the tools of each reply. The git shim adds more. */
  ref: string;
  /** The push log, which tells the git shim what not to push. */
  log: string;
  report(text: string): void;
}

/** Keeps copies of the files, so that the user can get back what the agent undoes. */
export class EditKeeper {
  readonly #git: Git;
  readonly #places: Places;
  /** The commit of the last copy that was made here. */
  #last = "HEAD";
  #beforeTools?: Promise<void>;
  #afterTools?: Promise<unknown>;

  constructor(git: Git, places: Places) {
    this.#git = git;
    this.#places = places;
  }

  /** For each tool call. The calls of one reply share the first one's look. */
  beforeTool(): Promise<void> {
    this.#beforeTools ??= this.#noteUsersEdits();
    return this.#beforeTools;
  }

  /** When the tools of a reply have all ended. A second call waits for the first one's copy. */
  async afterTools(): Promise<void> {
    // If no tool has run since the last copy, what changed meanwhile is still the user's.
    if (this.#beforeTools) this.#afterTools = this.#copy();
    this.#beforeTools = undefined;
    await this.#afterTools;
  }

  async #noteUsersEdits(): Promise<void> {
    const { log, report } = this.#places;
    const [before, commit] = [this.#last, await this.#copy()];
    const paths = await this.#git.list("-c", "core.quotePath=false", "diff-tree", "-r", "--name-only", before, commit);
    if (!paths.length) return;
    appendFileSync(log, paths.map((path) => `edited ${path}\n`).join(""));
    report(
      `You edited ${oneLine(paths.join(", "))} during the repair. That is not pushed, and commit ${shortOid(commit)} has a copy.`,
    );
  }

  async #copy(): Promise<string> {
    const { cwd, env, signal } = this.#git;
    const script = join(shimsDir, "copy-files.sh");
    const result = await run("/bin/sh", [script, "git", cwd, this.#places.ref], { env, signal, timeoutMs: COPY_MS });
    if (!result.ok) throw new GitError("add", result);
    this.#last = result.stdout.trim();
    return this.#last;
  }
}
