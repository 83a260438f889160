import { createHash } from "node:crypto";
import * as z from "zod";
import type { GitHub } from "../github/client.ts";
import { Query } from "../github/query.ts";
import type { PrRef } from "../pr.ts";
import { clip } from "../text.ts";
import { DECLINED, fixNamedIn } from "./answer.ts";
import { findingsIn, type ParsedFinding, wordsOf } from "./findings.ts";
import { commitsSince, type Post, type Reviews, readReviews } from "./read.ts";
import { placeOf, type Raised, type ReviewThread } from "./threads.ts";
import { isTrustedBot, onlyTrusted, type TrustSettings, trustedThreads } from "./trust.ts";

const MAX_REQUEST_BYTES = 8000;
const MAX_COMPARED = 40;
// A shorter title, such as "Bug", would turn up in texts that are not about the finding.
const MIN_TITLE = 12;

/** A Critical or Major finding that a trusted bot left outside a thread. */
export interface Finding {
  /** The same for as long as the bot keeps its file and title, also when it repeats the finding. */
  id: string;
  severity: "Critical" | "Major";
  author: string;
  title: string;
  body: string;
  path?: string;
  line?: number;
  url: string;
}

export type RaisedFinding = Finding & Pick<ParsedFinding, "lastLine"> & { raised: Raised; firstAt: number };

interface ChangeRequest {
  id: string;
  login: string;
  isBot: boolean;
  body: string;
  url: string;
  /** The commit that was reviewed. Empty if GitHub no longer has it. */
  commit: string;
}

/** What trusted reviewers have said, and is still to be dealt with. */
export interface Feedback {
  /** The bots that have a 👀 on the PR. */
  reviewing: string[];
  findings: Finding[];
  /** The open threads of every severity that await our answer, without strangers' replies. */
  threads: ReviewThread[];
  changeRequests: ChangeRequest[];
  /** Critical or Major threads and findings that an agent closed with a reason and no commit. */
  dismissed: { id: string; place: string; url: string }[];
}

const isSerious = ({ severity }: ReviewThread) => severity === "Critical" || severity === "Major";

/** A bot's summary may repeat what it said in a thread. The thread then decides, since only it can be resolved. */
function isInThread(
  { threads }: Reviews,
  post: Post,
  { title, path, line }: ParsedFinding,
  all: ParsedFinding[],
): boolean {
  const own = threads.filter(
    (thread) => isSerious(thread) && thread.author.login === post.author.login && (path ?? thread.path) === thread.path,
  );
  // A check's table words each finding anew, so there it is known by its place, or by every one having got a thread.
  const posted = own.filter(({ raised }) => post.isCheck && raised.commit === post.raised.commit);
  const listed = all.filter((other) => other.path === path);
  const postedHere = posted.filter(({ raised }) => raised.line === line);
  const listedHere = listed.filter((other) => other.line === line);
  if (posted.length >= listed.length || postedHere.length >= listedHere.length) return true;
  return own.some(
    (thread) =>
      // A later review that raises it again says that it is not fixed.
      (!post.state || !thread.isResolved || thread.raised.commit === post.raised.commit) &&
      title.length >= MIN_TITLE &&
      wordsOf(thread.comments[0]?.body ?? "").includes(title),
  );
}

/** Every finding of the trusted bots, as last raised, answered or not. */
export function raisedFindings(reviews: Reviews, settings: TrustSettings): RaisedFinding[] {
  const findings = new Map<string, RaisedFinding>();
  for (const post of reviews.posts) {
    const { login: author = "", isBot } = post.author;
    if (!isBot || !isTrustedBot(author, settings)) continue;
    const seen: string[] = [];
    const all = findingsIn(post.body);
    for (const { commit, ...parsed } of all) {
      if (isInThread(reviews, post, parsed, all)) continue;
      const name = `${author} ${parsed.path} ${parsed.title}`;
      const twins = seen.filter((it) => it === name).length;
      seen.push(name);
      const id = `finding-${createHash("sha256").update(`${name} ${twins}`).digest("hex").slice(0, 10)}`;
      const raised = { at: post.raised.at, commit: post.raised.commit ?? commit };
      // A link to a commit that is not the PR's, such as the base's, shows other code than was reviewed.
      const isComparable = !commit || post.raised.commit || reviews.commits.some(({ oid }) => oid.startsWith(commit));
      findings.set(id, {
        ...parsed,
        id,
        author,
        url: post.url,
        raised,
        firstAt: findings.get(id)?.firstAt ?? raised.at,
        lastLine: isComparable ? parsed.lastLine : undefined,
      });
    }
  }
  return [...findings.values()];
}

