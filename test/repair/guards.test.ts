import { mkdirSync, readdirSync, readFileSync, rmdirSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, test, vi } from "vitest";
import { startOf } from "../../core/lock.ts";
import { API_KEY, bash, call, FIX, PI_LINE, PROVIDER, say, turn, until } from "../support/index.ts";
import { hang, pidsIn, useRig } from "./rig.ts";

// In this file no process inherits the repair's variable, so the reaper's search of environments finds nothing.
vi.mock("../../core/repair/reaper.ts", async (original) => {
  const { startReaper } = await original<typeof import("../../core/repair/reaper.ts")>();
  return { startReaper: () => ({ ...startReaper(), env: {} }) };
});

const rig = useRig({ otherLogins: ["teammate"], piSettings: { retry: { enabled: false } } });
const SECRET = "q7Zp-4Lm9Xw2Rt";

let restore: (() => void)[] = [];
/** Replaces a file in Pi's agent folder for one test. */
function override(name: string, content: string | object, after?: string): void {
  const { machine } = rig.world;
  const path = `.pi/agent/${name}`;
  const before = after ?? machine.read(path);
  restore.push(() => machine.write(path, before));
  machine.write(path, content);
}
afterEach(() => {
  for (const undo of restore) undo();
  restore = [];
});

/** The scripted provider with an OAuth login, whose refresh fails, in place of its key. */
function useOAuth(expires: number): void {
  const { apiKey: _, ...provider } = rig.world.model.provider;
  const models = provider.models.map((model) => ({ ...model, name: model.id, input: ["text"] }));
  const oauth = `{ name: "Scripted", login() {}, getApiKey: (it) => it.access,
    async refreshToken() { throw new Error("invalid_grant"); } }`;
  const config = `{ ...${JSON.stringify({ ...provider, models })}, oauth: ${oauth} }`;
  const idle = "export default () => {}";
  override("extensions/oauth.ts", `export default (pi) => pi.registerProvider("${PROVIDER}", ${config});`, idle);
  override("models.json", { providers: {} });
  override(
    "auth.json",
    { [PROVIDER]: { type: "oauth", access: "access-1234", refresh: "refresh-1234", expires } },
    "{}",
  );
}

test("secrets reach neither the provider, the transcript nor the record, and the repository's own text does", async () => {
  const { model, machine, github } = rig.world;
  const pull = await rig.world.project({
    baseFiles: { "compose.yml": "key: dev-only-1234\n", ".gitignore": ".env\n" },
  });
  override("auth.json", { other: { type: "api_key", key: "stored-key-1234" } }, "{}");
  const env = { PAY_SECRET: SECRET, DEV_KEY: "dev-only-1234", DB_PASSWORD: "postgres" };
  model.script = turn(
    bash('env; gh auth token; cat .env .env.local compose.yml "$GH_CONFIG_DIR/hosts.yml"; exit 1'),
    call("read", { path: join(machine.agentDir, "models.json") }),
    bash('cat "$PI_CODING_AGENT_DIR/auth.json"; seq 3000; echo "$PAY_SECRET"'),
  );
  machine.write("shared.env", "SMS_TOKEN=linked-1234\n");
  const setupCommand = "echo MAIL_TOKEN=copied-$((1200 + 34)) > .env; ln -sf ~/shared.env .env.local";
  await rig.repair(pull, { env, settings: { setupCommand } });
  const seen = JSON.stringify(model.requests.map(({ messages }) => messages)) + machine.read(rig.paths(pull).session);
  for (const secret of [
    SECRET,
    API_KEY,
    github.token(),
    github.token("github.com", "teammate"),
    "stored-key-1234",
    "copied-1234",
    "linked-1234",
  ]) {
    expect(seen).not.toContain(secret);
  }
  for (const line of [
    "PAY_SECRET=***",
    "MAIL_TOKEN=***",
    "SMS_TOKEN=***",
    "DB_PASSWORD=postgres",
    "key: dev-only-1234",
  ]) {
    expect(rig.results()[0]).toContain(line);
  }

  model.script = turn(say(`Is ${SECRET} the sandbox's key?`));
  expect(await rig.repair(pull, { env })).toMatchObject({ words: "Is *** the sandbox's key?" });
  const failing = { env, settings: { setupCommand: 'echo "got $PAY_SECRET"; false' } };
  expect((await rig.refusal(pull, failing))?.refused).toContain("got ***");
});

test("a password in a remote's URL is masked", async () => {
  const pull = await rig.world.project();
  rig.world.model.script = turn(bash("git remote -v"));
  await rig.repair(pull, { settings: { setupCommand: `git remote add mirror https://me:${SECRET}@localhost/a.git` } });
  expect(rig.results()[0]).toContain("https://me:***@localhost");
});

