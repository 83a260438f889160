import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { diagnose } from "../../core/checks/diagnose.ts";
import { showChecks } from "../../core/checks/show.ts";
import { judgeChecks } from "../../core/readiness/checks.ts";
import { annotated, printing, setUp } from "./rig.ts";

// The client pauses between its tries of a request that fails.
vi.mock("../../core/github/retry.ts", () => ({ withRetries: (attempt: (tries: number) => unknown) => attempt(0) }));

const A = "FAIL a.test.js (12 ms)\nError: expected 1 at /tmp/run-x1/a.js:3";
const B = "FAIL b.test.js\nTypeError: b is not a function";
const NEEDS = printing("A needed job did not succeed.");
const later = (minutes: number) => vi.setSystemTime(Date.now() + minutes * 60_000);

beforeEach(() => void vi.useFakeTimers({ toFake: ["Date"] }));
afterEach(() => void vi.useRealTimers());

describe("an aggregate", () => {
  test.each([
    ["all-green", NEEDS],
    ["merge", NEEDS],
    ["merge", printing("", "exit 1")],
    ["merge", printing("", 'test "failure" = "success"')],
    ["merge", printing("unit: failure\nlint: success")],
    ["merge", printing('{\n  "unit": {\n    "result": "failure",\n    "outputs": {}\n  }\n}')],
    ["merge", printing("##[error]One or more jobs failed or were cancelled")],
    ["check", printing("# ❌ Some of the required to succeed jobs failed\n📝 Job statuses:\n📝 unit → ❌ failure")],
    ["all-green", printing("##[error]Something went wrong, see https://example.com/ci.html")],
    ["merge", printing("needs.unit.result is not success")],
    ["CI OK", printing("")],
    ["tests_passed", printing("Error: unit did not pass")],
    ["required", { log: null }],
  ])("%s, case %#, gives way to the job behind it", async (name, options) => {
    const { pull, causes, evidence } = setUp(name);
    pull.check("unit", "FAILURE", printing(A));
    pull.check("lint");
    pull.check(name, "FAILURE", options);
    expect(await causes()).toEqual(["unit: error"]);
    expect(await evidence()).toMatch(new RegExp(`^Check unit.*expected 1.*because of the jobs above: ${name}`, "s"));
  });

  test.each([
    ["test", printing(B)],
    ["test", printing("Tests failed")],
    ["test", printing("")],
    ["test", { log: "expired" }],
    ["test", printing("FAIL test/jobs.test.js > all jobs failed\nError: the job was cancelled")],
    ["smoke-ok", printing(B)],
    ["all tests", printing(B)],
    ["status page", printing("Error: expected 1, got 2")],
    ["ci", printing("error: could not compile `app`")],
  ])("%s, case %#, is not one, although an optional job fails beside it", async (name, options) => {
    const { pull, causes, evidence } = setUp(name);
    pull.check("canary", "FAILURE", printing(A));
    pull.check(name, "FAILURE", options);
    expect(await causes()).toEqual([`${name}: error`]);
    expect(await evidence()).not.toContain("canary");
  });

  test("does not stand for another workflow's job, one that ended later, or one that it leaves unnamed", async () => {
    const { pull, causes } = setUp("all-green");
    pull.check("unit", "FAILURE", printing(A));
    pull.check("nightly", "FAILURE", { workflow: "Other", ...printing(B) });
    pull.check("all-green", "FAILURE", NEEDS);
    expect(await causes()).toEqual(["unit: error"]);
    later(5);
    pull.check("slow", "FAILURE", printing(B));
    expect(await causes()).toEqual(["unit: error"]);

    const named = setUp("all-green");
    named.pull.check("unit (20)", "FAILURE", printing(A));
    named.pull.check("canary", "FAILURE", printing(B));
    named.pull.check("all-green", "FAILURE", printing("unit: failure"));
    expect(await named.causes()).toEqual(["unit (20): error"]);
  });

  test("stands for another workflow's job that it names, and is seen through twice over", async () => {
    const { pull, causes } = setUp("gatekeeper");
    pull.check("unit", "FAILURE", printing(A));
    pull.check("all-green", "FAILURE", NEEDS);
    pull.check("gatekeeper", "FAILURE", { workflow: "Gate", ...printing("Failed jobs: all-green") });
    expect(await causes()).toEqual(["unit: error"]);
  });

  test("of cancelled jobs is cancelled, and so is one whose jobs are being run again", async () => {
    const { pull, causes, diagnosis } = setUp("all-green");
    pull.check("unit", "CANCELLED");
    pull.check("all-green", "FAILURE", NEEDS);
    expect(await causes()).toEqual(["unit: cancelled"]);
    expect(await diagnosis()).toMatchObject({ signature: undefined, base: "differs" });
    pull.check("unit", "IN_PROGRESS");
    expect(await causes()).toEqual(["all-green: cancelled"]);
  });

  test("with nothing behind it is the failure, and matches no other", async () => {
    const { pull, repo, diagnosis } = setUp("all-green");
    const log = printing("Error: some jobs failed");
    pull.check("all-green", "FAILURE", log);
    repo.tip.check("all-green", "FAILURE", { event: "push", ...log });
    expect(await diagnosis()).toMatchObject({ failures: [{ cause: "error", errors: [] }], base: "differs" });
  });

  test.each([
    ["unit", "same"],
    ["docs", "differs"],
  ])("is compared by the jobs behind it: a base that fails %s is %s", async (red, expected) => {
    const { pull, repo, diagnosis } = setUp("all-green");
    pull.check("unit", "FAILURE", printing(A));
    pull.check("all-green", "FAILURE", NEEDS);
    repo.tip.check("unit", "SUCCESS", { event: "push" });
    repo.tip.check(red, "FAILURE", { event: "push", ...printing(A) });
    repo.tip.check("all-green", "FAILURE", { event: "push", ...NEEDS });
    expect((await diagnosis()).base).toBe(expected);
  });

  test("in the merge group leads to the group's own job and log", async () => {
    const { repo, pull, client, factsOf, causes, evidence } = setUp("all-green");
    repo.rules.push({ mergeQueue: true });
    pull.check("unit", "SUCCESS", { log: "all is well" });
    pull.check("canary", "FAILURE", printing(B));
    pull.check("all-green");
    const group = pull.eject();
    group.check("unit", "FAILURE", { event: "merge_group", ...printing(A) });
    group.check("all-green", "FAILURE", { event: "merge_group", ...NEEDS });
    expect(await causes()).toEqual(["unit: error"]);
    expect(await evidence()).toMatch(/^Check unit: FAILURE in the merge queue.*expected 1/s);
    const facts = await factsOf(pull);
    expect(await showChecks(client, facts, { job: "unit" })).toContain("expected 1");
    expect(await showChecks(client, facts, { search: "expected" })).toContain("expected 1");
  });
});

