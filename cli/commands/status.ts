import { parseFlags } from "../../core/args.ts";
import { connect, prArgument, readTarget, refOf, report } from "../target.ts";

const FLAGS = { url: { type: "string" }, json: { type: "boolean" }, record: { type: "string" } } as const;

export async function run(args: string[], usage: string): Promise<number> {
  const { values, positionals } = parseFlags(args, FLAGS, usage);
  const url = await prArgument(values.url, positionals, usage);
  const github = await connect();
  if (values.record === undefined) return report((await readTarget(github, url)).status, values.json);

  const { recordStatus } = await import("../../core/status/recording.ts");
  const { status } = await recordStatus(await refOf(github, url), values.record, process.env);
  console.error(`GitHub's replies are in ${values.record}, without the token. Read it before you share it.`);
  return report(status, values.json);
}
