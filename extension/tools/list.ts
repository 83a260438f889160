import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { clip, quoted } from "../../core/text.ts";
import { listWatches, renderList } from "../../core/watch/report.ts";
import type { App } from "../app.ts";

const LIST_BYTES = 16_000;

export async function run(_params: object, _ctx: ExtensionContext, { agentDir }: App): Promise<string> {
  return quoted(clip(renderList(listWatches(agentDir), "/merge-ready watch-ui"), LIST_BYTES));
}
