// What keeps an unattended merge back although GitHub would accept it. Pure.
import { type Check, judgeChecks } from "../readiness/checks.ts";
import type { Facts } from "../readiness/facts.ts";
import { listOf } from "../readiness/render.ts";
import type { Feedback, Finding } from "../reviews/feedback.ts";
import { isTrustedBot } from "../reviews/trust.ts";
import type { Settings } from "../settings.ts";
import { oneLine } from "../text.ts";
import type { MergeContext } from "./context.ts";

export interface Hold {
  reason: "marker" | "stack" | "dequeued" | "reviewing" | "finding" | "dismissed" | "optional_check" | "flagged";
  text: string;
  /** The findings' ids or the checks' names. Allow releases these, and none that come later. */
  ids?: string[];
}

const named = (labels: string[]) => listOf([...new Set(labels)].map((label) => ({ label: oneLine(label, 120) })));
const holdIf = (labels: string[], reason: Hold["reason"], text: (names: string) => string, ids?: string[]): Hold[] =>
  labels.length ? [{ reason, text: text(named(labels)), ids }] : [];

/** What only a change on GitHub releases. */
export function standingHolds({ marker, parent }: MergeContext): Hold[] {
  return [
    ...holdIf(marker ? [marker] : [], "marker", (it) => `it has ${it}`),
    ...holdIf(parent?.state === "OPEN" ? [`#${parent.number}`] : [], "stack", (it) => `it is stacked on ${it}`),
  ];
}

/** What an agent did that a person must see, however the PR is set to merge. */
export function repairHolds(flagged: string[], { dismissed }: Feedback): Hold[] {
  const places = dismissed.map(({ place }) => place);
  return [
    ...holdIf(flagged, "flagged", (it) => `a repair changed tests, workflows or more than it should (${it})`),
    ...holdIf(places, "dismissed", (it) => `the agent closed a Critical or Major finding with no fix (${it})`),
  ];
}

/** What reviewers and optional checks have found wrong. */
export function findingHolds(findings: Finding[], failing: Check[]): Hold[] {
  const titles = findings.map(({ severity, author, title }) => `${severity} by ${author}: ${title}`);
  const [ids, names] = [findings.map(({ id }) => id), failing.map(({ name }) => name)];
  return [
    ...holdIf(titles, "finding", (it) => `a review has a finding outside its threads (${it})`, ids),
    ...holdIf(
      names,
      "optional_check",
      (it) =>
        `an optional check fails here and not on the base (${it}), which the ignoreChecks setting can ignore for good`,
      names,
    ),
  ];
}

/** The checks that GitHub does not require, apart from those that the user ignores. */
export function optionalChecks(facts: Facts, { ignoreChecks }: Pick<Settings, "ignoreChecks">): Check[] {
  const ignored = ignoreChecks.map((name) => name.toLowerCase());
  return judgeChecks(facts).checks.filter(({ counts, name }) => !counts && !ignored.includes(name.toLowerCase()));
}

export interface Awaited {
  name: string;
  /** How long it is awaited before the user is asked. */
  minutes: number;
  /** A job of GitHub Actions, rather than a reviewer or an app. */
  isJob?: boolean;
}

/** Who has yet to finish. */
export function awaited(facts: Facts, { reviewing }: Feedback, settings: Settings): Awaited[] {
  const isBot = (name = "") => /^copilot$|\[bot\]$/i.test(name) || isTrustedBot(name, settings);
  // An app's pending check is how most review bots say that they are at work. A workflow can rightly take longer.
  const running = optionalChecks(facts, settings).filter(({ state }) => state === "running");
  return [
    ...reviewing.map((name) => ({ name: `@${name}`, minutes: 30 })),
    ...running.map(({ name, runId }) => ({ name, minutes: runId ? 120 : 30, isJob: Boolean(runId) })),
    ...(facts.reviewRequests ?? [{ isTeam: false, name: undefined }]).map(({ name, isTeam }) => ({
      name: name ? `@${name}` : isTeam ? "a team" : "a reviewer",
      minutes: isBot(name) ? 30 : 60,
    })),
  ];
}
