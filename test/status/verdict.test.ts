import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { mergeDeliberately } from "../../core/gate/deliberate.ts";
import { parsePrUrl } from "../../core/pr.ts";
import { barText, boundedJson, renderStatus } from "../../core/readiness/render.ts";
import { readMany } from "../../core/status/read.ts";
import type { Pull, Rules } from "../support/index.ts";
import { times, verdict, wire } from "./wire.ts";

type Case = {
  rules?: Rules[];
  given?: (pull: Pull) => unknown;
  is: string;
  says?: string[];
  omits?: string;
  bar?: string;
};

const test: Rules[] = [{ checks: ["test"] }];
const queue: Rules[] = [{ checks: ["test"], mergeQueue: true }];
const admin = (pull: Pull) => Object.assign(pull.repo.permissions, { me: "ADMIN" });
const clean = (pull: Pull) => Object.assign(pull.override, { mergeStateStatus: "CLEAN" });
const behind = (pull: Pull, count = 1) => times(count, () => pull.repo.push("main"));

const CHECKS: Record<string, Case> = {
  "no CI and no rules": { is: "ready", bar: "✅ Ready" },
  "a required check passes": { rules: test, given: (p) => p.check("test"), is: "ready" },
  "a required check fails": {
    rules: test,
    given: (p) => p.check("test", "FAILURE"),
    is: "blocked ci_failing",
    says: ["Required checks are failing", "/job/"],
    bar: "❌ Checks failing",
  },
  "a required check is queued": { rules: test, given: (p) => p.check("test", "QUEUED"), is: "pending ci_running" },
  "skipped and neutral satisfy": {
    rules: [{ checks: ["a", "b"] }],
    given: (p) => [p.check("a", "SKIPPED"), p.check("b", "NEUTRAL")],
    is: "ready",
  },
  "an optional check fails": {
    rules: test,
    given: (p) => [p.check("test"), p.check("preview", "FAILURE")],
    is: "ready",
    says: ["preview"],
  },
  "nothing is required and a check fails": {
    given: (p) => p.check("test", "FAILURE"),
    is: "blocked ci_failing",
    omits: "Required checks",
  },
  "nothing is required and a status is pending": {
    given: (p) => p.head.status("ci/x", "PENDING"),
    is: "pending ci_running",
  },
  "nothing is required and a job has yet to be created": {
    given: (p) => p.check("a", "SUCCESS", { suite: p.head.suite({ state: "IN_PROGRESS" }) }),
    is: "pending ci_running",
  },
  "a required check never reported": {
    rules: [{ checks: ["test", "audit"] }],
    given: (p) => p.check("test"),
    is: "pending ci_running",
    says: ["audit (required, never reported)"],
  },
  "a failure in a superseded suite": {
    rules: test,
    given: (p) => [p.check("test", "FAILURE"), p.head.suite(), p.check("test", "SKIPPED")],
    is: "ready",
    omits: 'failing",',
  },
  "an old cancelled job whose twin is not made yet": {
    rules: test,
    given: (p) => [p.check("test", "CANCELLED"), p.head.suite()],
    is: "pending ci_running",
    omits: "cancelled",
  },
  "a cancelled matrix job with an unexpanded name": {
    given: (p) => [p.check(`test (\${{ matrix.os }})`, "CANCELLED"), p.head.suite(), p.check("test (linux)")],
    is: "ready",
  },
  "the newest run was cancelled": {
    rules: test,
    given: (p) => [p.check("test"), p.head.suite(), p.check("test", "CANCELLED")],
    is: "blocked ci_failing",
    says: ["cancelled"],
  },
  "a re-run passed in the same suite": {
    rules: test,
    given: (p) => [p.check("test", "FAILURE"), p.rerun("test", "SUCCESS")],
    is: "ready",
  },
  "a re-run is under way": {
    given: (p) => [p.check("test", "FAILURE"), p.rerun("test", "IN_PROGRESS")],
    is: "pending ci_running",
  },
  "a re-run passed, and another job still fails": {
    given: (p) => [p.check("test", "FAILURE"), p.check("lint", "FAILURE"), p.rerun("test", "SUCCESS")],
    is: "blocked ci_failing",
    omits: '"label":"test"',
  },
  "a failed job and its skipped twin": {
    given: (p) => [p.check("test", "FAILURE"), p.check("test", "SKIPPED", { twin: true })],
    is: "blocked ci_failing",
    says: ["/job/"],
  },
  "a failed job and its passing twin, both required, where GitHub would merge": {
    rules: test,
    given: (p) => [p.check("test", "FAILURE"), p.check("test", "SUCCESS", { twin: true }), clean(p)],
    is: "blocked ci_failing",
  },
  "a job that failed with continue-on-error, and its passing twin": {
    given(p) {
      p.head.suite({ state: "SUCCESS" });
      [p.check("test", "FAILURE"), p.check("test", "SUCCESS", { twin: true })];
    },
    is: "blocked ci_failing",
  },
  "a running job and its finished twin": {
    given: (p) => [p.check("test", "IN_PROGRESS"), p.check("test", "SUCCESS", { twin: true })],
    is: "pending ci_running",
  },
  "a run that failed in no job that is listed": {
    given: (p) => p.check("test", "SUCCESS", { suite: p.head.suite({ state: "FAILURE" }) }),
    is: "blocked ci_failing",
  },
  "a skipped run beside a failed one": {
    given: (p) => [p.check("test", "FAILURE"), p.head.suite(), p.check("test", "SKIPPED")],
    is: "blocked ci_failing",
  },
  "a skipped run beside a running one": {
    given: (p) => [p.check("test", "IN_PROGRESS"), p.head.suite(), p.check("test", "SKIPPED")],
    is: "pending ci_running",
  },
  "a newer run that skipped only the failed job": {
    given: (p) => [p.check("test", "FAILURE"), p.head.suite(), p.check("paths"), p.check("test", "SKIPPED")],
    is: "blocked ci_failing",
  },
  "a skipped run after the run that fixed it": {
    given: (p) => ["FAILURE", "SUCCESS", "SKIPPED"].map((state) => [p.head.suite(), p.check("test", state)]),
    is: "ready",
  },
  "CLEAN for a bypasser, with a required check missing": {
    rules: [{ checks: ["test", "audit"] }],
    given: (p) => [admin(p), p.check("test"), clean(p)],
    is: "pending ci_running",
    says: ["audit"],
  },
  "CLEAN for a bypasser, with a required name that failed in one workflow": {
    rules: test,
    given: (p) => [admin(p), p.check("test", "FAILURE", { workflow: "Web" }), p.check("test"), clean(p)],
    is: "blocked ci_failing",
  },
  "one name in two workflows": {
    rules: test,
    given: (p) => [p.check("test", "FAILURE", { workflow: "Web" }), p.check("test", "SUCCESS", { workflow: "API" })],
    is: "blocked ci_failing",
  },
  "a cancelled push run beside a green PR run": {
    rules: test,
    given: (p) => [p.check("test", "CANCELLED", { event: "push" }), p.check("test")],
    is: "blocked ci_failing",
  },
  "the same, where GitHub would merge": {
    rules: test,
    given: (p) => [p.check("test", "CANCELLED", { event: "push" }), p.check("test"), clean(p)],
    is: "ready",
    says: ["cancelled"],
  },
  "CLEAN lagging the only result, a failure": {
    rules: test,
    given: (p) => [p.check("test", "FAILURE"), clean(p)],
    is: "blocked ci_failing",
  },
  "one name as a run and a status": {
    rules: test,
    given: (p) => [p.check("test"), p.head.status("test", "ERROR")],
    is: "blocked ci_failing",
  },
  "a manual run cannot meet a requirement": {
    rules: test,
    given: (p) => p.check("test", "SUCCESS", { event: "workflow_dispatch" }),
    is: "pending ci_running",
  },
  "a manual run whose jobs the rollup leaves out": {
    given: (p) => [p.check("test"), p.head.suite({ event: "workflow_dispatch", state: "FAILURE" })],
    is: "ready",
  },
  "CodeQL's default setup meets a requirement": {
    rules: [{ checks: ["Analyze"], approvals: 1 }],
    given: (p) => p.check("Analyze", "SUCCESS", { event: "dynamic" }),
    is: "pending review_pending",
  },
  "a pinned check passed by another app": {
    rules: [{ checks: [{ context: "test", app: 7 }] }],
    given: (p) => p.check("test"),
    is: "pending ci_running",
  },
  "a pinned check failed by another app": {
    rules: [{ checks: [{ context: "test", app: 7 }] }],
    given: (p) => [p.check("test", "FAILURE"), p.check("test", "SUCCESS", { app: 7 })],
    is: "ready",
  },
  "Travis's variant meets its name": {
    rules: [{ checks: ["continuous-integration/travis-ci"], approvals: 1 }],
    given: (p) => p.head.status("continuous-integration/travis-ci/pr"),
    is: "pending review_pending",
  },
  "a fork's run awaits approval": {
    given: (p) => p.head.suite({ state: "ACTION_REQUIRED" }),
    is: "pending ci_running",
    says: ["awaiting approval"],
  },
  "a workflow failed at startup": {
    given: (p) => p.head.suite({ state: "STARTUP_FAILURE" }),
    is: "blocked ci_failing",
    says: ["CI (startup failure)"],
  },
  "an optional workflow failed at startup": {
    rules: test,
    given: (p) => [p.check("test"), p.head.suite({ workflow: "Docs", state: "STARTUP_FAILURE" })],
    is: "ready",
    says: ["Docs"],
  },
  "an app's suite never starts": { given: (p) => [p.check("test"), p.head.suite({ app: 7 })], is: "ready" },
  "just pushed, and the last commit had checks": {
    given: (p) => [p.check("test"), p.push()],
    is: "pending ci_running",
  },
  "just pushed, and the base has checks": {
    given: (p) => [p.repo.tip.check("test", "SUCCESS", { event: "push" }), p.push()],
    is: "pending ci_running",
  },
  "just pushed and CLEAN, with the required job not made yet": {
    rules: test,
    given: (p) => [p.push(), p.head.suite(), p.check("label", "SUCCESS", { workflow: "Label" }), clean(p)],
    is: "pending ci_running",
    says: ["No required check has reported"],
  },
  "just pushed, with no CI anywhere": { given: (p) => p.push(), is: "ready" },
  "no check came in the grace period": {
    given: (p) => p.repo.tip.check("test", "SUCCESS", { event: "push" }),
    is: "ready",
  },
  "a failure on the last of 20 pages": {
    given: (p) => times(2000, (i) => p.check(`job ${i}`, i === 1999 ? "FAILURE" : "SUCCESS")),
    is: "blocked ci_failing",
  },
  "a newer suite on the second page of suites": {
    rules: test,
    given: (p) => [p.check("test", "FAILURE"), times(120, () => p.head.suite()), p.check("test")],
    is: "ready",
  },
  "more checks than the limit": {
    given: (p) => times(2001, (i) => p.check(`job ${i}`)),
    is: "unknown status_ambiguous",
    says: ["2,000 checks"],
  },
};

