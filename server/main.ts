// The supervisor's process. core/launch starts it with a `Start` as its argument and a `Handover` on stdin.
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { parseJson, writePrivate } from "../core/files.ts";
import { type Address, lastAddress, liveAddress, supervisorPaths } from "../core/launch/address.ts";
import { Handover, Start } from "../core/launch/handover.ts";
import { signalHolder } from "../core/launch/stop.ts";
import { holderOf, startOf, takeLock } from "../core/lock.ts";
import { messageOf } from "../core/text.ts";
import { provide } from "./context.ts";
import { resume } from "./controls.ts";
import { Guard, newSecret } from "./guard.ts";
import { listen, loadUi, serve } from "./http.ts";
import { logToFile } from "./log.ts";
import { Supervisor } from "./supervisor.ts";

/** A newer supervisor's request to make way. A signal means the same to every version, as a route might not. */
const MAKE_WAY = "SIGUSR2";
const QUIT_MS = 15_000;
const LOOK_MS = 2000;

const start = Start.parse(JSON.parse(process.argv[2] ?? ""));
const paths = supervisorPaths(start.agentDir);

/** Waits for the supervisor before this one to end, and says whether there was one. */
async function takePlace(): Promise<boolean> {
  const waiting = takeLock(paths.waiting, "a newer supervisor");
  if ("holder" in waiting) throw new Error(`another one (pid ${waiting.holder.pid}) is about to start`);
  for (let hadOne = false; ; hadOne = true) {
    const lock = takeLock(paths.running, "the supervisor");
    if ("release" in lock) {
      waiting.release();
      return hadOne;
    }
    const address = liveAddress(start.agentDir);
    if (address && !address.retiring) signalHolder(lock.holder, MAKE_WAY);
    await sleep(address?.retiring ? 250 : 50);
  }
}

function quitWhenTold(supervisor: Supervisor, publish: (more: Partial<Address>) => void): void {
  let isQuitting = false;
  const quit = async (handsOn: boolean) => {
    if (isQuitting) return;
    isQuitting = true;
    try {
      const live = await Promise.race([supervisor.close(), sleep(QUIT_MS, [])]);
      if (handsOn) publish({ handedOn: live });
    } finally {
      // This process leads its group, which holds any git or notifyCommand that is still running.
      process.on("exit", () => process.kill(-process.pid, "SIGKILL")).exit();
    }
  };
  for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, () => quit(false));
  process.on(MAKE_WAY, async () => {
    if (supervisor.isRepairing) publish({ retiring: true });
    while (supervisor.isRepairing) await sleep(250);
    if (holderOf(paths.waiting)) await quit(true);
    else publish({});
  });
  // If its files are deleted, nobody can find or stop it, and the next launch would start a second one.
  setInterval(() => {
    if (lastAddress(start.agentDir)?.pid === process.pid) return;
    if (holderOf(paths.running)?.pid === process.pid) publish({});
    else void quit(false);
  }, LOOK_MS);
}

async function main(): Promise<void> {
  const ui = await loadUi(start.ui);
  const handover = Handover.safeParse(parseJson(await text(process.stdin))).data;
  if (!handover) throw new Error("its launch was abandoned");
  const hadOne = await takePlace();
  const last = lastAddress(start.agentDir);
  const { server, port } = await listen(last?.port);
  // With the same port and token, open tabs carry on. Whoever took the port may have been sent the old token.
  const token = port === last?.port ? last.token : newSecret();
  const guard = new Guard(port, token);
  const supervisor = new Supervisor(start, handover);
  provide(supervisor.api(() => guard.ticket()));
  serve(server, guard, ui);
  const address = { pid: process.pid, started: startOf(process.pid) ?? "", port, token, edition: start.edition };
  const publish = (more: Partial<Address>) => writePrivate(paths.address, JSON.stringify({ ...address, ...more }));
  await supervisor.watches.each((hadOne && last?.handedOn) || [], resume);
  quitWhenTold(supervisor, publish);
  publish({});
  logToFile(paths.log);
  void supervisor.watches.lookForHeldWork();
}

await main().catch((error) => {
  console.error(messageOf(error));
  process.exit(1);
});
