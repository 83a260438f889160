import { afterEach, beforeEach, describe, expect, it, vi } from "vitest";
import { GitHub as Client } from "../../core/github/client.ts";
import { parsePrUrl } from "../../core/pr.ts";
import { readMany, readStatus } from "../../core/status/read.ts";
import type { GitHub, Pull, Rules } from "../support/index.ts";
import { times, verdict, wire } from "./wire.ts";

type Case = {
  rules?: Rules[];
  given(github: GitHub, pull: Pull): unknown;
  is: string;
  says?: RegExp;
  requests?: number;
};

// A pause between retries only moves the clock.
vi.mock("node:timers/promises", async (original) => ({
  ...(await original<object>()),
  async setTimeout(ms: number, _value: unknown, options?: { signal?: AbortSignal }) {
    options?.signal?.throwIfAborted();
    vi.setSystemTime(Date.now() + ms);
  },
}));
beforeEach(() => void vi.useFakeTimers({ toFake: ["Date"] }));
afterEach(() => void vi.useRealTimers().restoreAllMocks());

/** The request's deadline passes as soon as it has been sent. */
function hang(github: GitHub): void {
  const deadline = new AbortController();
  let length = 0;
  vi.spyOn(AbortSignal, "timeout").mockImplementation((ms) => {
    length = ms;
    return deadline.signal;
  });
  github.fault(() => {
    vi.setSystemTime(Date.now() + length);
    setImmediate(() => deadline.abort(new DOMException("The deadline passed", "TimeoutError")));
    return "hang";
  });
}

const UNKNOWN = "unknown status_ambiguous";
const forbidden = { type: "FORBIDDEN", message: "Resource not accessible by personal access token" };
const reply = (status: number, body?: unknown, headers?: Record<string, string>) => (github: GitHub) =>
  github.fault(() => ({ status, body, headers }));

const editPull = (github: GitHub, edit: (pull) => unknown) =>
  github.fault(() => ({ edit: (json) => json.data.p0 && edit(json.data.p0.pullRequest) }));

