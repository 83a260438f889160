import * as z from "zod";
import { type PrRef, parsePrUrl } from "../pr.ts";
import type { CallOptions, GitHub } from "./client.ts";
import { graphqlFault, outage } from "./fault.ts";
import { PAGE_INFO, PageInfo, readUpTo } from "./paging.ts";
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
    totalCount ${PAGE_INFO} nodes{url title isDraft updatedAt repository{isArchived}}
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
  pageInfo: PageInfo,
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
  let total = 0;
  const readPage = async (after: string | null) => {
    const { data, errors } = await github.partial(host, QUERY, { after }, options);
    const page = Reply.safeParse(data).data?.viewer.pullRequests;
    if (!page) throw errors[0] ? graphqlFault(errors[0]) : outage("GitHub's list of your PRs is incomplete");
    total = page.totalCount;
    return page;
  };
  const read = (after: string | null) => withRetries(() => readPage(after), options.signal);
  const { nodes } = await readUpTo({ noun: "your PRs", max: most, read });
  const prs = nodes.flatMap((node) => {
    if (!node || node.repository.isArchived) return [];
    const { title, isDraft, updatedAt, url } = node;
    return { ref: { ...parsePrUrl(url), host }, title, isDraft, updatedAt: Date.parse(updatedAt) };
  });
  return { prs, omitted: Math.max(0, total - nodes.length) };
}
