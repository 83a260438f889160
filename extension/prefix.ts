import {
  type BashOperations,
  createLocalBashOperations,
  type ExtensionContext,
  SettingsManager,
  type UserBashEventResult,
} from "@mariozechner/pi-coding-agent";
import { isProjectTrusted } from "./lines.ts";

/**
 * Runs `prelude` between the user's shellCommandPrefix and a `!` command. Pi lets no handler edit such a command, and
 * taking over its execution shuts other extensions out, so this does so only where there is a prefix.
 */
export function afterPrefix(command: string, prelude: string, ctx: ExtensionContext): UserBashEventResult | undefined {
  const manager = SettingsManager.create(ctx.cwd);
  const settings = { ...manager.getGlobalSettings(), ...(isProjectTrusted(ctx) && manager.getProjectSettings()) };
  if (!settings.shellCommandPrefix) return undefined;
  const local = createLocalBashOperations({ shellPath: settings.shellPath });
  const exec: BashOperations["exec"] = (whole, cwd, options) =>
    local.exec(whole.slice(0, -command.length) + prelude + command, cwd, options);
  return { operations: { exec } };
}
