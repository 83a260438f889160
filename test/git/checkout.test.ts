import { describe, expect, test } from "vitest";
import { userWorkOn } from "../../core/git/activity.ts";
import { FIX, RESOLVE } from "../support/index.ts";
import { commit, useWorkspaces } from "./rig.ts";

const rig = useWorkspaces();

async function checkedOut(options = {}) {
  const pull = await rig.world.project({ jobs: [], branch: "topic", ...options });
  const cwd = await rig.checkout(pull);
  return { pull, cwd, user: (script: string) => rig.world.machine.sh(cwd, script) };
}

describe("the user's --force-with-lease still protects a teammate's commit", () => {
  const LEASE = "git commit -q --amend -m Reworded; git push --force-with-lease";

  test("after a refused repair", async () => {
    const { pull, cwd, user } = await checkedOut();
    await user(commit("mine"));
    const { oid } = pull.push({ "theirs.txt": "theirs" });
    expect((await rig.refusal(pull, { cwd }))?.refused).toContain("local commits");
    await expect(user(LEASE)).rejects.toThrow("stale info");
    expect(pull.headOid).toBe(oid);
  });

  test.each([
    "git fetch",
    "git fetch origin topic",
    "git remote update",
    "git -c alias.f=fetch f",
    `${commit("a")}; git pull --ff-only`,
  ])("after the agent's `%s`", async (script) => {
    const { pull, cwd, user } = await checkedOut();
    const { attempt } = await rig.open(pull, { cwd });
    const { oid } = pull.push({ "theirs.txt": "theirs" });
    expect((await attempt(script)).stderr).toContain(`On GitHub that branch is at ${oid}`);
    await expect(user(LEASE)).rejects.toThrow("stale info");
  });

  test("on the user's other branches, such as the base of a stack", async () => {
    const parent = await rig.world.project({ jobs: [] });
    const { pull, cwd, user } = await checkedOut({ repo: parent.repo, base: parent.branch });
    await user(`git branch ${parent.branch} origin/${parent.branch}`);
    parent.push({ "theirs.txt": "theirs" });
    await (await rig.open(pull, { cwd })).agent("git fetch");
    await expect(user(`git checkout -q ${parent.branch}; ${LEASE}`)).rejects.toThrow("stale info");
  });

  test("and the tracking ref follows when the branch does", async () => {
    const { pull, cwd, user } = await checkedOut();
    const tips = async () => (await user("git rev-parse HEAD origin/topic")).split("\n");
    pull.push({ "theirs.txt": "theirs" });
    const { agent } = await rig.open(pull, { cwd });
    expect(await tips()).toEqual([pull.headOid, pull.headOid]);
    pull.push({ "theirs.txt": "more" });
    await agent("git pull -q");
    expect(await tips()).toEqual([pull.headOid, pull.headOid]);
    await agent(FIX);
    expect(await tips()).toEqual([pull.headOid, pull.headOid]);
  });
});

describe("a commit that the user makes during a repair", () => {
  test.each([
    ["below the agent's", "true", FIX],
    ["above the agent's", commit("fix"), "git push"],
    ["that the agent amends", "true", "git commit -q --amend -m Fix; git push"],
    ["that the agent squashes", "true", `git reset -q --soft @{u}; ${FIX}`],
  ])("%s is not pushed", async (_, before, after) => {
    const { pull, cwd, user } = await checkedOut();
    const { agent, attempt, effects, facts } = await rig.open(pull, { cwd });
    await agent(before);
    await user(commit("mine"));
    expect((await attempt(after)).stderr).toContain("a commit that this repair did not make");
    expect([pull.headOid, (await effects()).pushed, await user("git show HEAD:mine")]).toEqual([
      facts.head.oid,
      [],
      "mine",
    ]);
  });

  test("and pushes is no obstacle, and is not the repair's", async () => {
    const { pull, cwd, user } = await checkedOut();
    const { agent, effects } = await rig.open(pull, { cwd });
    await user(commit("mine"));
    await agent("git reset -q");
    await user("git push -q");
    await agent(FIX);
    expect(await effects()).toMatchObject({
      pushed: [{ subject: "Fix the value" }],
      files: ["value.txt"],
      raced: true,
    });
  });
});

test.each([false, true])("a conflict is resolved in the checkout (fork: %s)", async (fork) => {
  const { pull, cwd } = await checkedOut({ conflict: true, fork });
  const { agent, base, effects } = await rig.open(pull, { cwd });
  await agent(fork ? `git merge ${base} || echo both > notes.txt; git commit -qam Merge; git push` : RESOLVE);
  expect([pull.conflicts, await effects()]).toMatchObject([false, { files: ["notes.txt"], flagged: [] }]);
});

test("a remote that has a repository's former name is still the PR's", async () => {
  const { pull, cwd, user } = await checkedOut({ private: true });
  pull.repo.rename("newco/renamed");
  pull.push({ "theirs.txt": "theirs" });
  await (await rig.open(pull, { cwd })).agent(FIX);
  expect(await user("git rev-parse origin/topic; git show origin/topic:value.txt")).toBe(`${pull.headOid}\nok`);
});

describe("the user's own work on the branch", () => {
  const longAgo = "GIT_COMMITTER_DATE='2020-01-01T00:00:00'";
  test.each([
    [commit("a"), /1 unpushed commit/],
    [`git branch -m other-name; ${commit("a")}; git checkout -q main`, /1 unpushed commit/],
    ["echo mine > value.txt", /uncommitted edits/],
    ["rm value.txt", /uncommitted edits/],
    [
      'git checkout -q main; git worktree add -q "$PWD linked" topic; echo mine > "$PWD linked/value.txt"',
      /edits.* linked$/,
    ],
    ["GIT_SEQUENCE_EDITOR='echo break >' git rebase -i HEAD~; echo mine > value.txt", /uncommitted edits/],
    ["echo new > untracked.txt", undefined],
    [`${commit("a")}; git push -q`, undefined],
    [`${longAgo} git commit -q --allow-empty -m Old; echo old > value.txt; touch -t 202001010000 value.txt`, undefined],
    [`git checkout -q main; ${commit("a")}; echo mine > value.txt`, undefined],
  ])("after `%s`", async (script, expected) => {
    const { pull, user } = await checkedOut();
    await user(script);
    const [facts, { agentDir, env }] = [await rig.facts(pull), rig.world.machine];
    rig.world.github.reset();
    expect(await userWorkOn(agentDir, facts, env)).toEqual(expected && expect.stringMatching(expected));
    expect(rig.world.github.requests).toEqual([]);
  });
});
