import { parseFlags, urlArgument } from "../../core/args.ts";
import { GitHub } from "../../core/github/client.ts";
import { readTarget, report } from "../target.ts";

export async function run(args: string[], usage: string): Promise<number> {
  const { values, positionals } = parseFlags(args, { url: { type: "string" }, json: { type: "boolean" } }, usage);
  const { status } = await readTarget(new GitHub(), urlArgument(values.url, positionals, usage));
  return report(status, values.json);
}
