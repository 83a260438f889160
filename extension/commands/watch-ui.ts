import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { parseFlags } from "../../core/args.ts";
import { isByPerson } from "../../core/env.ts";
import { describeAdded } from "../../core/launch/added.ts";
import { findSupervisor, openPage } from "../../core/launch/client.ts";
import type { Launched } from "../../core/launch/start.ts";
import { stopFollowing, stopSupervisor } from "../../core/launch/stop.ts";
import { prUrl } from "../../core/pr.ts";
import { oneLine } from "../../core/text.ts";
import type { App } from "../app.ts";
import { say } from "../say.ts";
import { launchFromPi } from "../supervisor.ts";
import { WATCH_UI } from "../usage.ts";

const USAGE = `Usage: ${WATCH_UI.usage}`;
const FLAGS = {
  url: { type: "string", multiple: true },
  mine: { type: "boolean" },
  follow: { type: "boolean" },
  reviews: { type: "boolean" },
  merge: { type: "boolean" },
} as const;

const NEWS = {
  started: [],
  reused: [],
  replaced: ["It has replaced an older supervisor, and taken over its watches."],
  outdated: ["An older supervisor is repairing. This version replaces it when that ends."],
};

function whereIs({ url, how }: Launched): string[] {
  // What an agent's Pi prints goes to a model.
  return [`Watch UI: ${isByPerson(process.env) ? url : new URL(url).origin}`, ...NEWS[how]];
}

async function show(ctx: ExtensionContext, app: App): Promise<void> {
  const launched = await launchFromPi(ctx, app);
  say(ctx, whereIs(launched).join("\n"));
  const opening = openPage(launched, process.env);
  // Print mode exits as soon as the command returns.
  if (!ctx.hasUI) await opening;
}

async function add(args: string[], ctx: ExtensionContext, app: App): Promise<void> {
  const { values, positionals } = parseFlags(args, FLAGS, USAGE);
  const { url = [], follow, mine = follow, ...options } = values;
  const urls = [...url, ...positionals].flatMap((word) => word.split(/,(?=https:)/));
  const byPerson = isByPerson(process.env);
  if (!byPerson && (mine || options.merge || options.reviews)) {
    throw new Error("Only a person can set --mine, --follow, --merge or --reviews, and an agent started this Pi.");
  }
  if (!urls.length && !mine) urls.push(prUrl(await app.ref(undefined, ctx)));
  const launched = await launchFromPi(ctx, app);
  const { api } = launched;
  const added = await (byPerson ? api.watches.add.mutate({ urls, options }) : api.watches.handOver.mutate({ urls }));
  if (follow) added.push(...(await api.mine.follow.mutate({ on: true, options })));
  else if (mine) added.push(...(await api.mine.add.mutate({ options })));
  const following = follow ? ["Your new PRs are added too, until `/merge-ready watch-ui unfollow`."] : [];
  const refused = added.filter(({ outcome }) => outcome === "refused").length;
  const level = !refused ? "info" : refused < added.length ? "warning" : "error";
  say(ctx, [...describeAdded(added), ...following, ...whereIs(launched)].join("\n"), level);
}

async function unfollow(ctx: ExtensionContext, { agentDir }: App): Promise<void> {
  const running = findSupervisor(agentDir);
  if (running) await running.api.mine.follow.mutate({ on: false });
  else stopFollowing(agentDir);
  say(ctx, "Your new PRs are no longer added. The watches that are there go on.");
}

async function stop(ctx: ExtensionContext, { agentDir }: App): Promise<void> {
  const stopped = "Stopped the watch UI and its watches. They can be resumed from the page when it next runs.";
  say(ctx, (await stopSupervisor(agentDir)) ? stopped : "The watch UI is not running.");
}

export async function run([word, ...rest]: string[], ctx: ExtensionContext, app: App): Promise<void> {
  app.reportSettings(ctx);
  if (word === "add") return add(rest, ctx, app);
  const command = word === undefined ? show : word === "stop" ? stop : word === "unfollow" ? unfollow : undefined;
  if (!command || rest.length)
    throw new Error(`Unexpected "${oneLine((command ? rest[0] : word) ?? "", 60)}".\n${USAGE}`);
  return command(ctx, app);
}
