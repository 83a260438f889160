import { stripVTControlCharacters } from "node:util";
import * as z from "zod";
import type { CallOptions, GitHub } from "../github/client.ts";
import { networkFault } from "../github/fault.ts";
import type { RepoRef } from "../pr.ts";

const MAX_LINE = 2000;
const NEWLINE = 10;
// The runner starts each 2 MB block of a log with a byte order mark.
const TIMESTAMP = /^\uFEFF?(\d{4}-\d\d-\d\dT[\d:.]+Z ?)?\uFEFF?/;
const CONTROL = /[^\P{Cc}\t]/gu;

/** A log's line as a terminal would leave it, without timestamp or colour. */
export function cleanLine(raw: string): string {
  const line = raw.slice(0, MAX_LINE).replace(TIMESTAMP, "").trimEnd();
  if (line.search(CONTROL) < 0) return line;
  return stripVTControlCharacters(line.slice(line.lastIndexOf("\r") + 1))
    .replace(CONTROL, "")
    .trimEnd();
}

/** Gives `take` each clean line of a job's log until it returns true. No more than a chunk is held at a time. */
export async function readLog(
  github: GitHub,
  { host, owner, repo }: RepoRef,
  job: number,
  take: (line: string, number: number) => unknown,
  options: CallOptions = {},
): Promise<void> {
  const route = "GET /repos/{owner}/{repo}/actions/jobs/{job}/logs";
  const body = await github.download(host, route, { owner, repo, job }, options);
  let partial = Buffer.alloc(0);
  let number = 0;
  try {
    for await (const chunk of body as unknown as AsyncIterable<Uint8Array>) {
      const bytes = Buffer.concat([partial, chunk]);
      let start = 0;
      // Each line is decoded alone, since a slice of a string would keep the whole chunk in memory.
      for (let end = bytes.indexOf(NEWLINE); end >= 0; end = bytes.indexOf(NEWLINE, start)) {
        const line = bytes.toString("utf8", start, Math.min(end, start + MAX_LINE));
        if (take(cleanLine(line), ++number) === true) return;
        start = end + 1;
      }
      partial = bytes.subarray(start, start + MAX_LINE);
    }
  } catch (error) {
    options.signal?.throwIfAborted();
    throw networkFault(host, error);
  }
  if (partial.length) take(cleanLine(partial.toString()), ++number);
}

const Job = z.object({ steps: z.array(z.object({ name: z.string(), conclusion: z.string().nullish() })).default([]) });

export async function readFailedSteps(
  github: GitHub,
  { host, owner, repo }: RepoRef,
  job: number,
  options: CallOptions,
): Promise<string[]> {
  const route = "GET /repos/{owner}/{repo}/actions/jobs/{job}";
  const { steps } = await github.rest(host, route, { owner, repo, job }, Job, options);
  return steps.filter(({ conclusion }) => /failure|timed_out|cancelled/.test(conclusion ?? "")).map(({ name }) => name);
}

const Annotation = z.object({
  path: z.string(),
  start_line: z.number().nullish(),
  annotation_level: z.string().nullish(),
  message: z.string().nullish(),
});
export type Annotation = z.infer<typeof Annotation>;

export function readAnnotations(
  github: GitHub,
  { host, owner, repo }: RepoRef,
  id: number,
  options: CallOptions,
): Promise<Annotation[]> {
  const route = "GET /repos/{owner}/{repo}/check-runs/{id}/annotations";
  return github.rest(host, route, { owner, repo, id, per_page: 100 }, z.array(Annotation), options);
}
