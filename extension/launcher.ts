import { realpathSync } from "node:fs";
import type { ExtensionAPI, ExtensionContext } from "@mariozechner/pi-coding-agent";
import { portableEnv } from "../core/env.ts";
import { ifPresent } from "../core/files.ts";
import { agentDirOf } from "../core/paths.ts";
import { extensionEntry, type Launcher, piVersionAt } from "../core/repair/launcher.ts";
import type { ModelChoice } from "../core/repair/repairer.ts";
import { lineOf } from "./lines.ts";

function ownCommand(): string[] {
  const given = process.argv[1] ?? "";
  // A compiled Bun binary names a script in its virtual file system.
  if (/^(\/\$bunfs|B:[\\/]~BUN)/.test(given)) return [process.execPath];
  const script = ifPresent(() => realpathSync(given));
  if (script && piVersionAt(script)) return [process.execPath, script];
  throw new Error(
    "This Pi is embedded in another program, so it cannot be started again for a repair. Start the watch from the `pi` command.",
  );
}

function flag(name: string): string | undefined {
  const at = process.argv.lastIndexOf(name);
  return at < 0 ? undefined : process.argv[at + 1];
}

function runtimeKey(ctx: ExtensionContext, provider: string): Launcher["apiKey"] {
  const key = flag("--api-key");
  const { source } = ctx.modelRegistry.getProviderAuthStatus(provider);
  // Old Pi says "stored" where there is a login too, although it uses the flag.
  if (!key || !(source === "runtime" || (source === "stored" && lineOf(ctx) === "old"))) return undefined;
  if (/^!|\$/.test(key)) {
    throw new Error("A repair's Pi would take this --api-key for a command or a variable. Store it with /login.");
  }
  return { provider, key };
}

export function expectLogin({ model, modelRegistry }: ExtensionContext): { provider: string; id: string } {
  if (model && modelRegistry.hasConfiguredAuth(model)) return model;
  throw new Error("Repairs need a model, and Pi has none with a login. Use /login, then pick one with /model.");
}

/** What a child needs to run as this Pi does. Throws the reason if none could. */
export function snapshot(ctx: ExtensionContext, pi: ExtensionAPI): { launcher: Launcher; model: ModelChoice } {
  const { provider, id } = expectLogin(ctx);
  const launcher = {
    command: ownCommand(),
    line: lineOf(ctx),
    agentDir: agentDirOf(process.env),
    env: portableEnv(process.env, ctx.cwd),
    extension: extensionEntry,
    apiKey: runtimeKey(ctx, provider),
  };
  return { launcher, model: { provider, id, thinking: pi.getThinkingLevel() } };
}
