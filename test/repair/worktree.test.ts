import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { releaseClone } from "../../core/git/clone.ts";
import { bash, FIX, mergeStateStatus, RESOLVE, ROOT, turn } from "../support/index.ts";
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
