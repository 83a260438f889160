import { existsSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, onTestFinished, test } from "vitest";
import { startOf } from "../../core/lock.ts";
import { readEvents, readRecord } from "../../core/watch/store.ts";
import {
  API_KEY,
  bash,
  call,
  FIX,
  mergeStateStatus,
  PI_LINE,
  type Pi,
  type Pull,
  say,
  turn,
  until,
} from "../support/index.ts";
import type { ProjectOptions } from "../support/project.ts";
import { hang, OUTAGE, pidsIn, useRig } from "./rig.ts";

const rig = useRig({
  otherLogins: ["teammate"],
  piSettings: { retry: { baseDelayMs: 200, maxRetries: 2 }, compaction: { keepRecentTokens: 1 } },
});
let pi: Pi;
afterEach(() => pi.stop());

async function start(options: ProjectOptions = {}, settings = {}) {
  const { machine } = rig.world;
  const pull = await rig.world.project(options);
  const cwd = await rig.world.clone(pull);
  machine.configure(settings);
  pi = await machine.pi({ cwd });
  return { pull, cwd, sh: (script: string) => machine.sh(cwd, script), watch: () => pi.type("/merge-ready watch") };
}

const repairOf = (pull: Pull) =>
  until(
    () => readEvents(rig.paths(pull)).entries.find((event) => event.repair)?.repair,
    () => `a repair: ${pi.notices}`,
  );

test("a checkout that is behind is repaired through an outage, with pushes confined for that turn only", async () => {
  const { model } = rig.world;
  const { pull, sh, watch } = await start({ private: true });
  await sh("git config credential.helper store");
  pull.push({ "later.txt": "later\n" });
  await rig.world.github.idle();
  const script = turn(bash("git push origin HEAD:other"), bash(FIX));
  model.script = (request) => (model.requests.length <= 2 ? OUTAGE : script(request));
  await watch();
  expect(await repairOf(pull)).toMatchObject({ end: "finished", pushed: [{ subject: "Fix the value" }] });
  expect((await repairOf(pull)).tokens).toBe(3300 + (PI_LINE === "new" ? 1100 * model.compactions.length : 0));
  expect(rig.results()[0]).toContain("refused a push to another branch");
  expect(model.compactions).not.toEqual([]);
  expect(rig.world.machine.read(".git-credentials")).toBe("");
  expect(await sh("cat later.txt; git status --porcelain")).toBe("later");
  expect(pi.events.find(({ type }) => type === "message_end")?.message.role).not.toBe("user");

  expect(
    (await pi.bash("git -c credential.helper= -c credential.helper='!gh auth git-credential' push origin HEAD:other"))
      .isError,
  ).toBe(false);
  expect(pull.repo.branches.has("other")).toBe(true);
});

test("what the user edits during the turn is not pushed, and outlasts the agent's git", async () => {
  const { pull, sh, watch } = await start({ baseFiles: { "mine.txt": "old\n" } }, { autoCompactRepair: false });
  rig.world.model.script = turn(
    bash("echo ok > value.txt"),
    async () => {
      await sh("echo new > mine.txt; echo draft > 'notes é.txt'");
      return bash("git add -A; git commit -qm Everything; git push");
    },
    bash("git reset -q --hard HEAD~"),
    bash(FIX),
  );
  await watch();
  expect(await repairOf(pull)).toMatchObject({ files: ["value.txt"], pushed: [{ subject: "Fix the value" }] });
  expect(rig.results()[1]).toContain("refused a push of mine.txt");
  const told = pi.notices.filter((notice) => notice.includes("You edited"));
  expect(told).toEqual([expect.stringContaining("You edited mine.txt, notes é.txt during")]);
  const copy = /commit (\w+) has a copy/.exec(told[0])?.[1];
  expect(await sh(`git gc -q --prune=now; git show ${copy}:mine.txt '${copy}:notes é.txt'`)).toBe("new\ndraft");
});

