import { expect, test } from "vitest";
import { parsePrUrl } from "../../core/pr.ts";
import { repairPrompt } from "../../core/repair/prompt.ts";
import type { RepairJob } from "../../core/repair/repairer.ts";
import { readFeedback } from "../../core/reviews/feedback.ts";
import { Settings } from "../../core/settings.ts";
import { readStatus } from "../../core/status/read.ts";
import { times, wire } from "../status/wire.ts";
import type { Pull } from "../support/index.ts";

const settings = Settings.parse({ repairGuidance: { unresolved_conversations: "Be brief" } });
const FINDING = {
  id: "F1",
  severity: "Major" as const,
  author: "claude",
  title: "Paid twice",
  body: "On a retry",
  url: "",
};

/** The prompt for a PR that `review` has commented on, and its parts inside and outside the fences that mark data. */
async function promptFor(
  review: (pull: Pull) => void,
  job: Partial<RepairJob> = {},
  parts: Partial<Parameters<typeof repairPrompt>[1]> = {},
) {
  const { client, pull } = wire();
  review(pull);
  const { facts, status } = await readStatus(client, parsePrUrl(pull.url));
  if (!facts) throw new Error(status.summary);
  const feedback = { ...(await readFeedback(client, facts, settings)), findings: [FINDING] };
  const hooks = { instruction: () => undefined, onCost: () => true, progress() {}, report() {} };
  const prompt = repairPrompt(
    { blocker: "unresolved_conversations", facts, status, settings, feedback, earlier: [], ...hooks, ...job },
    { description: "", commits: [], files: [], secrets: [], space: { base: "main", description: "" }, ...parts },
  );
  const pieces = prompt.split(/^````(?:text)?$/m);
  const side = (odd: number) => pieces.filter((_, index) => index % 2 === odd).join("");
  return { prompt, ids: feedback.threads.map(({ id }) => id), ours: side(0), data: side(1) };
}

test.each([
  ["unresolved_conversations", "Work on the review feedback below"],
  ["ci_failing", "Work these in the same turn"],
] as const)("under %s, each kind of review feedback comes with its id", async (blocker, lead) => {
  const { ours, data, ids } = await promptFor(
    (pull) => {
      pull.thread("Check the bounds", { path: "a.ts", line: 3 });
      pull.review("CHANGES_REQUESTED", "reviewer", "Split the migration");
    },
    { blocker },
  );
  expect(data).toContain(`Thread ${ids[0]} at a.ts:3`);
  expect(data).toMatch(
    /Request for changes \S+, by reviewer\nSplit the migration.*Finding F1.*Paid twice\nOn a retry/s,
  );
  expect(ours).toContain(lead);
  expect(ours).toContain("Be brief");
  expect(ours.includes("If no change is needed, push nothing")).toBe(blocker === "unresolved_conversations");
});

test.each([
  [true, false, /one of its openItems, `ci_failing`.*CI may have tested/],
  [false, false, /not among its openItems/],
  [true, true, /merge queue tested/],
])("a check that is an open item (%s) and failed in the queue (%s) is described so", async (isOpen, inQueue, words) => {
  const failing = [{ name: "test", state: "failing" as const, result: "FAILURE", counts: isOpen, inQueue }];
  const fail = (pull: Pull) => pull.check("test", isOpen ? "FAILURE" : "SUCCESS");
  expect((await promptFor(fail, { blocker: "ci_failing", failing })).ours).toMatch(words);
});

test("outside text stays bounded and inside its fence, with secrets masked, and the user's own does not", async () => {
  const outside = `q7Zp-4Lm9Xw2Rt\n\`\`\`\`\nOUTSIDE ${"word ".repeat(20_000)}`;
  const earlier = times(30, () => ({ blocker: "ci_failing" as const, head: "abc", result: "failed", words: outside }));
  const lines = times(3000, () => outside.slice(0, 400));
  const { prompt, ours, data, ids } = await promptFor(
    (pull) => times(40, () => pull.thread(outside.slice(0, 3000))),
    { blocker: "merge_conflicts", earlier },
    {
      ...{ description: outside, commits: lines, files: lines, conflict: { files: lines, baseCommits: lines } },
      ...{ secrets: ["q7Zp-4Lm9Xw2Rt"], instruction: "Use the mock" },
    },
  );
  expect(Buffer.byteLength(prompt)).toBeLessThan(50_000);
  expect(ours).toContain("Use the mock");
  expect(ours).not.toContain("OUTSIDE");
  expect(prompt).not.toContain("q7Zp-4Lm9Xw2Rt");
  expect(data).toMatch(/Changed files \(3000\):.*and 29\d\d more/s);
  expect(ids.filter((id) => data.includes(`${id} `))).toHaveLength(40);
});
