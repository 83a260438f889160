// When a model turn is spent, and what review feedback goes with it.
import { BLOCKERS, type Blocker } from "../../repair/repairer.ts";
import { blocksAutomated } from "../../reviews/threads.ts";
import { oneLine, plural, shortOid } from "../../text.ts";
import type { Attempt } from "../record.ts";
import { guard, unreadableSettings } from "./guard.ts";
import { ACCEPTED_MS, ask, type Known, MINUTE, originOf, type RepairStep, type Step, tell, wait } from "./situation.ts";

const PUSHED_MS = 10 * MINUTE;
const PROVIDER_RETRY_MS = 5 * MINUTE;
/** A re-run that the agent started with gh takes a moment to show. */
const RERUN_SHOWS_MS = 5000;
// More would be cut from the prompt, and yet count as handed over.
const THREADS_A_TURN = 40;
/** The agent did not get to finish, so the same work may be started again. */
const UNFINISHED: Attempt["end"][] = ["cut_off", "provider_error", "provider_limit", "overflow", "over_budget"];

export function isUnfinished({ end }: Pick<Attempt, "end">): boolean {
  return UNFINISHED.includes(end);
}

/** A push that GitHub does not show yet leaves the old head's blockers in view. */
export function awaitPush({ facts, record, now }: Known): Step | undefined {
  const { attempts, restacks } = record.counts;
  const pushes = [
    ...attempts.slice(-1).map(({ head, pushed }) => ({ from: head, to: pushed?.head, at: pushed?.at ?? 0 })),
    ...restacks.slice(-1).map(({ head, pushed, at }) => ({ from: head, to: pushed, at })),
  ];
  const { to } = pushes.find(({ from, to, at }) => to && from === facts.head.oid && now - at < PUSHED_MS) ?? {};
  return to ? wait("pushed", `Pushed ${shortOid(to)}, awaiting GitHub`) : undefined;
}

/** Until when a turn that pushed nothing may still prove to have fixed the checks, by a re-run or a new title. */
export function showsBy({ blocker, pushed, end, endedAt = 0, updatedAt }: Attempt, prUpdatedAt: string): number {
  if (blocker !== "ci_failing" || pushed || end !== "finished") return 0;
  return endedAt + (updatedAt === prUpdatedAt ? RERUN_SHOWS_MS : ACCEPTED_MS);
}

/** The repair that already had its chance at this blocker. Our own updates and a re-run do not make it a new one. */
export function triedOn({ facts, record }: Known, blocker: Blocker, signature?: string): Attempt | undefined {
  const origin = originOf(record, facts.head.oid);
  return record.counts.attempts.findLast((attempt) => {
    const before = attempt.failure?.signature;
    const isSameFailure = !before || !signature || before === signature;
    const isSameHead = attempt.head === facts.head.oid || attempt.origin === origin;
    return attempt.blocker === blocker && isSameHead && isSameFailure && !isUnfinished(attempt);
  });
}

export function howToAnswer({ facts, isForeground }: Known): string {
  return isForeground ? "here" : `on the page or with \`merge-ready ask ${facts.url} TEXT\``;
}

/** What the user reads when a repair has ended with its blocker standing: above all, the agent's own words. */
export function standing(known: Known, tried: Attempt): Step {
  const { facts, now } = known;
  const until = showsBy(tried, facts.updatedAt);
  if (now < until) return wait("settling", "The repair has ended, awaiting GitHub", { until });
  const { id: about, blocker, head, result = "was interrupted", words, end } = tried;
  const account = `The repair of ${BLOCKERS[blocker].words} on ${shortOid(head)} ${result}.`;
  if (!words || end !== "finished") {
    return tell("repair_failed", account, "Push a fix, or restart the watch to try again.", { about });
  }
  const brief = `The agent says: ${oneLine(words, 700)}`;
  return tell("question", brief, `${account} Answer it ${howToAnswer(known)}, or push a fix.`, {
    about,
    question: words,
  });
}

