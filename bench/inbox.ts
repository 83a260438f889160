import { appendFileSync } from "node:fs";
import { writePrivate } from "../core/files.ts";
import { watchPaths } from "../core/paths.ts";
import { prKey } from "../core/pr.ts";
import type { Repair, WatchEvent } from "../core/watch/record.ts";
import { newRecord } from "../core/watch/store.ts";
import type { Machine, World } from "../test/support/index.ts";
import { useTarball } from "./installed.ts";
import { check, head, ms, row, timed, typical } from "./measure.ts";

const DAY = 86_400_000;
const REPAIR: Omit<Repair, "id"> = {
  ...{ blocker: "ci_failing", head: "0123abc", ms: 60_000, end: "finished", words: "Fixed the test. ".repeat(20) },
  ...{ pushed: [{ oid: "4567def", subject: "Fix the test" }], files: ["src/app.ts"], flagged: [] },
  ...{ raced: false, unpushed: 0, dirty: false, tokens: 40_000, cost: 0.2 },
};

/** One watch with four status lines a day and a repair a week, up to now. */
function storeWatch({ agentDir }: Machine, number: number, days: number): void {
  const ref = { host: "github.com", owner: "acme", repo: "app", number };
  const paths = watchPaths(agentDir, prKey(ref));
  writePrivate(paths.record, JSON.stringify({ ...newRecord(ref), supervised: true, title: `Change ${number}` }));
  const events = Array.from({ length: days * 4 }, (_, index): WatchEvent => {
    const [at, id] = [Date.now() - (index * DAY) / 4, `repair-${index}`];
    if (index % 28) return { at, kind: "status", text: "Checks are running (0123abc)" };
    return { at, kind: "repair", text: "The repair pushed 1 commit", repair: { ...REPAIR, id } };
  });
  appendFileSync(
    paths.events,
    events
      .reverse()
      .map((event) => `\n${JSON.stringify(event)}`)
      .join(""),
  );
}

export async function inbox(world: World): Promise<void> {
  const commands = ["--version", "list", "report --since 12h", "report --since 365d"];
  head("A new CLI process", ...commands.map((command) => `\`${command}\``));
  for (const [count, days] of [
    [30, 7],
    [300, 365],
  ] as const) {
    const machine = world.newMachine();
    const bin = useTarball(machine);
    for (let number = 1; number <= count; number++) storeWatch(machine, number, days);
    const times: string[] = [];
    for (const command of commands) {
      const wanted = command === "--version" ? /\d/ : new RegExp(`/pull/${count}\\b`);
      const args = [bin, ...command.split(" ")];
      times.push(ms(await typical(() => timed(async () => check((await machine.run("node", args)).stdout, wanted)))));
    }
    row(`${count} watches, each with ${days} days of records`, ...times);
  }
}
