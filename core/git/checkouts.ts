// Where the user has each repository checked out, and which of those folders its project settings come from.
import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { dirname, join, resolve, sep } from "node:path";
import * as z from "zod";
import { ifPresent, readJson, readText, writePrivate } from "../files.ts";
import { stateDir } from "../paths.ts";
import { type RepoRef, repoKey } from "../pr.ts";
import {
  type LoadedSettings,
  loadSettings,
  projectSettingsPath,
  readProjectSettings,
  type SettingsFile,
} from "../settings.ts";

const Checkout = z.object({
  /** The top of the work tree. */
  path: z.string(),
  /** The folder whose `.pi/` Pi trusted, if it did. It can be in an earlier checkout. */
  project: z.string().optional(),
});
export type Checkout = z.infer<typeof Checkout>;

/** A folder that holds project settings, or may come to. */
const Source = z.object({
  /** The top of its work tree. */
  root: z.string(),
  folder: z.string(),
  isTrusted: z.boolean(),
  /** Its last readable settings, and git's HEAD at that time. */
  copy: z.object({ values: z.record(z.string(), z.unknown()), head: z.string().optional() }).optional(),
});
type Source = z.infer<typeof Source>;

/** At most one trusted source, and after it at most one that may only tighten limits. */
const Stored = Checkout.extend({ sources: z.array(Source).optional() }).transform(({ path, project, sources }) => ({
  path,
  sources: sources ?? (project ? [{ root: path, folder: project, isTrusted: true }] : []),
}));
type Stored = { path: string; sources: Source[] };

function fileOf(agentDir: string, repo: RepoRef): string {
  return join(stateDir(agentDir), "checkouts", `${repoKey(repo)}.json`);
}

function load(agentDir: string, repo: RepoRef): Stored | undefined {
  return Stored.safeParse(readJson(fileOf(agentDir, repo))).data;
}

function save(agentDir: string, repo: RepoRef, stored: Stored): void {
  const text = JSON.stringify(stored);
  if (readText(fileOf(agentDir, repo)) !== text) writePrivate(fileOf(agentDir, repo), text);
}

function headOf(root: string): string | undefined {
  const dotGit = join(root, ".git");
  // In a linked work tree, `.git` is a file that names the real folder.
  const link = ifPresent(() => statSync(dotGit))?.isFile()
    ? readText(dotGit)?.replace("gitdir:", "").trim()
    : undefined;
  return readText(join(resolve(root, link ?? ".git"), "HEAD"));
}

/** Reads a source's settings, and gives the source with its copy brought up to date. */
function read(source: Source): { source: Source; file: SettingsFile } {
  const { root, folder, isTrusted, copy } = source;
  const file = { ...readProjectSettings(folder), isUntrusted: !isTrusted };
  const head = headOf(root);
  if (file.values) {
    const isWhole = !file.problems.some(({ isSerious }) => isSerious);
    return { source: isWhole ? { ...source, copy: { values: file.values, head } } : source, file };
  }
  // Settings that vanish on the same branch were removed on purpose. Otherwise the checkout has moved or switched.
  // A checkout that moved between the two reads above has left a copy with no HEAD.
  if (!copy || (head !== undefined && copy.head === head)) return { source: { root, folder, isTrusted }, file };
  const text = `The settings of ${projectSettingsPath(folder)} are no longer there, so their last copy applies. To replace it, start Pi in a checkout whose .pi/settings.json has a "pi-merge-ready" object.`;
  const problems = Object.keys(copy.values).length ? [{ text, isSerious: false }] : [];
  return { source, file: { ...file, values: copy.values, problems } };
}

const hasSettings = (source?: Source) => Boolean(source && read(source).file.values);
const isBelow = (folder: string, path: string) => path.startsWith(folder + sep);

/** The nearest folder above `project` that has settings, or else the top. Pi's trust in `project` does not cover it. */
function sourceAbove({ path: root, project }: Checkout): Source | undefined {
  if (project === root) return undefined;
  let folder = project && isBelow(root, project) ? dirname(project) : root;
  while (folder !== root && !readProjectSettings(folder).values) folder = dirname(folder);
  return { root, folder, isTrusted: false };
}

