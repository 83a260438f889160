import { execFileSync } from "node:child_process";
import type { Machine, Pi, Pull, World } from "../test/support/index.ts";

export const DELAY = { connection: 100, request: 250 };
const RUNS = 7;

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] as number;
}

export async function timed(action: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await action();
  return performance.now() - start;
}

/** The median of what `measure` gives, after one run that is thrown away. */
export async function typical(measure: () => Promise<number>, runs = RUNS): Promise<number> {
  await measure();
  const values: number[] = [];
  while (values.length < runs) values.push(await measure());
  return median(values);
}

export const ms = (value: number): string => `${value.toFixed(Math.abs(value) < 10 ? 1 : 0)} ms`;
export const ratio = (value: number): string => `${value.toFixed(2)}×`;
export const target = (text: string, isMet: boolean): string => `${text}: ${isMet ? "met" : "**missed**"}`;

export function row(...cells: (string | number)[]): void {
  console.log(`| ${cells.join(" | ")} |`);
}

export function head(...cells: string[]): void {
  row(...cells);
  console.log(`|${"---|".repeat(cells.length)}`);
}

/** A fast wrong answer is no result. */
export function check(text: string, wanted: RegExp): void {
  if (!wanted.test(text)) throw new Error(`Expected ${wanted}, got: ${text.slice(0, 500)}`);
}

export function megabytesOf(pid: number | undefined): number {
  return Number(execFileSync("ps", ["-o", "rss=", "-p", String(pid)], { encoding: "utf8" })) / 1024;
}

/** From Pi's start of the call to its end, without the model's turn around it. */
export async function toolTime(pi: Pi, name: string, args: object, wanted: RegExp): Promise<number> {
  check((await pi.tool(name, args)).text, wanted);
  const [start, end] = await Promise.all([pi.event("tool_execution_start"), pi.event("tool_execution_end")]);
  return end.receivedAt - start.receivedAt;
}

/** A ready PR with 25 checks and 12 resolved threads, times `scale`. */
export async function readyPull({ project }: World, scale = 1): Promise<Pull> {
  const pull = await project({ failing: false, rules: [{ checks: ["test"], conversations: true }] });
  for (let index = 1; index < 25 * scale; index++) pull.check(`job ${index}`);
  for (let index = 0; index < 12 * scale; index++) pull.thread("**Minor** done", { resolved: true });
  return pull;
}

const FIELDS =
  "number,title,url,state,isDraft,mergeable,mergeStateStatus,headRefName,baseRefName,statusCheckRollup,reviews,reviewDecision";
const THREADS = `query($owner:String!,$repo:String!,$number:Int!,$endCursor:String){repository(owner:$owner,name:$repo){
  pullRequest(number:$number){reviewThreads(first:100,after:$endCursor){nodes{isResolved} pageInfo{hasNextPage endCursor}}}}}`;

export function ghThreads(machine: Machine, { repo, number }: Pull): Promise<string> {
  const variables = ["-f", `owner=${repo.owner}`, "-f", `repo=${repo.name}`, "-F", `number=${number}`];
  return machine.gh(machine.home, "api", "graphql", "--paginate", "-f", `query=${THREADS}`, ...variables);
}

/** The two gh calls that gather about the same facts as a status, by URL or for the branch in `cwd`. */
export function baseline(machine: Machine, pull: Pull, cwd?: string): Promise<number> {
  return typical(() =>
    timed(async () => {
      await machine.gh(cwd ?? machine.home, "pr", "view", ...(cwd ? [] : [pull.url]), "--json", FIELDS);
      await ghThreads(machine, pull);
    }),
  );
}