describe("a cause", () => {
  const hang = (file: string) => ({
    ...annotated("The job has exceeded the maximum execution time of 2m0s"),
    ...printing(`RUNS ${file}\n##[error]The operation was canceled.`),
  });

  test.each([
    ["timeout", "CANCELLED", hang("a.test.js")],
    [
      "timeout",
      "CANCELLED",
      annotated("The job running on runner GitHub Actions 4 has exceeded the maximum execution time of 6 minutes."),
    ],
    ["timeout", "TIMED_OUT", {}],
    ["cancelled", "CANCELLED", annotated("Canceling since a higher priority waiting request for ci exists")],
    ["cancelled", "FAILURE", annotated("The hosted runner lost communication with the server.")],
    [
      "billing",
      "FAILURE",
      annotated(
        "The job was not started because recent account payments have failed or your spending limit needs to be increased.",
      ),
    ],
    ["billing", "FAILURE", annotated("The job was not started because your account is locked due to a billing issue.")],
    ["billing", "FAILURE", annotated("The job was not started because an Actions budget is preventing further use.")],
    ["error", "FAILURE", annotated("billing.test.js: account payments have failed over the spending limit")],
  ])("is %s: case %#", async (cause, state, options) => {
    const { pull, causes } = setUp();
    pull.check("test", state, options);
    expect(await causes()).toEqual([`test: ${cause}`]);
  });

  test("two hangs are alike only if they stop at the same place", async () => {
    const { repo, diagnosis } = setUp();
    const signatures = [];
    for (const file of ["a.test.js", "a.test.js", "b.test.js"]) {
      const pull = repo.open();
      pull.check("test", "CANCELLED", hang(file));
      signatures.push((await diagnosis(pull)).signature);
    }
    expect(signatures[0]).toMatch(/^\w{12}$/);
    expect(signatures.map((signature) => signature === signatures[0])).toEqual([true, true, false]);
  });

  test("a matrix is its one real failure, even where only a cancelled job is required", async () => {
    const { pull, causes } = setUp("test (20)", "test (22)");
    pull.check("test (18)", "FAILURE", printing(A));
    pull.check("test (20)", "CANCELLED");
    pull.check("test (22)", "CANCELLED");
    pull.check("canary", "FAILURE", printing(B));
    expect(await causes()).toEqual(["test (18): error"]);

    const custom = setUp("Windows");
    custom.pull.check("Linux", "FAILURE", printing(A));
    custom.pull.check("Windows", "CANCELLED", annotated('The job was canceled because "linux" failed.'));
    expect(await custom.causes()).toEqual(["Linux: error"]);
  });

  test("a cancelled job is not explained by an optional failure beside it", async () => {
    const { pull, causes } = setUp("test");
    pull.check("test", "CANCELLED");
    pull.check("canary", "FAILURE", printing(B));
    expect(await causes()).toEqual(["test: cancelled"]);
  });
});

