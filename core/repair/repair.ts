import { delimiter, join } from "node:path";
import { within } from "../deadline.ts";
import { portableEnv } from "../env.ts";
import { run } from "../exec.ts";
import { type Git, UNATTENDED } from "../git/git.ts";
import { NO_EFFECTS } from "../git/pushes.ts";
import type { GitHub } from "../github/client.ts";
import { shimsDir } from "../paths.ts";
import type { Facts } from "../readiness/facts.ts";
import { couldBeSecret, dotEnvSecrets, mask, secretsIn } from "../secrets.ts";
import { messageOf, oneLine, plain } from "../text.ts";
import { type Agent, type Conversation, type Guards, NeverStarted } from "./agent.ts";
import { readBriefing } from "./briefing.ts";
import { NotYet, refusalOf } from "./preflight.ts";
import { repairPrompt, steeringMessage } from "./prompt.ts";
import { type Reaper, startReaper } from "./reaper.ts";
import type { Refusal, Repairer, RepairJob, Turn } from "./repairer.ts";
import { restack } from "./stack.ts";
import { type Ending, Tally } from "./tally.ts";
import type { OpenWorkspace, Workspace } from "./workspace.ts";

const UNUSED_MS = 120_000;
const MAX_WORDS = 4000;

interface Parts {
  github: GitHub;
  workspace: Workspace;
  agent: Agent;
}

/** All that a turn needs. */
interface Prepared {
  job: RepairJob;
  agent: Agent;
  space: OpenWorkspace;
  pi: Conversation;
  reaper: Reaper;
  guards: Guards;
  prompt(instruction?: string): string;
}

/** Why the program stopped a turn. */
class TurnStopped extends Error {
  readonly end: Ending["end"];

  constructor(end: Ending["end"]) {
    super(end);
    this.end = end;
  }
}

/** Those of `values` that no tracked file holds. The agent must be able to read and edit the repository's own text. */
async function notInRepository({ cwd, env, signal }: Git, values: string[]): Promise<string[]> {
  const secrets = [...new Set(values.filter(couldBeSecret))];
  if (!secrets.length) return [];
  const args = ["grep", "--no-color", "-hoIF", "-f", "-"];
  const { stdout } = await run("git", args, { cwd, env, signal, input: secrets.join("\n") });
  return secrets.filter((secret) => !stdout.includes(secret));
}

function lastWords(text: string): string {
  const words = plain(text);
  // A question tends to come first or last.
  return words.length > MAX_WORDS ? `${words.slice(0, MAX_WORDS / 2)}\n…\n${words.slice(-MAX_WORDS / 2)}` : words;
}

function maskedRefusal(error: unknown, secrets: string[]): Refusal {
  const refusal = refusalOf(error);
  return { ...refusal, refused: mask(refusal.refused, secrets) };
}

/** Opens the workspace, sets it up, starts the agent and reads the briefing. It adds to `secrets` as it learns them. */
async function prepare(
  { github, workspace, agent }: Parts,
  job: RepairJob,
  { reaper, secrets }: { reaper: Reaper; secrets: string[] },
  signal: AbortSignal,
): Promise<Prepared> {
  const { facts, settings, progress, report, freshSession } = job;
  agent.expectModel();
  const added = { ...(await github.envFor(facts.ref.host)), ...reaper.env, ...UNATTENDED };
  const inherited = { ...agent.env(), ...added };
  // `gh auth token` gives the one for github.com, wherever the PR is.
  const tokens = await Promise.all([...new Set([facts.ref.host, "github.com"])].map((host) => github.tokens(host)));
  secrets.push(...tokens.flat(), ...secretsIn(agent.env()));

  const setupCommand = settings.setupCommand && reaper.prelude + settings.setupCommand;
  const request = { facts, env: inherited, signal, progress, report };
  const opening = workspace.open({ ...request, settings: { ...settings, setupCommand } });
  const briefing = readBriefing(github, job, opening, signal);
  // Its failure is thrown below, once nothing else is running in the workspace.
  briefing.catch(() => {});
  const space = await opening;

  // PATH may still lead into this repository's checkout, if the supervisor was launched from another folder.
  const portable = portableEnv(inherited, space.checkout?.path ?? "/");
  const env = {
    ...{ ...portable, ...added },
    PATH: join(shimsDir, "git") + delimiter + portable.PATH,
    MERGE_READY_REPAIR: facts.url,
    MERGE_READY_CHECKOUT: space.checkout?.path,
  };
  if (setupCommand) await space.setUp({ ...env, ...(await space.confine(env, [])) });
  const pi = await agent.start({ space, url: facts.url, env, reaper, freshSession }, signal);
  const remotes = await space.git.run("remote", "-v");
  secrets.push(...pi.keys, ...dotEnvSecrets(space.git.cwd), ...secretsIn({ remotes }));
  const hidden = await notInRepository(space.git, secrets);
  const shellEnv = { ...added, ...(await space.confine(env, hidden)) };
  const guards = { prelude: reaper.prelude, env: shellEnv, secrets: hidden, edits: space.edits };
  const brief = await briefing;
  const prompt = (instruction?: string) => repairPrompt(job, { ...brief, space, secrets: hidden, instruction });
  return { job, agent, space, pi, reaper, guards, prompt };
}

/** One turn, from the last look at the workspace to reading what it did. */
class RepairTurn implements Turn {
  readonly #prepared: Prepared;
  readonly #tally: Tally;
  readonly #budget = new AbortController();
  readonly #keep: () => void;
  #stage: "prepared" | "sent" | "over" = "prepared";
  #isOverBudget = false;
  #isDropped = false;

