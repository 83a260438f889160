// The user may edit files while a repair runs in their checkout. What changes while none of the agent's tools runs is theirs.
import { appendFileSync, cpSync, rmSync } from "node:fs";
import { oneLine, shortOid } from "../text.ts";
import { Git } from "./git.ts";

interface Places {
  /** Its commits are the files as they were before and after each of the agent's tool calls. */
  ref: string;
  /** The push log, which tells the git shim what not to push. */
  log: string;
  report(text: string): void;
}

/** Keeps a copy of every state of the files, so that no command of the agent's can lose the user's edits. */
export class EditKeeper {
  readonly #git: Git;
  readonly #places: Places;
  /** The tree of the last copy, and the commit that holds it. */
  #last?: { tree: string; commit: string };
  #beforeTools?: Promise<void>;

  constructor(git: Git, places: Places) {
    this.#git = git;
    this.#places = places;
  }

  /** For each tool call. The calls of one reply share the first one's look. */
  beforeTool(): Promise<void> {
    this.#beforeTools ??= this.#noteUsersEdits();
    return this.#beforeTools;
  }

  /** Before each request to the model, when the tools of its last reply have all ended. */
  async beforeRequest(): Promise<void> {
    // A request that is sent again follows no tool, and what changed meanwhile is still the user's.
    if (!this.#beforeTools) return;
    this.#beforeTools = undefined;
    await this.#copy();
  }

  async #noteUsersEdits(): Promise<void> {
    const { log, report } = this.#places;
    const before = this.#last?.tree ?? "HEAD";
    const { tree, commit } = await this.#copy();
    const paths = await this.#git.list("-c", "core.quotePath=false", "diff-tree", "-r", "--name-only", before, tree);
    if (!paths.length) return;
    appendFileSync(log, paths.map((path) => `edited ${path}\n`).join(""));
    report(
      `You edited ${oneLine(paths.join(", "))} during the repair. That is not pushed, and commit ${shortOid(commit)} has a copy.`,
    );
  }

  /** Works on a copy of the index, and leaves the user's own as it is. */
  async #copy(): Promise<{ tree: string; commit: string }> {
    const [git, { ref, log }] = [this.#git, this.#places];
    const index = `${log}.index`;
    const [own, earlier] = await Promise.all([
      git.run("rev-parse", "--path-format=absolute", "--git-path", "index"),
      this.#last?.commit ?? git.ask("rev-parse", "--verify", "--quiet", ref),
    ]);
    // git goes by the index's own time to tell which files may have changed unseen.
    cpSync(own, index, { preserveTimestamps: true });
    try {
      const aside = new Git(git.cwd, { ...git.env, GIT_INDEX_FILE: index }, git.signal);
      // It fails for a file that it cannot read, having added the others.
      await aside.ask("add", "--all", "--ignore-errors");
      const tree = await aside.run("write-tree");
      if (this.#last?.tree === tree) return this.#last;
      const commit = await git.commitAside(tree, earlier ? [earlier] : [], "The files during a repair");
      await git.run("update-ref", ref, commit);
      this.#last = { tree, commit };
      return this.#last;
    } finally {
      rmSync(index, { force: true });
    }
  }
}