test("what the user edits while Pi compacts in the middle of the turn is not pushed", async () => {
  const { machine, model } = rig.world;
  const [file, settings] = [".pi/agent/settings.json", machine.read(".pi/agent/settings.json")];
  onTestFinished(() => void machine.write(file, settings));
  machine.write(file, { ...JSON.parse(settings), compaction: { keepRecentTokens: 1, reserveTokens: 199_500 } });
  const { pull, sh, watch } = await start({ baseFiles: { "mine.txt": "old\n" } }, { autoCompactRepair: false });
  let edited: Promise<unknown> | undefined;
  const edit = () => (edited ??= sh("echo private > mine.txt"));
  // Old Pi compacts only after a turn, so there the edit comes with the next request.
  const replies = [() => bash("echo ok > value.txt"), () => edit().then(() => bash("git commit -qam Fix; git push"))];
  model.script = () => replies.shift()?.() ?? say("Done.");
  model.onCompaction = edit;
  await watch();
  expect(await repairOf(pull)).toMatchObject({ pushed: [] });
  expect(pi.notices.join("\n")).toContain("You edited mine.txt");
});

test("an edit that is saved during a command outlasts that command's git, and a merge with one is not undone", async () => {
  const { pull, sh, watch } = await start({ conflict: true, baseFiles: { "mine.txt": "old\n" } });
  // With these, `git add` dies on the file below.
  await sh("git config core.autocrlf input; git config core.safecrlf true");
  rig.world.model.script = turn(
    bash("printf 'a\\r\\n' > built.txt; echo saved meanwhile > mine.txt; git checkout -- ."),
    bash(`git merge merge-ready/${pull.number}/base; echo both > notes.txt`),
    () => sh("echo new > mine.txt").then(() => bash("git commit -qam Merge; git push")),
  );
  await watch();
  expect(await repairOf(pull)).toMatchObject({ pushed: [] });
  expect(rig.results()[2]).toMatch(/a merge has taken in mine.txt.*Stop, and say so/);
  expect(await sh(`git log --patch refs/merge-ready/${pull.number}/edits`)).toContain("+saved meanwhile");
});

test("a fork's conflict is resolved from the remote that has the base", async () => {
  const { pull, watch } = await start({ conflict: true, fork: true }, { autoCompactRepair: false });
  rig.world.model.script = turn(({ prompt }) =>
    bash(`${/`(git merge \S+)`/.exec(prompt)?.[1]}; echo both > notes.txt; git commit -qam Merge; git push`),
  );
  await watch();
  expect(await repairOf(pull)).toMatchObject({ blocker: "merge_conflicts", files: ["notes.txt"] });
  await until(() => mergeStateStatus(pull) === "CLEAN");
  expect(rig.world.model.turns[0]?.prompt).toContain(`git merge merge-ready/${pull.number}/base`);
  expect(rig.world.model.compactions).toEqual([]);
});

