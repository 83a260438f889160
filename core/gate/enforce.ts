import { prName } from "../pr.ts";
import { canMerge } from "../readiness/facts.ts";
import type { Threads } from "../reviews/threads.ts";
import { readStatus } from "../status/read.ts";
import { allow, Blocked, block, type Gate, type Passed, requireResolved } from "./check.ts";
import type { Placed } from "./find/attempt.ts";
import { IN_REPAIR, unchecked } from "./messages.ts";
import { isAnyOnGitHub } from "./push.ts";
import { isGateOn } from "./suspect.ts";
import { targetsOf } from "./targets.ts";

const USE_TOOL =
  "Blocked: resolve review threads with the merge_ready_threads tool, one at a time, with a reply that names the fixing commit or the reason.";

function uncheckableMerge(reason: string, outside?: boolean): string {
  const stack = outside ? "" : " A person merges a native stack with /merge-ready merge.";
  const how = "To merge, run `gh pr merge NUMBER` as a command of its own, with the number or URL written out.";
  return `Merge blocked: its review threads cannot be checked, because ${reason}. ${how}${/stack/.test(reason) ? stack : ""}`;
}

/** Auto-merge waits only for GitHub's own rules, and would pass a thread that is opened later. */
async function requireSafeToArm(gate: Gate, { ref, head }: Threads): Promise<void> {
  const { facts, gaps } = await readStatus(gate.github, ref, { signal: gate.signal });
  if (!facts) throw block(gate, unchecked(gaps[0]?.message ?? "GitHub did not answer."), { ref, head });
  if (canMerge(facts) || facts.rules.conversations) return;
  const refusal = `Merge blocked: ${prName(ref)} cannot merge yet, and auto-merge would later merge it over any review thread opened meanwhile.
Next: wait for its checks and reviews (\`gh pr checks --watch\`), then merge it.`;
  throw block(gate, refusal, { ref, head });
}

async function enforceOne(gate: Gate, attempt: Placed): Promise<Passed[]> {
  const inRepair = Boolean(attempt.place.env.MERGE_READY_REPAIR);
  if (attempt.kind === "resolve") throw new Blocked(USE_TOOL);
  if (attempt.kind === "uncheckable" && attempt.remotes && !(await isAnyOnGitHub(gate, attempt.remotes))) return [];
  // A push or a branch update is a merge only if it carries a PR.
  if (inRepair && attempt.kind !== "push" && attempt.kind !== "branch") throw block(gate, IN_REPAIR);
  if (attempt.kind === "uncheckable") throw block(gate, uncheckableMerge(attempt.reason, gate.outside));
  const refs = await targetsOf(gate, attempt).catch((error) => {
    throw error instanceof Blocked ? error : block(gate, unchecked(error));
  });
  const passed: Passed[] = [];
  for (const ref of refs) {
    if (inRepair) throw block(gate, IN_REPAIR, { ref });
    const read = await requireResolved(gate, ref);
    const arms = ("auto" in attempt && attempt.auto) || (attempt.kind === "pr" && attempt.queues && read.hasQueue);
    if (arms) await requireSafeToArm(gate, read);
    passed.push(read);
  }
  return passed;
}

/**
 * The deliberate gate on all that one call attempts: a refusal, or the PRs that passed.
 * An agent that has the threads tool must resolve threads with it. A person, or an agent outside Pi, may use the API.
 */
export async function enforce(
  gate: Gate,
  attempts: Placed[],
  hasThreadsTool: boolean,
): Promise<{ refusal?: string; passed: Passed[] }> {
  const passed: Passed[] = [];
  try {
    for (const attempt of attempts) {
      const { env } = attempt.place;
      const mayResolve = attempt.kind === "resolve" && !hasThreadsTool && !env.MERGE_READY_REPAIR;
      if (isGateOn(gate.agentDir, env) && !mayResolve) passed.push(...(await enforceOne(gate, attempt)));
    }
  } catch (error) {
    if (error instanceof Blocked) return { refusal: error.message, passed: [] };
    throw error;
  }
  for (const read of passed) allow(gate, read);
  return { passed };
}
