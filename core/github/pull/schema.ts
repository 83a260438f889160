import * as z from "zod";
import type { GraphqlError } from "../fault.ts";
import { EMPTY_PAGE, PageInfo, type Page as UncountedPage } from "../paging.ts";

// A field that the verdict depends on fails the parse if it is missing or misshapen. Any other field is `loose`.
const loose = <T extends z.ZodType>(schema: T) => schema.nullish().catch(undefined);
const text = loose(z.string());
const Oid = z.string().regex(/^[0-9a-f]{40,64}$/);
const Slug = z.string().regex(/^[\w.-]+\/[\w.-]+$/);
const Login = loose(z.object({ __typename: z.string().optional(), login: z.string().optional() }));
const Rollup = z.object({ statusCheckRollup: z.object({ state: z.string() }).nullable() });

const OPTIONAL_FIELDS = new Set(
  `app author autoMergeRequest comments creator defaultBranchRef description detailsUrl firstCommit headRepository
   parents potentialMergeCommit reviewRequests targetUrl timelineItems title viewerPermission`.split(/\s+/),
);

/** Whether an error touches something that decides a verdict. */
export function matters({ path }: GraphqlError): boolean {
  return !path?.some((step) => OPTIONAL_FIELDS.has(String(step)));
}

export type Page<T> = Required<UncountedPage<T>>;

// A null node is one that the token may not read. It is unknown, never absent, so it fails the parse.
function pageOf<T>(node: z.ZodType<T>): z.ZodType<Page<T>> {
  return z.object({ totalCount: z.number(), pageInfo: PageInfo, nodes: z.array(node) });
}

export const Opener = loose(z.object({ nodes: z.array(z.object({ url: z.string(), state: z.string() })) }));

export const Threads = pageOf(
  z.object({
    id: z.string(),
    isResolved: z.boolean(),
    isOutdated: z.boolean().catch(false),
    path: z.string().catch(""),
    line: loose(z.number()),
    originalLine: loose(z.number()),
    comments: Opener,
  }),
);

export const Reviews = pageOf(z.object({ state: z.string(), url: z.string().catch(""), author: Login }));

export const Suites = pageOf(
  z.object({
    databaseId: z.number(),
    status: z.string(),
    conclusion: z.string().nullable(),
    workflowRun: z
      .object({
        databaseId: z.number(),
        url: z.string().catch(""),
        event: z.string(),
        runAttempt: loose(z.int()),
        workflow: z.object({ databaseId: z.number(), name: z.string() }),
      })
      .nullable(),
  }),
);

const Context = z.discriminatedUnion("__typename", [
  z.object({
    __typename: z.literal("StatusContext"),
    context: z.string(),
    state: z.string(),
    isRequired: z.boolean(),
    targetUrl: text,
    description: text,
    creator: Login,
  }),
  z.object({
    __typename: z.literal("CheckRun"),
    databaseId: z.number(),
    name: z.string(),
    status: z.string(),
    conclusion: z.string().nullable(),
    isRequired: z.boolean(),
    detailsUrl: text,
    title: text,
    checkSuite: z.object({ databaseId: z.number(), app: z.object({ databaseId: z.number() }).nullable() }),
  }),
]);
export type Context = z.infer<typeof Context>;

/** The rollup is null where a commit has no checks. */
export const Contexts: z.ZodType<Page<Context>> = z
  .object({ contexts: pageOf(Context) })
  .nullable()
  .transform((rollup) => rollup?.contexts ?? EMPTY_PAGE);

export const Commit = z.object({
  oid: Oid,
  parents: loose(z.object({ nodes: z.array(Rollup.extend({ oid: Oid })) })),
  checkSuites: Suites,
  statusCheckRollup: Contexts,
});
export type Commit = z.infer<typeof Commit>;

export const LastCommit = z.object({ nodes: z.tuple([z.object({ commit: Commit })]) });

export const BaseTip = z.object({ target: Rollup.extend({ oid: Oid }) });

const Removal = z.object({
  __typename: z.literal("RemovedFromMergeQueueEvent"),
  reason: z.string().nullable(),
  createdAt: z.iso.datetime({ offset: true }),
  beforeCommit: z.object({ oid: Oid }).nullable(),
});
const OtherEvent = z.object({
  __typename: z.enum(["PullRequestCommit", "HeadRefForcePushedEvent", "BaseRefChangedEvent"]),
});

/** The queue's removal of the PR if that was the last event, and else null. */
export const LastRemoval: z.ZodType<z.infer<typeof Removal> | null> = z
  .object({ nodes: z.array(z.union([Removal, OtherEvent.transform(() => null)])) })
  .transform(({ nodes }) => nodes[0] ?? null);

const Parents = z.object({ parents: z.object({ nodes: z.array(z.object({ oid: Oid })) }) });

const Pull = z.object({
  id: z.string(),
  number: z.int(),
  url: z.string(),
  title: z.string(),
  state: z.string(),
  isDraft: z.boolean(),
  updatedAt: z.iso.datetime({ offset: true }),
  mergeable: z.string(),
  mergeStateStatus: z.string(),
  reviewDecision: z.string().nullable(),
  stack: z.object({ baseRefName: z.string() }).nullish(),
  author: Login,
  authorAssociation: z.string().catch("NONE"),
  viewerDidAuthor: z.boolean().catch(false),
  maintainerCanModify: z.boolean().catch(false),
  headRefName: z.string(),
  headRefOid: Oid,
  headRef: z.object({ target: z.object({ oid: Oid }) }).nullable(),
  headRepository: loose(z.object({ nameWithOwner: Slug, viewerPermission: text })),
  baseRefName: z.string(),
  isMergeQueueEnabled: z.boolean(),
  mergeQueueEntry: z.object({ state: z.string(), position: z.number() }).nullable(),
  autoMergeRequest: loose(z.object({})),
  viewerCanMergeAsAdmin: z.boolean().catch(true),
  potentialMergeCommit: loose(Rollup),
  firstCommit: loose(z.object({ nodes: z.array(z.object({ commit: Parents })) })),
  reviewRequests: loose(z.object({ nodes: z.array(z.object({ asCodeOwner: z.boolean(), requestedReviewer: Login })) })),
  // Parsed one by one, so that a fault in one spoils only that one.
  baseRef: z.unknown().optional(),
  timelineItems: z.unknown().optional(),
  commits: z.unknown().optional(),
  reviewThreads: z.unknown().optional(),
  latestOpinionatedReviews: z.unknown().optional(),
});

export const Repository = z.object({
  nameWithOwner: Slug,
  isArchived: z.boolean(),
  viewerPermission: text,
  defaultBranchRef: loose(z.object({ name: z.string() })),
  pullRequest: Pull,
});
export type Repository = z.infer<typeof Repository>;
