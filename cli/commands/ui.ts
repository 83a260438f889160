import { isByPerson } from "../../core/env.ts";
import { readBranch } from "../../core/git/branch.ts";
import { rememberCheckout } from "../../core/git/checkouts.ts";
import { openPage } from "../../core/launch/client.ts";
import { runUiCommand, type Terminal, whereIs } from "../../core/launch/commands.ts";
import { launchFromShell } from "../../core/launch/start.ts";
import { agentDirOf } from "../../core/paths.ts";
import { parsePrUrl, prUrl } from "../../core/pr.ts";
import { connect, refOf, urlOf } from "../target.ts";

export function shell(usage: string): Terminal {
  const agentDir = agentDirOf(process.env);
  return {
    agentDir,
    command: "merge-ready ui",
    usage,
    async launch() {
      // So that the project's limits count even if Pi has never been started here.
      const branch = await readBranch(process.cwd(), process.env);
      if (typeof branch === "object" && "root" in branch) {
        for (const repo of branch.remotes) rememberCheckout(agentDir, repo, { path: branch.root });
      }
      return launchFromShell(process.env, console.error);
    },
    urlOf: async (word) =>
      prUrl(word === undefined ? await refOf(await connect(), word) : parsePrUrl(await urlOf(word))),
  };
}

export async function run(args: string[], usage: string): Promise<number> {
  const terminal = shell(usage);
  const { lines, level, launched } = await runUiCommand(args, terminal);
  if (lines.length) console.log(lines.join("\n"));
  if (launched) {
    const { urls, news } = whereIs(terminal.agentDir, launched);
    if (!args.length) console.log(urls.join("\n"));
    if (launched.how === "started") console.error("The supervisor runs in the background until `merge-ready ui stop`.");
    for (const line of news) console.error(line);
    if (!args.length && isByPerson(process.env) && process.stdout.isTTY) await openPage(launched, process.env);
  }
  return Number(level !== "info");
}
