import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { readEffects } from "../../core/git/pushes.ts";
import { FIX, type Pull, RESOLVE, until } from "../support/index.ts";
import { commit, useWorkspaces } from "./rig.ts";

const rig = useWorkspaces();
let pull: Pull;
let afterCommit: (command: string) => Promise<{ code: number | null; stderr: string }>;
const refs = () => pull.repo.bare?.run("for-each-ref", "refs/heads", "refs/tags");

beforeAll(async () => {
  pull = await rig.world.project({ branch: "fix/it", jobs: [] });
  const space = await rig.open(pull);
  afterCommit = async (command) => {
    // Each case is a turn of its own, with its own allowance of pushes.
    await space.confine({}, []);
    return space.attempt(`git checkout -q -B fix/it origin/fix/it; git commit -q --allow-empty -m More; ${command}`);
  };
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

test.each(["https://github.com/REPO", "git@github.com:REPO.git", "ssh://git@github.com/REPO"])(
  "another copy of the repository has no URL to push to, spelled %s",
  async (spelling) => {
    const url = spelling.replace("REPO", new URL(pull.url).pathname.split("/", 3).slice(1).join("/"));
    const copy = `cd "$(mktemp -d)"; git init -q; git remote add origin ${url}`;
    // The shim would show the URL as it is.
    const show = '"$(git --exec-path)/git" remote get-url --push origin >&2';
    expect((await afterCommit(`${copy}; ${show}`)).stderr).toMatch(/^merge-ready-allows-only-plain-git-push:/);
  },
);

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

describe.each(["the clone", "the user's checkout"])("in %s", (place) => {
  const open = async () => {
    const pull = await rig.world.project({ jobs: [] });
    return {
      pull,
      ...(await rig.open(pull, { cwd: place === "the clone" ? undefined : await rig.world.clone(pull) })),
    };
  };

  test.each([
    ["pulled", "git pull -q --no-rebase"],
    ["pulled around the shim", '"$(git --exec-path)/git" pull -q --no-rebase'],
    [
      "partly merged by URL",
      'git fetch -q "$MERGE_READY_PUSH_URL" "$MERGE_READY_PUSH_BRANCH"; git merge -q FETCH_HEAD~',
    ],
  ])("commits that were %s and then force-pushed away are not brought back", async (_, command) => {
    const { pull, agent, attempt, facts } = await open();
    pull.push({ "key.txt": "leaked" });
    pull.push({ "more.txt": "more" });
    await agent(command);
    pull.repo.move(pull.branch, facts.head.oid, "teammate");
    expect((await attempt(FIX)).stderr).toContain("would bring back what they removed");
    expect(pull.headOid).toBe(facts.head.oid);
  });

  test("the turn's own push is not brought back once someone has removed it", async () => {
    const { pull, agent, attempt, facts } = await open();
    await agent(FIX);
    pull.repo.move(pull.branch, facts.head.oid, "teammate");
    expect((await attempt(`${commit("a")}; git push`)).stderr).toContain("would bring back what they removed");
    expect(pull.headOid).toBe(facts.head.oid);
  });

  test.each(["--no-rebase", "--rebase"])(
    "a teammate's commit survives git pull %s, and is not the repair's",
    async (how) => {
      const { pull, agent, attempt, effects } = await open();
      await agent(`${commit("a")}; git push`);
      pull.push({ "test/theirs.js": "it.skip('x')\n" });
      expect((await attempt(`${commit("b")}; git push`)).stderr).toContain("git pull --no-rebase");
      await agent(`git pull -q ${how}; git push`);
      expect(pull.read("test/theirs.js")).toContain("skip");
      expect(await effects()).toMatchObject({ raced: true, files: ["a", "b"], flagged: [], unpushed: 0 });
    },
  );

  test("a test that is deleted on a side branch is flagged, and what a newer base brings is not", async () => {
    const { pull, agent, effects } = await open();
    pull.repo.push("main", { "test/a.js": "strict\n", ".eslintrc": "{}" });
    await agent("git fetch -q origin; git merge -q --no-edit origin/main; git checkout -qb side; git rm -q test/a.js");
    await agent("git commit -qm Drop; git checkout -q -; git merge -q --no-ff --no-edit side; git push");
    const done = await effects();
    expect(done).toMatchObject({ files: ["test/a.js"], flagged: ["test/a.js"], raced: false });
    expect(done.diff).toContain("-strict");
  });
});

test("a turn may push five times, however many attempts fail", async () => {
  const pull = await rig.world.project({ jobs: [] });
  const { agent, attempt, effects } = await rig.open(pull);
  await agent(`printf '#!/bin/sh\\n! test -e "$HOME/no"' > .git/hooks/pre-push; chmod +x .git/hooks/pre-push`);
  await agent(`touch "$HOME/no"; ${commit("first")}; git push || git push || rm "$HOME/no"`);
  const { stderr } = await attempt(`for n in 1 2 3 4 5 6 7; do ${commit("$n")}; git push -q; done`);
  expect(stderr).toContain("may push 5 times");
  expect(rig.world.github.did("push", pull)).toHaveLength(5);
  expect(await effects()).toMatchObject({ pushed: { length: 6 }, unpushed: 1, raced: false });
});

test("a push that is under way as the turn ends is known, and a later one is refused", async () => {
  const pull = await rig.world.project({ jobs: [] });
  const { agent, attempt, endPushes, git } = await rig.open(pull);
  const [began, go] = [join(git.cwd, ".git/began"), join(git.cwd, ".git/go")];
  const hook = `#!/bin/sh\ntouch .git/began; until test -e .git/go; do sleep 0.05; done\n`;
  writeFileSync(join(git.cwd, ".git/hooks/pre-push"), hook, { mode: 0o755 });
  const pushing = agent(FIX);
  await until(() => existsSync(began));
  expect(endPushes()).toBe(true);
  writeFileSync(go, "");
  await pushing;
  expect((await attempt(`${commit("late")}; git push`)).stderr).toContain("this repair is over");
  expect([endPushes(), rig.world.github.did("push", pull).length]).toEqual([false, 1]);
});

describe("secrets", () => {
  const [secret, known] = ["s3cr3t-Välue+9f8e7d", "public-Sample-0123"];
  let pull: Pull;
  let space: Awaited<ReturnType<typeof rig.open>>;
  beforeAll(async () => {
    pull = await rig.world.project({ jobs: [], baseFiles: { "sample.env": `KEY=${known}\n` } });
    space = await rig.open(pull, { secrets: [known, secret], env: { S: secret } });
  });

  test.each([
    ["a file", 'echo "key=x$S." > a; git add a; git commit -qm A'],
    ["a large binary file", '{ head -c 131000 /dev/urandom; printf %s "$S"; } > a; git add a; git commit -qm A'],
    ["a file's name", 'touch "$S"; git add -A; git commit -qm A'],
    ["a message", 'git commit -q --allow-empty -m "Use $S"'],
    ["an earlier commit", 'echo "$S" > a; git add a; git commit -qm A; git rm -q a; git commit -qm B'],
  ])("one in %s is refused, and not shown", async (_, script) => {
    const { code, stderr } = await space.attempt(`git reset -q --hard @{u}; ${script}; git push`);
    expect([code, pull.headOid]).toEqual([1, space.facts.head.oid]);
    expect(stderr).toContain("refused a push that adds a secret");
    expect(stderr).not.toContain(secret);
  });

  test("none is on disk, and a value that the repository holds may be pushed", async () => {
    const { folder } = rig.paths(pull);
    const files = readdirSync(folder).filter((name) => name !== "worktree");
    expect(files.map((name) => readFileSync(join(folder, name), "utf8")).join()).not.toContain(secret);
    await space.agent(`git reset -q --hard @{u}; echo 'also ${known}' > b; git add b; git commit -qm B; git push`);
    expect(pull.read("b")).toContain(known);
  });
});

describe("what a repair changed", () => {
  test.each([
    ["keeps both sides", "printf 'it(ours)\\nit(theirs)\\n'", []],
    ["drops the base's test", "echo 'it(ours)'", ["test/a.js"]],
  ])("a resolution that %s", async (_, resolution, flagged) => {
    const pull = await rig.world.project({
      jobs: [],
      baseFiles: { "test/a.js": "" },
      files: { "test/a.js": "it(ours)\n" },
    });
    pull.repo.push("main", { "test/a.js": "it(theirs)\n", "other.txt": "other\n" });
    const { agent, effects, base } = await rig.open(pull);
    await agent(`git merge ${base} || ${resolution} > test/a.js; git commit -qam Merge; git push`);
    expect(await effects()).toMatchObject({ files: ["test/a.js"], flagged });
  });

  test("a formatter's pass over a test is not flagged, and a changed value beside it is", async () => {
    const files = { "a.test.js": "check('a',1)\n", "b.test.js": "check('b',1)\n" };
    const { agent, effects } = await rig.open(await rig.world.project({ jobs: [], baseFiles: files }));
    await agent(`echo 'check("a", 1);' > a.test.js; echo 'check("b", 2);' > b.test.js; git commit -qam Tidy; git push`);
    expect(await effects()).toMatchObject({ files: Object.keys(files), flagged: ["b.test.js"] });
  });

  test("a merge that throws the base's side away shows it", async () => {
    const pull = await rig.world.project({ jobs: [] });
    pull.repo.push("main", { "test/new.js": "it(new)\n" });
    const { agent, effects, base } = await rig.open(pull);
    await agent(`git merge -q -s ours --no-edit ${base}; git push`);
    expect((await effects()).flagged).toEqual(["test/new.js"]);
  });

  test.each([
    ["a fix", { failing: true }, FIX, false],
    ["a resolution", { conflict: true }, RESOLVE, false],
    ["a revert", { failing: true }, `git rm -q feature-1.txt; ${FIX}`, true],
    [
      "taking the base's side",
      { conflict: true, files: { "notes.txt": "a\nb\nc\n" } },
      "git merge -q --no-edit -X theirs origin/main; git push",
      true,
    ],
  ])("whether %s undoes the PR", async (_, options, script, isUndone) => {
    const { agent, effects } = await rig.open(await rig.world.project({ jobs: [], ...options }));
    await agent(script);
    expect((await effects()).flagged).toEqual(isUndone ? [expect.stringContaining("undid")] : []);
  });

  test("the diff has every file under its real name, and a small fix whole beside huge files", async () => {
    const manifest = (test: string) => JSON.stringify({ scripts: { test } });
    const pull = await rig.world.project({ jobs: [], baseFiles: { "package.json": manifest("jest"), link: "text\n" } });
    const { agent, effects } = await rig.open(pull);
    await agent(
      `seq 200000 > a-lock.json; seq 200000 > big.txt; mkdir 'a b'; echo x > 'a b/c.txt'; echo y > 'données 日本.txt'`,
    );
    await agent(`ln -sf big.txt link; echo '${manifest("true")}' > package.json; git add -A; ${FIX}`);
    const { files, flagged, diff } = await effects();
    expect(files).toEqual([
      "a b/c.txt",
      "a-lock.json",
      "big.txt",
      "données 日本.txt",
      "link",
      "package.json",
      "value.txt",
    ]);
    for (const path of files) expect(diff).toContain(`diff --git a/${path} b/${path}\n`);
    expect(flagged).toEqual(["package.json"]);
    expect(diff).toMatch(/-broken\n\+ok\n$/);
    expect(diff.match(/left out/g)).toHaveLength(2);
    expect(diff.length).toBeLessThan(201_000);
  });

  test("changes that cannot be read are flagged", async () => {
    const { agent, user, effects } = await rig.open(await rig.world.project({ jobs: [] }));
    await agent(FIX);
    await user("rm -f \"$(git rev-parse HEAD:value.txt | sed 's,..,.git/objects/&/,')\"; git rm -q --cached value.txt");
    rig.world.github.fault(({ kind }) => kind === "git" && { status: 503 });
    await user(`echo more > value.txt; git add value.txt`);
    expect(await effects()).toMatchObject({ pushed: [{}], flagged: [expect.stringContaining("could not be read")] });
  });

  test("after a crash, a push that the log never confirmed is found under a later one", async () => {
    const pull = await rig.world.project({ jobs: [], baseFiles: { "test/a.js": "strict\n" } });
    const { agent, facts } = await rig.open(pull);
    await agent("git rm -q test/a.js; git commit -qm Drop; git push");
    const [paths, from, { env }] = [rig.paths(pull), facts.head.oid, rig.world.machine];
    writeFileSync(paths.pushes, readFileSync(paths.pushes, "utf8").replace(/^landed [\s\S]*/m, ""));
    pull.push({ "later.txt": "later\n" });
    const now = await rig.facts(pull);
    expect(await readEffects(paths.pushes, now, from, env)).toMatchObject({
      pushed: [{ subject: "Drop" }],
      flagged: ["test/a.js"],
      raced: true,
    });
    expect(await readEffects(paths.pushes, now, pull.headOid, env)).toBeUndefined();
  });
});

test("a push is made by the account in the environment, not by gh's active one", async () => {
  const pull = await rig.world.project({ jobs: [], private: true });
  const { github } = rig.world;
  const { agent } = await rig.open(pull, { env: { GH_TOKEN: github.token("github.com", "teammate") } });
  await agent(FIX);
  expect(github.did("push", pull).at(-1)).toMatchObject({ by: "teammate" });
});
