import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, rmSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { writePrivate } from "../../core/files.ts";
import { ensureClone, heldWork, releaseClone } from "../../core/git/clone.ts";
import { parsePrUrl } from "../../core/pr.ts";
import { newRecord } from "../../core/watch/store.ts";
import { sweepWorktrees } from "../../core/watch/sweep.ts";
import { bash, FIX, land, mergeStateStatus, RESOLVE, ROOT, turn } from "../support/index.ts";
import { useRig } from "./rig.ts";

const rig = useRig();

function bytesOf(folder: string) {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = files.map((file) => join(file.parentPath, file.name));
  return Object.fromEntries(paths.map((path) => [path, createHash("sha1").update(readFileSync(path)).digest("hex")]));
}

describe("like the user's own checkout", () => {
  test("signs under includeIf, has the project's skills, and leaves every byte of the checkout alone", async () => {
    const { machine, model } = rig.world;
    const marker = join(machine.home, "loaded");
    const extension = `import fs from "node:fs"; fs.writeFileSync(${JSON.stringify(marker)}, ""); export default () => {};`;
    const pull = await rig.world.project({
      private: true,
      rules: [{ checks: ["test"], signatures: true }],
      files: {
        ".pi/extensions/own.ts": extension,
        "AGENTS.md": "Use tabs here.",
        ".agents/skills/deploy/SKILL.md": "---\nname: deploy\ndescription: The PR's own\n---\nShip.",
      },
    });
    const checkout = await rig.checkout(pull);
    await machine.sh(machine.home, "ssh-keygen -q -t ed25519 -N '' -f work-key");
    const key = join(machine.home, "work-key");
    machine.write(
      "work.gitconfig",
      `[user]\nemail = me@work.example\nsigningkey = ${key}\n[gpg]\nformat = ssh\n[commit]\ngpgsign\n`,
    );
    await machine.git(checkout, "config", "--global", `includeIf.gitdir:${checkout}/.path`, "~/work.gitconfig");
    machine.write(join(checkout, ".pi/skills/deploy/SKILL.md"), "---\nname: deploy\ndescription: Ships it\n---\nShip.");
    machine.write(join(checkout, "value.txt"), "my unsaved work");
    const before = bytesOf(checkout);

    model.script = turn(bash(FIX));
    const outcome = await rig.repair(pull);

    expect(outcome).toMatchObject({ end: "finished", files: ["value.txt"], flagged: [], raced: false, dirty: false });
    expect(outcome).toMatchObject({ pushed: [{ oid: pull.headOid, subject: "Fix the value" }], tokens: 2200 });
    expect(outcome.diff).toContain("-broken\n+ok");
    expect(pull.repo.bare?.run("cat-file", "commit", pull.headOid)).toMatch(/me@work.example.*BEGIN SSH SIGNATURE/s);
    expect(model.turns[0]?.system).toMatch(/Use tabs here.*Ships it/s);
    expect(model.turns[0]?.prompt).toMatch(/worktree is fresh.*Never weaken a test.*expected ok, got broken/s);
    expect(existsSync(marker)).toBe(false);
    expect(bytesOf(checkout)).toEqual(before);
    const found = await machine.run("grep", ["-rlF", rig.world.github.token(), join(machine.agentDir, "merge-ready")]);
    expect(found).toMatchObject({ code: 1, stdout: "" });
  });

  test("husky's hooks run and LFS objects arrive, and neither loosens the push", async () => {
    const { machine, model, github } = rig.world;
    const pull = await rig.world.project({
      files: {
        ".gitattributes": "*.bin filter=lfs -text\n",
        ".husky/pre-commit": 'echo commit >> "$HOME/hooks.log"\n',
        ".husky/pre-push": 'echo push >> "$HOME/hooks.log"\n',
      },
    });
    model.script = turn(
      bash("echo big > a.bin; echo ok > value.txt; git add -A; git commit -qm Fix; git push --no-verify --force"),
      bash("$(git --exec-path)/git push --no-verify --force origin HEAD:other"),
      bash("git push --no-verify"),
    );
    await rig.repair(pull, { settings: { setupCommand: `node "${join(ROOT, "node_modules/husky/bin.js")}"` } });

    expect(rig.results()[0]).toMatch(/refused a force push.*git push/s);
    expect(rig.results()[1]).toContain("only-plain-git-push");
    expect(github.did("push", pull)).toHaveLength(1);
    expect(pull.repo.branches.has("other")).toBe(false);
    expect(machine.read("hooks.log")).toBe("commit\npush\n");
    expect([...pull.repo.lfs.values()].map(String)).toEqual(["big\n"]);

    await releaseClone(rig.paths(pull), { env: machine.env });
    expect(await rig.refusal(pull)).toBeUndefined();
    expect(machine.read(join(rig.paths(pull).worktree, "a.bin"))).toBe("big\n");
  });

  test("hooks that are installed in the checkout come along, and an untrusted project's skills do not", async () => {
    const { machine, model } = rig.world;
    const pull = await rig.world.project();
    const checkout = await rig.checkout(pull, { trusted: false });
    machine.write(join(checkout, ".git/hooks/pre-commit"), "#!/bin/sh\necho 'lint says no'; exit 1\n");
    machine.write(join(checkout, ".pi/skills/deploy/SKILL.md"), "---\nname: deploy\ndescription: Ships it\n---\nShip.");
    model.script = turn(bash(FIX));
    expect(await rig.repair(pull)).toMatchObject({ end: "finished", pushed: [], dirty: true });
    expect(rig.results()[0]).toContain("lint says no");
    expect(model.turns[0]?.system).not.toContain("Ships it");
  });

  test("the trusted checkout's shell settings and listed skills apply, and do not get around the shim", async () => {
    const { machine, model } = rig.world;
    const pull = await rig.world.project();
    const checkout = await rig.checkout(pull);
    await machine.sh(machine.home, `printf '#!/bin/sh\\nSHELL_IS=own exec bash "$@"' > shell; chmod +x shell`);
    machine.write(join(checkout, "guides/deploy/SKILL.md"), "---\nname: deploy\ndescription: Ships it\n---\nShip.");
    machine.write(join(checkout, ".pi/settings.json"), {
      shellCommandPrefix: 'TOOLS=loaded; PATH="$(git --exec-path):$PATH"',
      shellPath: "~/shell",
      skills: ["../guides"],
    });
    model.script = turn(bash(`echo "$SHELL_IS" $TOOLS 'and quoted'; git push -f`));
    await rig.repair(pull);
    expect(rig.results()[0]).toMatch(/own loaded and quoted.*refused a force push/s);
    expect(model.turns[0]?.system).toContain("Ships it");
  });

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
});