describe("the base", () => {
  test.each([
    ["same", "FAILURE", printing(A), printing("FAIL a.test.js (340 ms)\nError: expected 1 at /tmp/run-k9/a.js:5")],
    ["same", "FAILURE", printing(A), printing(`${A}\nFAIL b.test.js`)],
    ["differs", "FAILURE", printing(`${A}\nFAIL b.test.js`), printing(A)],
    ["differs", "FAILURE", printing(A), printing(A.replace("expected 1", "expected 2"))],
    ["differs", "FAILURE", printing("Tests failed"), printing("Tests failed")],
    ["differs", "FAILURE", printing(A), { log: "expired" }],
    ["differs", "FAILURE", { app: 7 }, { app: 7 }],
    ["differs", "SKIPPED", printing(A), {}],
    ["running", "IN_PROGRESS", printing(A), {}],
    ["differs", "SUCCESS", printing(A), {}],
  ])("%s: case %#", async (expected, state, ours, theirs) => {
    const { pull, repo, diagnosis } = setUp();
    pull.check("test", "FAILURE", ours);
    repo.tip.check("test", state, { event: "push", ...theirs });
    expect(await diagnosis()).toMatchObject({ base: expected, failures: [{ failsOnBase: state === "FAILURE" }] });
  });

  test.each([
    [true, A],
    [false, "FAIL other.test.js"],
  ])(
    "failsOnBase is %s where only another workflow's job of that name fails there: case %#",
    async (expected, theirs) => {
      const { pull, repo, diagnosis } = setUp();
      pull.check("build", "FAILURE", { workflow: "Docs", ...printing(A) });
      repo.tip.check("build", "FAILURE", { workflow: "Release", event: "push", ...printing(theirs) });
      expect((await diagnosis()).failures).toMatchObject([{ failsOnBase: expected }]);
    },
  );

  // Each word is a commit on main, five minutes after the last. "branch" starts the PR, and "PR" pushes to it and fails with A.
  test.each([
    ["fixed", "A branch PR green"],
    ["fixed", "green branch A PR green green"],
    ["fixed", "green branch PR A green"],
    ["fixed", "A cancelled branch PR green"],
    ["fixed", "A branch PR green none"],
    ["fixed", "expired branch PR green"],
    ["same", "A branch PR none"],
    ["same", "A branch PR B"],
    ["running", "A branch PR running"],
    ["running", "running branch PR green"],
    ["differs", "green branch PR green"],
    ["differs", "green branch PR running"],
    ["differs", "B branch PR green"],
    ["differs", "green branch PR B green"],
    ["differs", "A green branch PR green"],
    ["differs", "A branch green PR green"],
    ["differs", "A branch green PR"],
    ["differs", "none branch PR none"],
  ])("is %s after: %s", async (expected, story) => {
    const { repo, diagnosis, pull: first } = setUp();
    const results: Record<string, [string, object?]> = {
      A: ["FAILURE", printing(A)],
      B: ["FAILURE", printing(B)],
      expired: ["FAILURE", { log: "expired" }],
      green: ["SUCCESS"],
      running: ["IN_PROGRESS"],
      cancelled: ["CANCELLED"],
    };
    let pull = first;
    for (const word of story.split(" ")) {
      const result = results[word];
      if (word === "branch") pull = repo.open();
      else if (word === "PR") pull.push({ "more.txt": "more" }).check("test", "FAILURE", printing(A));
      else repo.push("main");
      if (result) repo.tip.check("test", result[0], { event: "push", ...result[1] });
      later(5);
    }
    expect((await diagnosis(pull)).base).toBe(expected);
  });

  test("a check on the base that never ends is awaited for two hours", async () => {
    const { repo, pull, diagnosis } = setUp();
    repo.tip.check("test", "WAITING", { event: "push" });
    pull.check("test", "FAILURE", printing(A));
    later(119);
    expect((await diagnosis()).base).toBe("running");
    later(2);
    expect((await diagnosis()).base).toBe("differs");
  });

  test("a run of the push event tested the branch alone, however new its commit is", async () => {
    const { repo, pull, diagnosis } = setUp();
    repo.tip.check("test", "FAILURE", { event: "push", ...printing(A) });
    repo.push("main").check("test", "SUCCESS", { event: "push" });
    later(5);
    pull.push({ "more.txt": "more" }).check("test", "FAILURE", { event: "push", ...printing(A) });
    expect((await diagnosis()).base).toBe("fixed");
  });

  test("a failure of the PR's own outweighs one that it inherited", async () => {
    const { repo, pull, diagnosis } = setUp();
    repo.tip.check("test", "FAILURE", { event: "push", ...printing(A) });
    pull.check("test", "FAILURE", printing(A));
    pull.check("types", "FAILURE", printing(B));
    expect(await diagnosis()).toMatchObject({ base: "differs", failures: [{ base: "same" }, { base: "differs" }] });
  });

  test("a matrix is compared with whichever job failed first on the base", async () => {
    const { repo, pull, diagnosis } = setUp();
    repo.tip.check("test (18)", "CANCELLED", { event: "push" });
    repo.tip.check("test (20)", "FAILURE", { event: "push", ...printing(A) });
    pull.check("test (18)", "FAILURE", printing(A));
    pull.check("test (20)", "CANCELLED");
    expect((await diagnosis()).base).toBe("same");
  });

  test.each([
    ["same", A, 1],
    ["differs", B, 32],
  ])("30 PRs that are %s cost one request a minute, after the first reading", async (expected, output, queries) => {
    const { github, repo, client, cache, factsOf } = setUp();
    repo.tip.check("test", "SUCCESS", { event: "push" });
    const pulls = Array.from({ length: 30 }, () => repo.open());
    for (const pull of pulls) pull.check("test", "FAILURE", printing(output));
    repo.push("main").check("test", "FAILURE", { event: "push", ...printing(A) });
    const all = await Promise.all(pulls.map(factsOf));
    const count = (kind: string) => github.requests.filter((request) => request.kind === kind).length;
    const read = async () => {
      github.reset();
      const found = await Promise.all(all.map((facts) => diagnose(client, facts, judgeChecks(facts).checks, cache)));
      expect(new Set(found.map(({ base }) => base))).toEqual(new Set([expected]));
      expect(new Set(found.map(({ signature }) => signature)).size).toBe(1);
    };
    await read();
    expect(count("log")).toBe(31);
    expect(count("graphql")).toBeLessThanOrEqual(queries + 1);
    later(1);
    await read();
    expect(github.requests).toHaveLength(1);
  });
});

