import { homedir } from "node:os";
import { join } from "node:path";
import * as z from "zod";
import { readText } from "../files.ts";
import type { Env } from "../paths.ts";
import { type PrRef, parsePrUrl } from "../pr.ts";
import type { CallOptions, GitHub } from "./client.ts";
import { graphqlFault, outage } from "./fault.ts";
import { withRetries } from "./retry.ts";

export interface OwnPr {
  ref: PrRef;
  title: string;
  isDraft: boolean;
  /** Epoch ms. */
  updatedAt: number;
}

// The viewer's own connection, since the search index lags behind a PR that was just opened.
const QUERY = `query($after:String){viewer{
  pullRequests(states:OPEN,first:100,after:$after,orderBy:{field:UPDATED_AT,direction:DESC}){
    totalCount pageInfo{hasNextPage endCursor} nodes{url title isDraft updatedAt repository{isArchived}}
}}}`;

const Node = z.object({
  url: z.string(),
  title: z.string(),
  isDraft: z.boolean(),
  updatedAt: z.string(),
  repository: z.object({ isArchived: z.boolean() }),
});
const Page = z.object({
  totalCount: z.int(),
  pageInfo: z.object({ hasNextPage: z.boolean(), endCursor: z.string().nullable() }),
  // A PR in an organization whose SSO refuses the token is null, and must not hide the others.
  nodes: z.array(Node.nullable().catch(null)),
});
const Reply = z.object({ viewer: z.object({ pullRequests: Page }) });

/** The user's open PRs outside archived repositories, last updated first, until `most` have been looked at. */
export async function readMine(
  github: GitHub,
  host: string,
  most: number,
  options: CallOptions = {},
): Promise<{ prs: OwnPr[]; omitted: number }> {
  const readPage = async (after: string | null) => {
    const { data, errors } = await github.partial(host, QUERY, { after }, options);
    const page = Reply.safeParse(data).data?.viewer.pullRequests;
    if (!page) throw errors[0] ? graphqlFault(errors[0]) : outage("GitHub's list of your PRs is incomplete");
    return page;
  };
  const prs: OwnPr[] = [];
  for (let seen = 100, after: string | null = null; ; seen += 100) {
    const { nodes, pageInfo, totalCount } = await withRetries(readPage.bind(null, after), options.signal);
    for (const node of nodes) {
      if (!node || node.repository.isArchived) continue;
      const { title, isDraft, updatedAt, url } = node;
      prs.push({ ref: { ...parsePrUrl(url), host }, title, isDraft, updatedAt: Date.parse(updatedAt) });
    }
    if (!pageInfo.hasNextPage || seen >= most) return { prs, omitted: Math.max(0, totalCount - seen) };
    after = pageInfo.endCursor as string | null;
  }
}

/** The hosts that gh has a login for, or github.com if it has none. */
export function signedInHosts(env: Env): string[] {
  const folder = env.GH_CONFIG_DIR || join(env.XDG_CONFIG_HOME || join(env.HOME ?? homedir(), ".config"), "gh");
  const text = readText(join(folder, "hosts.yml")) ?? "";
  // The hosts are the file's top-level keys.
  const stored = [...text.matchAll(/^ {0,2}"?([\w-]+\.[\w.:-]+)"?:/gm)].map(([, host]) => host);
  const given = [env.GH_HOST, (env.GH_TOKEN || env.GITHUB_TOKEN) && "github.com"];
  const hosts = [...stored, ...given].flatMap((host) => host || []);
  return hosts.length ? [...new Set(hosts.map((host) => host.toLowerCase()))] : ["github.com"];
}
