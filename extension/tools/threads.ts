import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { type PrRef, parsePrUrl, prKey, prName } from "../../core/pr.ts";
import { answerThread } from "../../core/reviews/answer.ts";
import { trustedThreads } from "../../core/reviews/feedback.ts";
import { placeOf, type ReviewThread, readThreads } from "../../core/reviews/threads.ts";
import { loadSettings } from "../../core/settings.ts";
import { clip, oneLine, plain, plural, quoted } from "../../core/text.ts";
import type { App } from "../app.ts";
import type { ThreadsParams } from "../tools.ts";

const PAGE_SIZE = 10;
const PAGE_BYTES = 15_000;

function describe(thread: ReviewThread, bytes: number): string {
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

async function list(app: App, ref: PrRef, threads: ReviewThread[], page: number, signal?: AbortSignal) {
  if (!threads.length) return `${prName(ref)} has no open review threads.`;
  const pages = Math.ceil(threads.length / PAGE_SIZE);
  if (page > pages) throw new Error(`There is no page ${page}. The last is ${pages}.`);
  const asked = threads.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE);
  // Nobody is there to watch a repair, so strangers' words are kept from it.
  const shown = process.env.MERGE_READY_REPAIR
    ? await trustedThreads(app.github, ref, asked, loadSettings(app.agentDir).settings, signal)
    : asked;
  const hidden = asked.length - shown.length;
  return [
    `${prName(ref)}: ${plural(threads.length, "review thread")}, page ${page} of ${pages}.`,
    quoted(shown.map((thread) => describe(thread, PAGE_BYTES / shown.length)).join("\n\n")),
    hidden && `Left for the user: ${plural(hidden, "thread")} by untrusted authors.`,
    page < pages && `Pass page: ${page + 1} for more. Resolving a thread moves the later ones forward.`,
  ]
    .filter(Boolean)
    .join("\n");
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
  const action = params.action || "list";
  const repairing = process.env.MERGE_READY_REPAIR;
  const { ref, threads } = await readThreads(app.github, await app.ref(params.url || repairing, ctx, signal), {
    signal,
  });
  const thread = threads.find((it) => it.id === id);
  if (id && !thread)
    throw new Error(`${prName(ref)} has no thread "${oneLine(id, 80)}". List its threads for their ids.`);
  if (action === "list") {
    if (body || commit || reason) throw new Error('Nothing was posted. Pass action: "reply" or "resolve".');
    return list(app, ref, thread ? [thread] : threads.filter((it) => !it.isResolved), params.page || 1, signal);
  }
  if (!thread) throw new Error(`To ${action}, pass the \`threadId\` of one thread.`);
  if (repairing && prKey(parsePrUrl(repairing)) !== prKey(ref)) {
    throw new Error(`This repair is of ${repairing}, and may answer only its threads.`);
  }
  const answer = { thread, body, commit, reason, resolve: action === "resolve", inRepair: Boolean(repairing) };
  const text = await answerThread(app.github, ref, answer, signal);
  app.refreshBar();
  return text;
}
