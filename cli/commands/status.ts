import { parseFlags, urlArgument } from "../../core/args.ts";
import { connect, readTarget, report } from "../target.ts";

export async function run(args: string[], usage: string): Promise<number> {
  const { values, positionals } = parseFlags(args, { url: { type: "string" }, json: { type: "boolean" } }, usage);
  const url = urlArgument(values.url, positionals, usage);
  const { status } = await readTarget(await connect(url), url);
  return report(status, values.json);
}
