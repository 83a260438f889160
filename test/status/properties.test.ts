import fc from "fast-check";
import { expect, it } from "vitest";
import { GitHubFault } from "../../core/github/fault.ts";
import { parsePrUrl, prKey } from "../../core/pr.ts";
import type { Pull } from "../support/index.ts";
import { times, wire } from "./wire.ts";

const SEED = { seed: 20270102 };
const pick = fc.constantFrom;

const scenario = fc.record({
  rules: fc.record({
    via: pick("classic", "ruleset"),
    checks: fc.subarray(["a", "b"]),
    approvals: pick(0, 0, 1),
    conversations: fc.boolean(),
  }),
  isAdmin: fc.boolean(),
  // GitHub's own summary is the easy way to "not ready". Forcing it to CLEAN leaves the classifier on its own.
  clean: fc.boolean(),
  dropped: pick(false, false, false, true),
  draft: pick(false, false, false, true),
  checks: fc.array(
    fc.record({
      name: pick("a", "b", "c"),
      state: pick("SUCCESS", "SUCCESS", "SKIPPED", "FAILURE", "CANCELLED", "IN_PROGRESS"),
      workflow: pick("CI", "Lint"),
      kind: pick("run", "run", "new suite", "status", "twin", "re-run"),
    }),
    { maxLength: 6 },
  ),
  threads: fc.array(fc.boolean(), { maxLength: 3 }),
  review: pick(undefined, "APPROVED", "CHANGES_REQUESTED"),
});

function build({ rules, isAdmin, clean, dropped, draft, checks, threads, review }, pad = (_pull: Pull) => {}) {
  const made = wire([{ ...rules, mergeQueue: dropped }]);
  const { pull } = made;
  pad(pull);
  if (isAdmin) pull.repo.permissions.me = "ADMIN";
  if (clean) pull.override.mergeStateStatus = "CLEAN";
  pull.draft = draft;
  for (const { name, state, workflow, kind } of checks) {
    if (kind === "new suite") pull.head.suite({ workflow });
    if (kind === "status") pull.head.status(name, { SUCCESS: "SUCCESS", IN_PROGRESS: "PENDING" }[state] ?? "FAILURE");
    else if (kind === "re-run" && pull.head.checks.some((check) => check.name === name)) pull.rerun(name, state);
    else pull.check(name, state, { workflow, twin: kind === "twin" });
  }
  for (const resolved of threads) pull.thread("x", { resolved });
  if (dropped) pull.eject("queue_cleared");
  if (review) pull.review(review);
  pull.updatedAt -= 3_600_000;
  return made;
}

function pathsOf(value, path: string[] = []): string[][] {
  const inner = value && typeof value === "object" ? Object.entries(value) : [];
  return inner.flatMap(([key, child]) => [[...path, key], ...pathsOf(child, [...path, key])]);
}

// Each leaves a reply that GitHub could not have sent, or one that carries its own error.
const DAMAGE = {
  remove: (parent, key) => delete parent[key],
  retype: (parent, key) => Object.assign(parent, { [key]: typeof parent[key] === "string" ? 7 : "junk" }),
  "null with an error": (parent, key, json, path) => {
    parent[key] = null;
    json.errors = [
      { message: "Something went wrong", path: path.map((step) => (/^\d+$/.test(step) ? Number(step) : step)) },
    ];
  },
  "an unknown value": (parent, key) => {
    if (/^(state|status|conclusion|mergeable|mergeStateStatus|reviewDecision|__typename)$/.test(key))
      parent[key] = "NEW_VALUE";
  },
};

it("never turns ready when any one part of the reply is removed or corrupted", async () => {
  let damaged = 0;
  await fc.assert(
    fc.asyncProperty(scenario, async (given) => {
      const { github, once } = build(given);
      let whole = "";
      const untap = github.fault(() => ({ edit: (json) => (whole = JSON.stringify(json)) }));
      fc.pre((await once()).state !== "ready");
      untap();
      for (const path of pathsOf(JSON.parse(whole).data)) {
        for (const [name, damage] of Object.entries(DAMAGE)) {
          const json = JSON.parse(whole);
          damage(
            path.slice(0, -1).reduce((node, key) => node[key], json.data),
            path.at(-1),
            json,
            path,
          );
          if (JSON.stringify(json) === whole) continue;
          github.reset();
          github.fault(() => ({ status: 200, body: json }));
          const state = await once().then(
            ({ state }) => state,
            (error) => (error instanceof GitHubFault ? "fault" : Promise.reject(error)),
          );
          if (state === "ready") throw new Error(`Ready after "${name}" at ${path.join(".")}`);
          damaged++;
        }
      }
    }),
    { ...SEED, numRuns: 40, endOnFailure: true },
  );
  expect(damaged).toBeGreaterThan(10_000);
});

