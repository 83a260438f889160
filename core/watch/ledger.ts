import { randomUUID } from "node:crypto";
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { ifPresent, readText, writePrivate } from "../files.ts";
import { stateDir } from "../paths.ts";

// One file for each model turn of the last 24 hours, named by its time and holding its cost. Every process that
// watches shares the folder, and it outlives the watches themselves.

const DAY_MS = 86_400_000;

function turnsOf(agentDir: string): string[] {
  const folder = join(stateDir(agentDir), "turns");
  return (ifPresent(() => readdirSync(folder)) ?? []).flatMap((name) => {
    const at = Number(/^(\d+)-[\w-]+$/.exec(name)?.[1]);
    if (Date.now() - at >= DAY_MS) rmSync(join(folder, name), { force: true });
    return Date.now() - at < DAY_MS ? [join(folder, name)] : [];
  });
}

export function repairsToday(agentDir: string): { count: number; cost: number } {
  const turns = turnsOf(agentDir);
  return { count: turns.length, cost: turns.reduce((sum, path) => sum + (Number(readText(path)) || 0), 0) };
}

export interface Claim {
  settle(cost: number): void;
  giveBack(): void;
}

/** Writes first and counts second, so that two processes cannot both take the day's last turn. */
export function claimTurn(agentDir: string, limit: number): Claim | undefined {
  const path = join(stateDir(agentDir), "turns", `${Date.now()}-${randomUUID()}`);
  const claim: Claim = {
    settle: (cost) => writePrivate(path, String(cost)),
    giveBack: () => rmSync(path, { force: true }),
  };
  claim.settle(0);
  if (turnsOf(agentDir).length <= limit) return claim;
  claim.giveBack();
}
