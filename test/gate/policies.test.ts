import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, afterEach, describe, expect, it } from "vitest";
import { readAudit } from "../../core/gate/audit.ts";
import { mergeAutomated } from "../../core/gate/automated.ts";
import { type DeliberateMerge, mergeDeliberately } from "../../core/gate/deliberate.ts";
import { GitHub as Client } from "../../core/github/client.ts";
import { parsePrUrl } from "../../core/pr.ts";
import { isTrusted } from "../../core/reviews/trust.ts";
import { Settings } from "../../core/settings.ts";
import { readStatus } from "../../core/status/read.ts";
import type { RepoOptions } from "../github/repo.ts";
import { GHES, GitHub, land, type Pull } from "../support/index.ts";

const github = new GitHub();
const agentDir = mkdtempSync(join(tmpdir(), "agent-"));
const env = { GH_TOKEN: github.token(), GH_HOST: GHES, GH_ENTERPRISE_TOKEN: github.token(GHES) };
const client = new Client({ env, fetch: github.fetch });
const settings = Settings.parse({});
afterEach(() => {
  expect(github.unmodelled).toEqual([]);
  github.reset();
});
afterAll(() => rmSync(agentDir, { recursive: true }));

function open(threads: string[] = [], options: RepoOptions = {}): Pull {
  const pull = github.repo(undefined, { permissions: { me: "ADMIN" }, ...options }).open();
  pull.check("test", "SUCCESS");
  for (const body of threads) pull.thread(body);
  return pull;
}
function stack(): Pull[] {
  const low = open();
  const high = low.repo.open({ base: low.branch });
  high.check("test", "SUCCESS");
  low.stack = high.stack = [low, high];
  return low.stack;
}
const refOf = (pull: Pull) => parsePrUrl(pull.url);
const deliberate = (pull: Pull, more: Partial<DeliberateMerge> = {}) =>
  mergeDeliberately(client, { agentDir, ref: refOf(pull), ...more });
const automated = async (pull: Pull, meanwhile = () => {}) => {
  const reading = await readStatus(client, refOf(pull));
  meanwhile();
  return mergeAutomated(client, { agentDir, reading });
};
const isMerge = (request: { query?: string }) => Boolean(request.query?.includes("mergePullRequest"));

describe.each([
  ["deliberate", (pull: Pull) => deliberate(pull)],
  ["automated", (pull: Pull) => automated(pull)],
])("the %s gate", (gate, merge) => {
  it("blocks on four Majors, names them, and records it", async () => {
    const pull = open([1, 2, 3, 4].map((n) => `**Major** problem ${n}`));
    const { outcome, text } = await merge(pull);
    expect([outcome, pull.state]).toEqual(["blocked", "OPEN"]);
    expect(text.match(/value.txt:1 \(Major, by reviewer\)/g)).toHaveLength(4);
    const threads = pull.threads.map(({ id }) => ({ id, severity: "Major" }));
    expect(readAudit(agentDir, refOf(pull))).toMatchObject([{ gate, allowed: false, head: pull.headOid, threads }]);
  });

  it.each<[string, (pull: Pull) => unknown]>([
    ["an outdated thread", (pull) => pull.thread("Wrong.", { outdated: true })],
    [
      "a bot's or a deleted account's thread",
      (pull) => ["x[bot]", "ghost"].map((author) => pull.thread("Wrong.", { author })),
    ],
    ["the user's unsubmitted thread", (pull) => pull.thread("nit: x", { author: "me", pending: true })],
    [
      "a thread on the third page",
      (pull) => Array.from({ length: 201 }, (_, n) => pull.thread("x", { resolved: n < 200 })),
    ],
    ["threads that cannot be read", () => github.failField("PullRequestReviewThread")],
    ["a failing check", (pull) => pull.check("lint", "FAILURE")],
    ["a closed PR", (pull) => pull.end()],
  ])("sends no merge over %s", async (_name, spoil) => {
    const pull = open([]);
    pull.thread("Done.", { resolved: true });
    spoil(pull);
    expect((await merge(pull)).outcome).toBe("blocked");
    expect(github.requests.filter(isMerge)).toEqual([]);
  });

  it.each(["github.com", GHES])("merges the checked head on %s by an allowed method", async (host) => {
    const pull = open([], { host, mergeMethods: ["REBASE"] });
    expect((await merge(pull)).outcome).toBe("merged");
    expect(github.did("merge")).toMatchObject([{ pinned: pull.headOid, method: "REBASE", bypassed: false }]);
    expect(readAudit(agentDir, refOf(pull))).toMatchObject([{ gate, allowed: true }]);
  });

  it("is stopped by a push between the check and the merge", async () => {
    const pull = open();
    github.fault((request) => void (isMerge(request) && pull.push().check("test", "SUCCESS")));
    expect(await merge(pull)).toEqual({
      outcome: "refused",
      text: expect.stringContaining("Head branch was modified"),
    });
    expect(pull.state).toBe("OPEN");
  });

  it("enters a merge queue, though the user could bypass it", async () => {
    const pull = open([], { rules: [{ mergeQueue: true }] });
    expect((await merge(pull)).outcome).toBe("queued");
    expect(github.actions).toMatchObject([{ type: "enqueue", pinned: pull.headOid }]);
  });

  it.each([true, false])("looks again when the merge's reply is lost (it landed: %s)", async (landed) => {
    const pull = open();
    github.fault((request) => {
      if (isMerge(request) && landed) land(pull);
      return isMerge(request) && { status: 502 };
    });
    expect((await merge(pull)).outcome).toBe(landed ? "merged" : "refused");
    expect(github.requests.filter(isMerge)).toHaveLength(1);
  });
});

