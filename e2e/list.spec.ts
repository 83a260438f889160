import { GHES } from "../test/support/index.ts";
import { expect, test, type Ui } from "./fixtures.ts";

function fourKinds(ui: Ui) {
  return {
    draft: ui.pull("Draft the guide", { draft: true }),
    running: ui.pull("Speed up the search", { state: "IN_PROGRESS" }),
    ready: ui.pull("Rename the button", { repo: "acme/web" }),
    closed: ui.pull("Try another parser", { repo: "acme/web" }),
  };
}

test("rows are grouped by whose turn it is, and can be filtered", async ({ ui, page }) => {
  const { draft, running, ready, closed } = fourKinds(ui);
  closed.end();
  ready.thread("nit: a typo");
  const more = Array.from({ length: 12 }, (_, index) => ui.pull(`Chore ${index}`));
  await ui.show(closed, ready, running, draft, ...more);

  await expect(page.getByRole("heading", { level: 2 })).toHaveText(["Needs you 1", "Waiting 1", "Ready 13", "Done 1"]);
  await expect(ui.row(draft, "Needs you")).toContainText(/acme\/app#1Draft the guide.*draft/);
  await expect(ui.row(running, "Waiting").getByLabel("Checks: 0 passing, 0 failing, 1 running")).toBeVisible();
  await expect(ui.row(ready, "Ready").getByLabel("1 open thread")).toBeVisible();
  await expect(ui.row(ready).getByLabel(/^Read /)).toBeVisible();
  await expect(ui.rows.nth(14)).toBeInViewport({ ratio: 1 });
  await expect(page.getByRole("banner")).toContainText(/0 repairs today · \$0\.00.*4,9\d\d left/);
  await expect(page).toHaveTitle("(1) Needs you · Merge Ready");
  await ui.expectAccessible();

  await page.getByLabel("Filter").fill("SEARCH speed");
  await expect(ui.rows).toHaveText([/Speed up the search/]);
  await page.getByLabel("Repository").selectOption("acme/web");
  await expect(page.getByText("No pull request matches")).toBeVisible();
  await page.getByLabel("Filter").clear();
  await expect(ui.rows).toHaveText([/Rename the button/, /Try another parser/]);
  await ui.button("Done 1").click();
  await expect(ui.rows).toHaveCount(1);
});

test("several watches are stopped, restarted and removed at once, and no hidden one is", async ({ ui, page }) => {
  const { draft, running, ready } = fourKinds(ui);
  await ui.show(draft, running, ready);
  const bar = page.getByRole("toolbar");
  await page.getByLabel("Select acme/app#1").check();
  await page.getByLabel("Select acme/web#1").click({ modifiers: ["Shift"] });
  await expect(bar).toContainText("3 selected");
  await ui.expectAccessible();
  await page.getByLabel("Repository").selectOption("acme/app");
  await ui.button("Stop", bar).click();
  await expect(page.getByRole("status")).toContainText("Stopped 2 PRs.");
  await page.getByLabel("Repository").selectOption("");
  await expect(ui.row(ready, "Ready")).toBeVisible();
  await expect(ui.row(draft, "Stopped")).toBeVisible();

  await ui.button("Restart", bar).click();
  const sent = ui.sent("watches.restart");
  await ui.button("Restart", ui.dialog).dblclick();
  await expect(ui.row(running, "Waiting")).toBeVisible();
  expect(sent).toHaveLength(1);

  await ui.button("Remove", bar).click();
  await ui.button("Cancel").click();
  await expect(ui.rows).toHaveCount(3);
  await ui.button("Remove", bar).click();
  await ui.button("Remove", ui.dialog).click();
  await expect(page.getByText("Nothing is being watched")).toBeVisible();
  expect((await ui.running.api.watches.list.query()).rows).toEqual([]);
});

test("the keyboard alone does it all", async ({ ui, page }) => {
  const { draft, running, ready } = fourKinds(ui);
  await ui.show(draft, running, ready);
  const press = async (...keys: string[]) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await press("?");
  await expect(ui.dialog).toContainText("Take over");
  await ui.expectAccessible();
  await press("Escape");
  await expect(ui.dialog).toBeHidden();

  await press("j", "ArrowDown");
  await expect(ui.row(running)).toBeFocused();
  await press("Enter");
  await expect(ui.details.getByRole("heading", { name: running.title })).toBeVisible();
  await press("3", "k");
  await expect(ui.details.getByRole("heading", { name: draft.title })).toBeVisible();
  await expect(ui.details).toContainText("No repair yet");
  await press("Escape");
  await expect(ui.details).toBeHidden();
  await expect(ui.row(draft)).toBeFocused();

  await press("/");
  await page.keyboard.type("Rename the");
  await expect(ui.dialog).toBeHidden();
  await press("Enter", "Shift+S");
  await expect(ui.row(ready, "Stopped")).toBeVisible();
  await press("r");
  await expect(ui.dialog.getByRole("textbox")).toBeFocused();
  await press("Control+Enter");
  await expect(ui.row(ready, "Ready")).toBeVisible();
  await press("m");
  await expect(ui.button("Cancel")).toBeFocused();
  await press("Enter");
  await expect(ui.dialog).toBeHidden();
  expect(ready.state).toBe("OPEN");
  await press("Escape", "x", "Backspace");
  await expect(ui.button("Remove", ui.dialog)).toBeFocused();
  await press("Enter");
  await expect(ui.rows).toHaveText([/Draft the guide/, /Speed up the search/]);
  await press("a");
  await expect(page.getByLabel("Pull request URLs")).toBeFocused();
  await expect(page.getByLabel("Pull request URLs")).toBeEmpty();
});

test("the cursor goes on from where it stood when its row leaves the group", async ({ ui, page }) => {
  const [fourth, third, second, first] = ["Fourth", "Third", "Second", "First"].map((title) => ui.pull(title));
  await ui.show(first, second, third, fourth);
  for (const key of ["j", "j", "Shift+S"]) await page.keyboard.press(key);
  await expect(ui.row(second, "Stopped")).toBeVisible();
  await page.keyboard.press("j");
  await expect(ui.row(third)).toBeFocused();
  await page.keyboard.press("Shift+S");
  await expect(ui.row(third, "Stopped")).toBeVisible();
  await page.keyboard.press("k");
  await expect(ui.row(first)).toBeFocused();
});

test("half a screen shows the list or the details, in the chosen theme", async ({ ui, page }) => {
  await page.setViewportSize({ width: 720, height: 900 });
  const long = ui.pull("A title that goes on and on ".repeat(8), {
    repo: "an-organisation-with-a-very-long-name/repository",
  });
  const twin = ui.world.github.repo("acme/app", { host: GHES }).open();
  const gated = ui.pull("Gated");
  gated.check("1. Build", "ACTION_REQUIRED");
  gated.repo.rules = [{ checks: ["1. Build"] }];
  ui.world.machine.signIn(["github.com", GHES]);
  await ui.show(long, twin, gated);
  await expect(ui.row(twin)).toContainText(`${GHES}/acme/app#1`);
  await expect(ui.row(gated, "Needs you")).toContainText("1. Build");
  const isCut = (name: HTMLElement) => {
    const text = document.createRange();
    text.selectNodeContents(name);
    return text.getBoundingClientRect().width > name.getBoundingClientRect().width;
  };
  expect(await ui.row(long).getByText("/repository").evaluate(isCut)).toBe(false);
  expect(await ui.row(gated).getByText("acme", { exact: true }).evaluate(isCut)).toBe(false);
  await expect(ui.row(long).getByText("#1", { exact: true })).toBeInViewport({ ratio: 1 });
  await expect(ui.row(long).getByLabel(/^Read /)).toBeInViewport({ ratio: 1 });
  await ui.expectAccessible();
  await ui.open(long);
  await expect(ui.row(long)).toBeHidden();
  await expect(ui.button("Merge")).toBeInViewport({ ratio: 1 });
  await ui.expectAccessible();
  await page.goBack();
  await expect(ui.row(long)).toBeVisible();

  await ui.button("Theme: system").click();
  await ui.button("Theme: light").click();
  await page.reload();
  await expect(page.locator("body")).toHaveCSS("background-color", "rgb(17, 18, 21)");
});
