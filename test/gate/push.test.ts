import { afterAll, beforeEach, expect, it } from "vitest";
import { enforce } from "../../core/gate/enforce.ts";
import { findAttempts } from "../../core/gate/find/command.ts";
import { GitHub as Client } from "../../core/github/client.ts";
import { startWorld } from "../support/index.ts";

const world = await startWorld();
const { github, machine } = world;
const pull = await world.project({ failing: false, rules: [], jobs: [], branch: "feature" });
pull.thread("Minor: rename it");
beforeEach(() => world.reset());
afterAll(() => world.stop());

const commit = (name: string) => `echo ${name} > ${name}.txt && git add -A && git commit -qm ${name}`;
const TOPIC = `git checkout -qb topic && ${commit("topic")} && git checkout -q main`;
const apiRequests = () => github.requests.filter(({ kind }) => kind !== "git");

/** The gate's refusal of `command`, where no shim will see it, in a clone on main after `setUp`. */
async function refusalOf(setUp: string, command: string): Promise<string | undefined> {
  const cwd = await world.clone(pull);
  await machine.sh(cwd, `git checkout -q main && ${setUp}`);
  const { env, agentDir } = machine;
  const gate = { github: new Client({ env, fetch: github.fetch }), agentDir, via: "hook" };
  return (await enforce(gate, await findAttempts(command, { cwd, env }, false), true)).refusal;
}

it.each([
  ["a commit", commit("a")],
  ["an amended commit and a revert", `${commit("a")} && git commit -q --amend -m b && git revert --no-edit HEAD`],
  ["a merged branch that is gone", `${TOPIC} && git merge -q --no-ff --no-edit topic && git branch -qd topic`],
])("asks GitHub nothing about pushing %s", async (_name, setUp) => {
  expect([await refusalOf(setUp, "git push"), apiRequests()]).toEqual([undefined, []]);
});

it.each([
  [`${TOPIC} && git merge -q topic`, "git push"],
  [TOPIC, "source .venv/bin/activate && git merge topic && git push"],
])("lets a branch that was never pushed through while GitHub cannot be read: %s; %s", async (setUp, command) => {
  github.exhaust(60_000);
  expect(await refusalOf(setUp, command)).toBeUndefined();
});

it.each([
  ["a PR's branch", "git merge -q feature"],
  [
    "a PR's commit that no ref here names",
    "git merge -q feature && git branch -qD feature && git branch -qrd origin/feature",
  ],
  ["a commit made here and pushed as a branch", `${commit("a")} && git push -q origin main:published`],
])("does not let %s through while GitHub cannot be read", async (_name, setUp) => {
  github.exhaust(60_000);
  expect(await refusalOf(setUp, "git push")).toContain("could not be checked");
});

it("finds the PR of a branch that was pushed by its URL", async () => {
  const other = pull.repo.open({ branch: "untracked" });
  other.thread("Minor: look");
  const setUp = `${TOPIC} && git merge -q topic && git push -qf ${pull.repo.url} topic:untracked`;
  expect(await refusalOf(setUp, "git push")).toContain(`#${other.number} has 1 unresolved`);
});

it.each(["git remote set-url origin ../elsewhere.git", "git remote set-url origin https://git.example/acme/app.git"])(
  "lets a fetch, merge and push run outside GitHub: %s",
  async (setUp) => {
    expect(await refusalOf(setUp, "git fetch && git merge origin/feature && git push")).toBeUndefined();
    expect(apiRequests()).toEqual([]);
  },
);

it.each([
  ['cd "$(mktemp -d)" && git init --bare r && git clone r w && cd w && git merge topic && git push origin main', false],
  [`cd "$(mktemp -d)" && git clone ${pull.repo.url} w && cd w && git merge topic && git push origin main`, true],
  ['cd "$(mktemp -d)" && git clone "$URL" w && cd w && git merge topic && git push origin main', true],
  ['cd "$REPO" && git merge topic && git push origin main', true],
  ["git fetch && git merge origin/feature && git push", true],
])("refuses a merge and push that it cannot check only where it may reach GitHub: %s", async (command, isRefused) => {
  expect((await refusalOf("true", command))?.includes("Run the push by itself") ?? false).toBe(isRefused);
});
