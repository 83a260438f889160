// What a person can do to one watch from a shell. The supervisor does each, as it does for the page.
import { expectNoMore, parseFlags } from "../../core/args.ts";
import { ask as askAgent, expectPerson, findWatch } from "../../core/launch/commands.ts";
import { messageOf, shortOid } from "../../core/text.ts";
import { shell } from "./ui.ts";

/** Does what it can of the PRs named, or of the current branch's. */
async function onEach(action: "stop" | "restart", args: string[], usage: string): Promise<number> {
  const { positionals } = parseFlags(args, {}, usage);
  expectPerson(`${action} a watch`);
  let code = 0;
  for (const word of positionals.length ? positionals : [undefined]) {
    try {
      const { api, id, name } = await findWatch(shell(usage), word, action === "restart");
      const [failure] = (await api.watches[action].mutate({ ids: [id] })).failed;
      if (failure) throw new Error(`${name}: ${failure.error}`);
      console.log(action === "stop" ? `Stopped watching ${name}.` : `Watching ${name}.`);
    } catch (error) {
      console.error(messageOf(error));
      code = 4;
    }
  }
  return code;
}

export const stop = (args: string[], usage: string): Promise<number> => onEach("stop", args, usage);
export const restart = (args: string[], usage: string): Promise<number> => onEach("restart", args, usage);

export async function allow(args: string[], usage: string): Promise<number> {
  const { values, positionals } = parseFlags(args, { head: { type: "string" } }, usage);
  expectNoMore(positionals.slice(1), usage);
  expectPerson("allow a head");
  const wanted = values.head?.toLowerCase();
  if (wanted !== undefined && !/^[\da-f]{7,64}$/.test(wanted)) {
    throw new Error("--head takes a commit's id, or its first 7 or more digits.");
  }
  const { api, id, name } = await findWatch(shell(usage), positionals[0], false);
  const row = (await api.watches.list.query()).rows.find((row) => row.id === id);
  if (!row?.allow) throw new Error(`Nothing of ${name} waits to be allowed. Its state: ${row?.text}`);
  const { head } = row.allow;
  if (wanted && !head.startsWith(wanted)) {
    throw new Error(`The head of ${name} is now ${shortOid(head)}. Look at the new commits, then allow that.`);
  }
  await api.watches.allow.mutate({ id, ...row.allow });
  console.log(`Allowed ${shortOid(head)} of ${name}. It was waiting for this: ${row.brief}`);
  return 0;
}

export async function ask(args: string[], usage: string): Promise<number> {
  console.log((await askAgent(args, shell(usage))).lines.join("\n"));
  return 0;
}
