import { join } from "node:path";
import * as z from "zod";
import { readJson } from "../files.ts";
import { holderOf } from "../lock.ts";
import { stateDir } from "../paths.ts";

type File = "address" | "service" | "counts" | "follow" | "notify" | "log" | "output";
type Folder = "running" | "waiting" | "launching" | "builds";

export function supervisorPaths(agentDir: string): Record<File | Folder, string> {
  const inside = (name: string) => join(stateDir(agentDir), "supervisor", name);
  return {
    address: inside("address.json"),
    /** The port and token that `merge-ready serve` keeps across restarts. */
    service: inside("service.json"),
    /** A hash of the last good `notifyCommand`. */
    notify: inside("notify.sha256"),
    counts: inside("counts.json"),
    follow: inside("follow.json"),
    log: inside("log.jsonl"),
    /** What the process printed before its log was open, or as it died. */
    output: inside("output.txt"),
    /** Locks: the supervisor's, that of a newer one waiting to replace it, and that of a launch. */
    running: inside("running"),
    waiting: inside("waiting"),
    launching: inside("launching"),
    builds: inside("ui"),
  };
}

/** Which code a supervisor runs. */
export const Edition = z.object({ version: z.string(), root: z.string(), stamp: z.string() });
export type Edition = z.infer<typeof Edition>;

/** Other versions of the package read this file, so a field can be added but not changed. */
export const Address = z.object({
  pid: z.int(),
  started: z.string(),
  port: z.int(),
  token: z.string(),
  edition: Edition,
  /** It is `merge-ready serve`, which a launch never replaces. */
  isService: z.boolean().optional(),
  /** It has been asked to make way, and waits for its repairs to end. */
  retiring: z.boolean().optional(),
  /** The watches that were running when it made way. */
  handedOn: z.array(z.string()).optional(),
});
export type Address = z.infer<typeof Address>;

/** What the last supervisor wrote, whether or not it still runs. */
export function lastAddress(agentDir: string): Address | undefined {
  return Address.safeParse(readJson(supervisorPaths(agentDir).address)).data;
}

/** The port and token of the last `merge-ready serve`. */
export function serviceAddress(agentDir: string): Pick<Address, "port" | "token"> | undefined {
  const kept = readJson(supervisorPaths(agentDir).service);
  return Address.pick({ port: true, token: true }).safeParse(kept).data;
}

/** Only while the process that wrote it lives, since anyone may have its port afterwards. */
export function liveAddress(agentDir: string): Address | undefined {
  const address = lastAddress(agentDir);
  const holder = address && holderOf(supervisorPaths(agentDir).running);
  return holder?.pid === address?.pid && holder?.started === address?.started ? address : undefined;
}

export const WatchCounts = z.object({
  needsYou: z.int(),
  stale: z.int(),
  live: z.int(),
  /** The `prKey` of each PR that is being repaired. */
  repairing: z.array(z.string()).optional(),
});
export type WatchCounts = z.infer<typeof WatchCounts>;

/** How the supervisor's watches stand, with no request. Those of a supervisor that is gone are stale. */
export function readCounts(agentDir: string): Omit<WatchCounts, "live"> {
  const paths = supervisorPaths(agentDir);
  const counts = WatchCounts.safeParse(readJson(paths.counts)).data;
  if (!counts?.live) return { needsYou: 0, stale: counts?.stale ?? 0 };
  return holderOf(paths.running) ? counts : { needsYou: 0, stale: counts.stale + counts.live };
}
