import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { parsePrUrl } from "../../core/pr.ts";
import { unreadable } from "../../core/readiness/classify.ts";
import type { Outcome, RepairJob } from "../../core/repair/repairer.ts";
import { readMany } from "../../core/status/read.ts";
import type { Options } from "../../core/watch/record.ts";
import { Shared } from "../../core/watch/shared.ts";
import { activate } from "../../core/watch/start.ts";
import { readEvents, Store } from "../../core/watch/store.ts";
import { type Phase, Watch } from "../../core/watch/watch.ts";
import { wire } from "../status/wire.ts";
import type { Pull, Rules } from "../support/index.ts";

export const MINUTE = 60_000;
type Agent = (pull: Pull, job: RepairJob) => Partial<Outcome> | Promise<Partial<Outcome>>;

/** An agent whose turn pushes one commit. */
export const pushes = (pull: Pull, more: Partial<Outcome> = {}) => ({
  pushed: [{ oid: pull.push().oid, subject: "Fix" }],
  ...more,
});

/** The real loop and store on the simulator, with a clock that moves only when told, and `agent` for the model's turn. */
export function rig({ rules = [{ checks: ["test"], strict: true }] as Rules[], settings = {} } = {}) {
  vi.useFakeTimers({ toFake: ["Date"] });
  const { github, client, pull } = wire(rules);
  const agentDir = mkdtempSync(join(tmpdir(), "agent-"));
  writeFileSync(join(agentDir, "settings.json"), JSON.stringify({ "pi-merge-ready": settings }));
  onTestFinished(() => {
    vi.useRealTimers();
    rmSync(agentDir, { recursive: true, force: true });
  });
  const watches = new Map<Pull, { watch: Watch; store: Store }>();
  let shared = new Shared(agentDir);

  const self = {
    ...{ github, client, pull, agentDir, watches },
    agent: pushes as Agent,
    turns: [] as (RepairJob & { pull: Pull })[],
    told: [] as Phase[],
    watch(of = pull, options: Partial<Options> = {}) {
      const store = new Store(agentDir, parsePrUrl(of.url), "a test");
      store.save({ options: { ...store.record.options, ...options } });
      activate(store, { byPerson: false, reset: true });
      const prepare = async (job: RepairJob) => ({
        steer: async () => false,
        async run() {
          self.turns.push({ ...job, pull: of });
          const nothing = { pushed: [], raced: false, unpushed: 0, dirty: false, files: [], flagged: [], diff: "" };
          return {
            end: "finished" as const,
            ...nothing,
            tokens: 100,
            cost: 0.25,
            ...(await self.agent(of, { ...job })),
          };
        },
      });
      const hooks = { refresh() {}, onPhase() {}, onTell: (phase: Phase) => self.told.push(phase) };
      const watch = new Watch({
        github: client,
        agentDir,
        store,
        shared,
        repairer: { prepare, restack: async () => undefined, provider: () => "scripted" },
        ...hooks,
      });
      watches.set(of, { watch, store });
      return { watch, store };
    },
    /** Lets time pass, reads every watched PR, and gives the phase of the first once all have acted. */
    async read(afterMs = 1000) {
      vi.setSystemTime(Date.now() + afterMs);
      if (!watches.size) self.watch();
      const refs = [...watches.keys()].map(({ url }) => parsePrUrl(url));
      const readings = await readMany(client, refs, []).catch((fault) =>
        refs.map((ref) => unreadable(ref, fault, Date.now())),
      );
      const all = [...watches.values()];
      await Promise.all(all.map(({ watch }, index) => watch.feed(readings[index])));
      return all[0].watch.phase;
    },
    /** As after a crash: only what is on disk remains. */
    async restart() {
      shared = new Shared(agentDir);
      for (const [of, { watch, store }] of [...watches]) {
        await watch.stop();
        store.close();
        self.watch(of);
      }
    },
    store: (of = pull) => (watches.get(of) ?? self.watch(of)).store,
    events: (of = pull) => readEvents(self.store(of).paths).entries,
  };
  return self;
}
