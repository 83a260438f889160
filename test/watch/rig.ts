import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import type { Poller } from "../../core/poll/poller.ts";
import { parsePrUrl } from "../../core/pr.ts";
import { unreadable } from "../../core/readiness/classify.ts";
import type { Outcome, Repairer, RepairJob } from "../../core/repair/repairer.ts";
import { readMany } from "../../core/status/read.ts";
import { grantOf } from "../../core/watch/controls.ts";
import type { Phase } from "../../core/watch/phase.ts";
import { Options } from "../../core/watch/record.ts";
import { rerunFailed } from "../../core/watch/rerun.ts";
import { readEvents } from "../../core/watch/store.ts";
import type { Watch } from "../../core/watch/watch.ts";
import { Watches } from "../../core/watch/watches.ts";
import { wire } from "../status/wire.ts";
import { actionsLog, type Pull, type Rules } from "../support/index.ts";

export const MINUTE = 60_000;
type Agent = (pull: Pull, job: RepairJob, signal: AbortSignal) => Partial<Outcome> | Promise<Partial<Outcome>>;

/** An agent whose turn pushes one commit. */
export const pushes = (pull: Pull, more: Partial<Outcome> = {}) => ({
  pushed: [{ oid: pull.push().oid, subject: "Fix" }],
  ...more,
});

export const fail = (pull: Pull, error = "Error: expected 1, got 2", name = "test") =>
  pull.check(name, "FAILURE", { log: actionsLog("npm test", error) });

/** Presses Allow on what the watch shows now. */
export const allow = (watch: Watch) => watch.allow(watch.known?.facts?.head.oid ?? "", grantOf(watch.phase) ?? "");

class Unpolled extends Watches {
  override pollerFor() {
    return { add: () => ({ refresh() {}, remove() {} }) } as unknown as Poller;
  }
}

/**
 * The real watches, loop and store on the simulator. The clock moves and PRs are read only when a test says so, and
 * `agent` stands in for the model's turn.
 */
