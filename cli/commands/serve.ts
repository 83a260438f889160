import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expectNoMore, parseFlags } from "../../core/args.ts";
import { expectPerson, parsePort } from "../../core/launch/commands.ts";
import { packageRoot } from "../../core/paths.ts";

export async function run(args: string[], usage: string): Promise<number> {
  const { values, positionals } = parseFlags(args, { port: { type: "string" } }, usage);
  expectNoMore(positionals, usage);
  const port = parsePort(values.port);
  expectPerson("run the supervisor as a service");
  // This process becomes the supervisor, so that a service manager's signals reach it, and it ends the process itself.
  process.argv.splice(2, process.argv.length, "serve", String(port ?? ""));
  await import(pathToFileURL(join(packageRoot, "server", "main.mjs")).href);
  return 0;
}
