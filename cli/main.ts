import { preconnectFor } from "../core/github/connection.ts";

const READS_A_PR = ["status", "wait", "gate", "shim"];

/** Gives the exit code. The connection to GitHub takes longest, so nothing else is loaded before it is under way. */
export async function main([name = "help", ...args]: string[]): Promise<number> {
  const readsPr = READS_A_PR.includes(name) && !args.includes("--help");
  if (readsPr) await preconnectFor(args, process.env);
  return (await import("./dispatch.ts")).dispatch(name, args, readsPr);
}
