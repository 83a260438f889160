// The commands that act on the supervisor, which `/merge-ready watch-ui` in Pi and `merge-ready ui` in a shell share.
import type { inferRouterOutputs } from "@trpc/server";
import type { AppRouter } from "../../server/routers/app.ts";
import { parseFlags } from "../args.ts";
import { isByPerson } from "../env.ts";
import { loadSettings } from "../settings.ts";
import { messageOf, oneLine, plural } from "../text.ts";
import { findSupervisor } from "./client.ts";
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
} as const;
const NEWS: Record<Launched["how"], string[]> = {
  started: [],
  reused: [],
  replaced: ["It has replaced an older supervisor, and taken over its watches."],
  outdated: ["An older supervisor is repairing. It is replaced when that ends."],
  outdated_service: ["The service runs an older version. Update its copy if need be, then restart it."],
};

export function expectNoMore([stray]: string[], usage: string): void {
  if (stray !== undefined) throw new Error(`Unexpected "${oneLine(stray, 60)}".\n${usage}`);
}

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

/** What an add did, in one line, and then a line for each reason for a refusal. */
function describeAdded(results: Added): string[] {
  const count = (outcome: string) => results.filter((result) => result.outcome === outcome).length;
  const others = { restarted: "restarted", watched: "already watched", refused: "refused" };
  const rest = Object.entries(others).flatMap(([outcome, words]) =>
    count(outcome) ? `${count(outcome)} ${words}` : [],
  );
  const errors = [...new Set(results.flatMap((result) => (result.outcome === "refused" ? result.error : [])))];
  const more = errors.length > ERRORS_SHOWN ? [`…and ${errors.length - ERRORS_SHOWN} more.`] : [];
  return [
    `${[`Added ${plural(count("added"), "PR")}`, ...rest].join(", ")}.`,
    ...errors.slice(0, ERRORS_SHOWN),
    ...more,
  ];
}

async function add(args: string[], terminal: Terminal): Promise<Reply> {
  const { values, positionals } = parseFlags(args, ADD_FLAGS, terminal.usage);
  const { url = [], follow, mine = follow, ...options } = values;
  if (mine || options.merge || options.reviews) expectPerson("set --mine, --follow, --merge or --reviews");
  const urls = url.length || positionals.length || mine ? [] : [await terminal.urlOf()];
  const added: Added = [];
  for (const word of [...url, ...positionals].flatMap((words) => words.split(/,(?=https:)/))) {
    try {
      urls.push(await terminal.urlOf(word));
    } catch (error) {
      added.push({ input: word, outcome: "refused", error: messageOf(error) });
    }
  }
  if (!urls.length && !mine) return { lines: describeAdded(added), level: "error" };
  const launched = await terminal.launch();
  const { api } = launched;
  const named = isByPerson(process.env)
    ? api.watches.add.mutate({ urls, options })
    : api.watches.handOver.mutate({ urls });
  added.push(...(await named));
  if (follow) added.push(...(await api.mine.follow.mutate({ on: true, options })));
  else if (mine) added.push(...(await api.mine.add.mutate({ options })));
  const following = follow ? [`Your new PRs are added too, until \`${terminal.command} unfollow\`.`] : [];
  const refused = added.filter(({ outcome }) => outcome === "refused").length;
  const level = !refused ? "info" : refused < added.length ? "warning" : "error";
  return { lines: [...describeAdded(added), ...following], level, launched };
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

/** Runs `add`, `unfollow` or `stop`. With no word, it only launches. */
export async function runUiCommand([word, ...args]: string[], terminal: Terminal): Promise<Reply> {
  if (word === undefined) return { lines: [], level: "info", launched: await terminal.launch() };
  const command = new Map(Object.entries({ add, unfollow, stop })).get(word);
  if (!command) throw new Error(`Unexpected "${oneLine(word, 60)}".\n${terminal.usage}`);
  return command(args, terminal);
}
