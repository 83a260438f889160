import { setTimeout as sleep } from "node:timers/promises";
import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { parseFlags, urlArgument } from "../../core/args.ts";
import { isByPerson } from "../../core/env.ts";
import { backOff } from "../../core/poll/pace.ts";
import { parsePrUrl } from "../../core/pr.ts";
import { isTemporary } from "../../core/readiness/facts.ts";
import { headline } from "../../core/readiness/render.ts";
import type { CurrentReading } from "../../core/status/current.ts";
import { messageOf, oneLine } from "../../core/text.ts";
import { UNCLEAR_MS } from "../../core/watch/policy/next.ts";
import { Interval } from "../../core/watch/record.ts";
import type { App } from "../app.ts";
import { Foreground, type Request } from "../foreground.ts";
import { say } from "../say.ts";
import { WATCH } from "../usage.ts";

const USAGE = `Usage: ${WATCH.usage}`;
const FLAGS = {
  url: { type: "string" },
  interval: { type: "string" },
  allow: { type: "string" },
  reviews: { type: "boolean", default: false },
  merge: { type: "boolean", default: false },
} as const;

function parse(args: string[]): Omit<Request, "ref" | "branch"> & { url?: string } {
  const { values, positionals } = parseFlags(args, FLAGS, USAGE);
  const { reviews, merge, allow } = values;
  const interval =
    values.interval === undefined ? undefined : Interval.safeParse(Number(values.interval.replace(/s$/, "")));
  if (interval?.error) {
    throw new Error(`--interval takes whole seconds from 5 to 3600, not "${oneLine(values.interval ?? "", 30)}".`);
  }
  if (allow !== undefined && !/^[0-9a-f]{7,64}$/i.test(allow)) {
    throw new Error("--allow takes the head commit's SHA, 7 digits or more.");
  }
  const byPerson = isByPerson(process.env);
  if (!byPerson && (reviews || merge || allow)) {
    throw new Error(
      "Only a person can set --merge, --reviews or --allow, and this Pi was started from an agent's shell.",
    );
  }
  const url = urlArgument(values.url, positionals, USAGE);
  return { url, byPerson, allow: allow?.toLowerCase(), options: { interval: interval?.data, reviews, merge } };
}

function expectNoWatch(app: App): void {
  if (!app.watch) return;
  throw new Error(
    "This session already has a watch. Stop it with `/merge-ready watch stop`, or watch many with `/merge-ready watch-ui`.",
  );
}

function isHiddenByOutage({ ref, gaps }: CurrentReading): boolean {
  return !ref && gaps.length > 0 && gaps.every(isTemporary);
}

/** Looks again for the PR that an outage hides. Meanwhile it stands in for the watch, and is stopped like one. */
async function waitForGitHub(first: CurrentReading, ctx: ExtensionContext, app: App): Promise<CurrentReading> {
  const stopper = new AbortController();
  const { signal } = stopper;
  say(ctx, `Waiting for GitHub, to find this branch's PR. ${headline(first.status)}`);
  app.watch = { stop: async (why) => stopper.abort(new Error(why)) };
  try {
    for (let misses = 0; ; misses++) {
      await sleep(backOff(misses), undefined, { signal });
      const reading = await app.read(undefined, ctx, signal);
      if (reading.branch?.name !== first.branch?.name) throw new Error("Watch stopped, as you switched branch.");
      if (!isHiddenByOutage(reading) || reading.at - first.at >= UNCLEAR_MS) return reading;
    }
  } catch (error) {
    throw signal.reason ?? error;
  } finally {
    app.watch = undefined;
  }
}

export async function run(args: string[], ctx: ExtensionContext, app: App): Promise<void> {
  if (args.join(" ") === "stop")
    return app.watch ? app.watch.stop("Watch stopped") : say(ctx, "No watch is running in this session.");
  const { url, ...request } = parse(args);
  app.reportSettings(ctx);
  const watch = async (target: Pick<Request, "ref" | "branch">) => {
    expectNoWatch(app);
    const { started, ended } = new Foreground(app, ctx, { ...request, ...target });
    await started;
    return { ended };
  };
  const watchCurrent = ({ ref, status, branch }: CurrentReading) => {
    if (!ref) throw new Error(`Nothing to watch. ${headline(status)}`);
    return watch({ ref, branch: branch?.name });
  };
  let ended: Promise<void>;
  if (url !== undefined) {
    await app.rememberCheckout(ctx);
    ({ ended } = await watch({ ref: parsePrUrl(url) }));
  } else {
    const reading = await app.read(undefined, ctx);
    expectNoWatch(app);
    if (isHiddenByOutage(reading))
      ended = waitForGitHub(reading, ctx, app).then(async (later) => (await watchCurrent(later)).ended);
    else ({ ended } = await watchCurrent(reading));
  }
  // An awaited command blocks the TUI's input, while print mode exits as soon as it returns.
  if (!ctx.hasUI) return ended;
  // Saying it throws if the session has ended.
  ended.catch((error) => say(ctx, messageOf(error), "warning")).catch(() => {});
}
