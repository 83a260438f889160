import { expect, it } from "vitest";
import { isLongLivedName, whySharedBranch } from "../../core/github/branches.ts";
import { parsePrUrl } from "../../core/pr.ts";
import { readStatus } from "../../core/status/read.ts";
import type { Rules } from "../support/index.ts";
import { wire } from "./wire.ts";

it("tells a long-lived name from a topic branch's", () => {
  const shared = "main develop Staging production release/1.x release-2.4 releases/v3 1.x v2 7-1-stable".split(" ");
  const topics = "release-notes fix/release 1234 123-fix main-menu dev/ann/fix develop-docs next-steps".split(" ");
  expect([...shared, ...topics].filter(isLongLivedName)).toEqual(shared);
});

async function headWith(rules: Rules[], permission = "WRITE") {
  const made = wire(rules.map((rule) => ({ ...rule, branch: "feature-1" })));
  made.pull.repo.permissions.me = permission;
  const { facts } = await readStatus(made.client, parsePrUrl(made.pull.url));
  return { ...made, why: () => whySharedBranch(made.client, facts) };
}

it.each<[Rules[], string, RegExp]>([
  [[], "WRITE", /^undefined$/],
  [[{ signatures: true }], "WRITE", /^undefined$/],
  [[{ approvals: 0 }], "WRITE", /requires pull requests/],
  [[{ via: "classic", approvals: 1 }], "WRITE", /requires pull requests/],
  [[{ via: "classic", approvals: 1 }], "ADMIN", /requires pull requests/],
  [[{ restrictUpdates: true }], "ADMIN", /restricts updates/],
])("judges a head with the rules %j for %s", async (rules, permission, expected) => {
  expect(String(await (await headWith(rules, permission)).why())).toMatch(expected);
});

it("knows the default branch under any name", async () => {
  const { pull, why } = await headWith([]);
  pull.repo.defaultBranch = pull.branch;
  expect(await why()).toBe("the default branch");
});

it("throws rather than pass a branch whose rules are hidden", async () => {
  const { github, why } = await headWith([]);
  github.failField("Ref.rules", { type: "FORBIDDEN", message: "Resource not accessible" });
  await expect(why()).rejects.toThrow("not accessible");
});
