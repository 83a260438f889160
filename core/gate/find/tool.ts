import { toolEffect } from "../suspect.ts";
import { type Attempt, type Place, type Placed, unseen } from "./attempt.ts";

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
  if (!selector) return [unseen("the tool call does not name its pull request")];
  const [owner, name] = [find(/^(repo)?owner$/), find(/^repo(sitory)?(name|fullname)?$/)];
  const repo = owner && name && !name.includes("/") ? `${owner}/${name}` : name;
  return [{ kind: "pr", selector, repo, auto: effect === "auto" }];
}

/** What an MCP tool call attempts. Servers name their parameters in several ways. */
export function toolAttempts(toolName: string, input: Record<string, unknown>, place: Place): Placed[] {
  return attemptsOf(toolName, input).map((attempt) => ({ ...attempt, place }));
}
