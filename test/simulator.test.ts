import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test, vi } from "vitest";
import {
  API_KEY,
  aggregateJob,
  bash,
  FIX,
  GHE_COM,
  GHES,
  GitHub,
  type Job,
  land,
  type Machine,
  mergeStateStatus,
  type Pi,
  type Pull,
  RESOLVE,
  type Rules,
  say,
  startWorld,
  turn,
  type World,
} from "./support/index.ts";

let world: World;
let github: GitHub;
let machine: Machine;

beforeAll(async () => {
  world = await startWorld({ packages: [], hosts: ["github.com", GHES, GHE_COM] });
  ({ github, machine } = world);
});
beforeEach(() => world.reset());
afterAll(() => world.stop());

const gh = (...args: string[]) => machine.gh(machine.home, ...args);
const tryGh = (...args: string[]) => machine.run("gh", args);
const view = async (pull: Pull, fields: string) => JSON.parse(await gh("pr", "view", pull.url, "--json", fields));

function post(on: GitHub, query: string, init: RequestInit = {}) {
  const headers = { authorization: `token ${on.token()}` };
  return on.fetch("https://api.github.com/graphql", {
    method: "POST",
    headers,
    body: JSON.stringify({ query }),
    ...init,
  });
}
const ask = async (query: string, on = github) => (await post(on, query)).json();
const about = (pull: Pull, fields: string) => `{node(id:"${pull.id}"){...on PullRequest{${fields}}}}`;
const read = async (pull: Pull, fields: string) => (await ask(about(pull, fields))).data.node;

