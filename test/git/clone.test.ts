import { existsSync, rmSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { writePrivate } from "../../core/files.ts";
import { ensureClone, heldWork, releaseClone } from "../../core/git/clone.ts";
import { GitError } from "../../core/git/git.ts";
import { parsePrUrl } from "../../core/pr.ts";
import { newRecord } from "../../core/watch/store.ts";
import { type Host, Watches } from "../../core/watch/watches.ts";
import { FIX, until } from "../support/index.ts";
import { commit, useWorkspaces } from "./rig.ts";

const rig = useWorkspaces();

describe("making the clone", () => {
  test.each([".pi", ".PI"])("a %s that is a submodule is left out", async (name) => {
    const { url, tip } = rig.world.github.repo(`acme/kit${name.length}${name.charCodeAt(1)}`, {
      files: { "a.ts": "" },
    });
    const gitmodules = `[submodule "kit"]\npath = ${name}\nurl = ${url}.git\n`;
    const pull = await rig.world.project({ files: { ".gitmodules": gitmodules, [name]: { submodule: tip.oid } } });
    expect(await rig.refusal(pull)).toBeUndefined();
    expect(existsSync(join(rig.paths(pull).worktree, name, "a.ts"))).toBe(false);
  });

  test("a private submodule is checked out, and what set-up makes lasts and is never committed", async () => {
    const { machine, github } = rig.world;
    const library = github.repo("acme/library", { private: true, files: { "lib.txt": "shared\n" } });
    const gitmodules = '[submodule "lib"]\npath = lib\nurl = ../library.git\n';
    const pull = await rig.world.project({ files: { ".gitmodules": gitmodules, lib: { submodule: library.tip.oid } } });
    machine.write(join(await rig.checkout(pull), ".env"), "KEY=1\n");
    const settings = {
      setupCommand:
        'cp "$MERGE_READY_CHECKOUT/.env" . && mkdir -p deps && cat lib/lib.txt | tee -a deps/runs notes.txt',
    };
    expect([await rig.refusal(pull, { settings }), await rig.refusal(pull, { settings })]).toEqual([
      undefined,
      undefined,
    ]);

    const paths = rig.paths(pull);
    expect(machine.read(join(paths.worktree, ".env"))).toBe("KEY=1\n");
    expect(machine.read(join(paths.worktree, "deps/runs"))).toBe("shared\nshared\n");
    expect([await heldWork(paths, machine.env), ...rig.reports]).toEqual([undefined]);
  });

  test("SSH is used where gh uses it", async () => {
    const other = rig.world.newMachine();
    await other.gh(other.home, "config", "set", "git_protocol", "ssh", "--host", "github.com");
    expect(await rig.refusal(await rig.world.project(), { env: other.env })).toBeUndefined();
    expect(other.read("ssh.log")).toMatch(/git@github.com git-upload-pack/);
  });

  test("it has none of the checkout's old file versions, and outlives the checkout", async () => {
    const pull = await rig.world.project({ jobs: [] });
    const checkout = await rig.checkout(pull);
    const old =
      "head -c 3000000 /dev/urandom > big; git add big; git commit -qm Big; git rm -q big; git commit -qm Gone";
    await rig.world.machine.sh(checkout, `${old}; git push -q`);
    const { user, agent } = await rig.open(pull);
    rmSync(checkout, { recursive: true });
    expect(Number.parseInt(await user("du -sk .git/objects"), 10)).toBeLessThan(300);
    await agent(`git fsck; git cat-file -e HEAD~:big; ${FIX}`);
  });

  test("it follows a repository that is transferred", async () => {
    const pull = await rig.world.project({ jobs: [], private: true });
    await rig.open(pull);
    pull.repo.rename("newco/moved");
    const { agent, user } = await rig.open(pull);
    await agent(FIX);
    expect([pull.read("value.txt")?.trim(), ...rig.reports]).toEqual(["ok"]);
    expect(await user("git remote get-url origin")).toBe("https://github.com/newco/moved.git");
  });
});

describe("refused before any turn", () => {
  test("a fork that the user cannot push to", async () => {
    const pull = await rig.world.project({ fork: true, author: "visitor", maintainerCanModify: false });
    expect((await rig.refusal(pull))?.refused).toMatch(/cannot push to visitor\/.*allow edits/);
    expect(existsSync(rig.paths(pull).worktree)).toBe(false);
  });

  test("signing that is required and absent, or that needs a passphrase", async () => {
    const pull = await rig.world.project({ rules: [{ checks: ["test"], signatures: true }] });
    expect((await rig.refusal(pull))?.refused).toMatch(/requires signed commits/);
    const lock = "ssh-keygen -q -t ed25519 -N secret -f .git/key; git config user.signingkey .git/key";
    await rig.world.machine.sh(
      await rig.checkout(pull),
      `${lock}; git config gpg.format ssh; git config commit.gpgsign 1`,
    );
    expect((await rig.refusal(pull))?.refused).toMatch(/signing does not work unattended.*passphrase/);
  });

  test.each([
    [{ setupCommand: "echo no such package >&2; exit 3" }, /exit code 3.*no such package/s],
    [{ setupCommand: "echo stuck; sleep 600", repairTimeoutMinutes: 0.03 }, /timed out.*stuck/s],
  ])("a failing %o", async (settings, message) => {
    expect((await rig.refusal(await rig.world.project(), { settings }))?.refused).toMatch(message);
  });

  test("a head that has moved, and an outage, are temporary; a lost login is not", async () => {
    const pull = await rig.world.project({ private: true });
    const removeFault = rig.world.github.fault(({ kind }) => kind === "git" && { status: 503 });
    expect(await rig.refusal(pull)).toMatchObject({ isTemporary: true, refused: expect.stringContaining("503") });
    removeFault();
    const stale = { facts: await rig.facts(pull) };
    pull.push({ "new.txt": "not what the user allowed" });
    expect(await rig.refusal(pull, stale)).toMatchObject({
      isTemporary: true,
      refused: expect.stringContaining("moved"),
    });
    const { env } = rig.world.newMachine({ hosts: [] });
    expect(await rig.refusal(pull, { env })).toMatchObject({
      isTemporary: false,
      refused: expect.stringContaining("gh auth"),
    });
  });

  test.each([
    [true, "fatal: unable to access 'https://github.com/a/b.git/': OpenSSL SSL_read: SSL_ERROR_SYSCALL, errno 54"],
    [true, "fatal: unable to access 'https://github.com/a/b.git/': CONNECT tunnel failed, response 403"],
    [true, "ssh: connect to host github.com port 22: No route to host\nfatal: Could not read from remote repository."],
    [true, "error: something that git has never said before"],
    [false, "git@github.com: Permission denied (publickey)."],
    [false, "remote: Repository not found."],
    [false, "remote: error: GH013: Repository rule violations found for refs/heads/a."],
    [
      false,
      "! [remote rejected] (refusing to allow an OAuth App to create or update workflow without `workflow` scope)",
    ],
    [false, "fatal: write error: No space left on device"],
  ])("temporary is %s for %s", (isTemporary, stderr) => {
    expect(new GitError("fetch", { ok: false, missing: false, stdout: "", stderr })).toMatchObject({ isTemporary });
  });
});

describe("nothing is lost", () => {
  async function made(options = {}) {
    const pull = await rig.world.project(options);
    const { agentDir, env } = rig.world.machine;
    const { path: worktree } = await ensureClone({
      agentDir,
      paths: rig.paths(pull),
      env,
      facts: await rig.facts(pull),
    });
    return {
      pull,
      worktree,
      env,
      paths: rig.paths(pull),
      sh: (script: string) => rig.world.machine.sh(worktree, script),
    };
  }

  test.each([
    [
      "commits and edits",
      "echo one > a; git add a; git commit -m One; echo mine > b",
      /1 unpushed commit and uncommitted/,
    ],
    ["a merge that was cut off", "git merge origin/main || echo mine > b; touch .git/index.lock", /uncommitted edits/],
    [
      "a rebase that was cut off",
      "echo mine > b; git add b; git commit -m B; ! git rebase origin/main",
      /unpushed commit/,
    ],
  ])("%s are saved, reported, and keep the worktree", async (name, script, report) => {
    const { pull, paths, env, sh } = await made({ conflict: true });
    await sh(script);
    expect(await releaseClone(paths, { env })).toMatch(/holds .*, so it is kept/);

    expect([await rig.refusal(pull), await rig.refusal(pull)]).toEqual([undefined, undefined]);
    expect(rig.reports).toEqual([expect.stringMatching(report)]);
    const branch = /saved\/\S+/.exec(rig.reports[0] ?? "")?.[0];
    expect(await sh(`git show ${branch}${name.includes("rebase") ? "^2" : ""}:b`)).toBe("mine");
    expect(await sh("git status")).toMatch(
      /^On branch .*\n.*up to date.*\n\nYou are in a sparse checkout.*\n\nnothing to commit/,
    );
    expect(await sh("git rev-parse HEAD")).toBe(pull.headOid);
    const own = await rig.world.clone(pull);
    await rig.world.machine.git(own, "fetch", paths.worktree, `${branch}:rescued`);

    expect(await releaseClone(paths, { env })).toContain(branch);
    expect(await releaseClone(paths, { env, discard: (await heldWork(paths, env))?.fingerprint })).toBeUndefined();
    expect(existsSync(paths.worktree)).toBe(false);
  });

  test.each([
    ["edits", "echo mine > lib.txt", [/saved\/.*lib$/]],
    // The commit also moves the submodule, which is an edit of the clone's.
    [
      "commits",
      "echo mine > lib.txt; git commit -qam Mine",
      [/saved\/.*lib$/, /uncommitted edits.*saved\/.*worktree$/],
    ],
  ])("%s in a submodule that git is told to ignore are saved, and keep the clone", async (kind, script, reports) => {
    const library = rig.world.github.repo(`acme/${kind}`, { files: { "lib.txt": "shared\n" } });
    const gitmodules = `[submodule "lib"]\npath = lib\nurl = ${library.url}.git\nignore = all\n`;
    const { pull, paths, env, sh } = await made({
      files: { ".gitmodules": gitmodules, lib: { submodule: library.tip.oid } },
    });
    await sh(`cd lib; ${script}`);
    expect(await releaseClone(paths, { env })).toContain("so it is kept");

    pull.push({ lib: { submodule: library.push("main", { "lib.txt": "newer\n" }).oid } });
    await rig.open(pull, { settings: { setupCommand: "echo built | tee lib/out >> lib/lib.txt" } });
    await rig.open(pull);
    expect(rig.reports).toEqual(reports.map((report) => expect.stringMatching(report)));
    const branches = rig.reports.map((report) => /saved\/\S+/.exec(report)?.[0]);
    expect(await sh(`cd lib; git show ${branches[0]}:lib.txt; cat lib.txt out`)).toBe("mine\nnewer\nbuilt");
    const commits = kind === "edits" ? "1 unpushed commit" : "2 unpushed commits";
    expect((await heldWork(paths, env))?.text).toBe(`${commits} (see ${branches.join(", ")})`);
  });

  test("what a set-up made before it was stopped is never saved", async () => {
    const { pull, paths, env, sh, worktree } = await made();
    const stop = new AbortController();
    const settings = { setupCommand: "echo more >> notes.txt; echo KEY=1 > .env; sleep 600" };
    const opening = rig.open(pull, { settings, signal: stop.signal });
    await until(() => existsSync(join(worktree, ".env")));
    stop.abort(new Error("Stopped"));
    await expect(opening).rejects.toThrow("Stopped");
    expect(await heldWork(paths, env)).toBeUndefined();
    await rig.open(pull);
    expect([await sh("cat .env notes.txt"), ...rig.reports]).toEqual(["KEY=1\nnotes"]);
  });

  test("after a crash in set-up, only what was made later is saved", async () => {
    const { pull, sh, worktree } = await made();
    await sh("touch .git/setting-up; echo KEY=1 > .env");
    await rig.open(pull);
    expect(rig.reports).toEqual([]);

    await sh("touch .git/setting-up; echo mine > mine.txt");
    utimesSync(join(worktree, ".git/setting-up"), 0, 0);
    await rig.open(pull);
    const saved = await sh(`git ls-tree --name-only ${/saved\/\S+/.exec(rig.reports[0] ?? "")?.[0]}`);
    expect(saved).toContain("mine.txt");
    expect(saved).not.toContain(".env");
  });

  test.each([": > .git/index", "rm .git/index"])("after `%s` the clone is used as it is", async (script) => {
    const { pull, sh } = await made({ files: { ".pi/settings.json": "{}" } });
    await sh(script);
    await rig.open(pull);
    expect([await sh("git status --porcelain"), ...rig.reports]).toEqual([""]);
    await sh(`echo mine > value.txt; ${script}`);
    await rig.open(pull);
    expect(await sh(`git diff --name-only HEAD ${/saved\/\S+/.exec(rig.reports[0] ?? "")?.[0]}`)).toBe("value.txt");
  });

  test.each([commit("later"), "echo other words > dir/a", "echo b > dir/b"])(
    "a discard fails after `%s`",
    async (script) => {
      const { paths, env, sh, worktree } = await made();
      await sh("mkdir dir; echo a > dir/a");
      const discard = (await heldWork(paths, env))?.fingerprint;
      await sh(script);
      await expect(releaseClone(paths, { env, discard })).rejects.toThrow("Nothing was discarded");
      expect(existsSync(join(worktree, "dir/a"))).toBe(true);
    },
  );

  test("a person who takes over gets the PR's head, or a word about why not", async () => {
    const { pull, paths, env, sh, worktree: path } = await made({ jobs: [] });
    const request = { agentDir: rig.world.machine.agentDir, paths, env };
    const takeOver = async () => ensureClone({ ...request, facts: await rig.facts(pull) });
    pull.push({ "a.txt": "a" });
    expect([await takeOver(), await sh("git rev-parse HEAD")]).toEqual([{ path }, pull.headOid]);

    pull.push({ "b.txt": "b" });
    const removeFault = rig.world.github.fault(({ kind }) => kind === "git" && { status: 503 });
    expect((await takeOver()).warning).toMatch(/behind the PR.*503/);
    removeFault();
    await sh("echo mine > value.txt");
    expect((await takeOver()).warning).toMatch(/behind the PR.*work of its own/);
    expect(await ensureClone(request)).toEqual({ path, warning: expect.stringContaining("may be behind") });
    expect([await sh("cat value.txt"), ...rig.reports]).toEqual(["mine"]);
  });

  test("a force push by the author is not taken for unpushed work, and a stash is", async () => {
    const { pull, paths, env, sh } = await made();
    await rig.world.machine.sh(await rig.world.clone(pull), "git commit --amend -m Again; git push --force");
    expect([await rig.refusal(pull), await heldWork(paths, env), ...rig.reports]).toEqual([undefined, undefined]);
    await sh("echo mine > value.txt; git stash");
    expect((await heldWork(paths, env))?.text).toBe("stashed edits");
  });

  test("the worktrees of stopped foreground watches go once their PRs have closed, unless they hold work", async () => {
    const { agentDir } = rig.world.machine;
    const all = [await made(), await made(), await made()];
    for (const { pull, paths } of all) {
      writePrivate(paths.record, JSON.stringify(newRecord(parsePrUrl(pull.url))));
      utimesSync(paths.record, 0, 0);
    }
    for (const { pull } of all.slice(1)) pull.end();
    await all[1].sh("echo mine > value.txt");
    await new Watches({ agentDir, github: rig.client(), isForeground: true } as Host).freeOldClones();
    expect(all.map(({ worktree }) => existsSync(worktree))).toEqual([true, true, false]);
  });

  test("an interrupted clone is made again, and a damaged one is moved aside", async () => {
    const { pull, paths, env, worktree } = await made();
    expect(await releaseClone(paths, { env })).toBeUndefined();
    expect(existsSync(worktree)).toBe(false);
    rig.world.machine.write(`${worktree}.partial/.git/HEAD`, "half");
    expect([await rig.refusal(pull), ...rig.reports]).toEqual([undefined]);

    rig.world.machine.write(join(worktree, "mine.txt"), "mine");
    rmSync(join(worktree, ".git/HEAD"));
    expect((await heldWork(paths, env))?.text).toMatch(/cannot account for/);
    expect(await rig.refusal(pull)).toBeUndefined();
    expect(rig.world.machine.read(`${rig.reports[0]?.split("kept in ")[1]}/mine.txt`)).toBe("mine");
  });
});