/** A folder without settings never takes the place of one that has them. */
function chooseSources(known: Source[], checkout: Checkout): Source[] {
  const { path: root, project } = checkout;
  const [oldTrusted, oldAbove] = [true, false].map((trusted) => known.find(({ isTrusted }) => isTrusted === trusted));
  const here = project ? { root, folder: project, isTrusted: true } : undefined;
  const isPlainSubfolder =
    project && oldTrusted && isBelow(oldTrusted.folder, project) && !existsSync(join(project, ".pi"));
  const trusted = hasSettings(here) || (here && !hasSettings(oldTrusted) && !isPlainSubfolder) ? here : oldTrusted;
  const parent = sourceAbove(checkout);
  const above = hasSettings(here) || hasSettings(parent) || !hasSettings(oldAbove) ? parent : oldAbove;
  return [trusted ?? [], above && above.folder !== trusted?.folder ? above : []]
    .flat()
    .map((source) => read({ ...source, copy: known.find(({ folder }) => folder === source.folder)?.copy }).source);
}

/** `distrusted` is a folder that the user has told Pi not to trust. */
export function rememberCheckout(agentDir: string, repo: RepoRef, seen: Checkout & { distrusted?: string }): void {
  const real = (folder?: string) => folder && (ifPresent(() => realpathSync(folder)) ?? folder);
  const [{ path }, project, distrusted] = [seen, real(seen.project), real(seen.distrusted)];
  // A repair's clone holds a PR's files, and must never pass for the user's own checkout.
  if (isBelow(real(stateDir(agentDir)) ?? "", path)) return;
  const known = load(agentDir, repo)?.sources ?? [];
  const sources = distrusted
    ? known.filter(({ folder }) => folder !== distrusted)
    : chooseSources(known, { path, project });
  save(agentDir, repo, { path, sources });
}

/** The last folder in which the user had `repo` open, while it exists. */
export function checkoutOf(agentDir: string, repo: RepoRef): Checkout | undefined {
  const stored = load(agentDir, repo);
  if (!stored || !existsSync(join(stored.path, ".git"))) return undefined;
  return { path: stored.path, project: stored.sources.find(({ isTrusted }) => isTrusted)?.folder };
}

/** Reads the settings for a repository, and keeps a copy of the project's for when its checkout is gone. */
export function settingsFor(agentDir: string, repo: RepoRef): LoadedSettings {
  const stored = load(agentDir, repo);
  const found = stored?.sources.map(read) ?? [];
  const now = stored && { path: stored.path, sources: found.map(({ source }) => source) };
  try {
    // Pi may have stored another checkout meanwhile, which must not be written over with the old one.
    const isUnchanged = (other?: Stored) => JSON.stringify(other) === JSON.stringify(stored);
    if (now && !isUnchanged(now) && isUnchanged(load(agentDir, repo))) save(agentDir, repo, now);
  } catch {
    // The settings were read all the same, and a full disk is reported where a watch fails to save.
  }
  const files = found.map(({ file }) => file);
  return loadSettings(agentDir, files);
}

/** A renamed repository keeps its checkout, and so its project's settings, until Pi sees it under the new name. */
export function carryCheckoutOver(agentDir: string, from: RepoRef, to: RepoRef): void {
  const text = readText(fileOf(agentDir, from));
  if (text !== undefined && readText(fileOf(agentDir, to)) === undefined) writePrivate(fileOf(agentDir, to), text);
}

/** The repositories on `host` that Pi has seen a checkout of, by the names in their remotes, in lower case. */
export function reposCheckedOut(agentDir: string, host: string): RepoRef[] {
  const files = ifPresent(() => readdirSync(join(stateDir(agentDir), "checkouts"))) ?? [];
  return files.flatMap((file) => {
    const [, owner = "", repo = ""] = file.replace(/\.json$/, "").split("~");
    return file === `${repoKey({ host, owner, repo })}.json` ? { host, owner, repo } : [];
  });
}
