import { existsSync } from "node:fs";
import { afterAll, beforeAll, beforeEach } from "vitest";
import { rememberCheckout } from "../../core/git/checkouts.ts";
import { GitHub } from "../../core/github/client.ts";
import { watchPaths } from "../../core/paths.ts";
import { parsePrUrl, prKey } from "../../core/pr.ts";
import { childRepairer } from "../../core/repair/child.ts";
import { extensionEntry, type Launcher } from "../../core/repair/launcher.ts";
import type { RepairJob } from "../../core/repair/repairer.ts";
import { Settings } from "../../core/settings.ts";
import { readStatus } from "../../core/status/read.ts";
import { reader } from "../git/rig.ts";
import { PI_LINE, PROVIDER, type Pull, piCommand, startWorld, type World } from "../support/index.ts";
import type { MachineOptions } from "../support/machine.ts";

export const MODEL = { provider: PROVIDER, id: "small", thinking: "low" };
// The header leaves the retrying to Pi, where old Pi's HTTP client would do it first.
export const OUTAGE = { status: 503, headers: { "x-should-retry": "false" } };
const never = new AbortController().signal;

export type JobOptions = Partial<Omit<RepairJob, "settings">> & {
  settings?: object;
  env?: Record<string, string>;
  /** The gh account that the watch keeps to. */
  account?: string;
  launcher?: Partial<Launcher>;
  signal?: AbortSignal;
};

/** One world for a file, and the child repairer in this process, with real git and real Pi below it. */
export function useRig(options: MachineOptions = {}) {
  const rig = {
    world: undefined as unknown as World,
    reports: [] as string[],
    client: () => new GitHub({ env: rig.world.machine.env, fetch: rig.world.github.fetch }),
    paths: (pull: Pull) => watchPaths(rig.world.machine.agentDir, prKey(parsePrUrl(pull.url))),
    launcher(env = {}): Launcher {
      const { agentDir, env: own } = rig.world.machine;
      const line = PI_LINE === "old" ? "old" : "new";
      return { command: piCommand(), line, agentDir, env: { ...own, ...env }, extension: extensionEntry };
    },
    async read(pull: Pull) {
      await rig.world.github.idle();
      const { facts, status } = await readStatus(reader(rig.world), parsePrUrl(pull.url));
      if (!facts) throw new Error(JSON.stringify(status));
      return { facts, status };
    },
    /** A checkout of the user's, in which Pi has been. */
    async checkout(pull: Pull, { trusted = true } = {}) {
      const path = await rig.world.clone(pull);
      rememberCheckout(rig.world.machine.agentDir, parsePrUrl(pull.url), { path, project: trusted ? path : undefined });
      return path;
    },
    async prepare(pull: Pull, { settings, env, launcher, account, signal = never, ...job }: JobOptions = {}) {
      const repairer = childRepairer({
        github: rig.client().as(pull.repo.host, account),
        agentDir: rig.world.machine.agentDir,
        paths: rig.paths(pull),
        launcher: () => ({ ...rig.launcher(env), ...launcher }),
        model: () => MODEL,
      });
      const rest = {
        settings: Settings.parse({ autoCompactRepair: false, ...settings }),
        earlier: [],
        instruction: () => undefined,
        onCost: () => true,
        progress() {},
        report: (text: string) => void rig.reports.push(text),
      };
      const blocker = pull.conflicts ? "merge_conflicts" : "ci_failing";
      return repairer.prepare({ blocker, ...(await rig.read(pull)), ...rest, ...job }, signal);
    },
    /** Prepares a turn and drops it. Gives the refusal, if there is one. */
    async refusal(pull: Pull, job?: JobOptions) {
      const drop = new AbortController();
      const turn = await rig.prepare(pull, { ...job, signal: drop.signal });
      drop.abort();
      return "refused" in turn ? turn : undefined;
    },
    async repair(pull: Pull, job: JobOptions = {}) {
      const turn = await rig.prepare(pull, job);
      const outcome = "refused" in turn ? turn : await turn.run(job.signal ?? never);
      if ("refused" in outcome) throw new Error(outcome.refused);
      await rig.world.github.idle();
      return outcome;
    },
    /** What the tools answered in the latest turn. */
    results: () => rig.world.model.requests.findLast(({ tools }) => tools.length)?.results ?? [],
  };
  beforeAll(async () => {
    rig.world = await startWorld(options);
  });
  beforeEach(() => {
    rig.world.reset();
    rig.reports.length = 0;
  });
  afterAll(() => rig.world.stop());
  return rig;
}

/** A command that hangs, having started one process that leaves its session and one that outlives its shell. */
export function hang(file: string): string {
  const detached = `const c = require("child_process").spawn("sleep", ["600"], { detached: true, stdio: "ignore" }); c.unref(); console.log(String(c.pid))`;
  const steps = [`node -e '${detached}'`, "(sleep 600 >/dev/null 2>&1 & echo $!)", "echo $$", "echo $PPID"];
  return `{ ${steps.join("; ")}; } > "${file}.new"; mv "${file}.new" "${file}"; sleep 600`;
}

export function pidsIn(rig: ReturnType<typeof useRig>, file: string): number[] | undefined {
  return existsSync(file) ? rig.world.machine.read(file).trim().split("\n").map(Number) : undefined;
}
