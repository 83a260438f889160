import { urlArgument } from "../core/args.ts";
import type { GitHub } from "../core/github/client.ts";
import { type PrRef, parsePrUrl, prUrl } from "../core/pr.ts";
import { headline, renderStatus } from "../core/readiness/render.ts";
import type { Reading, Status } from "../core/readiness/status.ts";
import { EXIT, paint } from "./usage.ts";

const PR_NUMBER = /^#?([1-9]\d{0,8})$/;
const COLOURS = { ready: "green", blocked: "red", pending: "yellow", unknown: "magenta" } as const;

/** The client's libraries load only now, so that the connection that cli/main.ts opened has a start on them. */
export async function connect(): Promise<GitHub> {
  return (await import("./client.ts")).briefClient(process.env);
}

/** A PR's URL, from a URL or from its number in the current folder's repository. */
export async function urlOf(word: string): Promise<string> {
  const number = Number(PR_NUMBER.exec(word)?.[1]);
  if (!number) return word;
  const { currentRepo } = await import("../core/status/current.ts");
  return prUrl({ ...(await currentRepo(await connect(), process.cwd())), number });
}

/** The URL of the PR that a command names: with --url, or as its only word, which may be a number. */
export async function prArgument(url: string | undefined, words: string[], usage: string): Promise<string | undefined> {
  const [word, extra] = words;
  return url === undefined && word && !extra && PR_NUMBER.test(word) ? urlOf(word) : urlArgument(url, words, usage);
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
