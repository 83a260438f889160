import { expect, it } from "vitest";
import { changeSince, probe } from "../../core/github/probe.ts";
import { parsePrUrl } from "../../core/pr.ts";
import { readStatus } from "../../core/status/read.ts";
import type { Pull, Rules } from "../support/index.ts";
import { wire } from "./wire.ts";

type Step = (pull: Pull) => unknown;
const green: Step = (p) => p.check("test");

const CHANGES: Record<string, [before: Step, change: Step, rules?: Rules[]]> = {
  "a failing twin": [green, (p) => p.check("test", "FAILURE", { twin: true })],
  "a re-run": [(p) => p.check("test", "FAILURE"), (p) => p.rerun("test", "SUCCESS")],
  "a skipped run": [green, (p) => [p.head.suite(), p.check("test", "SKIPPED")]],
  "a strict base that moves under CLEAN": [green, (p) => p.repo.push("main"), [{ checks: ["test"], strict: true }]],
  "another base": [(p) => [green(p), p.repo.move("next", p.baseOid)], (p) => p.retarget("next")],
  "joining the queue": [green, (p) => Object.assign(p, { queued: "QUEUED" }), [{ mergeQueue: true }]],
  "being queued and dropped between two probes": [green, (p) => p.eject(), [{ mergeQueue: true }]],
  "a push after a drop": [(p) => p.eject(), (p) => p.push(), [{ mergeQueue: true }]],
  "auto-merge being switched off": [
    (p) => Object.assign(p, { draft: true, autoMerge: { by: "me", method: "SQUASH", at: 0 } }),
    (p) => Object.assign(p, { autoMerge: undefined }),
  ],
};

it.each(Object.entries(CHANGES))(
  "a probe notices %s, and nothing before it",
  async (_name, [before, change, rules]) => {
    const { client, pull } = wire(rules);
    before(pull);
    // Neither is relied on to change.
    Object.assign(pull.override, { mergeStateStatus: "CLEAN", updatedAt: "2027-01-01T00:00:00Z" });
    const { facts } = await readStatus(client, parsePrUrl(pull.url));
    const look = async () => changeSince(facts, (await probe(client, "github.com", [pull.id]))[0]);
    expect(await look()).toBeUndefined();
    change(pull);
    expect(await look()).toMatch(/changed|failure/);
  },
);

it("has a PR read again while a workflow run goes on with no job running", async () => {
  const { client, pull } = wire();
  pull.check("test", "SUCCESS", { suite: pull.head.suite({ state: "IN_PROGRESS" }) });
  const { facts } = await readStatus(client, parsePrUrl(pull.url));
  expect(changeSince(facts, (await probe(client, "github.com", [pull.id]))[0])).toBe("progress");
});
