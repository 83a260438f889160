import { expect, test } from "vitest";
import { conflictingFiles } from "../../core/git/conflicts.ts";
import { restack } from "../../core/repair/stack.ts";
import { land, type Pull } from "../support/index.ts";
import { type OpenOptions, useWorkspaces } from "./rig.ts";

const rig = useWorkspaces();

const first = (files: Record<string, string>) =>
  rig.world.project({ jobs: [], rules: [], failing: false, deleteBranchOnMerge: true, files });
const above = ({ repo, branch }: Pull, files: Record<string, string>) =>
  rig.world.project({ repo, base: branch, failing: false, files });
const onMain = ({ repo }: Pull, ...paths: string[]) => paths.map((path) => repo.read("main", path)?.trim());

async function restacked(pull: Pull, options?: OpenOptions) {
  const space = await rig.open(pull, options);
  return restack(rig.client(), space, space.facts);
}

test.each(["SQUASH", "REBASE"] as const)(
  "a stack of three lands bottom first by %s, with no force push",
  async (method) => {
    const low = await first({ "a.txt": "one\n", "scaffold.txt": "for now\n" });
    const middle = await above(low, { "a.txt": "two\n" });
    const high = await above(middle, { "a.txt": "three\n" });
    await rig.world.machine.sh(await rig.world.clone(high), "git rm -q scaffold.txt; git commit -qm Tidy; git push -q");
    low.repo.push("main", { "other.txt": "first\n" });
    land(low, method);
    for (const [pull, parent] of [
      [middle, low],
      [high, middle],
    ] as const) {
      low.repo.push("main", { "other.txt": `before ${pull.number}\n` });
      const before = pull.headOid;
      expect(pull.conflicts).toBe(true);
      expect(await restacked(pull)).toEqual({ parent: parent.number, head: pull.headOid, conflicts: [] });
      expect(pull.head.parents).toEqual([before, pull.baseOid]);
      land(pull, "SQUASH");
    }
    expect(onMain(low, "a.txt", "scaffold.txt", "other.txt")).toEqual(["three", undefined, "before 3"]);
  },
);

test("what the parent got after the child left it is kept, and the user's checkout is left as it is", async () => {
  const parent = await first({ "a.txt": "one\n", "b.txt": "draft\n" });
  const child = await above(parent, { "a.txt": "two\n" });
  const cwd = await rig.world.clone(child);
  parent.push({ "b.txt": "reviewed\n" });
  land(parent, "SQUASH");
  const state = () => rig.world.machine.sh(cwd, "git rev-parse HEAD @{u}; git status --porcelain");
  const before = await state();
  expect(await restacked(child, { cwd })).toMatchObject({ parent: parent.number, conflicts: [] });
  expect(await state()).toBe(before);
  land(child, "SQUASH");
  expect(onMain(child, "a.txt", "b.txt")).toEqual(["two", "reviewed"]);
});

test.each(["the parent", "the base"])("only a real conflict with %s is left for the agent", async (other) => {
  const parent = await first({ "a.txt": "one\n", "notes.txt": "parent\n" });
  const child = await above(parent, { "a.txt": "two\n", "notes.txt": "child\n" });
  if (other === "the parent") parent.push({ "notes.txt": "theirs\n" });
  land(parent, "SQUASH");
  if (other === "the base") parent.repo.push("main", { "notes.txt": "theirs\n" });
  const before = child.headOid;
  expect([await restacked(child), child.headOid]).toEqual([
    { parent: parent.number, conflicts: ["notes.txt"] },
    before,
  ]);

  parent.repo.push("main", { "test/later.js": "later\n" });
  const { git, base, agent, effects } = await rig.open(child);
  expect(await conflictingFiles(git, base)).toEqual(["notes.txt"]);
  await agent(`git merge ${base} || echo both > notes.txt; git commit -qam Merge; git push`);
  expect(await effects()).toMatchObject({ files: ["notes.txt"], flagged: [] });
  expect([child.behindBy, child.read("a.txt")?.trim()]).toEqual([0, "two"]);

  parent.repo.push("main", { "notes.txt": "a later, ordinary conflict\n" });
  expect([await restacked(child), (await rig.open(child)).base]).toEqual([undefined, "origin/main"]);
});

test("a PR that was merged into this branch is no parent", async () => {
  const pull = await first({ "notes.txt": "ours\n" });
  land(await above(pull, { "b.txt": "b\n" }), "MERGE");
  pull.repo.push("main", { "notes.txt": "theirs\n" });
  const before = pull.headOid;
  expect([await restacked(pull), pull.headOid]).toEqual([undefined, before]);
});

test("a parent that reached the base inside its own parent's squash counts", async () => {
  const low = await first({ "a.txt": "one\n" });
  const middle = await above(low, { "a.txt": "two\n" });
  const high = await above(middle, { "a.txt": "three\n" });
  land(middle, "SQUASH");
  land(low, "SQUASH");
  expect(await restacked(high)).toEqual({ parent: middle.number, head: high.headOid, conflicts: [] });
});

test("a branch that was rewound meanwhile is not pushed to", async () => {
  const parent = await first({ "a.txt": "one\n" });
  const child = await above(parent, { "a.txt": "two\n" });
  land(parent, "SQUASH");
  const space = await rig.open(child);
  child.repo.move(child.branch, parent.headOid, "teammate");
  await expect(restack(rig.client(), space, space.facts)).rejects.toThrow("just moved");
  expect(child.headOid).toBe(parent.headOid);
});
