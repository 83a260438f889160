import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { boundedJson } from "../../core/readiness/render.ts";
import type { App } from "../app.ts";
import type { StatusParams } from "../tools.ts";

export async function run(
  { url }: StatusParams,
  ctx: ExtensionContext,
  app: App,
  signal?: AbortSignal,
): Promise<string> {
  return boundedJson((await app.read(url, ctx, signal)).status);
}