it("gives the same answer in any order of rows, and wherever the pages break", async () => {
  const answerOf = async (given, padding: number, turn: number) => {
    const { github, once } = build(given, (pull) => {
      times(padding, () => [pull.thread("done", { resolved: true }), pull.head.suite({ app: 7 })]);
      times(padding, (index) => pull.check(`padding ${index}`, "SUCCESS", { workflow: "Padding" }));
    });
    const rotate = (node) => {
      if (Array.isArray(node?.nodes) && turn)
        node.nodes.push(...node.nodes.reverse().splice(0, turn % (node.nodes.length || 1)));
      if (node && typeof node === "object") Object.values(node).forEach(rotate);
    };
    github.fault(() => ({ edit: rotate }));
    const { state, openItems, signals } = await once();
    // Links hold ids, which the padding shifts.
    return JSON.stringify([state, openItems, signals?.optionalChecks], (key, value) =>
      key === "url" ? undefined : value,
    );
  };
  await fc.assert(
    fc.asyncProperty(
      scenario,
      fc.integer({ min: 94, max: 101 }),
      fc.integer({ min: 1, max: 200 }),
      async (given, padding, turn) => {
        expect(await answerOf(given, padding, turn)).toBe(await answerOf(given, 1, 0));
      },
    ),
    { ...SEED, numRuns: 60 },
  );
});

const job = fc.record({
  name: pick("a", "b"),
  state: pick("SUCCESS", "SUCCESS", "SKIPPED", "SKIPPED", "FAILURE", "CANCELLED", "IN_PROGRESS"),
  rerun: pick(undefined, undefined, "SUCCESS", "FAILURE", "IN_PROGRESS"),
});
// The runs of one workflow, oldest first. Jobs of one name in one run are twins.
const history = fc.array(fc.array(job, { minLength: 1, maxLength: 3 }), { minLength: 1, maxLength: 3 });

it("is ready exactly when the last real result of every job passed, where nothing is required", async () => {
  const seen = new Set<string>();
  await fc.assert(
    fc.asyncProperty(history, fc.boolean(), async (runs, isCloud) => {
      const { github, pull, once } = wire();
      // GitHub Enterprise Server does not give a run's attempt.
      const hideAttempt = (node) => {
        if (node && typeof node === "object")
          for (const child of [delete node.runAttempt, ...Object.values(node)]) hideAttempt(child);
      };
      if (!isCloud) github.fault(() => ({ edit: hideAttempt }));
      const results = runs.map((jobs) => {
        const suite = pull.head.suite();
        const checks = jobs.map(({ name, state }) => pull.check(name, state, { suite, twin: true }));
        // Only a run that has ended can be run again, and then its failed jobs are.
        const canRerun = jobs.every(({ state }) => state !== "IN_PROGRESS");
        return jobs.map(({ name, state, rerun }, index) => {
          if (!canRerun || !rerun || !["FAILURE", "CANCELLED"].includes(state)) return { name, state };
          Object.assign(github.runner.rerun(suite, [checks[index]])[0], { state: rerun });
          return { name, state: rerun };
        });
      });
      // A run's result for a job stands until a later run really runs it, or is a real run without it.
      const stands = (name: string, later: typeof results) =>
        later.every((jobs) => {
          const same = jobs.filter((other) => other.name === name);
          return (same.length ? same : jobs).every(({ state }) => state === "SKIPPED");
        });
      const isGreen = results.every((jobs, index) =>
        jobs.every(
          ({ name, state }) => ["SUCCESS", "SKIPPED"].includes(state) || !stands(name, results.slice(index + 1)),
        ),
      );
      const { state } = await once();
      expect(state === "ready").toBe(isGreen);
      seen.add(state);
    }),
    { ...SEED, numRuns: 400 },
  );
  expect([...seen].sort()).toEqual(["blocked", "pending", "ready"]);
});

it("reads a PR's URL however it was pasted", () => {
  const wrap = pick(["", ""], ["  ", "\n"], ["<", ">"], ['"', '"'], ["", "."]);
  const tail = pick("", "/", "/files", "/commits/abc123", "#discussion_r1", "?w=1", "/files?diff=split#top", ".diff");
  fc.assert(
    fc.property(
      fc.mixedCase(pick("https://github.com/acme/my.app/pull/64", "https://www.github.com/acme/my.app/pull/64")),
      tail,
      wrap,
      (url, end, [open, close]) => {
        expect(prKey(parsePrUrl(open + url + end + close))).toBe("github.com~acme~my.app~64");
      },
    ),
    SEED,
  );
});

it.each([
  "64",
  "#64",
  "feature",
  "acme/app",
  "acme/app#64",
  "github.com/acme/app/pull/64",
  "http://github.com/acme/app/pull/64",
  "https://github.com/acme/app/issues/64",
  "https://github.com/acme/app/pull/0",
  "https://github.com/acme/app/pull/64x",
  "https://github.com/acme/app/pull/99999999999",
  "https://me:secret@github.com/acme/app/pull/64",
  "",
])("refuses %j, with the form that it wants", (text) => {
  expect(() => parsePrUrl(text)).toThrow(/^(?!.*secret).*OWNER\/REPO\/pull/);
});
