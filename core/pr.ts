import { oneLine } from "./text.ts";

export interface RepoRef {
  host: string;
  owner: string;
  repo: string;
}

export interface PrRef extends RepoRef {
  number: number;
}

const PR_PATH = /^\/([\w.-]+)\/([\w.-]+)\/pull\/(\d{1,9})(?:$|\/|\.(?:diff|patch)$)/i;

/** What was given as a URL, fit to repeat in a message: one line, with any credentials taken out. */
export function shownUrl(text: string, max: number): string {
  return oneLine(text.replace(/\/\/[^/]*@/, "//"), max);
}

/** A PR's URL as it comes from a browser or a chat. Throws on anything else. */
export function parsePrUrl(text: string): PrRef {
  const url = URL.parse(text.trim().replace(/^[<("'`]+|[>)"'`.,;]+$/g, ""));
  const [, owner, repo, number] = PR_PATH.exec(url?.pathname ?? "") ?? [];
  if (url?.protocol !== "https:" || url.username || url.password || !owner || !repo || !Number(number)) {
    throw new Error(
      `"${shownUrl(text, 100)}" is not a pull request URL. Pass the full address, like https://github.com/OWNER/REPO/pull/64.`,
    );
  }
  return { host: url.host.replace(/^www\.(?=github\.com$)/, ""), owner, repo, number: Number(number) };
}

export function repoUrl({ host, owner, repo }: RepoRef): string {
  return `https://${host}/${owner}/${repo}`;
}

export function prUrl(ref: PrRef): string {
  return `${repoUrl(ref)}/pull/${ref.number}`;
}

export function slugOf({ owner, repo }: Omit<RepoRef, "host">): string {
  return `${owner}/${repo}`;
}

export function splitSlug(slug: string): { owner: string; repo: string } {
  const [owner = "", repo = ""] = slug.split("/");
  return { owner, repo };
}

export function repoKey({ host, owner, repo }: RepoRef): string {
  return `${host.replace(":", "_")}~${owner}~${repo}`.toLowerCase();
}

/** One spelling for each PR, safe as a folder name and in a URL. It is also the id of the PR's watch. */
export function prKey(ref: PrRef): string {
  return `${repoKey(ref)}~${ref.number}`;
}

export function prName(ref: PrRef): string {
  return `${slugOf(ref)}#${ref.number}`;
}
