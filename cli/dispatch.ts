import { readFileSync } from "node:fs";
import { join } from "node:path";
import { hostIn } from "../core/github/connection.ts";
import { startEarlyFor } from "../core/github/early.ts";
import { packageRoot } from "../core/paths.ts";
import { repoUrl } from "../core/pr.ts";
import { messageOf, oneLine } from "../core/text.ts";
import { COMMANDS, EXIT, help, SHIM } from "./usage.ts";

const MORE =
  "merge-ready --help | --version\n\nWithout a URL, the PR is the current branch's. Inside a repository, its number will do.\nA mistake exits 4, except in gate and hook.";

const asksForHelp = (word: string) => word === "--help" || word === "-h";

async function remoteUrls(): Promise<string[]> {
  const { readRemotes } = await import("../core/git/branch.ts");
  return (await readRemotes(process.cwd(), process.env)).map(repoUrl);
}

/** Gives the exit code. Each command is loaded only when it is run. */
export async function dispatch(name: string, args: string[], readsPr: boolean): Promise<number> {
  if (name === "--version" || name === "-v") {
    console.log(JSON.parse(readFileSync(join(packageRoot, "package.json"), "utf8")).version);
    return 0;
  }
  if (name === "help" || asksForHelp(name)) {
    console.log(`${help()}\n${MORE}`);
    return 0;
  }
  const command = name === "shim" ? SHIM : Object.hasOwn(COMMANDS, name) ? COMMANDS[name] : undefined;
  if (!command) {
    console.error(`Unknown command "${oneLine(name, 60)}".\n${help()}`);
    return EXIT.error;
  }
  if (command !== SHIM && (command.takesText ? args.slice(0, 1) : args).some(asksForHelp)) {
    console.log(help([command]));
    return 0;
  }
  try {
    // Most calls of a shim need no request.
    if (readsPr) await startEarlyFor(hostIn(args) || command === SHIM ? args : await remoteUrls(), process.env);
    return await (await command.load()).run(args, `Usage: ${command.usage}`);
  } catch (error) {
    console.error(messageOf(error));
    return command.onError ?? EXIT.error;
  }
}