/** Under `--reviews`: what the agent has not been given yet, and the ids of those that block the merge. */
export function newFeedback({ facts, record, options, answers: { feedback } }: Known): {
  feedback: RepairStep["feedback"];
  blocking: string[];
} {
  if (!options.reviews || !feedback) return { feedback: undefined, blocking: [] };
  const isNew = ({ id }: { id: string }) => !record.counts.threads.includes(id);
  const blocks = (thread: (typeof feedback.threads)[number]) => facts.rules.conversations || blocksAutomated(thread);
  const threads = feedback.threads
    .filter(isNew)
    .sort((a, b) => Number(blocks(b)) - Number(blocks(a)))
    .slice(0, THREADS_A_TURN);
  const [findings, changeRequests] = [feedback.findings.filter(isNew), feedback.changeRequests.filter(isNew)];
  const blocking = [...threads.filter(blocks), ...findings, ...changeRequests].map(({ id }) => id);
  return { feedback: threads.length || blocking.length ? { threads, findings, changeRequests } : undefined, blocking };
}

function awaitProvider({ now }: Known, last: Attempt | undefined): Step | undefined {
  const until = last?.end?.startsWith("provider") ? (last.endedAt ?? 0) + PROVIDER_RETRY_MS : 0;
  return now < until ? wait("back_off", `The repair ${last?.result}. It is tried again shortly`, { until }) : undefined;
}

/** What a person asks gets `maxRepairs` tries of its own, and needs more than one only if a turn breaks off. */
function noteBound(known: Known): Step | undefined {
  const { record, settings } = known;
  const tries = record.counts.attempts.filter(({ at }) => at >= (record.notedAt ?? 0));
  const last = tries.at(-1);
  if (!last || tries.length < settings.maxRepairs) return awaitProvider(known, last);
  const brief = `The turn for what you asked ${last.result}. Your text is kept.`;
  return tell("repair_failed", brief, "Restart the watch to try again.", { about: last.id });
}

/** Why no model turn may be spent on `blocker`, if so. */
export function repairBound(known: Known, blocker: Blocker, signature?: string): Step | undefined {
  const { record, settings } = known;
  const { attempts } = record.counts;
  if (record.note && settings.maxRepairs > 0) return noteBound(known);
  // Review feedback is bounded by its ids: a new thread on the same head is new work.
  const tried = blocker === "unresolved_conversations" ? undefined : triedOn(known, blocker, signature);
  if (tried && (tried.words || attempts.length < settings.maxRepairs)) return standing(known, tried);
  if (attempts.length >= settings.maxRepairs) {
    const brief = `Used ${attempts.length} of ${plural(settings.maxRepairs, "repair")} (maxRepairs), which leaves ${BLOCKERS[blocker].words}.`;
    return tell("repairs_used_up", brief, "See to that yourself, or restart the watch for more repairs.", {
      about: originOf(record, known.facts.head.oid),
    });
  }
  return awaitProvider(known, attempts.at(-1));
}

export function repair(known: Known, blocker: Blocker, about: Pick<RepairStep, "failing" | "signature"> = {}): Step {
  const bound = unreadableSettings(known) ?? repairBound(known, blocker, about.signature);
  if (bound) return bound;
  if (known.options.reviews && !known.answers.feedback) return ask("feedback");
  const { feedback, blocking } = newFeedback(known);
  // What blocks the merge keeps its claim to a turn of its own, if it only rides along in this one.
  const minor = (feedback?.threads ?? []).map(({ id }) => id).filter((id) => !blocking.includes(id));
  const handed = blocker === "unresolved_conversations" ? [...blocking, ...minor] : minor;
  return guard(known, { kind: "repair", blocker, ...about, feedback, handed });
}

/** Asks again for the review of each person whose request for changes the agent has answered, once per head. */
export function requestReview(known: Known): Step | undefined {
  const { facts, record, answers } = known;
  const origin = originOf(record, facts.head.oid);
  const attempt = record.counts.attempts.findLast(({ review }) => review?.reviewers.length);
  if (!attempt?.review || attempt.end !== "finished") return;
  const { reviewers, threads } = attempt.review;
  const replied = threads.length > 0 && answers.feedback?.threads.every(({ id }) => !threads.includes(id));
  const logins = reviewers.filter((login) =>
    facts.reviews?.some((review) => review.login === login && review.state === "CHANGES_REQUESTED"),
  );
  if (!logins.length || !(attempt.pushed || replied)) return;
  const asked = record.counts.reviewRequests.findLast(({ head, at }) => head === origin || at >= attempt.at);
  if (!asked) return guard(known, { kind: "request_review", logins });
  if (asked.refused || asked.at < attempt.at) return;
  return wait("review", `Waiting for ${logins.map((login) => `@${oneLine(login)}`).join(", ")} to review again`);
}