export function rig({
  rules = [{ checks: ["test"], strict: true }] as Rules[],
  settings = {},
  isForeground = false,
} = {}) {
  vi.useFakeTimers({ toFake: ["Date"] });
  const { github, client, pull } = wire(rules);
  const agentDir = mkdtempSync(join(tmpdir(), "agent-"));
  writeFileSync(join(agentDir, "settings.json"), JSON.stringify({ "pi-merge-ready": settings }));
  onTestFinished(() => {
    vi.useRealTimers();
    rmSync(agentDir, { recursive: true, force: true });
  });
  const opened = new Map<Pull, Watch>();
  const wanted = new Map<Pull, Partial<Options>>();
  const pullOf = (watch: Watch) => [...opened].find(([, other]) => other.id === watch.id)?.[0] as Pull;

  const repairerFor = (watch: Watch): Repairer => ({
    provider: () => "scripted",
    async restack({ facts }) {
      self.restacks.push(facts);
      return self.restack(pullOf(watch));
    },
    async prepare(job) {
      await self.setUp();
      const instruction = job.instruction();
      const run = async (signal: AbortSignal) => {
        self.turns.push({ ...job, pull: pullOf(watch), asked: instruction });
        const nothing = { pushed: [], raced: false, unpushed: 0, dirty: false, files: [], flagged: [], diff: "" };
        const did = await self.agent(pullOf(watch), job, signal);
        return { end: "finished" as const, ...nothing, tokens: 100, cost: 0.25, ...did };
      };
      return { run, steer: (text) => self.hears(text) };
    },
  });
  const newWatches = (foreground = isForeground) => {
    const onNews = (_: Watch, phase: Phase) => void self.told.push(phase);
    const host = { agentDir, github: client, isForeground: foreground, holder: "a test", repairerFor, onNews };
    return new Unpolled({ ...host, onChange() {} });
  };

  const self = {
    ...{ github, client, pull, agentDir, newWatches },
    watches: undefined as unknown as Watches,
    agent: ((of) => pushes(of)) as Agent,
    restack: (_of: Pull): { parent: number; head?: string; conflicts: string[] } | undefined => undefined,
    setUp: (): unknown => undefined,
    turns: [] as (RepairJob & { pull: Pull; asked?: string })[],
    restacks: [] as RepairJob["facts"][],
    steered: [] as string[],
    hears: async (text: string): Promise<boolean> => self.steered.push(text) > 0,
    told: [] as Phase[],
    /** It is added at the next read. */
    watch(of = pull, options: Partial<Options> = {}) {
      wanted.set(of, options);
    },
    of: (of = pull) => opened.get(of) as Watch,
    /** Lets time pass, reads every watched PR, and gives the phase of the first once all have acted. */
    async read(afterMs = 1000) {
      vi.setSystemTime(Date.now() + afterMs);
      if (!opened.size && !wanted.size) self.watch();
      for (const [of, options] of wanted) {
        const [watch] = (await self.watches.open([parsePrUrl(of.url)], true)) as Watch[];
        opened.set(of, watch);
        if (isForeground) watch.startInForeground({ options: Options.parse(options) }, { byPerson: true });
        else await watch.add({ by: "person", options });
      }
      wanted.clear();
      const all = [...opened.values()];
      const refs = all.map(({ record }) => record.ref);
      const readings = await readMany(client, refs, []).catch((fault) =>
        refs.map((ref) => unreadable(ref, fault, Date.now())),
      );
      await Promise.all(all.map((watch, index) => watch.feed(readings[index])));
      const phase = all[0].phase as Phase;
      await Promise.all(all.map((watch) => watch.inOrder(() => {})));
      return phase;
    },
    /** Reads once a minute, and gives the last phase. */
    async pass(minutes: number) {
      for (let minute = 1; minute < minutes; minute++) await self.read(MINUTE);
      return self.read(MINUTE);
    },
    /** As when the supervisor starts again: only what is on disk remains. */
    async restart() {
      await self.watches.close();
      self.watches = newWatches();
      for (const [of, { id }] of opened) {
        opened.set(of, self.watches.all.find((watch) => watch.id === id) as Watch);
        self.of(of).resume();
      }
    },
    /** What the agent's tool does. */
    async rerun(of: Pull, { facts, failing = [] }: RepairJob) {
      await rerunFailed(client, self.of(of).store.paths, { facts, failing, most: 1 });
      return {};
    },
    events: (of = pull) => readEvents(self.of(of).store.paths).entries,
    /** The kinds of change that GitHub was asked for, in order. */
    changes: () => github.actions.map(({ type }) => type).filter((type) => type !== "push"),
  };
  self.watches = newWatches();
  return self;
}

export const CODEX = "chatgpt-codex-connector[bot]";
const FINDING = "![P1 Badge](https://img.shields.io/badge/P1-orange) **The refund is sent twice**";
const removals = new WeakMap<Pull, () => void>();
type Change = (pull: Pull) => unknown;

/** What puts each hold on a PR, and what takes it off. */
export const HOLDS: Record<string, [on: Change, off: Change]> = {
  label: [(p) => p.label("do-not-merge"), (p) => p.unlabel("do-not-merge")],
  title: [(p) => p.retitle("[WIP] Pay"), (p) => p.retitle("Pay")],
  reaction: [(p) => removals.set(p, p.react("EYES", CODEX)), (p) => removals.get(p)?.()],
  request: [(p) => p.requestReview({ login: "teammate" }), (p) => p.reviewRequests.pop()],
  finding: [(p) => p.review("COMMENTED", CODEX, FINDING), (p) => p.reviews.pop()],
  check: [(p) => p.check("cov", "FAILURE", { app: 7 }), (p) => p.check("cov", "SUCCESS", { app: 7 })],
  thread: [(p) => p.thread("**Major** a bug"), (p) => p.threads.pop()],
  stack: [(p) => p.retarget(p.repo.open({ files: { "parent.txt": "new" } }).branch), (p) => p.retarget("main")],
};