const RULES: Record<string, Case> = {
  "a draft": { given: (p) => Object.assign(p, { draft: true }), is: "blocked draft" },
  "a conflict, with checks that cannot start": {
    rules: test,
    given: (p) => Object.assign(p.override, { mergeable: "CONFLICTING" }),
    is: "blocked merge_conflicts ci_running",
  },
  "behind a strict base": {
    rules: [{ checks: ["test"], strict: true }],
    given: (p) => [p.check("test"), behind(p, 3)],
    is: "blocked branch_out_of_date",
    says: ["3 commits behind main"],
    bar: "🔄 Out of date",
  },
  "behind a base that is not strict": { rules: test, given: (p) => [p.check("test"), behind(p)], is: "ready" },
  "BLOCKED hides behind": {
    rules: [{ checks: ["test"], strict: true, approvals: 1 }],
    given: (p) => [p.check("test"), behind(p)],
    is: "blocked branch_out_of_date review_pending",
  },
  "BEHIND hides a failure": {
    rules: [{ checks: ["test"], strict: true }],
    given: (p) => [p.check("test", "FAILURE"), behind(p)],
    is: "blocked branch_out_of_date ci_failing",
  },
  "strict with no checks": { rules: [{ strict: true, approvals: 1 }], given: behind, is: "pending review_pending" },
  "threads required by a ruleset, outdated": {
    rules: [{ conversations: true }],
    given: (p) => [p.thread("a", { outdated: true, path: "a.ts", line: 9 }), p.thread()],
    is: "blocked unresolved_conversations",
    says: ["a.ts:9", "#discussion_r"],
    bar: "❌ 💬 2 unresolved",
  },
  "threads required by classic rules, for a writer": {
    rules: [{ via: "classic", conversations: true }],
    given: (p) => p.thread(),
    is: "blocked unresolved_conversations",
  },
  "threads required by classic rules, for an admin": {
    rules: [{ via: "classic", conversations: true }],
    given: (p) => [admin(p), p.thread()],
    is: "blocked unresolved_conversations",
  },
  "the union of classic rules and a ruleset": {
    rules: [{ via: "classic", checks: ["a"] }, { conversations: true }],
    given: (p) => p.thread(),
    is: "blocked unresolved_conversations ci_running",
  },
  "optional threads": { given: (p) => times(2, () => p.thread()), is: "ready", bar: "✅ Mergeable · 💬 2 unresolved" },
  "an open thread on the third page": {
    rules: [{ conversations: true }],
    given: (p) => times(250, (i) => p.thread("x", { resolved: i < 249 })),
    is: "blocked unresolved_conversations",
  },
  "my own unsubmitted thread": {
    rules: [{ conversations: true }],
    given: (p) => [p.thread("x", { author: "me", pending: true }), clean(p)],
    is: "ready",
  },
  "more threads than the limit": {
    given: (p) => times(2001, () => p.thread("x", { resolved: true })),
    is: "unknown status_ambiguous",
    says: ["2,000 review threads"],
  },
  "a review is awaited": {
    rules: [{ approvals: 2 }],
    given: (p) => [p.review("APPROVED"), p.reviewRequests.push({ login: "teammate" }, { team: "core" })],
    is: "pending review_pending",
    says: ["@teammate", "core", "1 of 2"],
  },
  "a null decision with too few approvals": {
    rules: [{ approvals: 1 }],
    given: (p) => Object.assign(p.override, { reviewDecision: null }),
    is: "pending review_pending",
  },
  "a code owner is awaited": {
    rules: [{ codeOwners: true }],
    given: (p) => p.reviewRequests.push({ login: "teammate", asCodeOwner: true }),
    is: "pending review_pending",
    says: ["code owner"],
  },
  "a code owner whom no rule requires": {
    rules: test,
    given: (p) => [p.check("test", "FAILURE"), p.reviewRequests.push({ login: "teammate", asCodeOwner: true })],
    is: "blocked ci_failing",
  },
  "a leftover request after approval": {
    rules: [{ approvals: 1 }],
    given: (p) => [p.review("APPROVED"), p.reviewRequests.push({ login: "teammate" })],
    is: "ready",
  },
  "a standing request for changes, with no rule": {
    given: (p) => [p.review("CHANGES_REQUESTED"), p.review("COMMENTED"), p.review("APPROVED", "teammate")],
    is: "blocked changes_requested",
    says: ["@reviewer"],
  },
  "an outsider's request for changes": { given: (p) => p.review("CHANGES_REQUESTED", "visitor"), is: "ready" },
  "a bare block names candidates": {
    rules: [{ unmet: ["REQUIRED_DEPLOYMENTS"], signatures: true }],
    is: "blocked merge_blocked",
    says: ["required deployments", "signed commits"],
  },
  "an archived repository": {
    given: (p) => Object.assign(p.repo, { archived: true }),
    is: "blocked merge_blocked",
    says: ["archived"],
  },
  "queued, and reading UNKNOWN": {
    rules: [{ mergeQueue: true }],
    given: (p) => Object.assign(p, { queued: "AWAITING_CHECKS", unknownReads: 99 }),
    is: "pending ci_running",
    says: ["merge queue"],
  },
  "CLEAN for a bypasser hides behind": {
    rules: [{ checks: ["test"], strict: true }],
    given: (p) => [admin(p), p.check("test"), behind(p, 2), clean(p)],
    is: "blocked branch_out_of_date",
    says: ["2 commits behind"],
  },
  "CLEAN for a bypasser who cannot read that the base is strict": {
    rules: [{ via: "classic", checks: ["test"], strict: true, bypassers: ["me"] }],
    given: (p) => [p.check("test"), behind(p), clean(p)],
    is: "blocked branch_out_of_date",
  },
  "CLEAN for a bypasser who can read none of the protection": {
    rules: [{ via: "classic", conversations: true, bypassers: ["me"], isHidden: true }],
    given: (p) => [p.thread(), clean(p)],
    is: "blocked unresolved_conversations",
  },
  "CLEAN for a bypasser whose hidden protection stands beside a ruleset": {
    rules: [{ checks: ["test"] }, { via: "classic", conversations: true, bypassers: ["me"], isHidden: true }],
    given: (p) => [p.check("test"), p.thread(), clean(p)],
    is: "blocked unresolved_conversations",
  },
  "up to date and with no open thread, for a bypasser": {
    rules: [{ checks: ["test"], bypassers: ["me"] }],
    given: (p) => p.check("test"),
    is: "ready",
  },
  "behind classic protection that is not strict, for one who may not bypass it": {
    rules: [{ via: "classic", checks: ["test"] }],
    given: (p) => [p.check("test"), behind(p)],
    is: "ready",
  },
  "behind, where a queue updates it": {
    rules: [{ checks: ["test"], strict: true, mergeQueue: true }],
    given: (p) => [p.check("test"), behind(p), clean(p)],
    is: "ready",
  },
  "dropped from the queue for a failed check": {
    rules: queue,
    given(p) {
      p.check("test");
      const group = p.eject("failed_checks");
      for (const name of ["test", "optional"]) group.check(name, "FAILURE", { event: "merge_group" });
    },
    is: "blocked ci_failing",
    says: ["Checks failed in the merge queue", "test (in the merge queue)", "/job/"],
    omits: "optional",
  },
  "dropped for checks that are gone": {
    rules: queue,
    given: (p) => [p.check("test"), p.eject("failed_checks")],
    is: "blocked merge_blocked",
    says: ["Dropped from the merge queue", "failed_checks"],
  },
  "dropped for another reason": {
    rules: queue,
    given: (p) => [p.check("test"), p.eject("queue_cleared")],
    is: "blocked merge_blocked",
    says: ["queue_cleared"],
  },
  "taken out of the queue by hand": {
    rules: queue,
    given: (p) => [p.check("test"), p.eject("manual")],
    is: "ready",
    says: ['"ejectedFromQueue":"manual"'],
  },
  "dropped, and pushed to since": {
    rules: queue,
    given: (p) => [p.eject("failed_checks"), p.push(), p.check("test")],
    is: "ready",
  },
  "dropped, and queued again": {
    rules: queue,
    given: (p) => [p.check("test"), p.eject("failed_checks"), Object.assign(p, { queued: "QUEUED" })],
    is: "pending ci_running",
  },
  "a native stack is judged by its base's rules": {
    rules: [{ conversations: true }],
    given(p) {
      const low = p.repo.open();
      Object.assign(p, { base: low.branch, stack: [low, p] }).thread();
    },
    is: "blocked unresolved_conversations",
  },
  merged: { given: (p) => p.end("MERGED"), is: "unknown", says: ["PR is already merged", '"lifecycle":"merged"'] },
  "closed, with its fork deleted": {
    given: (p) => [p.end(), Object.assign(p.override, { headRepository: null, headRef: null })],
    is: "unknown",
    says: ["PR is closed"],
  },
};

