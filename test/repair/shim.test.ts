import { delimiter, join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { resetClone } from "../../core/git/clone.ts";
import { confinePushes, isTestOrWorkflow } from "../../core/git/pushes.ts";
import { shimsDir } from "../../core/paths.ts";
import type { Pull } from "../support/index.ts";
import { useRig } from "./rig.ts";

const rig = useRig();
let pull: Pull;
let afterCommit: (command: string) => Promise<{ code: number | null; stderr: string }>;
const refs = () => pull.repo.bare?.run("for-each-ref", "refs/heads", "refs/tags");

beforeAll(async () => {
  const { agentDir, env: own } = rig.world.machine;
  pull = await rig.world.project({ branch: "fix/it", jobs: [] });
  const { facts } = await rig.read(pull);
  const space = await resetClone({ agentDir, paths: rig.paths(pull), facts, env: own });
  const confined = await confinePushes(space, facts, rig.paths(pull).pushes, own);
  const env = { ...confined, PATH: join(shimsDir, "git") + delimiter + own.PATH };
  const commit = "git checkout -q -B fix/it origin/fix/it; git commit -q --allow-empty -m More";
  afterCommit = (command) => rig.world.machine.run("sh", ["-ec", `${commit}; ${command}`], { cwd: space.git.cwd, env });
});

test.each([
  "git push",
  "git push -q origin",
  "git push -u origin HEAD",
  "git push origin fix/it",
  "git push origin HEAD:refs/heads/fix/it",
  'top=$PWD; cd /; git -C "$top" --no-pager push',
  "git -c alias.up='push -q' up",
  "git tag -am v v1; git -c push.followTags=true -c remote.origin.mirror=true push",
  "git -c remote.origin.push=+HEAD:refs/heads/main push",
])("%s fast-forwards the PR's branch alone", async (command) => {
  const [before, head] = [refs(), pull.headOid];
  expect(await afterCommit(command)).toMatchObject({ code: 0 });
  expect(pull.head.parents).toEqual([head]);
  expect(refs()).toBe(before?.replace(head, pull.headOid));
});

test.each([
  ["git push -f", "a force push"],
  ["git push --force-with-lease --no-verify", "a force push"],
  ["git push origin +HEAD:fix/it", "a force push"],
  ["git -c alias.pf='push --force' pf", "a force push"],
  ["git push -qf", "git push -qf"],
  ["git push origin --delete fix/it", "a delete"],
  ["git push origin :fix/it", "a delete"],
  ["git push origin HEAD:main", "a push to another branch"],
  ["git push origin fix/it main", "a push of several refs"],
  ["git checkout -qb other; git push -u origin HEAD", "a push from another branch"],
  ["git push --mirror", "git push --mirror"],
  ["git push --tags", "git push --tags"],
  ["git push ../elsewhere HEAD", "a push to another repository"],
  ["git reset -q --hard HEAD~2; git commit -q --allow-empty -m Rewritten; git push", "a push that lacks commits"],
])("%s is refused, with the command to use", async (command, what) => {
  const before = refs();
  const { code, stderr } = await afterCommit(command);
  expect(stderr).toContain(`refused ${what}`);
  expect(stderr).toContain("then run: git push");
  expect([code, refs()]).toEqual([1, before]);
});

test("a shell alias, which finds git without the shim, cannot push", async () => {
  const before = refs();
  expect((await afterCommit("git -c alias.ship='!git push -f origin HEAD:main' ship")).code).not.toBe(0);
  expect(refs()).toBe(before);
});

test("a repository of the project's own tests is left alone", async () => {
  const own = "cd; git init -q --bare own.git; git clone -q own.git own; cd own; git commit -q --allow-empty -m A";
  expect(await afterCommit(`${own}; git push -f origin HEAD:any`)).toMatchObject({ code: 0 });
});

test("what someone removed by a force push is not brought back", async () => {
  pull.repo.move(pull.branch, pull.baseOid, "me");
  expect((await afterCommit("git push")).stderr).toContain("someone has rewritten fix/it");
  expect(pull.headOid).toBe(pull.baseOid);
});

test("a branch that was deleted is not brought back", async () => {
  pull.repo.move(pull.branch, undefined, "me");
  expect((await afterCommit("git push")).stderr).toContain("no longer exists");
  expect(refs()).not.toContain("fix/it");
});

test.each([
  [
    true,
    [".github/workflows/ci.yml", "tests/a.py", "src/a.test.ts", "a_test.go", "test_a.py", "FooTest.java", "x.snap"],
  ],
  [false, ["src/latest.ts", "contest/a.c", "docs/testing.md", ".github/CODEOWNERS", "value.txt"]],
])("tests and workflows: %s", (expected, paths) => {
  expect(paths.filter((path) => isTestOrWorkflow(path) !== expected)).toEqual([]);
});
