import { existsSync } from "node:fs";
import { bash, call, FIX, say, turn } from "../test/support/index.ts";
import { expect, test } from "./fixtures.ts";

test("a failing PR that is added on the page is repaired in plain sight", async ({ ui, page }) => {
  const { github, model } = ui.world;
  const pull = await ui.world.project({ title: "Add the feature" });
  const broken = pull.headOid;
  let proceed = () => {};
  const seen = new Promise<void>((resolve) => {
    proceed = resolve;
  });
  const edit = call("edit", { path: "value.txt", edits: [{ oldText: "broken", newText: "ok" }] });
  model.script = turn(
    bash("sh check.sh", "First I **reproduce** it."),
    () => seen.then(() => edit),
    bash(FIX),
    say("The value was wrong."),
  );

  await ui.show();
  await ui.button("Paste URLs").click();
  await page.getByLabel("Pull request URLs").fill(pull.url);
  await ui.button("Watch 1 PR").click();
  await expect(ui.row(pull, "Agent working")).toBeVisible();
  await ui.open(pull, "Transcript");

  await expect(ui.log.locator("strong")).toHaveText("reproduce");
  await ui.button(/bash sh check.sh/).click();
  await expect(ui.log).toContainText("expected ok, got broken");
  expect(pull.headOid).toBe(broken);
  proceed();
  await expect(ui.log).toContainText(/-\s*1 broken\s*\+\s*1 ok/);
  await expect(ui.log).toContainText("The value was wrong.");
  await ui.expectAccessible();

  await expect(ui.row(pull, "Ready").getByLabel("1 of 5 repairs used")).toBeVisible();
  expect(github.did("push", pull)).toHaveLength(1);
  expect(pull.read("value.txt")).toBe("ok\n");
  await expect(page.getByRole("banner")).toContainText(/1 repair today · \$0\.02/);

  await ui.tab("Timeline");
  await expect(ui.details.getByText("Confirmed by GitHub", { exact: true })).toBeVisible();
  const commit = ui.details.getByRole("link", { name: pull.headOid.slice(0, 7) });
  await expect(commit).toHaveAttribute("href", `${pull.url}/commits/${pull.headOid}`);
  await ui.button("Diff of 1 file").click();
  await expect(ui.details).toContainText(/value\.txt.*-broken\s*\+ok/s);
  await ui.expectAccessible();

  await ui.tab("Overview");
  await expect(ui.group("Latest repair")).toContainText("The value was wrong.");
});

test("Stop ends a repair, Restart passes on a note, and Take over hands out the session", async ({ ui }) => {
  const { github, model } = ui.world;
  const pull = await ui.world.project();
  model.script = () => "hang";
  await ui.show(pull);
  await expect.poll(() => model.turns.length).toBe(1);
  await ui.open(pull, "Transcript");
  await expect(ui.details).toContainText(/The agent is starting|Working…/);
  await ui.tab("Overview");
  await ui.button("Stop").click();
  await expect(ui.row(pull, "Stopped")).toBeVisible();

  model.script = turn(bash("echo half done > value.txt"), "hang");
  await ui.button("Restart").click();
  await ui.dialog.getByLabel("Instruction for the agent").fill("Leave check.sh alone.");
  await ui.expectAccessible();
  await ui.button("Restart", ui.dialog).click();
  await expect.poll(() => model.requests.at(-1)?.step).toBe(1);
  expect(model.turns[0]?.prompt).not.toContain("Leave check.sh alone.");
  expect(model.turns[1]?.prompt).toContain("Leave check.sh alone.");

  pull.push({ "other.txt": "from a teammate" });
  await ui.confirm("Take over");
  await expect.poll(() => ui.clipboard()).toMatch(/^pi --session '.*\.jsonl'$/);
  await expect(ui.dialog).toContainText(await ui.clipboard());
  await expect(ui.dialog.getByRole("alert")).toContainText("behind");
  await ui.button("Close", ui.dialog).click();
  const mend = github.fault(() => ({ status: 502 }));
  await ui.confirm("Take over");
  await expect(ui.dialog).toContainText(/pi --session.*cannot be read.*may be behind/s);
  mend();
  await ui.button("Close", ui.dialog).click();
  await expect(ui.row(pull, "Stopped")).toContainText("unpushed");
  await ui.button("Copy the worktree").click();
  await expect.poll(() => ui.clipboard()).not.toContain("--session");
  const worktree = await ui.clipboard();
  expect(ui.world.machine.read(`${worktree}/value.txt`)).toBe("half done\n");

  await ui.confirm("Remove");
  await expect(ui.page.getByRole("status")).toContainText(/^acme\S+ is stopped, but stays listed/);
  const commit = () => ui.world.machine.git(worktree, "commit", "--allow-empty", "-am", "By hand");
  await commit();
  await ui.button("Discard").click();
  await expect(ui.dialog).toContainText("It holds 1 unpushed commit.");
  await commit();
  await ui.button("Discard", ui.dialog).click();
  await expect(ui.dialog.getByRole("alert")).toBeVisible();
  await expect(ui.dialog).toContainText("It holds 2 unpushed commits.");
  expect(existsSync(worktree)).toBe(true);
  await ui.button("Discard", ui.dialog).click();
  await expect(ui.row(pull)).toBeHidden();
  expect(existsSync(worktree)).toBe(false);
  expect(github.did("push")).toEqual([]);
});

test("an outsider's PR waits for Allow, and a provider's refusal pauses repairs", async ({ ui }) => {
  const { model } = ui.world;
  const pull = await ui.world.project({ author: "outsider", fork: true });
  model.script = () => ({ status: 401 });
  await ui.show(pull);
  await ui.row(pull, "Needs you").click();
  await ui.button("Allow").click();
  await expect(ui.dialog).toContainText(pull.headOid.slice(0, 7));
  await expect(ui.dialog).not.toContainText("be merged");
  await ui.button("Cancel").click();
  await ui.page.getByRole("switch", { name: "Merge when ready" }).click();
  await expect(ui.row(pull).getByText("merge", { exact: true })).toBeVisible();
  await ui.button("Allow").click();
  await expect(ui.dialog).toContainText("also lets the commit be merged");
  expect(model.requests).toEqual([]);
  await ui.button("Allow", ui.dialog).click();

  await expect(ui.group("Notices")).toContainText(/Repairs are paused until \d/);
  model.script = turn(bash(FIX));
  await ui.button("Try again now").click();
  await expect.poll(() => pull.read("value.txt")).toBe("ok\n");
  await expect(ui.group("Notices")).toBeEmpty();
});