describe.each([
  ["checks", CHECKS],
  ["rules and reviews", RULES],
])("%s", (_group, cases) => {
  it.each(Object.entries(cases))("%s", async (_name, { rules, given, is, says = [], omits, bar }) => {
    const { pull, status, client, github } = wire(rules);
    given?.(pull);
    const answer = await status();
    expect(verdict(answer)).toBe(is);
    for (const text of says) expect(JSON.stringify(answer)).toContain(text);
    if (omits) expect(JSON.stringify(answer)).not.toContain(omits);
    if (bar) expect(barText(answer)).toBe(bar);

    const [inBatch] = await readMany(
      client,
      [pull, github.repo().open()].map(({ url }) => parsePrUrl(url)),
      [],
    );
    expect(inBatch.status.openItems).toEqual(answer.openItems);
  });
});

describe("the answer", () => {
  it("takes one request of one point for a usual PR", async () => {
    const { pull, status, github } = wire([{ checks: ["job 0"], conversations: true }]);
    times(25, (i) => pull.check(`job ${i}`));
    times(12, () => pull.thread());
    await status();
    expect(github.requests.map(({ points }) => points)).toEqual([1]);
  });

  it("needs no second request for a branch that starts at a strict base's tip", async () => {
    const { pull, status, github } = wire([{ checks: ["test"], strict: true }]);
    pull.push();
    pull.check("test");
    expect([verdict(await status()), github.requests.length]).toEqual(["ready", 1]);
  });

  it("reads 300 checks in two requests", async () => {
    const { pull, status, github } = wire();
    times(300, (i) => pull.check(`job ${i}`));
    expect([(await status()).signals?.checks?.passing, github.requests.length]).toEqual([300, 2]);
  });

  it("misses no check when the list grows between its pages", async () => {
    const { pull, status, github } = wire();
    times(250, (i) => pull.check(`job ${i}`, i === 202 ? "FAILURE" : "SUCCESS"));
    github.fault(() => ({ edit: () => times(5, (i) => pull.check(`late ${i}`)) }), 1);
    expect((await status()).signals?.checks).toEqual({ passing: 254, failing: 1, running: 0 });
  });

  it("lets a person queue a dropped PR again, unless something else blocks it", async () => {
    const { pull, client } = wire(queue);
    pull.check("test");
    pull.eject("failed_checks").check("test", "FAILURE", { event: "merge_group" });
    const agentDir = mkdtempSync(join(tmpdir(), "queue-"));
    onTestFinished(() => rmSync(agentDir, { recursive: true }));
    const merge = async () => (await mergeDeliberately(client, { agentDir, ref: parsePrUrl(pull.url) })).outcome;
    pull.draft = true;
    expect(await merge()).toBe("blocked");
    pull.draft = false;
    expect(await merge()).toBe("queued");
  });

  it("names the head repository of a fork", async () => {
    const { pull, status } = wire();
    const { pr } = await status(pull.repo.open({ headRepo: pull.repo.fork("visitor"), author: "visitor" }));
    expect(pr?.headRepository).toEqual({ owner: "visitor", repo: "app" });
  });

  it("stays under 8 KB, and counts what it left out", async () => {
    const { pull, status } = wire([{ conversations: true }]);
    times(900, (i) => pull.check(`${"長い名前".repeat(40)} ${i}`, i % 2 ? "FAILURE" : "QUEUED"));
    times(700, () => pull.thread());
    const json = boundedJson(await status());
    expect(Buffer.byteLength(json)).toBeLessThan(8000);
    expect(Buffer.byteLength(json)).toBeGreaterThan(7000);
    const { openItems } = JSON.parse(json);
    expect(openItems.map((item) => item.details.length + item.omittedDetails)).toEqual([450, 700, 450]);
    expect(openItems.every((item) => item.details.length > 0)).toBe(true);
  });

  it("leaves nothing out while it fits", async () => {
    const { pull, status } = wire();
    times(40, (i) => pull.check(`job ${i}`, "FAILURE"));
    expect(JSON.parse(boundedJson(await status())).openItems[0].details).toHaveLength(40);
  });

  it("keeps control characters and script links off the terminal", async () => {
    const { pull, status } = wire([{ conversations: true }]);
    const hostile = "a\x1b]0;owned\x07\x1b[2J\r\x9b\u202eb";
    pull.title = hostile;
    pull.check(hostile, "FAILURE", { url: "javascript:alert(1)" });
    pull.head.status("other", "FAILURE", { url: `https://ci.example.com/${hostile}` });
    pull.thread("x", { path: hostile });
    const text = renderStatus(await status());
    expect(text.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\u202e]|javascript:/u);
    expect(text).toContain("PR: #1 — a");
  });
});
