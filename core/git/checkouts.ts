import { existsSync, realpathSync } from "node:fs";
import { join, sep } from "node:path";
import * as z from "zod";
import { ifPresent, parseJson, readText, writePrivate } from "../files.ts";
import { stateDir } from "../paths.ts";
import { type RepoRef, repoKey } from "../pr.ts";
import { type LoadedSettings, loadSettings } from "../settings.ts";

const Checkout = z.object({
  /** The top of the work tree. */
  path: z.string(),
  /** The folder whose `.pi/` Pi trusted there, if it did. */
  project: z.string().optional(),
});
export type Checkout = z.infer<typeof Checkout>;

function fileOf(agentDir: string, repo: RepoRef): string {
  return join(stateDir(agentDir), "checkouts", `${repoKey(repo)}.json`);
}

export function rememberCheckout(agentDir: string, repo: RepoRef, checkout: Checkout): void {
  // A repair's worktree holds a PR's files, and must never pass for the user's own checkout.
  const state = ifPresent(() => realpathSync(stateDir(agentDir)));
  if (state && checkout.path.startsWith(state + sep)) return;
  const text = JSON.stringify(checkout);
  if (readText(fileOf(agentDir, repo)) !== text) writePrivate(fileOf(agentDir, repo), text);
}

/** The last folder in which Pi saw `repo`, while it exists. */
export function checkoutOf(agentDir: string, repo: RepoRef): Checkout | undefined {
  const checkout = Checkout.safeParse(parseJson(readText(fileOf(agentDir, repo)) ?? "")).data;
  return checkout && existsSync(join(checkout.path, ".git")) ? checkout : undefined;
}

export function settingsFor(agentDir: string, repo: RepoRef): LoadedSettings {
  return loadSettings(agentDir, checkoutOf(agentDir, repo)?.project);
}
