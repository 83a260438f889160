import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { type Launched, launchSupervisor } from "../core/launch/start.ts";
import type { App } from "./app.ts";
import { snapshot } from "./launcher.ts";
import { say } from "./say.ts";

/** The supervisor, set to repair as this Pi would. Throws the reason if it could not. */
export async function launchFromPi(ctx: ExtensionContext, app: App): Promise<Launched> {
  await app.rememberCheckout(ctx);
  const { launcher, model } = snapshot(ctx, app.pi);
  const progress = (text: string) => say(ctx, text);
  return launchSupervisor({ agentDir: app.agentDir, env: launcher.env, launcher, model, progress });
}
