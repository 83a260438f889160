// What a person can do to one watch. Each runs in that watch's turn.
import { ensureClone, heldWork, releaseClone } from "../core/git/clone.ts";
import { ensureSession } from "../core/repair/session.ts";
import { readStatus } from "../core/status/read.ts";
import { shellWord, shortOid } from "../core/text.ts";
import type { Options } from "../core/watch/record.ts";
import type { Fleet, Supervised } from "./supervised.ts";

export async function stop(watch: Supervised, text = "Watch stopped"): Promise<void> {
  await watch.halt();
  if (watch.record.state === "active") await watch.edit(text, () => ({ state: "stopped" }));
  await watch.lookForHeldWork();
}

export async function remove(watch: Supervised, { handover }: Fleet): Promise<void> {
  await watch.halt();
  await watch.holding(() => releaseClone(watch.paths, { env: handover.env }));
  await watch.lookForHeldWork();
  await watch.edit("Watch removed", () => ({ state: "removed" }));
}

export async function discard(watch: Supervised): Promise<void> {
  if (watch.phase?.turn === "working") throw new Error("A repair is using the worktree. Stop the watch first.");
  const wasLive = Boolean(watch.phase);
  await watch.halt();
  await watch.holding(async (store) => {
    await releaseClone(watch.paths, {
      env: process.env,
      discard: (await heldWork(watch.paths, process.env))?.fingerprint,
    });
    store.log({ kind: "control", text: `Worktree discarded${watch.held ? `, with ${watch.held}` : ""}` });
  });
  await watch.lookForHeldWork();
  if (wasLive) watch.start(() => false);
}

export async function refresh(watch: Supervised): Promise<void> {
  watch.refresh();
  if (watch.phase?.turn !== "working") await watch.lookForHeldWork();
}

/** Only a stopped or used-up watch has its counts reset, and one that has repairs left is not interrupted. */
export async function restart(watch: Supervised, note?: string): Promise<void> {
  const { phase } = watch;
  if (phase && !phase.usedUp) {
    return note ? watch.edit("Note left for the next repair", () => ({ note })) : watch.refresh();
  }
  await watch.halt();
  watch.start((store) => {
    if (note) store.save({ note });
    return Boolean(phase) || store.record.state === "stopped";
  });
}

export async function setOptions(watch: Supervised, options: Partial<Options>): Promise<void> {
  const changes = Object.entries(options).filter(([name, value]) => {
    return value !== undefined && value !== watch.record.options[name as keyof Options];
  });
  if (!changes.length) return;
  const words = changes.map(([name, value]) => `--${name} ${value === true ? "on" : value || "off"}`);
  await watch.edit(`Set ${words.join(", ")}`, (record) => ({
    options: { ...record.options, ...Object.fromEntries(changes) },
  }));
}

export async function allow(watch: Supervised, head: string): Promise<void> {
  if (watch.known?.facts?.head.oid !== head) {
    throw new Error(`${shortOid(head)} is not this PR's head any more. Look at the new commits, then allow those.`);
  }
  await watch.edit(`Allowed ${shortOid(head)}`, ({ allowed }) => ({ allowed: [...new Set([...allowed, head])] }));
}

export async function takeOver(watch: Supervised, fleet: Fleet): Promise<{ command: string; worktree: string }> {
  const { agentDir, github, handover } = fleet;
  await stop(watch, "Taken over");
  const reading = await readStatus(github, watch.record.ref);
  const facts = reading.facts ?? watch.known?.facts;
  if (!facts) throw new Error(`The watch is stopped, and has no worktree. ${reading.gaps[0]?.message ?? ""}`);
  // Pi resumes a session in its worktree, and exits if that is gone.
  const { path: worktree } = await watch.holding(() =>
    ensureClone({ agentDir, paths: watch.paths, facts, env: handover.env }),
  );
  return { command: `pi --session ${shellWord(ensureSession(watch.paths).path)}`, worktree };
}

export function resume(watch: Supervised): void {
  if (watch.isStale) watch.start(() => false);
}
