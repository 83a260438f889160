import { expect, test } from "./fixtures.ts";

test("pasted URLs are added, and each bad one gets its own error", async ({ ui, page }) => {
  const [first, second] = [ui.pull("First"), ui.pull("Second")];
  await ui.show();
  await expect(page.getByText("Nothing is being watched")).toBeVisible();
  await ui.expectAccessible();
  await ui.button("Add PRs").click();
  const field = page.getByLabel("Pull request URLs");
  const bad = ["acme/app#3", "https://github.com/acme/app/issues/4", "https://github.com/acme/app/pull/404"];
  await field.fill([`**${first.url}**: cache fix, and “${second.url.slice(8)}”!`, ...bad, "Thanks,"].join("\n"));
  await page.mouse.click(5, 5);
  await page.getByRole("switch", { name: "Work review threads" }).click();
  const sent = ui.sent("watches.add");
  await ui.button("Watch 5 PRs").dblclick();

  await expect(ui.dialog.getByRole("alert")).toContainText([bad[0], bad[1], "404"]);
  expect(sent).toHaveLength(1);
  await expect(field).toHaveValue(bad.join("\n"));
  await ui.expectAccessible();
  await ui.tab("My open PRs");
  await expect(ui.dialog.getByRole("alert")).toHaveCount(0);
  await ui.tab("Paste URLs");
  await field.fill(first.url.toUpperCase());
  await ui.button("Watch 1 PR").click();
  await expect(page.getByRole("status")).toContainText("Already watching 1 PR.");
  await expect(ui.rows).toHaveText([/Secondreviews/, /Firstreviews/]);
});

test("adding my PRs once leaves the options of those that are watched", async ({ ui, page }) => {
  const watched = ui.pull("Watched");
  ui.pull("New");
  await ui.show(watched);
  await ui.button("Add PRs").click();
  await ui.tab("My open PRs");
  await ui.button("Follow my PRs…").click();
  await page.getByRole("switch", { name: "Merge when ready" }).click();
  await ui.button("Add them only once").click();
  await expect(ui.dialog).toBeHidden();
  const { header, rows } = await ui.list();
  expect([header.following, ...rows.map(({ options }) => options.merge)]).toEqual([undefined, false, true]);
});

test("my open PRs can be picked, or followed with a scope and options of their own", async ({ ui, page }) => {
  const [picked, other] = [ui.pull("Picked"), ui.pull("Other")];
  ui.pull("Left out", { repo: "acme/legacy" });
  other.repo.open({ title: "Not mine", author: "teammate" });
  await ui.show();
  await ui.button("Pick from my open PRs").click();
  await expect(ui.dialog.getByRole("listitem")).toHaveCount(3);
  await ui.dialog.getByLabel("Picked").check();
  await ui.expectAccessible();
  await ui.button("Watch 1 PR").click();
  await expect(ui.rows).toHaveText([/Picked/]);

  await ui.button("Add PRs").click();
  await ui.tab("My open PRs");
  await expect(ui.dialog.getByRole("listitem").filter({ hasText: picked.title })).toContainText("Watched");
  await ui.button("Follow my PRs…").click();
  await page.getByLabel("Only in").fill("acme");
  await page.getByLabel("Except in").fill("acme/legacy");
  await page.getByRole("switch", { name: "Merge when ready" }).click();
  await ui.expectAccessible();
  await ui.button("Follow and merge").click();
  await expect(ui.group("Following")).toContainText("in acme, except in acme/legacymerge");
  const merging = async () => (await ui.list()).rows.map(({ title, options }) => [title, options.merge]);
  await expect.poll(merging).toEqual([
    ["Picked", false],
    ["Other", true],
  ]);

  // Switching it off must not depend on GitHub.
  const mend = ui.world.github.fault(() => ({ status: 502 }));
  await ui.button("Change following").click();
  await page.getByRole("switch", { name: "Merge when ready", checked: true }).click();
  await expect
    .poll(async () => (await ui.list()).header.following)
    .toMatchObject({ merge: false, scope: { include: ["acme"] } });
  mend();
  await ui.button("Switch it off there too").click();
  await expect.poll(merging).toEqual([
    ["Picked", false],
    ["Other", false],
  ]);
  await ui.button("Stop following").click();
  await expect(ui.dialog).toBeHidden();
  await expect(ui.group("Following")).toBeHidden();
});
