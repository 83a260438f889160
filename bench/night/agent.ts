// Stands in for the model's turn, and for the git commands around it.
import type { GitHub, Pull } from "../../test/support/index.ts";
import { sleep } from "./clock.ts";
import { BUG, MINUTE, QUEUE_BUG } from "./project.ts";

const TURN_MS = 3 * MINUTE;
const OVERLOADED = '529 {"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}';

export interface Task {
  /** What the product's prompt would say of the failing checks. Absent for a conflict. */
  evidence?: string;
  /** The agent's tool for a re-run. */
  rerun(): Promise<unknown>;
}

export interface Answer {
  words: string;
  /** What the provider said, if it failed the turn before anything was done. */
  error?: string;
  pushed: { oid: string; subject: string }[];
  files: string[];
}

export class Agent {
  /** Those that the model answered. A turn that the provider turns away costs nothing. */
  readonly turns: { pull: Pull; at: number; words: string }[] = [];
  isDown = false;
  readonly #github: GitHub;

  constructor(github: GitHub) {
    this.#github = github;
  }

  async turn(pull: Pull, task: Task, signal: AbortSignal): Promise<Answer> {
    if (this.isDown) {
      await sleep(15_000, undefined, { signal });
      return { words: "", error: OVERLOADED, pushed: [], files: [] };
    }
    const turn = { pull, at: Date.now(), words: "It was cut off." };
    this.turns.push(turn);
    await sleep(TURN_MS, undefined, { signal });
    const answer = task.evidence === undefined ? this.#resolve(pull) : await this.#fix(pull, task.evidence, task);
    turn.words = answer.words;
    return answer;
  }

  /** The merged PR whose commits this branch still carries, although the base has only their squash. */
  squashedParent(pull: Pull): Pull | undefined {
    const { memory } = this.#github;
    return pull.repo.pulls.findLast((other) => {
      const squash = other.ended?.mergeOid;
      if (!squash || memory.contains(pull.headOid, squash) || !memory.contains(pull.baseOid, squash)) return false;
      return !memory.contains(pull.baseOid, memory.mergeBase(other.headOid, pull.headOid));
    });
  }

  /** The merges that the product's restack makes with git. Gives the files that still conflict, or else pushes. */
  restack(pull: Pull, parent: Pull): { head?: string; conflicts: string[] } {
    const { memory } = this.#github;
    const squash = pull.repo.commit(parent.ended?.mergeOid as string);
    let head = pull.headOid;
    for (const other of [parent.headOid, squash.parents[0] as string, squash.oid, pull.baseOid]) {
      if (memory.contains(head, other)) continue;
      const { files, conflicts } =
        other === squash.oid ? { files: memory.files(head), conflicts: [] } : memory.merge(head, other);
      if (conflicts.length) return { conflicts };
      head = memory.commitTree(memory.writeTree(files), [head, other], "Restack");
    }
    pull.repo.move(pull.branch, head, "me");
    return { head, conflicts: [] };
  }

  /** It knows only what the evidence shows, and leaves alone code that the PR did not touch. */
  async #fix(pull: Pull, evidence: string, { rerun }: Task): Promise<Answer> {
    const nothing = (words: string) => ({ words, pushed: [], files: [] });
    const named = [...evidence.matchAll(/FAIL +(\S+)\.test\.ts > gives the total/g)].map(([, name]) => `${name}.ts`);
    const files = pull.changes.map(({ path }) => path).filter((path) => named.includes(path));
    if (files.length) {
      const fixed = files.map((path) => [path, pull.read(path)?.replace(BUG, "").replace(QUEUE_BUG, "")]);
      const { oid, message } = pull.push(Object.fromEntries(fixed), { message: "Fix the total", by: "me" });
      return { words: `Fixed ${files.join(", ")}.`, pushed: [{ oid, subject: message }], files };
    }
    if (named.length) return nothing(`${named[0]} fails, and this PR does not touch it.`);
    if (!evidence.includes("ETIMEDOUT")) return nothing("The log names no cause.");
    return rerun().then(
      () => nothing("A network fault. I asked for a re-run."),
      (error) => nothing(`A network fault, but the re-run was refused: ${error.message}`),
    );
  }

  #resolve(pull: Pull): Answer {
    const { memory } = this.#github;
    const { headOid, baseOid } = pull;
    const { files, conflicts } = memory.merge(headOid, baseOid);
    const both = conflicts.map((path) => [path, `${memory.read(headOid, path)}${memory.read(baseOid, path)}`]);
    const subject = `Merge ${pull.base}`;
    const oid = memory.commitTree(
      memory.writeTree({ ...files, ...Object.fromEntries(both) }),
      [headOid, baseOid],
      subject,
    );
    pull.repo.move(pull.branch, oid, "me");
    return { words: `Resolved ${conflicts.join(", ")}.`, pushed: [{ oid, subject }], files: conflicts };
  }
}
