// The supervisor's entry. Its arguments are `serve [PORT]` from `merge-ready serve`, or else a `Start` from
// core/launch, which then sends a `Handover` on stdin.
import { text } from "node:stream/consumers";
import { parseJson } from "../core/files.ts";
import { Handover, Start } from "../core/launch/handover.ts";
import { messageOf } from "../core/text.ts";
import { supervise } from "./process.ts";
import { runService } from "./service.ts";

async function readHandover(): Promise<Handover> {
  const handover = Handover.safeParse(parseJson(await text(process.stdin))).data;
  if (!handover) throw new Error("Its launch was abandoned.");
  return handover;
}

const [, , first = "", port] = process.argv;
try {
  if (first === "serve") await runService(Number(port) || undefined);
  else await supervise(Start.parse(JSON.parse(first)), readHandover());
} catch (error) {
  console.error(messageOf(error));
  // As for any mistake in the CLI. A start that fails halfway leaves a socket and timers, so it must exit by hand.
  process.exit(4);
}