describe("a fault", () => {
  test.each([
    ["the log", "/logs"],
    ["the annotations", "/annotations"],
    ["the merge base", "/compare/"],
  ])("in reading %s is thrown, and is not remembered", async (_, path) => {
    const { github, repo, pull, diagnosis } = setUp();
    repo.tip.check("test", "FAILURE", { event: "push", ...printing(A) });
    pull.check("test", "FAILURE", printing(A));
    repo.push("main").check("test", "SUCCESS", { event: "push" });
    const mend = github.fault((request) => request.path.includes(path) && { status: 502 });
    await expect(diagnosis()).rejects.toMatchObject({ kind: "outage" });
    mend();
    expect((await diagnosis()).base).toBe("fixed");
  });

  test("a log that breaks off is not taken for the whole, and is given up after half an hour", async () => {
    const { pull, diagnosis } = setUp();
    function* log() {
      yield `${A}\n`;
      throw new Error("reset");
    }
    pull.check("test", "FAILURE", { log });
    await expect(diagnosis()).rejects.toMatchObject({ kind: "outage" });
    later(29);
    await expect(diagnosis()).rejects.toMatchObject({ kind: "outage" });
    later(2);
    expect((await diagnosis()).failures).toMatchObject([{ cause: "error", errors: [] }]);
  });

  test("a missing log leaves the errors unknown until it appears", async () => {
    const { pull, diagnosis } = setUp();
    pull.check("test", "FAILURE", { log: null });
    expect((await diagnosis()).signature).toBeUndefined();
    pull.check("test", "FAILURE", printing(A));
    later(11);
    expect((await diagnosis()).failures[0]?.tests).toEqual(["a.test.js"]);
  });
});
