import { gateAgentDir, isByPerson } from "../core/env.ts";
import type { Gate, Passed } from "../core/gate/check.ts";
import { enforce } from "../core/gate/enforce.ts";
import type { Placed } from "../core/gate/find/attempt.ts";
import { aboutFindings } from "../core/gate/messages.ts";
import { prName } from "../core/pr.ts";
import { briefClient } from "./client.ts";

/** The deliberate gate for the shims and the hook. Throws the refusal, or gives the PRs that passed. */
export async function enforceHere(
  attempts: Placed[],
  how: Pick<Gate, "via" | "outside" | "signal">,
): Promise<Passed[]> {
  const github = briefClient(attempts[0]?.place.env ?? process.env);
  const hasThreadsTool = !how.outside && !isByPerson(process.env);
  const { refusal, passed } = await enforce(
    { github, agentDir: gateAgentDir(process.env), ...how },
    attempts,
    hasThreadsTool,
  );
  if (refusal) throw new Error(refusal);
  for (const { ref, findings } of passed) {
    if (findings.length) console.error(`Every review thread of ${prName(ref)} is resolved.${aboutFindings(findings)}`);
  }
  return passed;
}
