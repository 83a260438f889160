// The only file of the night that touches the product. It joins the watches as the supervisor does.
import { checkEvidence } from "../../core/checks/evidence.ts";
import { GitHub } from "../../core/github/client.ts";
import { parsePrUrl } from "../../core/pr.ts";
import { judgeChecks } from "../../core/readiness/checks.ts";
import type { Facts } from "../../core/readiness/facts.ts";
import type { Repairer } from "../../core/repair/repairer.ts";
import { readStatus } from "../../core/status/read.ts";
import { rerunFailed } from "../../core/watch/rerun.ts";
import type { Watch } from "../../core/watch/watch.ts";
import { Watches } from "../../core/watch/watches.ts";
import { noticeOf } from "../../server/notify.ts";
import type { Row } from "../../server/view.ts";
import type { Pull } from "../../test/support/index.ts";
import type { Agent } from "./agent.ts";
import { sleep } from "./clock.ts";
import type { Setting } from "./play.ts";

const CLONE_MS = 10_000;
const NOTHING = { pushed: [], files: [], flagged: [], raced: false, unpushed: 0, dirty: false, diff: "" };
const FREE = { tokens: 0, cost: 0 };
const MOVED = { refused: "The PR's branch has just moved.", isTemporary: true };

/** What the agent's `merge_ready_checks` tool does when it is asked for a re-run. */
async function rerun({ github, record, store }: Watch): Promise<unknown> {
  const facts = (await readStatus(github, record.ref)).facts as Facts;
  const failing = judgeChecks(facts).checks.filter(({ state, counts }) => state === "failing" && counts);
  return rerunFailed(github, store.paths, { facts, failing, most: 1 });
}

function repairerFor(watch: Watch, pull: Pull, agent: Agent): Repairer {
  return {
    provider: () => "scripted",
    async restack({ facts }, signal) {
      await sleep(CLONE_MS, undefined, { signal });
      if (pull.headOid !== facts.head.oid) return MOVED;
      const parent = agent.squashedParent(pull);
      return parent && { parent: parent.number, ...agent.restack(pull, parent) };
    },
    async prepare({ blocker, facts, failing }, signal) {
      await sleep(CLONE_MS, undefined, { signal });
      if (pull.headOid !== facts.head.oid) return MOVED;
      const evidence = blocker === "ci_failing" ? await checkEvidence(watch.github, facts, signal, failing) : undefined;
      return {
        steer: async () => false,
        async run(cancel) {
          try {
            const answer = await agent.turn(pull, { evidence, rerun: () => rerun(watch) }, cancel);
            if (answer.error) return { ...NOTHING, ...FREE, end: "provider_limit", error: answer.error };
            return { ...NOTHING, ...answer, end: "finished", tokens: 20_000, cost: 0.25 };
          } catch (error) {
            if (!cancel.aborted) throw error;
            return { ...NOTHING, ...FREE, end: "aborted" };
          }
        },
      };
    },
  };
}

export async function drive({
  github,
  agent,
  agentDir,
  pulls,
  merge,
  notify,
}: Setting): Promise<() => Promise<unknown>> {
  const pullOf = ({ record }: Watch) => pulls.find(({ id }) => id === record.prId) as Pull;
  const watches = new Watches({
    agentDir,
    github: new GitHub({ env: { GH_TOKEN: github.token() }, fetch: github.fetch }),
    isForeground: false,
    holder: "the benchmark",
    repairerFor: (watch) => repairerFor(watch, pullOf(watch), agent),
    onChange() {},
    onNews(watch, phase) {
      const notice = noticeOf(phase, {} as Row);
      if (notice) notify(notice.event, pullOf(watch));
    },
  });
  for (const watch of await watches.open(
    pulls.map(({ url }) => parsePrUrl(url)),
    false,
  )) {
    if (watch instanceof Error) throw watch;
    await watches.control(watch, () => watch.add({ by: "person", options: { merge } }));
  }
  return () => watches.close();
}
