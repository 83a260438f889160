import type { GitHub } from "../core/github/client.ts";
import { readStatus } from "../core/github/read.ts";
import { type PrRef, parsePrUrl } from "../core/github/url.ts";
import { headline, renderStatus } from "../core/readiness/render.ts";
import type { Reading, Status } from "../core/readiness/status.ts";
import { paint } from "./paint.ts";
import { EXIT } from "./usage.ts";

const COLOURS = { ready: "green", blocked: "red", pending: "yellow", unknown: "magenta" } as const;

/** The PR at `url`, or the current branch's. */
export async function readTarget(github: GitHub, url: string | undefined, signal?: AbortSignal): Promise<Reading> {
  if (url !== undefined) return readStatus(github, parsePrUrl(url), { signal });
  return (await import("../core/github/current.ts")).readCurrent(github, process.cwd(), { signal });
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
