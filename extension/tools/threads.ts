import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { refuseSecrets } from "../../core/gate/repair.ts";
import { type PrRef, parsePrUrl, prKey, prName } from "../../core/pr.ts";
import { answerInComment, answerThread } from "../../core/reviews/answer.ts";
import { type Finding, raisedFindings, unfixedFindings } from "../../core/reviews/feedback.ts";
import { type Post, type Reviews, readReviews } from "../../core/reviews/read.ts";
import { placeOf, type ReviewThread } from "../../core/reviews/threads.ts";
import { onlyTrusted, type TrustSettings, trustedThreads } from "../../core/reviews/trust.ts";
import { loadSettings } from "../../core/settings.ts";
import { clip, oneLine, plain, plural, quoted } from "../../core/text.ts";
import type { App } from "../app.ts";
import type { ThreadsParams } from "../tools.ts";

const PAGE_SIZE = 10;
const PAGE_BYTES = 15_000;

/** What can be listed and answered. A post is a review that asks for changes. */
type Item = ReviewThread | Finding | Post;

const isThread = (item: Item) => "comments" in item;
const isFinding = (item: Item) => "title" in item;

function describeThread(thread: ReviewThread, bytes: number): string {
  const { id, severity, author, comments, isOutdated, isPending, isResolved } = thread;
  const marks = [isOutdated && "outdated", isResolved && "resolved", isPending && "in the user's unsubmitted review"];
  const by = `by ${author.login ?? "ghost"}${author.isBot ? " (bot)" : ""}`;
  const title = `Thread ${id} at ${[placeOf(thread), severity, by, ...marks.filter(Boolean)].join(", ")}`;
  const said = comments.map(({ author, body, isOurs }, index) => {
    const share = comments.length === 1 ? bytes : bytes / 2 / (index ? comments.length - 1 : 1);
    return clip(`${isOurs ? "You" : (author.login ?? "ghost")}${index ? " replied" : ""}: ${plain(body)}`, share);
  });
  return [title, ...said].join("\n");
}

function describe(item: Item, bytes: number): string {
  if (isThread(item)) return describeThread(item, bytes);
  const heading = isFinding(item)
    ? `Finding ${item.id} at ${placeOf(item)}, ${item.severity}, by ${item.author} (bot): ${item.title}`
    : `Review ${item.id} by ${item.author.login ?? "ghost"}, which asks for changes`;
  return clip(`${heading}\n${plain(item.body)}`, bytes);
}

function countOf(items: Item[]): string {
  const findings = items.filter(isFinding).length;
  const threads = plural(items.filter(isThread).length, "review thread");
  return findings ? `${threads} and ${plural(findings, "finding")} outside threads` : threads;
}

interface Request {
  app: App;
  settings: TrustSettings;
  signal?: AbortSignal;
}

/** Nobody is there to watch a repair, so strangers' words are kept from it. */
async function withoutStrangers(ref: PrRef, items: Item[], { app, settings, signal }: Request): Promise<Item[]> {
  const posts = items.filter((item) => "isOurs" in item);
  return [
    ...(await trustedThreads(app.github, ref, items.filter(isThread), settings, signal)),
    ...items.filter(isFinding),
    ...(await onlyTrusted(app.github, ref, posts, settings, signal)),
  ];
}

async function list(ref: PrRef, items: Item[], page: number, request: Request): Promise<string> {
  if (!items.length) return `${prName(ref)} has no open review threads or findings.`;
  const pages = Math.ceil(items.length / PAGE_SIZE);
  if (page > pages) throw new Error(`There is no page ${page}. The last is ${pages}.`);
  const asked = items.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE);
  const shown = process.env.MERGE_READY_REPAIR ? await withoutStrangers(ref, asked, request) : asked;
  const hidden = asked.length - shown.length;
  return [
    `${prName(ref)}: ${countOf(items)}, page ${page} of ${pages}.`,
    quoted(shown.map((item) => describe(item, PAGE_BYTES / shown.length)).join("\n\n")),
    hidden && `Left for the user: ${plural(hidden, "thread")} by untrusted authors.`,
    shown.some(isFinding) && "To answer a finding, pass its id as `threadId`.",
    page < pages && `Pass page: ${page + 1} for more. Resolving one moves the later ones forward.`,
  ]
    .filter(Boolean)
    .join("\n");
}

async function openItems(reviews: Reviews, { app, settings, signal }: Request): Promise<Item[]> {
  const { open } = await unfixedFindings(app.github, reviews, settings, signal);
  return [...reviews.threads.filter((thread) => !thread.isResolved), ...open];
}

export async function run(
  params: ThreadsParams,
  ctx: ExtensionContext,
  app: App,
  signal?: AbortSignal,
): Promise<string> {
  // Some models fill every optional string with "".
  const [id, body, commit, reason] = [params.threadId, params.body, params.commit, params.reason].map((it) =>
    it?.trim(),
  );
  const { github } = app;
  const action = params.action || "list";
  const repairing = process.env.MERGE_READY_REPAIR;
  const request = { app, settings: loadSettings(app.agentDir).settings, signal };
  const reviews = await readReviews(github, await app.ref(params.url || repairing, ctx, signal), { signal });
  const { ref } = reviews;
  const changeRequests = reviews.posts.filter(({ state }) => state === "CHANGES_REQUESTED");
  const known = [...reviews.threads, ...raisedFindings(reviews, request.settings), ...changeRequests];
  const item = known.find((it) => it.id === id);
  if (id && !item) {
    throw new Error(`${prName(ref)} has no thread or finding "${oneLine(id, 80)}". List them for their ids.`);
  }
  if (action === "list") {
    if (body || commit || reason) throw new Error('Nothing was posted. Pass action: "reply" or "resolve".');
    return list(ref, item ? [item] : await openItems(reviews, request), params.page || 1, request);
  }
  if (!item) throw new Error(`To ${action}, pass the \`threadId\` of one thread or finding.`);
  if (repairing && prKey(parsePrUrl(repairing)) !== prKey(ref)) {
    throw new Error(`This repair is of ${repairing}, and may answer only its threads.`);
  }
  if (repairing) await refuseSecrets([body, reason].join("\n"), { cwd: ctx.cwd, env: process.env });
  const answer = { body, commit, reason, resolve: action === "resolve" };
  if (isThread(item)) {
    const text = await answerThread(github, reviews, { ...answer, thread: item, inRepair: Boolean(repairing) }, signal);
    app.refreshBar();
    return text;
  }
  const title = isFinding(item) ? item.title : `Changes requested by ${item.author.login ?? "ghost"}`;
  await answerInComment(github, reviews, { ...answer, subject: { ...item, title } }, signal);
  if (!isFinding(item)) return "Answered the review in a comment on the PR. Only its author can approve.";
  const outcome = commit
    ? "It is cleared."
    : reason
      ? "With no fixing commit, it is left to the user."
      : "It stays open.";
  return `Answered the finding at ${placeOf(item)} in a comment on the PR. ${outcome}`;
}
