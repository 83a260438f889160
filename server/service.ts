// What `merge-ready serve` does that a launch would otherwise do for the supervisor: finding the page, Pi and a model.
import { watchFile } from "node:fs";
import { join } from "node:path";
import pLimit from "p-limit";
import { portableEnv } from "../core/env.ts";
import { liveAddress } from "../core/launch/address.ts";
import { connect } from "../core/launch/client.ts";
import { ownEdition } from "../core/launch/edition.ts";
import { findPi, type Handover, handoverOf } from "../core/launch/handover.ts";
import { shellCommand, whileLaunching } from "../core/launch/start.ts";
import { ensureUi } from "../core/launch/ui.ts";
import { agentDirOf, type Env, stateDir } from "../core/paths.ts";
import { loadSettings } from "../core/settings.ts";
import { messageOf } from "../core/text.ts";
import { supervise } from "./process.ts";

// The supervisor replaces console.error with its log, so this looks it up at each call.
const tell = (text: string) => console.error(text);

function expectNoService(agentDir: string): void {
  const running = liveAddress(agentDir);
  if (!running?.isService) return;
  throw new Error(`merge-ready serve is already running (pid ${running.pid}). \`merge-ready ui stop\` ends it.`);
}

/** Looks for Pi and its default model, and logs the result where it is new. */
function piFinder(env: Env): () => Promise<Handover> {
  let told = "";
  return async () => {
    const { text, ...pi } = await findPi(env);
    if (text !== told) tell(text);
    told = text;
    return handoverOf({ env, ...pi });
  };
}

export async function runService(port: number | undefined): Promise<void> {
  const agentDir = agentDirOf(process.env);
  const env = { ...portableEnv(process.env, process.cwd()), PI_CODING_AGENT_DIR: agentDir };
  const find = piFinder(env);
  const address = await whileLaunching(agentDir, tell, async () => {
    expectNoService(agentDir);
    // The folder that it was started in may be deleted or unmounted long before it ends.
    process.chdir(stateDir(agentDir));
    for (const problem of loadSettings(agentDir).problems) tell(problem);
    const ui = await ensureUi(agentDir, env, tell);
    const before = liveAddress(agentDir);
    if (before) tell(`Taking over from the background supervisor (pid ${before.pid}), once its repairs have ended.`);
    return supervise(
      { agentDir, ui, edition: ownEdition(), simulated: false, command: shellCommand(env), isService: true, port },
      find(),
    );
  });

  // A new login or default model counts without a restart.
  const { api } = connect(address);
  const inOrder = pLimit(1);
  const renew = async () => api.supervisor.takeHandover.mutate(await find());
  for (const name of ["settings.json", "auth.json", "models.json"]) {
    watchFile(join(agentDir, name), (now, before) => {
      if (now.mtimeMs !== before.mtimeMs && !inOrder.pendingCount)
        inOrder(renew).catch((error) => tell(messageOf(error)));
    });
  }
}