const CASES: Record<string, Case> = {
  "one 502": { given: (g) => g.fault(() => ({ status: 502 }), 1), is: "ready" },
  "one reset": { given: (g) => g.fault(() => "reset", 1), is: "ready" },
  "a lasting 503": { given: reply(503), is: UNKNOWN, says: /HTTP 503.*Try again/ },
  "a portal's HTML": { given: reply(200, "<html>Sign in to the network</html>"), is: UNKNOWN, says: /not the JSON/ },
  "a hang": { given: hang, is: UNKNOWN, says: /timed out/, requests: 1 },
  "an expired token": {
    given: (g) => g.revoke(),
    is: UNKNOWN,
    says: /token in GH_TOKEN.*gh auth login.*does not help/,
    requests: 2,
  },
  "the primary rate limit": {
    given: (g) => g.exhaust(600_000),
    is: UNKNOWN,
    says: /rate limit.*until \d\d:\d\d.*in 1[01] min/,
    requests: 1,
  },
  "a secondary rate limit": {
    given: reply(403, { message: "You have exceeded a secondary rate limit" }, { "retry-after": "120" }),
    is: UNKNOWN,
    says: /in 2 min/,
    requests: 1,
  },
  "a secondary rate limit as HTTP 200": {
    given: reply(200, { errors: [{ message: "You have exceeded a secondary rate limit." }] }, { "retry-after": "120" }),
    is: UNKNOWN,
    says: /in 2 min/,
    requests: 1,
  },
  "an error whose path names no alias": {
    given: reply(200, { data: { repository: null }, errors: [{ ...forbidden, path: ["repository"] }] }),
    is: UNKNOWN,
    says: /not accessible/,
    requests: 1,
  },
  "a schema without stacks": {
    given: (g) => Object.assign(g.missingFields, { "github.com": ["PullRequest.stack"] }),
    is: "ready",
    requests: 2,
  },
  "a last commit that is not the head": {
    given: (g, p) => [
      p.check("test", "FAILURE"),
      editPull(g, ({ commits }) =>
        Object.assign(commits.nodes[0].commit, { oid: "a".repeat(40), statusCheckRollup: null }),
      ),
    ],
    is: "blocked ci_failing",
    requests: 2,
  },
  "an error in a decoration on the second page": {
    given: (g, p) => [times(150, (i) => p.check(`job ${i}`)), g.failField("CheckRun.detailsUrl")],
    is: "ready",
  },
  "an error in the base's checks, with an optional thread open": {
    given: (g, p) => [
      p.check("test"),
      p.thread(),
      g.fault(() => ({
        edit: (json) =>
          Object.assign(json, {
            errors: [{ ...forbidden, path: ["p0", "pullRequest", "baseRef", "target", "statusCheckRollup"] }],
          }),
      })),
    ],
    is: "ready",
  },
  "one unreadable rule among others": {
    rules: [{ conversations: true }],
    given: (g, p) => [p.thread(), editPull(g, ({ baseRef }) => baseRef.rules.nodes.push(null))],
    is: "blocked unresolved_conversations",
  },
  "a bare 429": { given: reply(429), is: UNKNOWN, says: /in 1 min/, requests: 1 },
  SAML: {
    given: (g) => g.failField("Query.repository", { type: "FORBIDDEN", extensions: { saml_failure: true } }),
    is: UNKNOWN,
    says: /SAML.*Authorize/,
    requests: 1,
  },
  "a refusal that is not SAML": {
    given: (g) => g.failField("Query.repository", { ...forbidden, extensions: { saml_failure: false } }),
    is: UNKNOWN,
    says: /^(?!.*SAML).*token/,
  },
  "an invisible repository": {
    given: (_g, p) => Object.assign(p.repo, { private: true, permissions: {} }),
    is: UNKNOWN,
    says: /gh auth status/,
  },
  "no such PR": { given: (_g, p) => p.repo.pulls.pop(), is: "unknown no_pull_request" },
  "refused check runs": {
    given: (g, p) => [p.check("test"), g.failField("CheckRun", forbidden)],
    is: UNKNOWN,
    says: /checks could not be read.*token/,
    requests: 1,
  },
  "refused check runs leave the draft known": {
    given: (g, p) => [Object.assign(p, { draft: true }).check("test"), g.failField("CheckRun", forbidden)],
    is: `${UNKNOWN} draft`,
  },
  "an app that the token may not see": {
    given: (g, p) => [p.check("scan", "SUCCESS", { app: 7 }), g.failField("CheckSuite.app", forbidden)],
    is: "ready",
    requests: 1,
  },
  "two such apps with one name": {
    given: (g, p) => [
      p.check("scan", "FAILURE", { app: 7 }),
      p.check("scan", "SUCCESS", { app: 8 }),
      g.failField("CheckSuite.app", forbidden),
    ],
    is: "blocked ci_failing",
  },
  "a distance that cannot be read, under a strict base": {
    rules: [{ checks: ["test"], strict: true }],
    given: (g, p) => [
      p.check("test"),
      p.repo.push("main"),
      Object.assign(p.override, { mergeStateStatus: "CLEAN" }),
      g.failField("Ref.compare"),
    ],
    is: UNKNOWN,
    says: /up to date could not be read/,
  },
  "a queue whose history cannot be read": {
    rules: [{ mergeQueue: true }],
    given: (g) => editPull(g, ({ timelineItems }) => timelineItems.nodes.push(null)),
    is: UNKNOWN,
    says: /merge queue's history/,
  },
  "a merge group whose checks cannot be read for now": {
    rules: [{ mergeQueue: true }],
    given: (g, p) => [p.eject(), g.fault((request) => request.query?.includes("object(") && { status: 500 })],
    is: UNKNOWN,
  },
  "a queue that is just merging it": {
    rules: [{ mergeQueue: true }],
    given: (_g, p) => p.eject("merged"),
    is: UNKNOWN,
    says: /is merging it/,
  },
  "threads that fail": { given: (g) => g.failField("PullRequest.reviewThreads"), is: UNKNOWN },
  "a second page of threads that fails": {
    given: (g, p) => [
      times(150, () => p.thread("x", { resolved: true })),
      g.fault((request) => request.query?.includes("after:") && { status: 500 }),
    ],
    is: UNKNOWN,
    says: /review threads could not be read/,
  },
  "rules that fail, with no thread open": {
    given: (g) => g.failField("Ref.rules", forbidden),
    is: "ready",
    requests: 1,
  },
  "rules that fail, with a thread open": {
    given: (g, p) => [p.thread(), g.failField("Ref.rules", forbidden)],
    is: UNKNOWN,
    says: /thread is open/,
  },
  "rules that fail the whole query": {
    given: (g) => g.fault((request) => request.query?.includes("rules(") && { status: 500 }),
    is: "ready",
  },
  "the free plan's lack of rules": {
    given: (g, p) => [
      p.thread(),
      g.failField("Ref.rules", { type: "FORBIDDEN", message: "Upgrade to GitHub Pro or make this repository public" }),
    ],
    is: "ready",
  },
  "an error in a decoration": {
    given: (g, p) => [
      p.check("test"),
      g.failField("PullRequest.author"),
      g.failField("CheckRun.detailsUrl"),
      g.failField("PullRequest.reviewRequests"),
    ],
    is: "ready",
    requests: 1,
  },
  "an error that nulls the review decision": {
    given: (g) => g.failField("PullRequest.reviewDecision", forbidden),
    is: UNKNOWN,
  },
  "no scope for team names": {
    rules: [{ approvals: 1 }],
    given: (g, p) => [
      p.reviewRequests.push({ team: "core" }),
      g.fault(
        (request) =>
          request.query?.includes("on Team") && {
            status: 200,
            body: { errors: [{ type: "INSUFFICIENT_SCOPES", message: "needs read:org" }] },
          },
      ),
    ],
    is: "pending review_pending",
    says: /a team/,
  },
  "mergeability that settles": { given: (_g, p) => Object.assign(p, { unknownReads: 2 }), is: "ready" },
  "mergeability that never settles": {
    given: (_g, p) => Object.assign(p, { unknownReads: 99 }),
    is: UNKNOWN,
    says: /still computing/,
  },
  "a block that outlives its cause": {
    given: (g) =>
      g.fault(() => ({ edit: (json) => Object.assign(json.data.p0.pullRequest, { mergeStateStatus: "BLOCKED" }) }), 1),
    is: "ready",
  },
  "a head that lags its branch": {
    given: (_g, p) => [p.check("test"), Object.assign(p, { lagging: true }).push()],
    is: UNKNOWN,
    says: /lags its branch/,
  },
  "a new merge state": {
    given: (g) =>
      g.fault(() => ({ edit: (json) => Object.assign(json.data.p0.pullRequest, { mergeStateStatus: "FROZEN" }) })),
    is: UNKNOWN,
    says: /FROZEN.*Update/,
  },
  "a new conclusion": {
    given: (g, p) => [
      p.check("test"),
      g.fault(() => ({
        edit: (json) =>
          Object.assign(json.data.p0.pullRequest.commits.nodes[0].commit.statusCheckRollup.contexts.nodes[0], {
            conclusion: "FLAKY",
          }),
      })),
    ],
    is: UNKNOWN,
    says: /FLAKY/,
  },
};

