import * as z from "zod";
import { GitHubFault, outage } from "./fault.ts";

/** What a connection must select beside its nodes. */
export const PAGE_INFO = "pageInfo{hasNextPage endCursor}";

export const PageInfo = z.object({ hasNextPage: z.boolean(), endCursor: z.string().nullable() });

export interface Page<T> {
  pageInfo: z.infer<typeof PageInfo>;
  nodes: T[];
  totalCount?: number;
}

export const EMPTY_PAGE: Required<Page<never>> = {
  totalCount: 0,
  pageInfo: { hasNextPage: false, endCursor: null },
  nodes: [],
};

interface Paged<T> {
  /** What the list holds, for messages: "review threads". */
  noun: string;
  max: number;
  /** The first page, where it came with another request. */
  first?: Page<T>;
  /** Reads the page that follows the cursor `after`, which is null at the start. */
  read(after: string | null, soFar: T[]): Promise<Page<T> | undefined>;
}

/** Reads a GraphQL connection to its end, or until it has `max` nodes. */
export async function readUpTo<T>({ noun, max, first, read }: Paged<T>): Promise<{ nodes: T[]; hasMore: boolean }> {
  const cutShort = () => outage(`GitHub cut the list of ${noun} short`);
  let page = first ?? (await read(null, []));
  if (!page) throw cutShort();
  const nodes = [...page.nodes];
  while (page.pageInfo.hasNextPage && nodes.length < max) {
    const after: string | null = page.pageInfo.endCursor;
    page = after && page.nodes.length ? await read(after, nodes) : undefined;
    // A page that was promised and comes back empty has lost its nodes.
    if (!page?.nodes.length) throw cutShort();
    nodes.push(...page.nodes);
  }
  return { nodes, hasMore: page.pageInfo.hasNextPage };
}

/** Every node of a GraphQL connection. Throws rather than give a part. */
export async function readAll<T>(paged: Paged<T>): Promise<T[]> {
  const { noun, max, first } = paged;
  const list = (first?.totalCount ?? 0) > max ? undefined : await readUpTo(paged);
  if (list && !list.hasMore) return list.nodes;
  const limit = String(max).replace(/\B(?=\d{3}$)/, ",");
  throw new GitHubFault("refused", `There are more than ${limit} ${noun}, which is the limit. Check them on GitHub.`);
}
