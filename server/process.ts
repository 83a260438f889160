// The life of the supervisor's process, in the background or as a service: taking its place, its address, and its end.
import { rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { writePrivate } from "../core/files.ts";
import { type Address, lastAddress, liveAddress, serviceAddress, supervisorPaths } from "../core/launch/address.ts";
import type { Handover, Start } from "../core/launch/handover.ts";
import { signalHolder } from "../core/launch/stop.ts";
import { holderOf, startOf, takeLock } from "../core/lock.ts";
import { loadSettings } from "../core/settings.ts";
import { provide } from "./context.ts";
import { Guard, newSecret } from "./guard.ts";
import { listen, loadUi, serve } from "./http.ts";
import { log, logToFile, logToStderr } from "./log.ts";
import { Supervisor } from "./supervisor.ts";

/** A newer supervisor's request to make way. A signal means the same to every version, as a route might not. */
const MAKE_WAY = "SIGUSR2";
const QUIT_MS = 15_000;
const LOOK_MS = 2000;
/** How long the supervisor before this one may take to answer. */
const ANSWER_MS = 90_000;

type Publish = (more: Partial<Address>) => void;

/** Waits for the supervisor before this one to end, and says whether there was one. */
async function takePlace(agentDir: string): Promise<boolean> {
  const paths = supervisorPaths(agentDir);
  const waiting = takeLock(paths.waiting, "a newer supervisor");
  if ("holder" in waiting) throw new Error(`Another supervisor (pid ${waiting.holder.pid}) is about to start.`);
  let answeredAt = performance.now();
  for (let hadOne = false; ; hadOne = true) {
    const lock = takeLock(paths.running, "the supervisor");
    if ("release" in lock) {
      waiting.release();
      return hadOne;
    }
    const address = liveAddress(agentDir);
    if (address?.retiring) answeredAt = performance.now();
    else if (address) signalHolder(lock.holder, MAKE_WAY);
    if (performance.now() - answeredAt > ANSWER_MS) {
      throw new Error(
        `The supervisor (pid ${lock.holder.pid}) does not make way. End it with \`merge-ready ui stop\`.`,
      );
    }
    await sleep(address?.retiring ? 250 : 50);
  }
}

/**
 * Whoever has the port after a supervisor can learn its token from an open tab. So each start makes a new token,
 * except that a service, which never leaves its port for long, keeps its own while it finds that port free.
 */
async function openPort({ agentDir, isService, port: fixed }: Start) {
  const { service } = supervisorPaths(agentDir);
  const kept = isService ? serviceAddress(agentDir) : undefined;
  const wanted = fixed ?? kept?.port ?? lastAddress(agentDir)?.port;
  const { server, port } = await listen(wanted);
  if (fixed && port !== fixed) {
    if (kept?.port === fixed) rmSync(service);
    throw new Error(`Port ${fixed} is in use, or not allowed. Free it, or choose another with --port.`);
  }
  const token = port === kept?.port ? kept.token : newSecret();
  if (isService) writePrivate(service, JSON.stringify({ port, token }));
  return { server, port, token };
}

function quitWhenTold({ agentDir, isService }: Start, supervisor: Supervisor, publish: Publish): void {
  const paths = supervisorPaths(agentDir);
  let isQuitting = false;
  const quit = async (why: "stopped" | "replaced" | "lost") => {
    if (isQuitting) return;
    isQuitting = true;
    try {
      const handedOn = supervisor.running;
      await Promise.race([supervisor.close(why === "replaced"), sleep(QUIT_MS)]);
      if (why === "replaced") publish({ handedOn });
    } finally {
      // In the background this process leads its group, which holds any git that is still running.
      if (!isService) process.on("exit", () => process.kill(-process.pid, "SIGKILL"));
      // A service manager starts a service again after any other exit code than 0.
      process.exit(why === "lost" ? 1 : 0);
    }
  };
  for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, () => quit("stopped"));
  process.on(MAKE_WAY, async () => {
    if (supervisor.isRepairing) publish({ retiring: true });
    while (supervisor.isRepairing) await sleep(250);
    if (holderOf(paths.waiting)) await quit("replaced");
    else publish({});
  });
  // If its files are deleted, nobody can find or stop it, and the next launch would start a second one.
  setInterval(() => {
    if (lastAddress(agentDir)?.pid === process.pid) return;
    if (holderOf(paths.running)?.pid === process.pid) publish({});
    else void quit("lost");
  }, LOOK_MS);
}

/** Makes this process the supervisor, once the page has loaded and `handedOver` has come. It then runs until it is ended. */
export async function supervise(start: Start, handedOver: Promise<Handover>): Promise<Address> {
  const { agentDir, edition, isService } = start;
  const paths = supervisorPaths(agentDir);
  const [ui, handover] = await Promise.all([loadUi(start.ui), handedOver]);
  const hadOne = await takePlace(agentDir);
  const handedOn = (hadOne && lastAddress(agentDir)?.handedOn) || [];
  const { server, port, token } = await openPort(start);
  const guard = new Guard(port, token, () => loadSettings(agentDir).settings.proxyOrigin);
  const supervisor = new Supervisor(start, handover);
  provide({ supervisor, ticket: () => guard.ticket() });
  serve(server, guard, ui);
  const address = { pid: process.pid, started: startOf(process.pid) ?? "", port, token, edition, isService };
  const publish: Publish = (more) => writePrivate(paths.address, JSON.stringify({ ...address, ...more }));
  quitWhenTold(start, supervisor, publish);
  await (isService ? supervisor.resumeStale() : supervisor.resume(handedOn));
  publish({});
  if (isService) logToStderr(token);
  else logToFile(paths.log);
  log(`Watching, with the page on http://127.0.0.1:${port}. \`merge-ready ui\` gives its full address.`);
  void supervisor.lookForHeldWork();
  return address;
}