test.each([
  ["echo mine > value.txt", /uncommitted local changes \(value.txt\)/],
  ["git config status.showUntrackedFiles no; echo mine > new.txt", /uncommitted local changes \(new.txt\)/],
  ["git commit -q --allow-empty -m Mine", /local commits that the PR's head/],
  ["git merge -s ours --no-commit $(git commit-tree -p HEAD~ -m Side 'HEAD^{tree}')", /git merge is under way/],
])("after `%s` no turn starts", async (script, message) => {
  const { sh, watch } = await start();
  await sh(script);
  const state = () => sh("git rev-parse HEAD; git status -sb -uall; git diff");
  const before = await state();
  await watch();
  await pi.shown(message);
  expect([await state(), rig.world.model.requests]).toEqual([before, []]);
});

test.each([
  ["true", undefined],
  ["echo mine > value.txt", /uncommitted local changes/],
  ["git checkout -qb other", /switch/i],
])("the user's own turn (`%s`) ends first, and the tree is checked after it", async (command, refusal) => {
  const { model, machine, github } = rig.world;
  const { pull, cwd, watch } = await start();
  const go = `${cwd}.go`;
  const own = turn(bash(`until [ -e "${go}" ]; do sleep 0.1; done; ${command}`), say("Mine is done."));
  model.script = (request) => (request.prompt === "Mine" ? own : turn(bash(FIX)))(request);
  // The user's turn begins while the failure is being read.
  const begun = until(() => model.requests.length);
  github.fault(({ kind }) => kind === "log" && { until: begun });
  await watch();
  await until(() => github.requests.some(({ path }) => path.endsWith("/logs")));
  await pi.request({ type: "prompt", message: "Mine" });
  await until(() => readRecord(rig.paths(pull))?.phase?.reason === "slot", "the watch to wait for the agent");
  expect(model.requests).toHaveLength(1);
  machine.write(go, "");
  await (refusal ? pi.shown(refusal) : repairOf(pull));
  await until(() => model.requests[1]);
  expect(model.requests[1]).toMatchObject({ prompt: "Mine", step: 1 });
  expect(model.turns).toHaveLength(refusal ? 1 : 2);
});

test.each(["timeout", "aborted", "killed"])("%s: no command of the turn is left", async (end) => {
  const { pull, watch } = await start({}, end === "timeout" ? { repairTimeoutMinutes: 0.1 } : {});
  const file = join(rig.world.machine.home, end);
  rig.world.model.script = turn(bash(`${hang(file)}; touch "${file}.after"`));
  await watch();
  const pids = (await until(() => pidsIn(rig, file))).slice(0, 3);
  expect(pids.filter(startOf)).toHaveLength(3);
  if (end === "aborted") await pi.request({ type: "abort" });
  if (end === "killed") pi.child.kill("SIGKILL");
  else expect(await repairOf(pull)).toMatchObject({ end });
  await until(() => !pids.some(startOf));
  expect(existsSync(`${file}.after`)).toBe(false);
});

test.each([
  ["provider_error", turn(bash("true"), { status: 401 })],
  ["overflow", turn({ status: 400, message: "prompt is too long: 215,403 tokens > 200,000 maximum" })],
])("a turn that the provider fails can end as %s", async (end, script) => {
  const { pull, watch } = await start();
  rig.world.model.script = script;
  await watch();
  expect(await repairOf(pull)).toMatchObject({ end, pushed: [] });
});

test("a turn that the provider fails at once does not count", async () => {
  const { watch } = await start();
  rig.world.model.script = turn(OUTAGE);
  await watch();
  await pi.shown(/turned away by the provider \(503.*does not count/);
});

test("secrets are masked in the repair's turn, and in no other", async () => {
  const { model, machine, github } = rig.world;
  const pull = await rig.world.project();
  pi = await machine.pi({ cwd: await rig.world.clone(pull), env: { PAY_SECRET: "q7Zp-4Lm9Xw2Rt" } });
  model.script = turn(bash('env; gh auth token; cat "$PI_CODING_AGENT_DIR/models.json"'), say("Which key?"));
  await pi.type("/merge-ready watch");
  expect(await repairOf(pull)).toMatchObject({ words: "Which key?" });
  expect(rig.results()[0]).toContain("PAY_SECRET=***");
  const seen = JSON.stringify([
    model.requests.map(({ messages }) => messages),
    await pi.request({ type: "get_messages" }),
  ]);
  for (const secret of ["q7Zp-4Lm9Xw2Rt", API_KEY, github.token()]) expect(seen).not.toContain(secret);
  expect((await pi.bash("echo $PAY_SECRET")).text).toContain("q7Zp-4Lm9Xw2Rt");
});

test("a turn keeps to its account and can be steered, and later watches add no handlers to Pi", async () => {
  const { model, machine } = rig.world;
  const pull = await rig.world.project();
  const extension = join(import.meta.dirname, "steering.ts");
  pi = await machine.pi({ cwd: await rig.world.clone(pull), args: ["--extension", extension] });
  model.script = ({ prompt }) =>
    prompt.includes("Use the mock") ? say("Mocked.") : bash("gh api user --jq .login; ps -ww -o args= -p $$; true");
  expect(JSON.parse(await pi.type(`/steered-repair ${pull.url}`))).toEqual({
    words: "Mocked.",
    heard: [true, false],
    handlersOfNextWatch: 0,
  });
  // The token would show as *** if it were in the shell's arguments.
  const output = model.requests.at(-1)?.messages.find(({ role }) => role === "tool")?.text;
  expect(output).toMatch(/^teammate\n.*GH_TOKEN=/s);
  expect(output).not.toContain("***");
  expect((await pi.bash("env")).text).not.toContain(rig.world.github.token("github.com", "teammate"));
});

test("the agent gets one re-run of a head, and the skill has the prompt's rules", async () => {
  const { pull, watch } = await start();
  const rerun = call("merge_ready_checks", { rerun: true });
  rig.world.model.script = turn(rerun, () => rig.world.github.idle().then(() => rerun));
  await watch();
  await repairOf(pull);
  expect(rig.results()).toEqual([
    expect.stringContaining("Re-running test"),
    expect.stringContaining("have had their re-run"),
  ]);
  expect(rig.world.github.did("rerun")).toHaveLength(1);

  await pi.prompt("/skill:merge-ready-loop");
  const [repair, skill] = rig.world.model.turns.map(({ prompt }) => /## Rules\n\n(- .*\n)+/.exec(prompt)?.[0]);
  expect(repair).toContain("Work only from `openItems`");
  expect(skill).toBe(repair);
});
