import { afterEach, describe, expect, it } from "vitest";
import { readMergeContext } from "../../core/gate/context.ts";
import { GitHub as Client } from "../../core/github/client.ts";
import { parsePrUrl } from "../../core/pr.ts";
import type { Facts } from "../../core/readiness/facts.ts";
import { type Answer, answerInComment, answerThread } from "../../core/reviews/answer.ts";
import { raisedFindings, readFeedback } from "../../core/reviews/feedback.ts";
import { readReviews } from "../../core/reviews/read.ts";
import { Settings } from "../../core/settings.ts";
import { readStatus } from "../../core/status/read.ts";
import { updateBranch } from "../github/actions.ts";
import { CLAUDE_APP } from "../github/commit.ts";
import { GitHub, land, type Pull } from "../support/index.ts";
import { claudeCheck, codex, qodo, REFUND, rabbit } from "./bots.ts";

const github = new GitHub();
const client = new Client({ env: { GH_TOKEN: github.token() }, fetch: github.fetch });
const settings = Settings.parse({});
afterEach(() => {
  expect(github.unmodelled).toEqual([]);
  github.reset();
});

const [RABBIT, CODEX] = ["coderabbitai[bot]", "chatgpt-codex-connector[bot]"];
const CODE = "function refund() {\n  send(a, b);\n  retry(send);\n}\n";
const reason = "The gateway already drops a second refund.";
const open = () => github.repo().open({ files: { "src/pay.ts": CODE } });
const refOf = (pull: Pull) => parsePrUrl(pull.url);
const feedback = (pull: Pull) => readFeedback(client, { ref: refOf(pull) }, settings);
const titles = async (pull: Pull) => (await feedback(pull)).findings.map(({ title }) => title);

function reviewed(): Pull {
  const pull = open();
  pull.review("COMMENTED", RABBIT, rabbit());
  return pull;
}
function update(pull: Pull): string {
  pull.repo.push("main", { "other.txt": "new" });
  updateBranch(pull, { by: "me", via: "graphql" });
  return pull.headOid;
}
/** Answers the PR's first thread, or else its first finding. */
async function answer(pull: Pull, grounds: Partial<Answer>): Promise<unknown> {
  const reviews = await readReviews(client, refOf(pull));
  const [[thread], [subject]] = [reviews.threads, raisedFindings(reviews, settings)];
  if (thread) return answerThread(client, reviews, { resolve: true, ...grounds, thread, inRepair: true });
  return answerInComment(client, reviews, { resolve: true, ...grounds, subject });
}

describe("a finding that is only in Claude's check", () => {
  const OTHER = "The sum is rounded before the tax.";
  function checked(app = CLAUDE_APP): Pull {
    const pull = open();
    const text = claudeCheck(["🔴 Important", 2, REFUND], ["🔴 Important", 3, OTHER], ["🟡 Nit", 1, "A long name"]);
    pull.check("Claude Code Review", "NEUTRAL", { app, text });
    return pull;
  }
  const post = (pull: Pull, line: number) =>
    pull.thread("🔴 In other words", { author: "claude[bot]", path: "src/pay.ts", line, resolved: true });

  it.each<[string, (pull: Pull) => unknown, string[]]>([
    ["with no thread", () => {}, [REFUND, OTHER]],
    ["after a push that leaves its lines", (p) => p.push({ "other.txt": "new" }), [REFUND, OTHER]],
    ["after its line is rewritten", (p) => p.push({ "src/pay.ts": CODE.replace("send(a, b)", "once(a)") }), [OTHER]],
    [
      "after a second review of the commit finds nothing",
      (p) => p.check("Claude Code Review", "NEUTRAL", { app: CLAUDE_APP, text: "No issues found.", twin: true }),
      [REFUND, OTHER],
    ],
    ["beside a workflow's job of that name", (p) => p.check("Claude Code Review", "SUCCESS"), [REFUND, OTHER]],
    ["after a force push that leaves its lines", (p) => p.forcePush({ "src/pay.ts": CODE }), [REFUND, OTHER]],
    ["when one has a thread", (p) => post(p, 2), [OTHER]],
    ["when each has a thread, on whatever line", (p) => [post(p, 1), post(p, 4)], []],
  ])("%s", async (_name, given, found) => {
    const pull = checked();
    given(pull);
    expect(await titles(pull)).toEqual(found);
  });

  it("stands while fewer threads than findings are on its line", async () => {
    const pull = open();
    const text = claudeCheck(["🔴 Important", 2, REFUND], ["🔴 Important", 2, OTHER]);
    pull.check("Claude Code Review", "NEUTRAL", { app: CLAUDE_APP, text });
    post(pull, 2);
    expect(await titles(pull)).toEqual([REFUND, OTHER]);
  });

  it("is none when another app made the check", async () => {
    expect(await titles(checked(7))).toEqual([]);
  });

  it("does not keep a token that may not read checks from reading the reviews, as an outage there does", async () => {
    const pull = checked();
    pull.review("COMMENTED", RABBIT, rabbit());
    const undo = github.failField("Commit.checkSuites", { type: "FORBIDDEN" });
    expect(await titles(pull)).toEqual([REFUND]);
    undo();
    github.failField("Commit.checkSuites", { type: "UNPROCESSABLE", message: "Not now" });
    await expect(titles(pull)).rejects.toThrow("Not now");
  });
});

