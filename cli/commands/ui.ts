import { parseFlags } from "../../core/args.ts";
import { describeAdded } from "../../core/launch/added.ts";
import { findSupervisor, openPage, type Running } from "../../core/launch/client.ts";
import { stopSupervisor } from "../../core/launch/stop.ts";
import { agentDirOf } from "../../core/paths.ts";
import { prUrl } from "../../core/pr.ts";
import { oneLine } from "../../core/text.ts";
import { connect, refOf } from "../target.ts";

const NOT_RUNNING = "The watch UI is not running.";

async function add({ api }: Running, given: string[], byAgent: boolean): Promise<number> {
  const urls = given.length ? given : [prUrl(await refOf(await connect(), undefined))];
  const results = await (byAgent
    ? api.watches.handOver.mutate({ urls })
    : api.watches.add.mutate({ urls, options: {} }));
  console.log(describeAdded(results).join("\n"));
  return Number(results.some(({ outcome }) => outcome === "refused"));
}

export async function run(args: string[], usage: string): Promise<number> {
  const [action, ...urls] = parseFlags(args, {}, usage).positionals;
  const stray = action === "add" ? undefined : action === "stop" ? urls[0] : action;
  if (stray !== undefined) throw new Error(`Unexpected "${oneLine(stray, 60)}".\n${usage}`);
  const agentDir = agentDirOf(process.env);
  if (action === "stop") {
    console.log((await stopSupervisor(agentDir)) ? "Stopped the watch UI and its watches." : NOT_RUNNING);
    return 0;
  }
  const running = findSupervisor(agentDir);
  if (!running) {
    console.error(`${NOT_RUNNING} Start it with \`/merge-ready watch-ui\` in Pi, or \`npm start\` in a checkout.`);
    return 1;
  }
  // The page's token can turn on `--merge`, which is not an agent's to do. Claude Code sets CLAUDECODE in its shells.
  const byAgent = Boolean(process.env.MERGE_READY_PI || process.env.CLAUDECODE);
  if (action === "add") return add(running, urls, byAgent);
  console.log(byAgent ? "The watch UI is running. Its address is shown only outside an agent's shell." : running.url);
  if (!byAgent && process.stdout.isTTY) await openPage(running, process.env);
  return 0;
}