describe("faults", () => {
  it.for(Object.entries(CASES))("%s", async ([, { rules, given, is, says, requests }], { expect }) => {
    const { github, pull, status } = wire(rules);
    const token = github.token();
    given(github, pull);
    const answer = await status();
    expect(verdict(answer)).toBe(is);
    if (says) expect(JSON.stringify(answer)).toMatch(says);
    if (requests) expect(github.requests).toHaveLength(requests);
    expect(JSON.stringify(answer)).not.toContain(token);
  });
});

it("sends nothing into a rate limit", async () => {
  const { github, status } = wire();
  github.exhaust(60_000);
  await status();
  expect(verdict(await status())).toBe(UNKNOWN);
  expect(github.requests).toHaveLength(1);
});

it.each(["hang", { status: 502 }] as const)("obeys cancellation during %o", async (fault) => {
  const { github, client, pull } = wire();
  const stop = new AbortController();
  github.fault(() => {
    queueMicrotask(() => stop.abort());
    return fault;
  });
  await expect(readStatus(client, parsePrUrl(pull.url), { signal: stop.signal })).rejects.toThrow(/abort/);
  expect(github.requests).toHaveLength(1);
});

it("says that a batch is too large when a resource limit cuts its reply short", async () => {
  const { github, client, pull } = wire();
  const refs = [pull, pull.repo.open(), pull.repo.open()].map(({ url }) => parsePrUrl(url));
  github.maxPullsPerQuery = 2;
  await expect(readMany(client, refs, [])).rejects.toMatchObject({ kind: "outage", isTooLarge: true });
  expect(await readMany(client, refs.slice(1), [])).toHaveLength(2);
});

it("counts the points that GitHub reports, and one for a request that failed", async () => {
  const { github, client } = wire();
  const points: number[] = [];
  client.meters.add((_host, cost) => points.push(cost));
  const query = "{viewer{pullRequests(first:100){nodes{reviewThreads(first:5){nodes{comments(first:1){nodes{id}}}}}}}}";
  expect(Object.keys((await client.partial("github.com", query, {})).data)).toEqual(["viewer"]);
  github.fault(() => ({ status: 502 }));
  await expect(client.partial("github.com", query, {})).rejects.toThrow("502");
  expect(points).toEqual([6, 1]);
});

it("keeps a malformed token out of the answer", async () => {
  const { github, pull } = wire();
  const client = new Client({ env: { GH_TOKEN: "ghp_secret\nmore" }, fetch: github.fetch });
  const answer = JSON.stringify(await readStatus(client, parsePrUrl(pull.url)));
  expect(answer).toMatch(/stray character.*GH_TOKEN/);
  expect(answer).not.toContain("ghp_secret");
});

it("names HTTPS_PROXY when it is malformed", async () => {
  const client = new Client({ env: { GH_TOKEN: "unused", HTTPS_PROXY: "127.0.0.1:port" } });
  await expect(client.partial("github.com", "{viewer{login}}", {})).rejects.toThrow(/Invalid URL.*HTTPS_PROXY/);
});

it("lets one bad PR spoil only its own reading", async () => {
  const { github, client, pull } = wire();
  const bad = pull.repo.open();
  github.failField("PullRequest.reviewThreads", { pull: bad });
  const urls = [bad.url, "https://github.com/acme/gone/pull/1", pull.url];
  const readings = await readMany(client, urls.map(parsePrUrl), []);
  expect(readings.map(({ status }) => verdict(status))).toEqual([UNKNOWN, UNKNOWN, "ready"]);
});