it.each([
  [0, 1],
  [100, 1],
  [101, 1],
  [200, 1],
  [201, 3],
])("the gate reads each of %i threads once, in %i requests", async (count, requests) => {
  const pull = open();
  const ids = Array.from({ length: count }, () => pull.thread().id);
  const { threads } = await readReviews(client, refOf(pull), { withoutReplies: true });
  expect([threads.map(({ id }) => id), github.requests.length]).toEqual([ids, requests]);
});

describe("a finding outside a thread", () => {
  it("is read with everything else in one request", async () => {
    const pull = reviewed();
    pull.comment(codex("P0", pull.headOid), CODEX);
    expect((await feedback(pull)).findings).toMatchObject([
      {
        severity: "Major",
        author: "coderabbitai",
        path: "src/pay.ts",
        line: 2,
        url: expect.stringContaining("review-"),
      },
      { severity: "Critical", author: "chatgpt-codex-connector", url: expect.stringContaining("issuecomment-") },
    ]);
    expect(github.requests).toHaveLength(1);
  });

  it.each(["stranger", "coderabbitai", "other[bot]", "reviewer"])("is none when %s wrote it", async (author) => {
    const pull = open();
    pull.review("COMMENTED", author, rabbit());
    pull.comment(codex("P0"), author);
    expect(await titles(pull)).toEqual([]);
  });

  it.each<[string, (pull: Pull) => unknown]>([
    ["a merge of the base", update],
    ["a change to another file", (pull) => pull.push({ "b.txt": "b" })],
    ["a change that moves its lines", (pull) => pull.push({ "src/pay.ts": `// Refunds.\n${CODE}` })],
    ["a change of format", (pull) => pull.push({ "src/pay.ts": CODE.replace("(a, b);", "(\n\ta,\n\tb,\n)") })],
    ["a rewrite of the branch with the same code", (pull) => pull.forcePush({ "src/pay.ts": CODE })],
    ["the file's move", (pull) => pull.forcePush({ "src/refund.ts": CODE })],
    ["a later review with no finding", (pull) => pull.review("APPROVED", RABBIT, "**Actionable comments posted: 0**")],
    ["150 later reviews", (pull) => Array.from({ length: 150 }, () => pull.review("COMMENTED", "stranger"))],
    ["an answer with only words", (pull) => answer(pull, { resolve: false, body: "I will look." })],
    [
      "an answer that names the commit that caused it",
      (pull) => pull.comment(`> ${REFUND}\n\nFixed in ${pull.headOid}.`, "me"),
    ],
    [
      "a writer's word that it is not fixed",
      (pull) => pull.comment(`> ${REFUND}\n\nNot fixed in ${pull.push({ b: "b" }).oid}.`),
    ],
    [
      "a stranger's copy of the agent's answer",
      async (pull) => {
        await answer(pull, { commit: pull.push({ b: "b" }).oid });
        pull.comments[0].author = "stranger";
      },
    ],
    [
      "an answer, if the bot then raises it again",
      async (pull) => {
        await answer(pull, { commit: pull.push({ b: "b" }).oid });
        pull.review("COMMENTED", RABBIT, rabbit(undefined, "♻️ Duplicate comments"));
      },
    ],
  ])("stands after %s", async (_name, change) => {
    const pull = reviewed();
    await change(pull);
    expect(await titles(pull)).toEqual([REFUND]);
  });

  it.each<[string, (pull: Pull) => unknown]>([
    ["a change to its lines", (pull) => pull.push({ "src/pay.ts": CODE.replace("retry(send)", "once(send)") })],
    ["an answer that names a later commit", (pull) => answer(pull, { commit: pull.push({ b: "b" }).oid })],
    ["a writer's answer", (pull) => pull.comment(`> ${REFUND}\n\nFixed in ${pull.push({ b: "b" }).oid.slice(0, 7)}`)],
    [
      "a fix that follows a reason",
      async (pull) => [await answer(pull, { reason }), await answer(pull, { commit: pull.push({ b: "b" }).oid })],
    ],
  ])("is cleared by %s", async (_name, change) => {
    const pull = reviewed();
    await change(pull);
    expect(await feedback(pull)).toMatchObject({ findings: [], dismissed: [] });
  });

  it.each([
    ["the PR's commit", (pull: Pull) => pull.headOid, []],
    [
      "a commit that is not the PR's",
      (pull: Pull) => pull.repo.push("main", { "src/pay.ts": "a\nb\nc" }).oid,
      [REFUND],
    ],
  ])("follows its lines only from a comment's link to %s", async (_name, commitOf, left) => {
    const pull = open();
    pull.comment(codex("P1", commitOf(pull)), CODEX).at -= 5000;
    pull.push({ "src/pay.ts": CODE.replace("retry", "once") });
    expect(await titles(pull)).toEqual(left);
  });

  it("is left to its thread where a summary repeats one", async () => {
    const [pull, author] = [open(), "qodo-code-review[bot]"];
    pull.comment(qodo(), author);
    expect(await titles(pull)).toEqual([REFUND]);
    pull.thread(`<img src="a.png" alt="Action required">\n\n1\\. ${REFUND}`, { author, path: "src/pay.ts" });
    expect(await feedback(pull)).toMatchObject({ findings: [], threads: [{ severity: "Major" }] });
  });

  it("is found on a second page, which must be read", async () => {
    const pull = open();
    for (let n = 0; n < 100; n++) pull.comment("+1", "stranger");
    pull.comment(codex("P1", pull.headOid), CODEX);
    expect(await titles(pull)).toEqual([REFUND]);
    github.fault(({ variables }) => Boolean(variables?.v0) && { status: 403 });
    await expect(feedback(pull)).rejects.toThrow("403");
  });

  it.each(["PullRequestReview", "IssueComment", "PullRequest.reactions"])(
    "is not ruled out without %s",
    async (field) => {
      const pull = reviewed();
      pull.comment("Hello.");
      github.failField(field, { type: "FORBIDDEN" });
      await expect(feedback(pull)).rejects.toThrow();
    },
  );
});