describe("reaching the branch", () => {
  test("a conflict in a fork is merged and pushed to the fork, with a base that changed .pi/", async () => {
    const pull = await rig.world.project({ fork: true, author: "visitor", maintainerCanModify: true, conflict: true });
    pull.repo.push("main", { ".pi/settings.json": "{}", "test/a.test.js": "new" });
    rig.world.model.script = turn(bash(RESOLVE));
    const outcome = await rig.repair(pull);
    expect(rig.world.model.turns[0]?.prompt).toMatch(/git merge origin\/main.*Conflicting files \(1\):\nnotes.txt/s);
    expect(outcome).toMatchObject({ pushed: [{ subject: "Merge main" }], files: ["notes.txt"], flagged: [] });
    expect(mergeStateStatus(pull)).toBe("CLEAN");
    expect(pull.read(".pi/settings.json")).toBe("{}");
    expect(pull.repo.branches.has(pull.branch)).toBe(false);
  });

  test("a fork's own main branch is pushed to the fork, never to the base", async () => {
    const pull = await rig.world.project({ fork: true, branch: "main" });
    const base = pull.baseOid;
    const aroundShim = "$(git --exec-path)/git push origin HEAD:main";
    rig.world.model.script = turn(bash(`${FIX} origin main`), bash(aroundShim));
    await rig.repair(pull);
    expect([mergeStateStatus(pull), pull.baseOid]).toEqual(["CLEAN", base]);
  });

  test("SSH is used where the checkout uses it, through its alias", async () => {
    const { machine, model, github } = rig.world;
    const pull = await rig.world.project();
    machine.write(".ssh/config", "Host work\n  HostName github.com\n");
    await machine.git(await rig.checkout(pull), "remote", "set-url", "origin", `git@work:${pull.repo.fullName}.git`);
    model.script = turn(bash(FIX));
    await rig.repair(pull);
    expect(machine.read("ssh.log")).toMatch(/git@work git-receive-pack/);
    expect(github.requests.filter(({ path }) => path.includes("git-receive-pack"))).toEqual([]);
    expect(mergeStateStatus(pull)).toBe("CLEAN");
  });

  test("SSH is used where gh uses it", async () => {
    const other = rig.world.newMachine();
    await other.gh(other.home, "config", "set", "git_protocol", "ssh", "--host", "github.com");
    expect(await rig.refusal(await rig.world.project(), { env: other.env })).toBeUndefined();
    expect(other.read("ssh.log")).toMatch(/git@github.com git-upload-pack/);
  });

  test("two repairs at once in one repository each land on their own PR", async () => {
    const first = await rig.world.project();
    const pulls = [first, await rig.world.project({ repo: first.repo })];
    await rig.checkout(first);
    const meet =
      'touch "$HOME/at-$(basename "$MERGE_READY_REPAIR")"; until [ -e "$HOME/at-1" -a -e "$HOME/at-2" ]; do sleep 0.1; done';
    rig.world.model.script = turn(
      bash(`echo "$MERGE_READY_REPAIR" > notes.txt; git stash -q; ${meet}; git stash pop; ${FIX}`),
    );
    await Promise.all(pulls.map((pull) => rig.repair(pull)));
    for (const pull of pulls)
      expect([pull.read("notes.txt")?.trim(), mergeStateStatus(pull)]).toEqual([pull.url, "CLEAN"]);
  });

  test("commits that someone pushes during a repair survive, and an edited test is flagged", async () => {
    const pull = await rig.world.project({ files: { "test/a.js": "strict\n" } });
    rig.world.model.script = turn(() => {
      pull.push({ "theirs.txt": "theirs\n" });
      return bash(`echo loose > test/a.js; echo new > test/b.js; git add test; ${FIX}`);
    }, bash("git pull --no-rebase && git push"));
    const outcome = await rig.repair(pull);
    expect(rig.results()[0]).toContain("git pull --no-rebase");
    expect([pull.read("theirs.txt")?.trim(), mergeStateStatus(pull)]).toEqual(["theirs", "CLEAN"]);
    expect(outcome).toMatchObject({
      raced: true,
      files: ["test/a.js", "test/b.js", "value.txt"],
      flagged: ["test/a.js"],
    });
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

  test("a head that has moved, and an outage, may pass; a lost login does not", async () => {
    const pull = await rig.world.project({ private: true });
    const removeFault = rig.world.github.fault(({ kind }) => kind === "git" && { status: 503 });
    expect(await rig.refusal(pull)).toMatchObject({ isTemporary: true, refused: expect.stringContaining("503") });
    removeFault();
    const stale = await rig.read(pull);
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

  test("a conflict with a squash-merged parent, but not a later ordinary one", async () => {
    const parent = await rig.world.project({ failing: false, files: { "notes.txt": "parent\n" } });
    const { repo, headOid } = parent;
    const child = await rig.world.project({
      repo,
      base: parent.branch,
      failing: false,
      files: { "notes.txt": "child\n" },
    });
    land(parent, "SQUASH");
    child.base = "main";
    expect((await rig.refusal(child))?.refused).toMatch(`#${parent.number}, the squash-merged parent`);
    expect((await rig.refusal(child))?.refused).toMatch(`rebase --onto origin/main ${headOid.slice(0, 12)}`);

    await rig.world.machine.sh(await rig.world.clone(child), RESOLVE);
    repo.push("main", { "notes.txt": "later\n" });
    expect(child.conflicts).toBe(true);
    expect(await rig.refusal(child)).toBeUndefined();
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
      facts: (await rig.read(pull)).facts,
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

  test("work in a submodule keeps the worktree", async () => {
    const library = rig.world.github.repo("acme/parts", { files: { "lib.txt": "shared\n" } });
    const gitmodules = `[submodule "lib"]\npath = lib\nurl = ${library.url}.git\n`;
    const { pull, paths, env, sh } = await made({
      files: { ".gitmodules": gitmodules, lib: { submodule: library.tip.oid } },
    });
    await sh("echo mine > lib/lib.txt");
    expect(await rig.refusal(pull, { settings: { setupCommand: "true" } })).toBeUndefined();
    expect([await sh("cat lib/lib.txt"), await heldWork(paths, env)]).toEqual(["mine", "uncommitted edits"]);
  });

  test("a force push by the author is not taken for unpushed work, and a stash is", async () => {
    const { pull, paths, env, sh } = await made();
    await rig.world.machine.sh(await rig.world.clone(pull), "git commit --amend -m Again; git push --force");
    expect([await rig.refusal(pull), await heldWork(paths, env), ...rig.reports]).toEqual([undefined, undefined]);
    await sh("echo mine > value.txt; git stash");
    expect(await heldWork(paths, env)).toBe("stashed edits");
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
    await sweepWorktrees(rig.client(), agentDir, new AbortController().signal);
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
    expect(await heldWork(paths, env)).toMatch(/cannot account for/);
    expect(await rig.refusal(pull)).toBeUndefined();
    expect(rig.world.machine.read(`${rig.reports[0]?.split("kept in ")[1]}/mine.txt`)).toBe("mine");
  });
});
