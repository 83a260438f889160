import { expect, test } from "./fixtures.ts";

test("pasted URLs are added, and each bad one gets its own error", async ({ ui, page }) => {
  const [first, second] = [ui.pull("First"), ui.pull("Second")];
  await ui.show();
  await expect(page.getByText("Nothing is being watched")).toBeVisible();
  await ui.expectAccessible();
  await ui.button("Add PRs").click();
  const field = page.getByLabel("Pull request URLs");
  const bad = ["acme/app#3", "https://github.com/acme/app/issues/4"];
  await field.fill([`**${first.url}**: cache fix, and “${second.url.slice(8)}”!`, ...bad, "Thanks,"].join("\n"));
  await page.mouse.click(5, 5);
  await page.getByRole("switch", { name: "Work review threads" }).click();
  await ui.button("Watch 4 PRs").dblclick();

  await expect(ui.dialog.getByRole("alert")).toContainText(bad);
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

test("my open PRs can be picked, or all followed", async ({ ui, page }) => {
  const [picked, other] = [ui.pull("Picked"), ui.pull("Other")];
  other.repo.open({ title: "Not mine", author: "teammate" });
  await ui.show();
  await ui.button("Pick from my open PRs").click();
  await expect(ui.dialog.getByRole("listitem")).toHaveCount(2);
  await ui.dialog.getByLabel("Picked").check();
  await ui.expectAccessible();
  await ui.button("Watch 1 PR").click();
  await expect(ui.rows).toHaveText([/Picked/]);

  await ui.button("Add PRs").click();
  await ui.tab("My open PRs");
  await expect(ui.dialog.getByRole("listitem").filter({ hasText: picked.title })).toContainText("Watched");
  await page.getByRole("switch", { name: "Follow all my PRs" }).click();
  await ui.button("Cancel").click();
  await expect(ui.rows).toHaveText([/Other/, /Picked/]);

  await ui.button("Following my PRs").click();
  await page.getByRole("switch", { name: "Follow all my PRs", checked: true }).click();
  await expect.poll(async () => (await ui.running.api.watches.list.query()).header.following).toBeUndefined();
});
