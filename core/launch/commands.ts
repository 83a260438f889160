// The commands that act on the supervisor, which `/merge-ready watch-ui` in Pi and `merge-ready ui` in a shell share.

import { existsSync } from "node:fs";
import type { inferRouterOutputs } from "@trpc/server";
import type { AppRouter } from "../../server/routers/app.ts";
import { expectNoMore, parseFlags } from "../args.ts";
import { isByPerson } from "../env.ts";
import { parsePrUrl, prName } from "../pr.ts";
import { loadSettings } from "../settings.ts";
import { messageOf, oneLine, plural } from "../text.ts";
import { listWatches } from "../watch/report.ts";
import { Scope } from "../watch/scope.ts";
import { supervisorPaths } from "./address.ts";
import { findSupervisor, type Running } from "./client.ts";
import type { Launched } from "./start.ts";
import { stopFollowing, stopSupervisor } from "./stop.ts";

type Added = inferRouterOutputs<AppRouter>["watches"]["add"];

/** Where a command was typed. */
export interface Terminal {
  agentDir: string;
  /** What is typed before `add` or `stop` there. */
  command: string;
  usage: string;
  /** Starts the supervisor, or finds the one that runs. */
  launch(): Promise<Launched>;
  /** The URL of the PR that a word names, or of the current branch's PR. */
  urlOf(word?: string): Promise<string>;
}

export interface Reply {
  lines: string[];
  level: "info" | "warning" | "error";
  launched?: Launched;
}

const ERRORS_SHOWN = 10;
const ADD_FLAGS = {
  url: { type: "string", multiple: true },
  mine: { type: "boolean" },
  follow: { type: "boolean" },
  reviews: { type: "boolean" },
  merge: { type: "boolean" },
  include: { type: "string", multiple: true },
  exclude: { type: "string", multiple: true },
  "dry-run": { type: "boolean" },
} as const;
const NEWS: Record<Launched["how"], string[]> = {
  started: [],
  reused: [],
  replaced: ["It has replaced an older supervisor, and taken over its watches."],
  outdated: ["An older supervisor is repairing. It is replaced when that ends."],
  outdated_service: ["The service runs an older version. Update its copy if need be, then restart it."],
};

/** `action` completes "Only a person can". */
export function expectPerson(action: string): void {
  if (!isByPerson(process.env)) throw new Error(`Only a person can ${action}, and an agent ran this command.`);
}