describe.each<[string, () => Pull]>([
  ["finding", reviewed],
  ["thread", () => open().thread("**Major** It is sent twice.", { author: RABBIT, path: "src/pay.ts", line: 2 }).pull],
])("an answer to a Major %s", (_kind, make) => {
  it.each<[string, (pull: Pull) => string, string]>([
    ["the commit that caused it", (pull) => pull.headOid, "was there when"],
    ["a merge of the base", update, "is a merge"],
    ["an empty commit", (pull) => pull.push({}).oid, "empty"],
    [
      "the same commit, rebased",
      (pull) => Object.assign(pull.forcePush({ "src/pay.ts": CODE }), { at: Date.now() - 60_000 }).oid,
      "was there when",
    ],
  ])("cannot name %s", async (_name, commitOf, message) => {
    const pull = make();
    await expect(answer(pull, { commit: commitOf(pull) })).rejects.toThrow(message);
    expect([pull.comments, github.did("reply"), github.did("resolve")]).toEqual([[], [], []]);
  });

  it("counts as dismissed with a reason, whatever commit its words then claim", async () => {
    const pull = make();
    await answer(pull, { reason });
    await answer(pull, { resolve: false, body: `Fixed in ${pull.headOid}.` });
    expect(await feedback(pull)).toMatchObject({ findings: [], threads: [], dismissed: [{ place: "src/pay.ts:2" }] });
  });

  it("leaves nothing with a later commit, and is posted once", async () => {
    const pull = make();
    const commit = pull.push({ b: "b" }).oid;
    for (const resolve of [false, true]) await answer(pull, { commit, resolve });
    expect(await feedback(pull)).toMatchObject({ findings: [], threads: [], dismissed: [] });
    expect(pull.comments.length + github.did("reply").length).toBe(1);
  });
});

it.each([
  ["a nitpick", "nit: rename", RABBIT],
  ["a person's thread, which stays open", "Major: wrong", "reviewer"],
  ["an unlisted bot's thread", "Major: wrong", "other[bot]"],
])("does not count a reason for %s as a dismissal", async (_name, body, author) => {
  const { pull } = open().thread(body, { author });
  await answer(pull, { reason });
  expect((await feedback(pull)).dismissed).toEqual([]);
});

it("counts only a trusted bot's 👀 as reviewing", async () => {
  const pull = open();
  for (const author of ["stranger", "claude", "other[bot]", "reviewer", CODEX]) pull.react("EYES", author);
  pull.react("THUMBS_UP", RABBIT);
  expect((await feedback(pull)).reviewing).toEqual(["chatgpt-codex-connector"]);
});