it("two Minors block an admin's merge, and only warn the automated one", async () => {
  const pull = open(["Minor: rename a", "Minor: rename b"]);
  expect((await deliberate(pull, { admin: true })).outcome).toBe("blocked");
  expect(await automated(pull)).toEqual({
    outcome: "merged",
    text: expect.stringMatching(/passed 2 open.*rename a.*rename b/s),
  });
});

describe("the automated gate alone", () => {
  it("waits on another head", async () => {
    const pull = open([], { rules: [{ checks: ["test"] }] });
    const { outcome } = await automated(pull, () => void pull.push().check("test", "SUCCESS"));
    expect([outcome, (await deliberate(pull)).outcome]).toEqual(["blocked", "merged"]);
  });

  it("does not land the PRs below a stacked one", async () => {
    expect((await automated(stack()[1])).text).toContain("below it in the stack");
    expect(github.did("merge")).toEqual([]);
  });
});

describe("the deliberate gate alone", () => {
  it("bypasses protection only with admin", async () => {
    const pull = open([], { rules: [{ via: "classic", approvals: 1 }] });
    expect([(await deliberate(pull)).outcome, (await deliberate(pull, { admin: true })).outcome]).toEqual([
      "blocked",
      "merged",
    ]);
  });

  it("names the allowed methods", async () => {
    const result = await deliberate(open([], { mergeMethods: ["SQUASH"] }), { method: "rebase" });
    expect(result).toEqual({ outcome: "blocked", text: expect.stringContaining("allows: --squash.") });
  });

  it("checks what is below in a native stack, and not what is above", async () => {
    const [low, high] = stack();
    const thread = low.thread("nit: x");
    expect((await deliberate(high)).text).toMatch(/#1 has 1 unresolved.*in a stack/s);
    thread.resolved = true;
    high.thread("nit: y");
    expect((await deliberate(low)).outcome).toBe("merged");
    expect(github.did("merge")).toMatchObject([{ pull: { number: 1 }, via: "async", pinned: low.headOid }]);
  });
});

it("trusts the user, writers and listed bots", async () => {
  const repo = refOf(open([], { permissions: { reader: "TRIAGE", keeper: "MAINTAIN" } }));
  const trusts = (login?: string, isBot = false) =>
    isTrusted(client, repo, { login, isBot, isViewer: login === "me" }, settings);
  expect(await Promise.all([trusts("me"), trusts("keeper"), trusts("coderabbitai", true)])).toEqual([true, true, true]);
  const others = [trusts("reader"), trusts("coderabbitai"), trusts("teammate", true), trusts(undefined)];
  expect(await Promise.all(others)).toEqual([false, false, false, false]);
});
