import { bash, FIX, say, turn } from "../test/support/index.ts";
import { expect, test } from "./fixtures.ts";

test.use({ viewport: { width: 390, height: 844 }, hasTouch: true, isMobile: true });

test("by touch at 390 px, a user allows, answers, sees the diff, merges and reads the report", async ({ ui, page }) => {
  const { github, model } = ui.world;
  const pull = await ui.world.project({ author: "outsider", fork: true, title: "Add the feature" });
  const question = "Should the value be **ok** or fine?";
  model.script = turn(say(question));
  await ui.show(pull);
  await page.getByLabel(/^Select acme/).tap();
  for (const button of await page.getByRole("toolbar").getByRole("button").all()) {
    await expect(button).toBeInViewport({ ratio: 1 });
  }
  await ui.expectAccessible();
  await ui.row(pull, "Needs you").tap();
  await ui.button("Allow").tap();
  await ui.button("Allow", ui.dialog).tap();

  await expect(ui.group("Status")).toContainText("Should the value be ok or fine?");
  const answer = page.getByLabel("Answer the agent");
  await answer.fill("It should be ok.");
  await page.reload();
  await page.route("**/watches.ask*", (route) => route.abort(), { times: 1 });
  await ui.button("Send").tap();
  await expect(ui.group("Status").getByRole("alert")).toContainText("does not answer");
  await expect(answer).toHaveValue("It should be ok.");
  await ui.expectAccessible();
  const more =
    "seq 50000 > package-lock.json; mkdir 'a b'; echo x > 'a b/c.txt'; echo y > 'données 日本.txt'; git add -A";
  model.script = turn(bash(`${more}; ${FIX}`), say("I set it to ok."));
  await ui.button("Send").tap();
  await expect(ui.group("Latest repair")).toContainText(/Confirmed by GitHub.*I set it to ok\./);
  expect(model.turns.map(({ prompt }) => prompt.includes("It should be ok."))).toEqual([false, true]);
  await expect(page.getByLabel("Ask the agent")).toHaveValue("");

  await ui.button("Diff of 4 files").tap();
  const files = ui.group("Latest repair").getByRole("button");
  await expect(files).toContainText(["a b/c.txt", "données 日本.txt", "package-lock.jsongenerated", "value.txt"]);
  await expect(ui.button(/^package-lock/)).toHaveAttribute("aria-expanded", "false");
  await expect(ui.group("Latest repair")).toContainText(/-broken\s*\+ok/);
  await ui.expectAccessible();
  await ui.button("Merge").tap();
  await ui.button("Merge", ui.dialog).tap();
  await expect(ui.group("Status")).toContainText("Done");
  expect(github.did("merge")).toHaveLength(1);

  await page.goto(new URL("/", page.url()).href);
  await expect(ui.group("Since you last looked")).toContainText("1 merged, 2 repairs for $0.0");
  await ui.button("Read").tap();
  await expect(ui.group("Merged").getByRole("link", { name: /#/ })).toHaveAttribute("href", pull.url);
  await expect(ui.group("Repairs")).toContainText(/ok or fine.*Confirmed by GitHub.*I set it to ok/s);
  await ui.expectAccessible();
  await ui.button("Mark as read").tap();
  await expect(ui.group("Since you last looked")).toBeHidden();
});