/** The ids of the findings whose lines were rewritten since. Where that cannot be told, they were not. */
async function rewritten(
  github: GitHub,
  { ref, head, commits }: Reviews,
  findings: RaisedFinding[],
  signal?: AbortSignal,
): Promise<string[]> {
  const asked = findings
    .flatMap((finding) => {
      const { path, line, lastLine, raised } = finding;
      const commit = raised.commit ?? commits.findLast(({ committedAt }) => committedAt <= raised.at)?.oid;
      // An amended commit keeps its author's date, so here the commit's date counts.
      const hasMoved = commitsSince(commits, { raised, isOutdated: true }).length > 0;
      return path && line && lastLine && commit && hasMoved
        ? { ...finding, line, before: `${commit}:${path}`, now: `${head}:${path}` }
        : [];
    })
    .slice(0, MAX_COMPARED);
  if (!asked.length) return [];
  const files = [...new Set(asked.flatMap(({ before, now }) => [before, now]))];
  const query = new Query();
  const fields = files.map(
    (file, n) => `f${n}:object(expression:${query.bind("String!", file)}){...on Blob{text isTruncated}}`,
  );
  const Blob = z.object({ text: z.string().nullish(), isTruncated: z.boolean().optional() }).nullable();
  const schema = z.object({ repository: z.record(z.string(), Blob) });
  const text = query.text(query.repository(ref, fields.join(" ")));
  const { repository } = await github.graphql(ref.host, text, query.variables, schema, { signal });
  const textOf = (file: string) => {
    const blob = repository[`f${files.indexOf(file)}`];
    return blob?.isTruncated ? undefined : blob?.text;
  };
  // Code that was only moved or formatted is the same code.
  const squeezed = (code: string) => code.replace(/[\s,;"']/g, "");
  return asked.flatMap(({ id, line, lastLine, before, now }) => {
    const code = textOf(before)
      ?.split("\n")
      .slice(line - 1, lastLine)
      .join("");
    const current = textOf(now);
    return code && typeof current === "string" && !squeezed(current).includes(squeezed(code)) ? id : [];
  });
}

/** The agent names a finding by its id. A person may quote its title. */
function isAbout({ body, isOurs }: Post, { id, title }: Finding): boolean {
  return body.includes(id) || (!isOurs && title.length >= MIN_TITLE && wordsOf(body).includes(title));
}

/** The findings that no commit has fixed: those that are open, and those that an agent declined. */
export async function unfixedFindings(
  github: GitHub,
  reviews: Reviews,
  settings: TrustSettings,
  signal?: AbortSignal,
): Promise<{ open: RaisedFinding[]; declined: RaisedFinding[] }> {
  const raised = raisedFindings(reviews, settings);
  const mentions = reviews.posts.filter((post) => !post.author.isBot && raised.some((it) => isAbout(post, it)));
  const answers = await onlyTrusted(github, reviews.ref, mentions, settings, signal);
  const answersTo = (finding: Finding) => answers.filter((post) => isAbout(post, finding));
  const unanswered = raised.filter(
    (finding) => !fixNamedIn(answersTo(finding), commitsSince(reviews.commits, finding)),
  );
  const gone = await rewritten(github, reviews, unanswered, signal);
  const standing = unanswered.filter(({ id }) => !gone.includes(id));
  const declined = standing.filter((it) => answersTo(it).some(({ isOurs, body }) => isOurs && DECLINED.test(body)));
  return { open: standing.filter((it) => !declined.includes(it)), declined };
}

function isDismissed(thread: ReviewThread, { commits }: Reviews): boolean {
  const reason = thread.comments.find(({ isOurs, body }) => isOurs && DECLINED.test(body));
  if (!reason || !thread.isResolved || !isSerious(thread)) return false;
  // A reviewer who resolves their own thread has accepted the reason.
  if (!thread.author.isBot && thread.resolvedBy && thread.resolvedBy !== reason.author.login) return false;
  const own = thread.comments.filter(({ author }) => author.isViewer);
  return !fixNamedIn(own, commitsSince(commits, thread));
}

/** The trusted reviewers' requests for changes that no approval or dismissal has ended. */
async function changeRequestsIn(
  github: GitHub,
  { ref, posts }: Reviews,
  settings: TrustSettings,
  signal?: AbortSignal,
): Promise<ChangeRequest[]> {
  const opinions = posts.filter(({ state }) => state && state !== "COMMENTED");
  const latest = new Map(opinions.map((post) => [`${post.author.login} ${post.author.isBot}`, post]));
  const standing = [...latest.values()].filter(({ state }) => state === "CHANGES_REQUESTED");
  return (await onlyTrusted(github, ref, standing, settings, signal)).map(({ id, url, body, author, raised }) => ({
    ...{ id, url, login: author.login ?? "", isBot: author.isBot },
    ...{ body: clip(body, MAX_REQUEST_BYTES), commit: raised.commit ?? "" },
  }));
}

/**
 * Reads afresh, and throws rather than give a part. It takes one request, one more for each person whose access must be
 * looked up, and one if a finding is older than the PR's last change.
 */
export async function readFeedback(
  github: GitHub,
  { ref }: { ref: PrRef },
  settings: TrustSettings,
  signal?: AbortSignal,
): Promise<Feedback> {
  const reviews = await readReviews(github, ref, { signal });
  const { open, declined } = await unfixedFindings(github, reviews, settings, signal);
  const dismissed = reviews.threads.filter((thread) => isDismissed(thread, reviews));
  const live = reviews.threads.filter(
    (thread) => dismissed.includes(thread) || !(thread.isResolved || thread.isPending),
  );
  const threads = await trustedThreads(github, reviews.ref, live, settings, signal);
  return {
    reviewing: reviews.eyes.filter((login) => isTrustedBot(login, settings)),
    findings: open.map(({ raised, firstAt, lastLine, ...finding }) => finding),
    threads: threads.filter((thread) => !thread.isResolved && !thread.comments.at(-1)?.isOurs),
    changeRequests: await changeRequestsIn(github, reviews, settings, signal),
    dismissed: [...threads.filter((thread) => thread.isResolved), ...declined].map((it) => ({
      id: it.id,
      place: placeOf(it),
      url: it.url,
    })),
  };
}