export function parsePort(text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  if (/^[1-9]\d*$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new Error(`--port takes a number from 1 to 65535. It got "${oneLine(text, 40)}".`);
}

/** The page's addresses, and then any news of the launch. The token can turn on `--merge`, so an agent is not shown it. */
export function whereIs(agentDir: string, { url, how }: Launched): { urls: string[]; news: string[] } {
  const { origin, hash } = new URL(url);
  const origins = [origin, loadSettings(agentDir).settings.proxyOrigin ?? []].flat();
  return { urls: origins.map((start) => (isByPerson(process.env) ? `${start}/${hash}` : start)), news: NEWS[how] };
}

/** What an add did in one line, or would do in a line for each PR, and then a line for each reason for a refusal. */
function describeAdded(results: Added, dryRun?: boolean): string[] {
  const count = (outcome: string) => results.filter((result) => result.outcome === outcome).length;
  const others = { restarted: "restarted", watched: "already watched", refused: "refused" };
  const rest = Object.entries(others).flatMap(([outcome, words]) =>
    count(outcome) ? `${count(outcome)} ${words}` : [],
  );
  const errors = [...new Set(results.flatMap((result) => (result.outcome === "refused" ? result.error : [])))];
  const more = errors.length > ERRORS_SHOWN ? [`…and ${errors.length - ERRORS_SHOWN} more.`] : [];
  const first = dryRun
    ? `A dry run of ${plural(count("dry_run"), "PR")}, with nothing added or changed`
    : `Added ${plural(count("added"), "PR")}`;
  const steps = results.flatMap((it) => (it.outcome === "dry_run" ? `${it.input}\n  ${oneLine(it.next, 1000)}` : []));
  return [`${[first, ...rest].join(", ")}.`, ...steps, ...errors.slice(0, ERRORS_SHOWN), ...more];
}

function parseScope(include: string[] = [], exclude: string[] = []): Scope {
  const names = (lists: string[]) => lists.flatMap((list) => list.split(",")).filter(Boolean);
  const { data, error } = Scope.safeParse({ include: names(include), exclude: names(exclude) });
  // An empty shell variable must not widen the scope to everything.
  if (data && [...include, ...exclude].every((list) => names([list]).length)) return data;
  throw new Error(`--include and --exclude: ${error?.issues[0]?.message ?? "Name an owner or a repository"}.`);
}

/** The URL of each PR that is named, and a refusal for each word that names none. */
async function resolve(words: string[], terminal: Terminal): Promise<{ urls: string[]; refused: Added }> {
  const [urls, refused]: [string[], Added] = [[], []];
  for (const input of words.flatMap((word) => word.split(/,(?=https:)/))) {
    try {
      urls.push(await terminal.urlOf(input));
    } catch (error) {
      refused.push({ input, outcome: "refused", error: messageOf(error) });
    }
  }
  return { urls, refused };
}

function expectNoFollowingToResume({ agentDir, command }: Terminal): void {
  if (findSupervisor(agentDir) || !existsSync(supervisorPaths(agentDir).follow)) return;
  throw new Error(
    `A dry run needs the supervisor, and starting that would go on following your PRs. Run \`${command}\` or \`${command} unfollow\` first.`,
  );
}

async function add(args: string[], terminal: Terminal): Promise<Reply> {
  const { values, positionals } = parseFlags(args, ADD_FLAGS, terminal.usage);
  const { url = [], follow, mine = follow, include, exclude, "dry-run": dryRun, ...options } = values;
  if (mine || options.merge || options.reviews) expectPerson("set --mine, --follow, --merge or --reviews");
  if ((include || exclude) && !mine) throw new Error("--include and --exclude go with --mine or --follow.");
  const scope = parseScope(include, exclude);
  if (dryRun) expectNoFollowingToResume(terminal);
  const { urls, refused } = await resolve([...url, ...positionals], terminal);
  if (!urls.length && !mine) {
    if (refused.length) return { lines: describeAdded(refused, dryRun), level: "error" };
    urls.push(await terminal.urlOf());
  }
  const launched = await terminal.launch();
  const { api } = launched;
  const added = await (dryRun || isByPerson(process.env)
    ? api.watches.add.mutate({ urls, options, dryRun })
    : api.watches.handOver.mutate({ urls }));
  const follows = follow && !dryRun;
  if (follows) added.push(...(await api.mine.follow.mutate({ on: true, options, scope })));
  else if (mine) added.push(...(await api.mine.add.mutate({ options, scope, dryRun })));
  const all = [...refused, ...added];
  const following = follows ? [`Your new PRs are added too, until \`${terminal.command} unfollow\`.`] : [];
  const failures = all.filter(({ outcome }) => outcome === "refused").length;
  const level = !failures ? "info" : failures < all.length ? "warning" : "error";
  return { lines: [...describeAdded(all, dryRun), ...following], level, launched };
}

/** The watch of the PR that `word` names. With `mayLaunch`, the supervisor is started for it if none runs. */
export async function findWatch(
  terminal: Terminal,
  word: string | undefined,
  mayLaunch: boolean,
): Promise<{ api: Running["api"]; id: string; name: string }> {
  const url = await terminal.urlOf(word);
  const ref = parsePrUrl(url);
  const name = prName(ref);
  let running = findSupervisor(terminal.agentDir);
  if (!running) {
    // Only the supervisor can tell whether a watch with this number is the same PR under an old name.
    const mayBeWatched = listWatches(terminal.agentDir).some((watch) => watch.name.endsWith(`#${ref.number}`));
    if (!mayBeWatched) throw new Error(`${name} is not watched. Add it first.`);
    if (!mayLaunch) {
      throw new Error(
        `The supervisor is not running, so nothing was changed. Start it with \`${terminal.command}\`, then try again.`,
      );
    }
    running = await terminal.launch();
  }
  return { api: running.api, id: await running.api.watches.find.query({ url }), name };
}

/** All that follows the PR is the text, flags included. */
export async function ask([word, ...words]: string[], terminal: Terminal): Promise<Reply> {
  expectPerson("instruct a watch's agent");
  const text = words.join(" ");
  if (!text.trim()) throw new Error(`Name the PR, and then say what its agent is to do.\n${terminal.usage}`);
  const { api, id, name } = await findWatch(terminal, word, true);
  await api.watches.ask.mutate({ id, text });
  return {
    lines: [`Passed on to the agent of ${name}. Its answer will be on the page and in the report.`],
    level: "info",
  };
}

async function unfollow(args: string[], { agentDir, usage }: Terminal): Promise<Reply> {
  expectNoMore(args, usage);
  const running = findSupervisor(agentDir);
  if (running) await running.api.mine.follow.mutate({ on: false });
  else stopFollowing(agentDir);
  return { lines: ["Your new PRs are no longer added. The watches that are there go on."], level: "info" };
}

async function stop(args: string[], { agentDir, usage }: Terminal): Promise<Reply> {
  expectNoMore(args, usage);
  const stopped = "Stopped the watch UI and its watches. They can be resumed from the page when it next runs.";
  return { lines: [(await stopSupervisor(agentDir)) ? stopped : "The watch UI is not running."], level: "info" };
}

/** Runs `add`, `ask`, `unfollow` or `stop`. With no word, it only launches. */
export async function runUiCommand([word, ...args]: string[], terminal: Terminal): Promise<Reply> {
  if (word === undefined) return { lines: [], level: "info", launched: await terminal.launch() };
  const command = new Map(Object.entries({ add, ask, unfollow, stop })).get(word);
  if (!command) throw new Error(`Unexpected "${oneLine(word, 60)}".\n${terminal.usage}`);
  return command(args, terminal);
}
