import { combine, finish } from "./actions.ts";
import { isFinished, isPassing } from "./commit.ts";
import { type Pull, QUEUE_BOT } from "./pull.ts";
import type { MergeMethod, Repo } from "./repo.ts";
import { requiredChecks } from "./rules.ts";

export function queueMethod(pull: Pull): MergeMethod {
  return pull.rules.map((rules) => rules.mergeQueue).find((method) => typeof method === "string") ?? "MERGE";
}

/** Builds the merge group on `onto`, unless it stands there already. False on a conflict. */
function build(pull: Pull, onto: string): boolean {
  const { repo } = pull;
  if (pull.group?.parents[0] === onto) return true;
  for (const check of pull.group?.checks ?? []) if (!isFinished(check.state)) check.state = "CANCELLED";
  pull.group = undefined;
  if (repo.compare(onto, pull.headOid).conflicts) return false;
  // A rebase of several commits would not have `onto` as its parent.
  const method = queueMethod(pull) === "MERGE" ? "MERGE" : "SQUASH";
  pull.group = repo.commit(combine(repo, onto, pull.headOid, method, `${pull.title} (#${pull.number})`));
  repo.github.runner.start(pull.group, "merge_group");
  return true;
}

/** With no required check, every reported one counts. A group that nothing reports on waits. */
function judge(pull: Pull): "passed" | "failed" | "waiting" {
  const results = pull.group?.results() ?? [];
  const required = requiredChecks(pull.rules).map(({ context }) => context);
  const rows = results.filter(({ name }) => required.length === 0 || required.includes(name));
  if (rows.some(({ state }) => isFinished(state) && !isPassing(state))) return "failed";
  const isComplete = rows.length > 0 && required.every((name) => rows.some((row) => row.name === name));
  return isComplete && rows.every(({ state }) => isPassing(state)) ? "passed" : "waiting";
}

/** Each entry is tested on top of those ahead of it, and is landed or dropped once it is first. */
export function settleQueue(repo: Repo): void {
  const lastGroup = new Map<string, string>();
  for (const pull of [...repo.queue]) {
    const ahead = lastGroup.get(pull.base);
    if (!build(pull, ahead ?? pull.baseOid)) {
      pull.eject("merge_conflict");
      continue;
    }
    const group = pull.group?.oid as string;
    const result = judge(pull);
    if (ahead || result === "waiting") {
      const waiting = pull.group?.results().length ? "AWAITING_CHECKS" : pull.queued;
      pull.queued = { passed: "MERGEABLE", failed: "UNMERGEABLE", waiting }[result];
      lastGroup.set(pull.base, group);
    } else if (result === "failed") {
      pull.eject("failed_checks");
    } else {
      const method = queueMethod(pull);
      repo.github.actions.push({ type: "merge", by: QUEUE_BOT, via: "queue", method, pull, head: pull.headOid });
      pull.eject("merged");
      finish(pull, group, QUEUE_BOT);
    }
  }
}
