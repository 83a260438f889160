import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { parseFlags, urlArgument } from "../../core/args.ts";
import { oneLine } from "../../core/text.ts";
import { Interval } from "../../core/watch/record.ts";
import { isByPerson } from "../../core/watch/start.ts";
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

export async function run(args: string[], ctx: ExtensionContext, app: App): Promise<void> {
  if (args.join(" ") === "stop")
    return app.watch ? app.watch.stop("Watch stopped") : say(ctx, "No watch is running in this session.");
  const { url, ...request } = parse(args);
  app.reportSettings(ctx);
  const target = await Foreground.target(url, ctx, app);
  if (app.watch)
    throw new Error(
      "This session already has a watch. Stop it with `/merge-ready watch stop`, or watch many with `/merge-ready watch-ui`.",
    );
  const { ended } = new Foreground(app, ctx, { ...request, ...target });
  // An awaited command blocks the TUI's input, while print mode exits as soon as it returns.
  if (!ctx.hasUI) await ended;
}
