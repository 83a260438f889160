import { expect, idOf, test } from "./fixtures.ts";

test("the details have their own address, and show items, checks, threads and the session", async ({ ui, page }) => {
  const pull = ui.pull("Tune the cache", { state: "IN_PROGRESS" });
  pull.check("size", "FAILURE");
  const nit = pull.thread("nit: a shorter name", { path: "a.ts" });
  pull.thread("**Critical:** this drops writes", { path: "b.ts", line: 7 });
  pull.thread("Settled long ago", { resolved: true });
  await ui.show(pull);
  await ui.open(pull);
  await page.reload();

  await expect(ui.group("Open items").getByRole("link", { name: "test" })).toHaveAttribute(
    "href",
    /actions\/runs\/\d+/,
  );
  await expect(ui.group("Checks")).toContainText(/sizeFailureOptional.*testIn progressRequired/);
  await expect(ui.details.getByRole("article")).toHaveText([/^Criticalb\.ts:7.*drops writes/, /^Nitpicka\.ts/]);
  nit.resolved = true;
  pull.thread("**Major:** this leaks", { path: "c.ts" });
  await ui.reread(pull);
  await expect(ui.details.getByRole("article")).toHaveText([/^Criticalb\.ts/, /^Majorc\.ts/]);
  await ui.button("Resolved threads").click();
  await expect(ui.group("Review threads")).toContainText("Settled long ago");
  await ui.expectAccessible();

  const { session } = await ui.running.api.watch.detail.query({ id: idOf(pull) });
  for (const part of ["id", "path"] as const) {
    await ui.button(`Copy the session ${part}`).click();
    await expect.poll(() => ui.clipboard()).toBe(session?.[part]);
  }
  await page.getByRole("switch", { name: "Merge when ready" }).click();
  await expect(page.getByRole("switch", { name: "Merge when ready" })).toBeChecked();
  expect((await ui.running.api.watches.list.query()).rows[0]?.options).toEqual({ reviews: false, merge: true });

  await ui.button("Stop").click();
  await expect(ui.row(pull, "Stopped")).toContainText("Stopped · Checks are still running");
  pull.check("test");
  await ui.button("Refresh now").click();
  await expect(ui.group("Checks")).toContainText("testSuccessRequired");

  const address = page.url();
  await ui.confirm("Remove");
  await expect(ui.details).toBeHidden();
  await page.goto(address);
  await expect(ui.details).toContainText("This PR is not being watched");
});

test("Merge goes through the deliberate gate, pinned to the head that was shown", async ({ ui }) => {
  const { github } = ui.world;
  const pull = ui.pull("Ship it");
  const thread = pull.thread("nit: a typo", { path: "readme.md" });
  await ui.show(pull);
  await ui.open(pull);
  const colorOf = (name: string) => ui.button(name, ui.details).evaluate((it) => getComputedStyle(it).color);
  expect(await colorOf("Merge")).toBe(await colorOf("Stop"));
  await ui.confirm("Merge");
  await expect(ui.dialog.getByRole("alert")).toContainText("readme.md");
  await expect(ui.dialog.getByRole("alert")).not.toContainText(/PRRT_|merge_ready_threads/);
  await ui.expectAccessible();

  thread.resolved = true;
  pull.push().check("test");
  await ui.reread(pull);
  await expect(ui.row(pull).getByLabel("1 open thread")).toBeHidden();
  await ui.button("Merge", ui.dialog).click();
  await expect(ui.dialog.getByRole("alert")).toContainText("got a push");
  expect(github.did("merge")).toEqual([]);

  await ui.button("Cancel").click();
  expect(await colorOf("Merge")).not.toBe(await colorOf("Stop"));
  await ui.confirm("Merge");
  await expect(ui.row(pull, "Done")).toBeVisible();
  expect(github.did("merge")).toMatchObject([{ head: pull.headOid, bypassed: false }]);
  await ui.tab("Timeline");
  await expect(ui.details).toContainText(/gate allowed a merge.*gate refused a merge/s);
});
