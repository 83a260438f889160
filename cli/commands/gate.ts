import { parseFlags } from "../../core/args.ts";
import { allow, requireResolved } from "../../core/gate/check.ts";
import { aboutFindings } from "../../core/gate/messages.ts";
import { agentDirOf } from "../../core/paths.ts";
import { prName } from "../../core/pr.ts";
import { shortOid } from "../../core/text.ts";
import { connect, prArgument, refOf } from "../target.ts";

export async function run(args: string[], usage: string): Promise<number> {
  const { values, positionals } = parseFlags(args, { url: { type: "string" } }, usage);
  const url = await prArgument(values.url, positionals, usage);
  const github = await connect();
  const gate = { github, agentDir: agentDirOf(process.env), via: "merge-ready gate", outside: true };
  const read = await requireResolved(gate, await refOf(github, url));
  allow(gate, read);
  console.log(
    `Every review thread of ${prName(read.ref)} is resolved, at ${shortOid(read.head)}.${aboutFindings(read.findings)}`,
  );
  return 0;
}