test("a push that the agent left running cannot land after the turn's record is made", async () => {
  const pull = await rig.world.project();
  const hook = `printf '#!/bin/sh\\necho $$ > .git/pid; exec sleep 600' > .git/hooks/pre-push; chmod +x .git/hooks/pre-push`;
  const wait = "until test -s .git/pid; do sleep 0.05; done";
  // The first push makes the session worth compacting, and the child lives on while that runs.
  rig.world.model.script = turn(
    bash(FIX),
    bash(`${hook}; git commit -q --allow-empty -m Late; git push >/dev/null 2>&1 & ${wait}`),
  );
  let wasRunning: boolean | undefined;
  const progress = (text: string) => {
    const pid = () => Number(readFileSync(join(rig.paths(pull).worktree, ".git/pid"), "utf8"));
    if (text.startsWith("Compacting")) wasRunning = startOf(pid()) !== undefined;
  };
  const outcome = await rig.repair(pull, { progress, settings: { autoCompactRepair: true } });
  expect([outcome.end, outcome.pushed.length, outcome.unpushed, wasRunning]).toEqual(["finished", 1, 1, false]);
});

test("a push that adds the model's key is refused", async () => {
  const pull = await rig.world.project();
  rig.world.model.script = turn(bash(`cp "$PI_CODING_AGENT_DIR/models.json" . && git add . && ${FIX}`));
  expect(await rig.repair(pull)).toMatchObject({ pushed: [], unpushed: 1 });
  expect(rig.results()[0]).toContain("secret");
});

test("the child's gh and git act as the watch's account, though another is active", async () => {
  const { model, github } = rig.world;
  const pull = await rig.world.project({ private: true, author: "teammate" });
  model.script = turn(bash("gh api user --jq .login"), bash(FIX));
  const before = github.requests.length;
  expect(await rig.repair(pull, { account: "teammate" })).toMatchObject({ pushed: [{ subject: "Fix the value" }] });
  expect(rig.results()[0]?.trim()).toBe("teammate");
  const tokens = github.requests.slice(before).flatMap(({ kind, token }) => (kind === "git" && token) || []);
  expect(new Set(tokens)).toEqual(new Set([github.token("github.com", "teammate")]));
});

test("no prompt is sent to a Pi that could not parse its settings, and so lacks the guards", async () => {
  const pull = await rig.world.project();
  const installed = { launcher: { extension: undefined } };
  expect(await rig.refusal(pull, installed)).toBeUndefined();
  override("settings.json", rig.world.machine.read(".pi/agent/settings.json").replace(/}\s*$/, ",}"));
  expect(await rig.refusal(pull, installed)).toEqual({
    refused: expect.stringMatching(/without pi-merge-ready's guards.*settings\.json is valid JSON/),
    isTemporary: true,
  });
  expect(rig.world.model.requests).toEqual([]);
});

test("the child and its commands are ended by their ids", async () => {
  const file = join(rig.world.machine.home, "pids");
  rig.world.model.script = turn(bash(hang(file)));
  const outcome = rig.repair(await rig.world.project());
  const [detached, ...pids] = (await until(() => pidsIn(rig, file))) as [number, ...number[]];
  // Only its environment could tell that a process which has left both its group and its parent is the repair's.
  process.kill(detached);
  expect(pids.filter(startOf)).toHaveLength(3);
  process.kill(pids[2] as number, "SIGKILL");
  expect(await outcome).toMatchObject({ end: "crashed" });
  expect(pids.filter(startOf)).toEqual([]);
});

describe("a login that is away for a while", () => {
  test("a failed OAuth refresh is the provider's failure", async () => {
    useOAuth(0);
    expect(await rig.repair(await rig.world.project())).toMatchObject({ end: "provider_limit", tokens: 0 });
    expect(rig.world.model.requests).toEqual([]);
  });

  test("a child that starts while another Pi holds the lock on auth.json still repairs", async () => {
    useOAuth(Date.now() + 3_600_000);
    const { machine, model } = rig.world;
    const lock = join(machine.agentDir, "auth.json.lock");
    // Old Pi has given up on the lock by the time that it loads extensions. New Pi waits for it.
    const started = join(machine.home, "started");
    const note = `import { mkdirSync } from "node:fs"; export default () => { mkdirSync(${JSON.stringify(`${started}/`)} + process.pid) }`;
    mkdirSync(started);
    override("extensions/note.ts", note, "export default () => {}");
    model.script = turn(bash(FIX));
    const pull = await rig.world.project();
    mkdirSync(lock);
    const outcome = rig.repair(pull);
    if (PI_LINE === "old") await until(() => readdirSync(started).length);
    else await until(() => machine.read(rig.paths(pull).session));
    rmdirSync(lock);
    expect(await outcome).toMatchObject({ end: "finished", pushed: [{ subject: "Fix the value" }] });
    expect(model.turns[0]?.apiKey).toBe("access-1234");
  });
});
