import { allChecks } from "../../core/checks/causes.ts";
import { CheckCache, diagnose } from "../../core/checks/diagnose.ts";
import { Digester } from "../../core/checks/digest.ts";
import { checkEvidence } from "../../core/checks/evidence.ts";
import { cleanLine } from "../../core/checks/logs.ts";
import { GitHub as Client } from "../../core/github/client.ts";
import { parsePrUrl } from "../../core/pr.ts";
import { readStatus } from "../../core/status/read.ts";
import { actionsLog, GitHub, type Pull } from "../support/index.ts";

/** A repository on the socketless simulator that requires the checks in `required`. */
export function setUp(...required: string[]) {
  const github = new GitHub();
  const client = new Client({ env: { GH_TOKEN: github.token() }, fetch: github.fetch });
  const repo = github.repo("acme/app", { rules: required.length ? [{ checks: required }] : [] });
  const cache = new CheckCache();
  const pull = repo.open();
  async function factsOf(of: Pull) {
    const { facts } = await readStatus(client, parsePrUrl(of.url));
    if (!facts) throw new Error("unreadable");
    return facts;
  }
  async function diagnosis(of = pull) {
    const facts = await factsOf(of);
    const failing = allChecks(facts).filter(({ counts, state }) => counts && state === "failing");
    return diagnose(client, facts, failing, cache);
  }
  const causes = async () => (await diagnosis()).failures.map(({ check, cause }) => `${check.name}: ${cause}`);
  const evidence = async (of = pull) => checkEvidence(client, await factsOf(of));
  return { github, client, repo, pull, cache, factsOf, diagnosis, causes, evidence };
}

export function digest(log: string) {
  const digester = new Digester();
  for (const [index, line] of log.split("\n").entries()) digester.add(cleanLine(line), index + 1);
  return digester.finish();
}

export const noise = (count: number, text = "step") =>
  Array.from({ length: count }, (_, i) => `${text} ${i}`).join("\n");

export const printing = (output: string, command = "npm test") => ({ log: actionsLog(command, output) });

export const annotated = (message: string) => ({ annotations: [{ path: ".github", line: 1, message }] });
