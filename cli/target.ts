import { setFlagsFromString } from "node:v8";
import type { GitHub } from "../core/github/client.ts";
import { readToken } from "../core/github/login.ts";
import { type PrRef, parsePrUrl } from "../core/pr.ts";
import { headline, renderStatus } from "../core/readiness/render.ts";
import type { Reading, Status } from "../core/readiness/status.ts";
import { paint } from "./paint.ts";
import { EXIT } from "./usage.ts";

const COLOURS = { ready: "green", blocked: "red", pending: "yellow", unknown: "magenta" } as const;

/** A client whose token `gh` has been reading while the client's libraries load. */
export async function connect(url?: string): Promise<GitHub> {
  const host = url === undefined ? (process.env.GH_HOST ?? "github.com") : parsePrUrl(url).host;
  const token = readToken(host, process.env);
  // The first request meets the same failure, and reports it.
  token.catch(() => {});
  const { GitHub } = await import("../core/github/client.ts");
  // Node would spend 70 ms optimizing undici's WebAssembly parser, and wait for that at exit.
  if (!process.versions.bun) setFlagsFromString("--liftoff-only");
  return new GitHub({ early: { host, token } });
}

/** The PR at `url`, or the current branch's. */
export async function readTarget(github: GitHub, url: string | undefined): Promise<Reading> {
  if (url !== undefined) return (await import("../core/status/read.ts")).readStatus(github, parsePrUrl(url));
  return (await import("../core/status/current.ts")).readCurrent(github, process.cwd());
}

export async function refOf(github: GitHub, url: string | undefined): Promise<PrRef> {
  if (url !== undefined) return parsePrUrl(url);
  const { ref, status } = await readTarget(github, url);
  if (!ref) throw new Error(headline(status));
  return ref;
}

/** Prints a status, and gives its exit code. */
export function report(status: Status, json?: boolean): number {
  const text = () => renderStatus(status).replace(/^.*/, (line) => paint(COLOURS[status.state], line));
  console.log(json ? JSON.stringify(status, null, 2) : text());
  return EXIT[status.state];
}
