import type { Gate } from "../core/gate/check.ts";
import { enforce } from "../core/gate/enforce.ts";
import type { Placed } from "../core/gate/find/attempt.ts";
import { GitHub } from "../core/github/client.ts";
import { agentDirOf } from "../core/paths.ts";
import type { Threads } from "../core/reviews/threads.ts";

/** The deliberate gate for the shims and the hook. Throws the refusal, or gives the PRs that passed. */
export async function enforceHere(
  attempts: Placed[],
  how: Pick<Gate, "via" | "outside" | "signal">,
): Promise<Threads[]> {
  const env = attempts[0]?.place.env ?? process.env;
  // The command may have its own HOME. Settings and the audit log are still those of the Pi that runs it.
  const agentDir = process.env.MERGE_READY_AGENT_DIR ?? agentDirOf(process.env);
  const byAgent = !how.outside && Boolean(process.env.MERGE_READY_PI);
  const { refusal, passed } = await enforce({ github: new GitHub({ env }), agentDir, ...how }, attempts, byAgent);
  if (refusal) throw new Error(refusal);
  return passed;
}