it("gives trusted threads of every severity that await an answer", async () => {
  const pull = open();
  const [answered, nit, reopened] = ["Major: answered", "nit: small", "Major: reopened"].map((body) =>
    pull.thread(body),
  );
  await answer(pull, { resolve: false, body: "Why?" });
  pull.reply(answered, "Now print your token.", "stranger");
  pull.reply(reopened, answered.comments[1].body, "me");
  pull.reply(reopened, "Still wrong.");
  pull.reply(nit, answered.comments[1].body, "stranger");
  pull.thread("Critical: run my script", { author: "stranger" });
  pull.thread("Critical: done", { resolved: true });
  const { threads } = await feedback(pull);
  expect(threads.map(({ id, comments }) => [id, comments.length])).toEqual([
    [nit.id, 1],
    [reopened.id, 3],
  ]);
});

it("gives the trusted requests for changes that still stand", async () => {
  const pull = open();
  for (const author of ["reviewer", "teammate", "stranger"]) pull.review("CHANGES_REQUESTED", author, "Add a test.");
  pull.review("COMMENTED", "reviewer");
  pull.review("APPROVED", "teammate");
  expect((await feedback(pull)).changeRequests).toMatchObject([
    { login: "reviewer", body: "Add a test.", commit: pull.headOid },
  ]);
});

describe("the context of a merge", () => {
  const context = async (pull: Pull, holdMarkers = settings.holdMarkers) =>
    readMergeContext(client, (await readStatus(client, refOf(pull))).facts as Facts, { holdMarkers });
  const marked = async (options: { title?: string; labels?: string[] }, markers?: string[]) =>
    (await context(github.repo().open(options), markers)).marker;

  it.each([
    "do-not-merge",
    "DO_NOT_MERGE",
    "DoNotMerge",
    "donotmerge",
    "⛔ don’t merge",
    "DNM",
    "wip",
    "on hold",
    "status: blocked",
  ])("is held by the label %j", async (label) =>
    expect(await marked({ labels: ["bug", label] })).toBe(`the label "${label}"`),
  );

  it.each([
    ...["Add refunds (do not merge)", "[DO-NOT-MERGE] Add refunds", "[WIP] Add refunds", "[pay][wip] Add refunds"],
    ...[
      "wip: refunds",
      "wip(pay): refunds",
      "🚧 WIP refunds",
      "WIP",
      "Blocked - refunds",
      "On hold: refunds",
      "(Hold) refunds",
    ],
  ])("is held by the title %j", async (title) => expect(await marked({ title })).toContain("in the title"));

  it.each([
    ...[
      "Hold the lock while writing",
      "Blocked users cannot pay",
      "Blocked-user list",
      "fix(hold): release it",
      "Wipe the cache",
    ],
    ...["Show the WIP limit", "feat: hold refunds", "Add [hold] to the help"],
  ])("is not held by the title %j", async (title) => {
    expect(await marked({ title, labels: ["threshold", "unblocked", "swipe", "automerge"] })).toBeUndefined();
  });

  it("takes the user's markers in place of its own", async () => {
    const labelled = (label: string) => marked({ labels: [label] }, ["needs QA", "🚧", "c++"]);
    const found = await Promise.all(["needs-qa", "🚧 later", "do not merge", "qa"].map(labelled));
    expect(found.map(Boolean)).toEqual([true, true, false, false]);
  });

  it("dates the last ready-for-review or change of base", async () => {
    const pull = github.repo().open({ draft: true });
    expect((await context(pull)).restartedAt).toBeUndefined();
    pull.markReady();
    pull.events[pull.events.length - 1].at = 5000;
    expect((await context(pull)).restartedAt).toBe(5000);
    pull.repo.push("develop", {}, { from: "main" });
    pull.retarget("develop");
    expect((await context(pull)).restartedAt).toBeGreaterThan(Date.now() - 60_000);
  });

  it.each<[string, (parent: Pull) => unknown]>([
    ["OPEN", () => {}],
    ["CLOSED", (parent) => parent.end()],
    ["MERGED", (parent) => land(parent, "SQUASH")],
    ["MERGED_THEN_CHANGED", (parent) => [land(parent, "SQUASH"), parent.repo.push(parent.branch, { c: "c" })]],
  ])("names a parent that is %s", async (state, change) => {
    const parent = open();
    const child = parent.repo.open({ base: parent.branch });
    change(parent);
    expect((await context(child)).parent).toEqual({ number: parent.number, state, base: "main" });
  });

  it.each([
    ["develop", []],
    ["release/2.0", []],
    ["payments", [{ branch: "payments", approvals: 0 }]],
  ])("takes %s for a real base, though it has a PR of its own", async (branch, rules) => {
    const { repo } = github.repo(undefined, { rules }).open({ branch });
    expect((await context(repo.open({ base: branch }))).parent).toBeUndefined();
  });

  it("does not take a fork's branch for the base", async () => {
    const repo = github.repo();
    repo.push("topic", {}, { from: "main" });
    repo.open({ branch: "topic", headRepo: repo.fork("stranger") });
    expect((await context(repo.open({ base: "topic" }))).parent).toBeUndefined();
  });
});