  /** A turn that is not run is dropped on `signal`, or after a while. */
  constructor(prepared: Prepared, signal: AbortSignal) {
    const { job, reaper } = prepared;
    this.#prepared = prepared;
    this.#tally = new Tally((goesOn) => {
      this.#isOverBudget = !job.onCost(this.#tally.cost);
      if (this.#isOverBudget && goesOn) this.#budget.abort(new TurnStopped("over_budget"));
    });
    const drop = () => {
      this.#isDropped = true;
      void reaper.reap();
    };
    const unused = setTimeout(drop, UNUSED_MS).unref();
    signal.addEventListener("abort", drop);
    this.#keep = () => {
      clearTimeout(unused);
      signal.removeEventListener("abort", drop);
    };
  }

  async steer(text: string): Promise<boolean> {
    if (this.#stage !== "sent") return false;
    const message = steeringMessage(text);
    const heard = this.#tally.whenHeard(message);
    this.#prepared.pi.steer(message);
    return heard;
  }

  async run(signal: AbortSignal): ReturnType<Turn["run"]> {
    const { pi, reaper, guards } = this.#prepared;
    this.#keep();
    try {
      return await this.#account(await this.#converse(signal), signal);
    } catch (error) {
      if (this.#stage !== "prepared" && !(error instanceof NeverStarted)) throw error;
      if (signal.aborted) return { ...NO_EFFECTS, end: "aborted", tokens: 0, cost: 0 };
      return maskedRefusal(error, guards.secrets);
    } finally {
      await pi.close?.();
      // What a finished turn started in the user's own session, such as a server, is theirs to keep.
      await reaper.spare();
    }
  }

  /** Throws if the model was never asked. */
  async #converse(signal: AbortSignal): Promise<Ending> {
    const { job, agent, space, pi, guards, prompt } = this.#prepared;
    const tally = this.#tally;
    if (this.#isDropped) throw new NotYet("The repair was prepared too long ago.");
    // The user can change their checkout in a turn of their own, so the last look comes after every wait.
    await agent.whenFree?.(signal);
    do await space.expectUnchanged();
    while (await agent.whenFree?.(signal));
    signal.throwIfAborted();

    const send = () => {
      const text = prompt(job.instruction());
      this.#stage = "sent";
      return text;
    };
    const limit = job.settings.repairTimeoutMinutes * 60_000;
    try {
      await within(limit, new TurnStopped("timeout"), AbortSignal.any([signal, this.#budget.signal]), (stop) =>
        pi.take(guards, send, tally, stop).catch((error) => Promise.reject(stop.aborted ? stop.reason : error)),
      );
    } catch (error) {
      if (this.#stage === "prepared" || error instanceof NeverStarted) throw error;
      if (signal.aborted) return { end: "aborted" };
      return error instanceof TurnStopped ? { end: error.end } : { end: "crashed", error: messageOf(error) };
    } finally {
      if (this.#stage === "sent") this.#stage = "over";
      tally.close();
    }
    const { ending } = tally;
    const isOverflow = ending.end.startsWith("provider_") && (await pi.overflowed().catch(() => false));
    return isOverflow ? { ...ending, end: "overflow" } : ending;
  }

  async #account({ end, error }: Ending, signal: AbortSignal): ReturnType<Turn["run"]> {
    const { job, space, pi, reaper, guards } = this.#prepared;
    const tally = this.#tally;
    if (space.endPushes() || end !== "finished") {
      // A command that is still running could push after the effects are read.
      await pi.close?.();
      await reaper.reap();
    }
    const effects = await space.effects();
    if (end === "finished" && effects.pushed.length && job.settings.autoCompactRepair && !this.#isOverBudget) {
      job.progress("Compacting the session");
      await pi.compact(tally, signal).catch(() => {});
    }
    return {
      ...{ ...effects, end, tokens: tally.tokens, cost: tally.cost },
      diff: mask(effects.diff, guards.secrets),
      error: error && oneLine(mask(error, guards.secrets), 400),
      words: tally.words && lastWords(mask(tally.words, guards.secrets)),
    };
  }
}

/** Repairs by `agent` in `workspace`. Every repair, in Pi or in the supervisor, takes this one way. */
export function createRepairer(parts: Parts): Repairer {
  const { github, workspace, agent } = parts;
  const gitEnv = async ({ ref }: Facts) => ({ ...agent.env(), ...(await github.envFor(ref.host)) });
  return {
    provider: () => agent.provider(),
    whenFree: agent.whenFree,
    async prepare(job, signal) {
      const [reaper, secrets] = [startReaper(), [] as string[]];
      try {
        await agent.whenFree?.(signal);
        const prepared = await prepare(parts, job, { reaper, secrets }, signal);
        signal.throwIfAborted();
        return new RepairTurn(prepared, signal);
      } catch (error) {
        await reaper.reap();
        signal.throwIfAborted();
        return maskedRefusal(error, secrets);
      }
    },
    async restack({ facts, settings, progress, report }, signal) {
      try {
        await agent.whenFree?.(signal);
        const env = await gitEnv(facts);
        const space = await workspace.open({ facts, settings, env, signal, progress, report });
        return await restack(github, space, facts);
      } catch (error) {
        signal.throwIfAborted();
        return refusalOf(error);
      }
    },
    async follow(facts, signal) {
      // A checkout that is in use stays where it is, and the next repair brings it up to date.
      if (workspace.follow && !agent.isBusy?.()) await workspace.follow(facts, signal, await gitEnv(facts));
    },
    release: async () => workspace.release?.(agent.env()),
  };
}
