import { delimiter, join } from "node:path";
import { afterAll, beforeAll, beforeEach } from "vitest";
import { rememberCheckout } from "../../core/git/checkouts.ts";
import { GitHub } from "../../core/github/client.ts";
import { type Env, shimsDir, watchPaths } from "../../core/paths.ts";
import { parsePrUrl, prKey } from "../../core/pr.ts";
import type { Facts } from "../../core/readiness/facts.ts";
import { refusalOf } from "../../core/repair/preflight.ts";
import { checkoutWorkspace, cloneWorkspace } from "../../core/repair/workspace.ts";
import { Settings } from "../../core/settings.ts";
import { readStatus } from "../../core/status/read.ts";
import { type Pull, startWorld, type World } from "../support/index.ts";

export interface OpenOptions {
  /** The user's checkout. Without it, the workspace is the PR's clone. */
  cwd?: string;
  facts?: Facts;
  settings?: object;
  env?: Env;
  secrets?: string[];
  signal?: AbortSignal;
}

/** A client for a test's own reads, which spares gh the question for its token. */
export const reader = ({ github }: World) => new GitHub({ env: { GH_TOKEN: github.token() }, fetch: github.fetch });

/** One world for a file, and workspaces in it with real git. A shell stands where the agent would be. */
export function useWorkspaces() {
  // A watch's folder keeps its name when the repository is renamed.
  const ids = new Map<Pull, string>();
  const rig = {
    world: undefined as unknown as World,
    reports: [] as string[],
    client: () => new GitHub({ env: rig.world.machine.env, fetch: rig.world.github.fetch }),
    paths(pull: Pull) {
      const id = ids.get(pull) ?? prKey(parsePrUrl(pull.url));
      ids.set(pull, id);
      return watchPaths(rig.world.machine.agentDir, id);
    },
    async facts(pull: Pull) {
      await rig.world.github.idle();
      const { facts, status } = await readStatus(reader(rig.world), parsePrUrl(pull.url));
      if (!facts) throw new Error(JSON.stringify(status));
      return facts;
    },
    /** A checkout of the user's, in which Pi has been. */
    async checkout(pull: Pull) {
      const path = await rig.world.clone(pull);
      rememberCheckout(rig.world.machine.agentDir, parsePrUrl(pull.url), { path, project: path });
      return path;
    },
    async open(pull: Pull, { cwd, secrets = [], signal = new AbortController().signal, ...options }: OpenOptions = {}) {
      const { machine } = rig.world;
      const [paths, env] = [rig.paths(pull), { ...machine.env, ...options.env }];
      const workspace = cwd ? checkoutWorkspace({ cwd, paths }) : cloneWorkspace({ agentDir: machine.agentDir, paths });
      const facts = options.facts ?? (await rig.facts(pull));
      const report = (text: string) => void rig.reports.push(text);
      const settings = Settings.parse(options.settings ?? {});
      const space = await workspace.open({ facts, settings, env, signal, report, progress() {} });
      await space.setUp({ ...env, MERGE_READY_CHECKOUT: space.checkout?.path });
      const confined = {
        ...env,
        ...(await space.confine(env, secrets)),
        PATH: join(shimsDir, "git") + delimiter + env.PATH,
      };
      const attempt = (script: string) => machine.run("sh", ["-ec", script], { cwd: space.git.cwd, env: confined });
      return {
        ...space,
        facts,
        /** Runs a script as the agent, which may fail. */
        attempt,
        /** Runs a script as the agent, and throws if it fails. */
        async agent(script: string) {
          const { code, stdout, stderr } = await attempt(script);
          if (code !== 0) throw new Error(`${script} exited with ${code}: ${stderr}${stdout}`);
          return stdout.trim();
        },
        /** Runs a script there as the user. */
        user: (script: string) => machine.sh(space.git.cwd, script),
      };
    },
    refusal: (pull: Pull, options?: OpenOptions) => rig.open(pull, options).then(() => undefined, refusalOf),
  };
  beforeAll(async () => {
    rig.world = await startWorld();
  });
  beforeEach(() => {
    rig.world.reset();
    rig.reports.length = 0;
  });
  afterAll(() => rig.world.stop());
  return rig;
}

/** Commits `name`, with `name` as its text and its message. */
export const commit = (name: string) => `echo ${name} > ${name}; git add ${name}; git commit -qm ${name}`;