describe("with gh and git", () => {
  test("a push runs the check, and a merge makes a real commit", async () => {
    const pull = await world.project({ private: true });
    expect(await view(pull, "mergeStateStatus,statusCheckRollup")).toMatchObject({
      mergeStateStatus: "BLOCKED",
      statusCheckRollup: [{ name: "test", conclusion: "FAILURE" }],
    });
    expect((await tryGh("pr", "merge", pull.url, "--squash")).code).toBe(1);

    const dir = await world.clone(pull);
    await machine.sh(dir, FIX);
    await github.idle();
    expect(await machine.gh(dir, "pr", "checks")).toMatch(/test\s+pass/);
    expect(await machine.gh(dir, "pr", "view")).toContain(pull.title);
    const head = await machine.git(dir, "rev-parse", "HEAD");
    await machine.gh(dir, "pr", "merge", "--squash", "--match-head-commit", head);

    expect(github.did("push", pull)).toMatchObject([{ head, forced: false }]);
    expect(github.did("merge")).toMatchObject([{ pinned: head, method: "SQUASH", bypassed: false }]);
    expect(pull.repo.read("main", "feature-1.txt")).toBe("a feature\n");
    await github.idle();
    expect(pull.repo.tip.checks).toMatchObject([{ state: "SUCCESS" }]);
  });

  test("a slow check is seen running, also through a delayed connection", async () => {
    const own = await startWorld({ packages: [] });
    own.github.delay = { connection: 20, request: 20 };
    const pull = await own.project({ duration: 3_600_000 });
    const { stdout } = await own.machine.run("gh", ["pr", "checks", pull.url]);
    await own.stop();
    expect(stdout).toMatch(/test\s+pending/);
  });

  test("a conflict is real, and merging the base in clears it", async () => {
    const pull = await world.project({ conflict: true });
    expect(await view(pull, "mergeable,mergeStateStatus")).toEqual({
      mergeable: "CONFLICTING",
      mergeStateStatus: "DIRTY",
    });
    await machine.sh(await world.clone(pull), RESOLVE);
    await github.idle();
    expect(mergeStateStatus(pull)).toBe("CLEAN");
    expect(pull.head.parents).toHaveLength(2);
  });

  test.each([{ fork: false }, { fork: true }])("update-branch obeys the expected head (%o)", async ({ fork }) => {
    const pull = await world.project({ behind: true, fork });
    const route = `repos/${pull.repo.fullName}/pulls/1/update-branch`;
    expect((await tryGh("api", "-XPUT", route, "-f", "expected_head_sha=abc")).stderr).toContain("422");
    expect(mergeStateStatus(pull)).toBe("BEHIND");
    await gh("pr", "update-branch", pull.url);
    await github.idle();
    expect([mergeStateStatus(pull), pull.read("other-1.txt")]).toEqual(["CLEAN", "other work\n"]);
  });

  test("a maintainer can push to a fork's pull request branch only, and only while allowed", async () => {
    const pull = await world.project({ fork: true, author: "outsider" });
    const dir = await world.clone(pull);
    await machine.sh(dir, FIX);
    expect(await machine.git(dir, "ls-remote", "upstream", "refs/pull/1/head")).toContain(pull.headOid);
    expect(pull.read("value.txt")).toBe("ok\n");
    await expect(machine.git(dir, "push", "origin", "HEAD:other")).rejects.toThrow("permission denied");
    pull.maintainerCanModify = false;
    await expect(machine.git(dir, "push")).rejects.toThrow("403");
  });

  test("a private repository needs a login, and serves blobless clones and gh pr checkout", async () => {
    const pull = await world.project({ private: true });
    await expect(machine.git(machine.home, "ls-remote", pull.repo.url)).rejects.toThrow("Username");
    const helper = "credential.helper=!gh auth git-credential";
    await machine.git(machine.home, "clone", "-c", helper, "--filter=blob:none", pull.repo.url, "blobless");
    const dir = `${machine.home}/blobless`;
    expect(await machine.git(dir, "rev-list", "--all", "--objects", "--missing=print")).toContain("?");
    await machine.gh(dir, "pr", "checkout", "1");
    expect(machine.read("blobless/value.txt")).toBe("broken\n");
  });

  test("pushes over ssh arrive, forced ones are marked, and one that carries a head merges it", async () => {
    const pull = await world.project();
    const dir = await world.clone(pull);
    await machine.git(dir, "remote", "set-url", "origin", `git@github.com:${pull.repo.fullName}.git`);
    await machine.sh(dir, "git fetch; git commit --amend -m Again; git push --force; git push origin HEAD:main");
    expect(github.did("push", pull)).toMatchObject([{ forced: true }]);
    expect(github.did("merge", pull)).toMatchObject([{ via: "push" }]);
  });

  test("LFS objects go up and come down", async () => {
    const pull = await world.project();
    const script =
      "git lfs install --local; git lfs track '*.bin'; echo big > a.bin; git add .; git commit -m Add; git push";
    await machine.sh(await world.clone(pull), script);
    expect([...pull.repo.lfs.values()].map(String)).toEqual(["big\n"]);
    expect(await machine.sh(await world.clone(pull), "git lfs install --local >&2; git lfs pull; cat a.bin")).toBe(
      "big",
    );
  });

  test("a job's log comes from another host, which gets no token", async () => {
    const pull = await world.project();
    const logs = (id?: number) => [
      "api",
      "--allow-escape-sequences",
      `repos/${pull.repo.fullName}/actions/jobs/${id}/logs`,
    ];
    const log = await gh(...logs(pull.head.checks[0]?.id));
    expect(log).toMatch(/Z .*expected ok, got broken\n.*##\[error\].*\n.*Post job cleanup/);
    expect(github.requests.filter((request) => request.kind === "log")).toMatchObject([{ token: undefined }]);
    expect(await gh(...logs(pull.check("big", "FAILURE", { log: () => ["one ", "two"] }).id))).toBe("one two");
    await expect(gh(...logs(pull.check("old", "FAILURE", { log: "expired" }).id))).rejects.toThrow("410");
  });

  test("a cancelled job runs again, but not while its workflow is running", async () => {
    const pull = await world.project({ failing: false });
    const { suite } = pull.check("test", "CANCELLED");
    const route = `repos/${pull.repo.fullName}/actions/runs/${suite.runId}/rerun-failed-jobs`;
    pull.check("slow", "IN_PROGRESS");
    await expect(gh("api", "-XPOST", route)).rejects.toThrow("already running");
    pull.check("slow", "SUCCESS");
    await gh("api", "-XPOST", route);
    await github.idle();
    expect(github.did("rerun", pull)).toMatchObject([{ checks: ["test"] }]);
    expect(mergeStateStatus(pull)).toBe("CLEAN");
  });

  test("--admin bypasses, --auto waits, and a queue takes the pull request", async () => {
    const repo = github.repo(undefined, { rules: [{ approvals: 1 }] });
    const [forced, armed, queued] = [repo.open(), repo.open(), repo.open()];
    expect((await tryGh("pr", "merge", forced.url, "--merge", "--admin")).code).toBe(1);
    repo.permissions.me = "ADMIN";
    await gh("pr", "merge", forced.url, "--merge", "--admin");
    await gh("pr", "merge", armed.url, "--merge", "--auto");
    expect(armed.state).toBe("OPEN");
    armed.review("APPROVED");
    await github.idle();
    repo.rules = [{ mergeQueue: true }];
    await gh("pr", "merge", queued.url);
    expect(github.did("merge")).toMatchObject([{ bypassed: true }, { via: "auto" }]);
    expect([queued.state, queued.queued]).toEqual(["OPEN", "QUEUED"]);
  });

  test("a stack merges only through merge-async, lower members included", async () => {
    const low = await world.project({ failing: false });
    const high = await world.project({ repo: low.repo, base: low.branch, failing: false });
    low.stack = high.stack = [low, high];
    const route = `repos/${low.repo.fullName}/pulls/2/merge`;
    await expect(gh("api", "-XPUT", route)).rejects.toThrow("405");
    await gh("api", "-XPUT", `${route}-async`, "-f", "merge_method=rebase");
    expect([low.state, high.state, low.repo.read("main", "feature-2.txt")]).toEqual([
      "MERGED",
      "MERGED",
      "a feature\n",
    ]);
  });

  test("each host takes its own token only, and other hosts are refused", async () => {
    await gh("auth", "status");
    for (const host of [GHES, GHE_COM]) {
      expect(await view(github.repo("acme/app", { host }).open(), "state")).toEqual({ state: "OPEN" });
      const headers = { authorization: `token ${github.token()}` };
      const url = host === GHES ? `https://${host}/api/v3/user` : `https://api.${host}/user`;
      expect((await github.fetch(url, { headers })).status).toBe(401);
    }
    expect(
      (await tryGh("api", "graphql", "--hostname", GHES, "-f", 'query={node(id:"x"){...on PullRequest{stack{size}}}}'))
        .stderr,
    ).toContain("Field 'stack' doesn't exist");
    await expect(machine.git(machine.home, "ls-remote", "https://elsewhere.invalid/a/b")).rejects.toThrow("403");
  });

  test("gh edits, labels, comments on and asks for a review of a pull request", async () => {
    const pull = await world.project({ draft: true, labels: ["wip"] });
    pull.repo.push("develop");
    pull.repo.labels.add("bug");
    const labels = ["--add-label", "bug", "--remove-label", "wip"];
    await gh("pr", "edit", pull.url, "--title", "New", "--body", "Why", "--base", "develop", ...labels);
    await gh("pr", "edit", pull.url, "--add-reviewer", "reviewer");
    await gh("pr", "ready", pull.url);
    await gh("pr", "comment", pull.url, "--body", "Hello");
    expect(await view(pull, "title,body,baseRefName,isDraft,labels,comments,reviewRequests,files")).toMatchObject({
      ...{ title: "New", body: "Why", baseRefName: "develop", isDraft: false },
      labels: [{ name: "bug" }],
      comments: [{ body: "Hello", author: { login: "me" } }],
      reviewRequests: [{ login: "reviewer" }],
      files: [
        { path: "feature-1.txt", additions: 1, deletions: 0 },
        { path: "value.txt", additions: 1, deletions: 1 },
      ],
    });
  });

  test("the queue tests the merge group, and lands it", async () => {
    const pull = await world.project({ queue: true, behind: true });
    await gh("pr", "merge", pull.url);
    await github.idle();
    expect(github.did("merge", pull)).toMatchObject([{ via: "queue" }]);
    expect(pull.repo.tip.suites.map((suite) => suite.event)).toEqual(["merge_group", "push"]);
  });

  test("a transferred repository answers to its old name", async () => {
    const pull = await world.project();
    const [dir, url, name] = [await world.clone(pull), pull.url, pull.repo.fullName];
    pull.repo.rename("other/moved");
    await machine.sh(dir, FIX);
    await gh("api", "-XPATCH", `repos/${name}/pulls/1`, "-f", "title=Moved");
    expect(JSON.parse(await gh("pr", "view", url, "--json", "id,url,title"))).toEqual({
      id: pull.id,
      url: "https://github.com/other/moved/pull/1",
      title: "Moved",
    });
    expect(pull.read("value.txt")).toBe("ok\n");
    expect(github.requests.map((request) => request.status)).toContain(307);
  });

  test("a branch whose updates are restricted refuses a push", async () => {
    const pull = await world.project({ branch: "release/1", rules: [{ branch: "release/*", restrictUpdates: true }] });
    await expect(machine.sh(await world.clone(pull), FIX)).rejects.toThrow("GH013");
    expect((await read(pull, "headRef{rules(first:9){nodes{type}}}")).headRef.rules.nodes).toEqual([
      { type: "UPDATE" },
    ]);
  });

  test("gh switches between two accounts", async () => {
    const two = world.newMachine({ packages: [], otherLogins: ["work"] });
    await two.gh(two.home, "auth", "switch", "--user", "work");
    expect(await two.gh(two.home, "api", "user", "--jq", ".login")).toBe("work");
    expect(await two.gh(two.home, "auth", "token", "--user", "me")).toBe(github.token());
  });

  test("gh also works through the socket that macOS needs", async () => {
    const mac = world.newMachine({ packages: [], env: { SSL_CERT_FILE: undefined } });
    mac.write(".config/gh/config.yml", { version: "1", http_unix_socket: world.proxy.socketPath });
    expect(await mac.gh(mac.home, "api", "user", "--jq", ".login")).toBe("me");
  });

  test("faults and a revoked token reach a real client", async () => {
    github.fault(() => ({ status: 502 }), 1);
    await expect(gh("api", "user")).rejects.toThrow("502");
    github.fault(() => "reset", 1);
    await expect(gh("api", "user")).rejects.toThrow("EOF");
    github.revoke();
    await expect(gh("api", "user")).rejects.toThrow("Bad credentials");
    machine.signIn(["github.com", GHES, GHE_COM]);
    expect(await gh("api", "user", "--jq", ".login")).toBe("me");
  });
});

describe("GraphQL", () => {
  afterEach(() => vi.useRealTimers());

  test.each<[string, Rules, (pull: Pull) => unknown, string]>([
    ["an optional failure", {}, (pull) => pull.check("lint", "FAILURE"), "UNSTABLE"],
    ["a missing check", { checks: ["test"] }, () => {}, "BLOCKED"],
    ["another app's check", { checks: [{ context: "test", app: 7 }] }, (pull) => pull.check("test"), "BLOCKED"],
    [
      "a superseded failure",
      { checks: ["test"] },
      (pull) => [pull.check("test", "FAILURE"), pull.head.suite(), pull.check("test")],
      "CLEAN",
    ],
    ["a moved base", { checks: ["test"], strict: true }, (pull) => pull.repo.push("main"), "BEHIND"],
    ["an outsider's approval", { approvals: 1 }, (pull) => pull.review("APPROVED", "outsider"), "BLOCKED"],
    ["a writer's approval", { approvals: 1 }, (pull) => pull.review("APPROVED"), "CLEAN"],
    ["an outdated thread", { conversations: true }, (pull) => pull.thread("Hm", { outdated: true }), "BLOCKED"],
  ])("the merge state follows from %s", async (_, rules, arrange, expected) => {
    const pull = github.repo(undefined, { rules: [rules] }).open();
    arrange(pull);
    expect(await read(pull, "mergeStateStatus")).toEqual({ mergeStateStatus: expected });
  });

  test("classic protection looks different to an admin", async () => {
    const pull = github.repo(undefined, { rules: [{ via: "classic", checks: ["test"] }] }).open();
    const names = { requiredStatusCheckContexts: ["test"] };
    const fields =
      "baseRef{branchProtectionRule{requiredStatusCheckContexts} refUpdateRule{requiredStatusCheckContexts}}";
    expect((await read(pull, fields)).baseRef).toEqual({ branchProtectionRule: null, refUpdateRule: names });
    pull.repo.permissions.me = "ADMIN";
    expect((await read(pull, fields)).baseRef).toEqual({ branchProtectionRule: names, refUpdateRule: null });
  });

  test.each([
    ["{viewer{nonsense}}", "doesn't exist"],
    ["{viewer{pullRequests{nodes{id}}}}", "`first` or `last`"],
    ["{viewer{pullRequests(first:101){nodes{id}}}}", "1 to 100"],
    ["{viewer{isHireable}}", "does not model User.isHireable"],
  ])("%s fails", async (query, message) => {
    expect((await ask(query, new GitHub())).errors[0].message).toContain(message);
  });

  test("connections page, and nested ones cost points", async () => {
    const pull = github.repo().open();
    for (let index = 0; index < 150; index++) pull.thread();
    const page = (after = "null") =>
      `reviewThreads(first:100,after:${after}){pageInfo{hasNextPage endCursor} nodes{id}}`;
    const { endCursor } = (await read(pull, page())).reviewThreads.pageInfo;
    const rest = (await read(pull, page(`"${endCursor}"`))).reviewThreads;
    expect([rest.nodes.length, rest.nodes[0].id, rest.pageInfo.hasNextPage]).toEqual([
      50,
      pull.threads[100]?.id,
      false,
    ]);
    const ids = JSON.stringify(Array(10).fill(pull.id));
    await ask(`{nodes(ids:${ids}){...on PullRequest{reviewThreads(first:100){nodes{comments(first:1){totalCount}}}}}}`);
    expect(github.requests.map((request) => request.points)).toEqual([1, 1, 10]);
  });

  test("a failed field spoils only its own path, and only for the chosen pull request", async () => {
    const repo = github.repo();
    const [bad, good] = [repo.open(), repo.open()];
    for (const pull of [bad, good]) pull.check("test");
    github.failField("CheckRun", { pull: bad });
    const fields = "statusCheckRollup{contexts(first:9){nodes{...on CheckRun{databaseId}}}}";
    expect(await ask(about(bad, fields))).toMatchObject({
      data: { node: { statusCheckRollup: { contexts: { nodes: [null] } } } },
      errors: [{ type: "FORBIDDEN", path: ["node", "statusCheckRollup", "contexts", "nodes", 0] }],
    });
    expect((await read(good, fields)).statusCheckRollup.contexts.nodes[0].databaseId).toBeGreaterThan(2 ** 32);
  });

  test("a reply lands in an unsubmitted review, and a thread resolves", async () => {
    const pull = github.repo().open();
    const { id } = pull.thread();
    pull.review("PENDING", "me");
    const { data } = await ask(`mutation{
      reply: addPullRequestReviewThreadReply(input:{pullRequestReviewThreadId:"${id}",body:"Done"}){comment{state}}
      resolve: resolveReviewThread(input:{threadId:"${id}"}){thread{isResolved}}}`);
    expect(data).toEqual({ reply: { comment: { state: "PENDING" } }, resolve: { thread: { isResolved: true } } });
  });

  test("search finds the viewer's open pull requests", async () => {
    const own = new GitHub();
    const repo = own.repo();
    const mine = repo.open();
    repo.open({ author: "outsider" });
    repo.open().end();
    own.repo(undefined, { archived: true }).open();
    const query =
      '{search(type:ISSUE,first:9,query:"is:pr is:open author:@me archived:false"){nodes{...on PullRequest{url}}}}';
    expect((await ask(query, own)).data.search.nodes).toEqual([{ url: mine.url }]);
  });

  test("a rate limit ends by the fake clock, and a hang obeys its signal", async () => {
    vi.useFakeTimers();
    const own = new GitHub();
    own.exhaust(60_000);
    const limited = await post(own, "{viewer{login}}");
    expect(limited.headers.get("x-ratelimit-remaining")).toBe("0");
    expect((await limited.json()).errors[0].type).toBe("RATE_LIMIT");
    await vi.advanceTimersByTimeAsync(60_001);
    expect((await ask("{rateLimit{used}}", own)).data.rateLimit.used).toBe(1);

    own.fault(() => "hang");
    const controller = new AbortController();
    const hung = post(own, "{viewer{login}}", { signal: controller.signal });
    await vi.advanceTimersByTimeAsync(3_600_000);
    controller.abort(new Error("gave up"));
    await expect(hung).rejects.toThrow("gave up");
  });
});

describe("with no git and no socket", () => {
  const CI = 300_000;
  const unit: Job = {
    name: "unit",
    run: "npm test",
    duration: CI,
    on: ["pull_request", "push", "merge_group"],
    script: ({ read }) => (read("a") && read("b") ? { state: "FAILURE", output: "a and b clash" } : undefined),
  };
  const jobs = [unit, aggregateJob("all-green", ["unit"])];
  let own: GitHub;

  const fields = async (pull: Pull, text: string) => (await ask(about(pull, text), own)).data.node;
  const mutate = (name: string, pull: Pull, input = "") =>
    ask(`mutation{${name}(input:{pullRequestId:"${pull.id}",${input}}){clientMutationId}}`, own);
  const rest = (method: string, path: string, body?: object) =>
    own.fetch(`https://api.github.com/repos/${path}`, {
      method,
      headers: { authorization: `token ${own.token()}` },
      body: JSON.stringify(body),
    });

  beforeEach(() => {
    vi.useFakeTimers();
    own = new GitHub();
  });
  afterEach(() => vi.useRealTimers());

  test("a run and its re-run test the merge with the base as it was", async () => {
    const repo = own.repo("acme/app", { jobs });
    const pull = repo.open({ files: { a: "1" } });
    const broken = repo.push("main", { b: "1" });
    pull.push();
    expect(pull.head.results()).toMatchObject([{ name: "unit", state: "IN_PROGRESS" }]);
    await vi.advanceTimersByTimeAsync(CI);
    repo.push("main", { b: null });
    await rest("POST", `acme/app/actions/jobs/${pull.head.checks[0]?.id}/rerun`);
    await vi.advanceTimersByTimeAsync(CI);
    expect(pull.head.checks.map(({ name, attempt, state }) => `${name} ${attempt} ${state}`)).toEqual([
      ...["unit 1 FAILURE", "all-green 1 FAILURE"],
      ...["unit 2 FAILURE", "all-green 2 FAILURE"],
    ]);
    expect(pull.head.checks[2]?.log).toContain(`Merge ${pull.headOid} into ${broken.oid}`);
  });

  test("a twin job supersedes nothing, and a later attempt does", () => {
    const pull = own.repo(undefined, { rules: [{ checks: ["test"] }] }).open();
    pull.check("test", "SKIPPED");
    pull.check("test", "FAILURE", { twin: true });
    expect(mergeStateStatus(pull)).toBe("BLOCKED");
    pull.rerun("test", "SUCCESS");
    expect(pull.head.results().map((row) => row.state)).toEqual(["SKIPPED", "SUCCESS"]);
  });

  test("the queue drops what fails in its group, and tests those behind it again", async () => {
    const repo = own.repo(undefined, { jobs, rules: [{ checks: ["all-green"], mergeQueue: "SQUASH" }] });
    const pulls = ["a", "b", "c"].map((path) => repo.open({ files: { [path]: "1" } }));
    for (const pull of pulls) await mutate("enablePullRequestAutoMerge", pull);
    await vi.advanceTimersByTimeAsync(3 * CI);
    expect(pulls.map((pull) => pull.state)).toEqual(["MERGED", "OPEN", "MERGED"]);
    expect(repo.read("main", "b")).toBeUndefined();
    const removal = "...on RemovedFromMergeQueueEvent{reason actor{login} beforeCommit{statusCheckRollup{state}}}";
    expect(
      await fields(
        pulls[1] as Pull,
        `mergeStateStatus autoMergeRequest{enabledAt} timelineItems(last:1){nodes{${removal}}}`,
      ),
    ).toEqual({
      mergeStateStatus: "CLEAN",
      autoMergeRequest: null,
      timelineItems: {
        nodes: [
          {
            reason: "failed_checks",
            actor: { login: "github-merge-queue" },
            beforeCommit: { statusCheckRollup: { state: "FAILURE" } },
          },
        ],
      },
    });
  });

  test("auto-merge lands by itself with its message, unless it is disabled", async () => {
    const repo = own.repo(undefined, { jobs, rules: [{ checks: ["unit"] }] });
    const [armed, disarmed] = [repo.open(), repo.open()];
    for (const pull of [armed, disarmed]) {
      await mutate("enablePullRequestAutoMerge", pull, 'mergeMethod:SQUASH,commitHeadline:"Head",commitBody:"Body"');
    }
    await mutate("disablePullRequestAutoMerge", disarmed);
    await vi.advanceTimersByTimeAsync(CI);
    expect([armed.state, disarmed.state, repo.tip.message]).toEqual(["MERGED", "OPEN", "Head\n\nBody"]);
    expect((await mutate("enablePullRequestAutoMerge", disarmed)).errors[0].message).toContain("clean status");
  });

  test("a child stays on its squashed parent's branch until that is deleted, and then conflicts", async () => {
    const repo = own.repo("acme/app");
    const parent = repo.open({ files: { a: "1" } });
    const child = repo.open({ base: parent.branch, files: { a: "2" } });
    land(parent, "SQUASH");
    expect([child.base, child.conflicts]).toEqual([parent.branch, false]);
    await rest("DELETE", `acme/app/git/refs/heads/${parent.branch}`);
    expect([child.base, child.conflicts]).toEqual(["main", true]);
  });

  test("the timeline keeps its order, and is filtered by type", async () => {
    const pull = own.repo().open({ draft: true });
    pull.repo.push("develop");
    pull.markReady();
    pull.retarget("develop");
    pull.comment("Hello");
    pull.forcePush({ a: "1" });
    const types = async (filter = "") =>
      (await fields(pull, `timelineItems(last:9,${filter}){nodes{__typename}}`)).timelineItems.nodes.map(
        (node: { __typename: string }) => node.__typename,
      );
    expect((await types()).join(" ")).toBe(
      "ReadyForReviewEvent BaseRefChangedEvent IssueComment PullRequestCommit HeadRefForcePushedEvent",
    );
    expect(await types("itemTypes:[BASE_REF_CHANGED_EVENT]")).toEqual(["BaseRefChangedEvent"]);
  });

  test("a review keeps its body and commit, and a reaction its author", async () => {
    const pull = own.repo().open();
    const { oid } = pull.review("COMMENTED", "codex[bot]", "P1");
    pull.push();
    pull.react("EYES", "codex[bot]");
    pull.react("EYES", "visitor")();
    pull.react("HEART", "visitor");
    const asked = "reviews(last:9){nodes{body commit{oid}}} reactions(first:9,content:EYES){nodes{user{login}}}";
    expect(await fields(pull, asked)).toEqual({
      reviews: { nodes: [{ body: "P1", commit: { oid } }] },
      reactions: { nodes: [{ user: { login: "codex[bot]" } }] },
    });
  });

  test("commits compare by their files, and a history is filtered by date and path", async () => {
    const repo = own.repo("acme/app");
    const first = repo.push("main", { a: "1\n", b: "1\n" });
    vi.advanceTimersByTime(CI);
    const second = repo.push("main", { a: "2\n", b: null });
    repo.push("main", { c: "1\n" });
    expect((await (await rest("GET", `acme/app/compare/${first.oid}...${second.oid}`)).json()).files).toMatchObject([
      { filename: "a", status: "modified", patch: "@@ -1,1 +1,1 @@\n-1\n+2" },
      { filename: "b", status: "removed" },
    ]);
    const history = `history(first:9,path:"a",since:"${new Date().toISOString()}"){nodes{oid}}`;
    const { baseRef } = await fields(repo.open(), `baseRef{target{...on Commit{${history}}}}`);
    expect(baseRef.target.history.nodes).toEqual([{ oid: second.oid }]);
  });

  test("a write to a renamed repository follows the redirect, until another takes the name", async () => {
    const pull = own.repo("acme/app").open();
    pull.repo.rename("acme/new");
    await rest("PATCH", "acme/app/pulls/1", { title: "Moved" });
    const other = own.repo("acme/app").open();
    await rest("PATCH", "acme/app/pulls/1", { title: "Another" });
    expect([pull.title, other.title]).toEqual(["Moved", "Another"]);
  });

  test("too large a query gives partial data", async () => {
    const repo = own.repo();
    const ids = [repo.open().id, repo.open().id];
    own.maxPullsPerQuery = 1;
    expect(await ask(`{nodes(ids:${JSON.stringify(ids)}){...on PullRequest{number}}}`, own)).toMatchObject({
      data: { nodes: [{ number: 1 }, null] },
      errors: [{ type: "RESOURCE_LIMITS_EXCEEDED" }],
    });
  });

  test("a change that is not modelled fails, and changes nothing", async () => {
    const pull = own.repo("acme/app").open({ title: "Old" });
    expect((await mutate("revertPullRequest", pull)).errors).toHaveLength(1);
    expect((await mutate("updatePullRequest", pull, 'title:"New",milestoneId:"M"')).errors).toHaveLength(1);
    expect((await rest("PATCH", "acme/app/pulls/1", { title: "New", maintainer_can_modify: true })).status).toBe(501);
    expect((await rest("POST", "acme/app/merges", {})).status).toBe(501);
    expect([pull.title, own.unmodelled.length]).toEqual(["Old", 4]);
  });
});

describe("with Pi", () => {
  const EXTENSION = `export default (pi) => pi.registerCommand("hello", {
    handler: async (name, ctx) => { ctx.ui.notify("Hello " + name); ctx.ui.setStatus("hello", "greeted"); },
  });`;
  let pull: Pull;
  let pi: Pi;

  beforeAll(async () => {
    pull = await world.project();
    const args = ["-e", machine.write("hello.ts", EXTENSION), "--model", "large", "--thinking", "high"];
    pi = await machine.pi({ cwd: await world.clone(pull), args });
  });

  test("a scripted turn repairs a pull request", async () => {
    world.model.script = turn(bash("cat value.txt"), ({ results }) =>
      results[0]?.includes("broken") ? bash(FIX) : say("No."),
    );
    expect(await pi.prompt("Repair it")).toMatchObject([{ isError: false }, { isError: false }]);
    await github.idle();
    expect(mergeStateStatus(pull)).toBe("CLEAN");
    expect(world.model.turns).toMatchObject([{ prompt: "Repair it", model: "large", effort: "high", apiKey: API_KEY }]);
    expect((await pi.request({ type: "get_session_stats" })).cost).toBeGreaterThan(0);
  });

  test("commands and single tool calls give their output", async () => {
    expect(await pi.type("/hello there")).toBe("Hello there");
    expect([await pi.shown(/greet/), pi.status]).toEqual(["greeted", "greeted"]);
    expect(await pi.bash("echo no; exit 3")).toMatchObject({ isError: true, text: expect.stringContaining("no") });
    expect(world.model.turns).toEqual([]);
  });

  test("the model can refuse, and can hang until aborted", async () => {
    world.model.script = () => ({ status: 401 });
    await pi.prompt("Try");
    expect((await pi.event("agent_end")).messages.at(-1).errorMessage).toContain("401");
    const reached = new Promise<void>((resolve) => {
      world.model.script = () => {
        resolve();
        return "hang";
      };
    });
    await pi.type("Wait");
    await reached;
    await pi.request({ type: "abort" });
    expect((await pi.event("agent_end")).messages.at(-1).stopReason).toBe("aborted");
  });

  test("print mode uses the default model", async () => {
    world.model.script = ({ model, effort }) => say(`${model} ${effort}`);
    expect(await machine.print("Who?")).toMatchObject({ code: 0, stdout: "small low\n" });
  });
});
