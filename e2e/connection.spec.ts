import type { Page } from "@playwright/test";
import { expect, reply, test } from "./fixtures.ts";

test("the token leaves the address, lasts, and is sent only in a header", async ({ ui, page, context }) => {
  const [origin = "", token = ""] = ui.running.url.split("#token=");
  const pull = ui.pull("Private plans");
  const urls: string[] = [];
  context.on("request", (request) => urls.push(request.url()));
  await page.goto(origin);
  await expect(page.getByRole("main")).toContainText(/This page needs its token.*\/merge-ready watch-ui/);
  await ui.expectAccessible();
  await page.goto(`${origin}#token=wrong`);
  await expect(page.getByText("This token is no longer valid")).toBeVisible();

  await ui.show(pull);
  await expect(page).toHaveURL(origin);
  await ui.open(pull);
  await page.goBack();
  await expect(page).toHaveURL(origin);
  await page.reload();
  await expect(ui.row(pull)).toBeVisible();
  const second = await context.newPage();
  await second.goto(origin);
  await expect(ui.row(pull, "Ready", second)).toBeVisible();
  await second.goto(`${origin}#token=mistyped`);
  await expect(second).toHaveURL(origin);
  await ui.button("Add PRs", second).click();
  await page.reload();
  await expect(ui.row(pull)).toBeVisible();
  expect(await context.cookies()).toEqual([]);
  expect(urls.filter((url) => url.includes(token))).toEqual([]);
});

test("ten tabs all stay current, and the one in use can act", async ({ ui, page, context }) => {
  const pull = ui.pull("Everywhere", { state: "IN_PROGRESS" });
  await ui.show(pull);
  await ui.open(pull, "Transcript");
  const tabs: Page[] = [page];
  while (tabs.length < 10) {
    const tab = await context.newPage();
    await tab.goto(page.url());
    await expect(ui.row(pull, "Waiting", tab)).toBeVisible();
    tabs.push(tab);
  }
  pull.check("test");
  await ui.reread(pull);
  ui.write(pull, [reply("Heard by all.")]);
  for (const tab of tabs) {
    await expect(ui.row(pull, "Ready", tab)).toBeVisible();
    await expect(tab.getByRole("log")).toHaveText("Heard by all.");
  }
  await ui.button("Stop").click();
  for (const tab of tabs) await expect(ui.row(pull, "Stopped", tab)).toBeVisible();
});

test("a tab in the background counts in its title, and notifies once when asked to", async ({ ui, page }) => {
  // A headless browser has no desktop.
  await page.addInitScript(() => {
    const shown: string[] = [];
    class Recorded {
      static permission = "granted";
      static requestPermission = async () => "granted";
      constructor(title: string) {
        shown.push(title);
      }
    }
    Object.assign(window, { Notification: Recorded, shown });
    document.hasFocus = () => false;
  });
  const [first, second] = [ui.pull("First"), ui.pull("Second")];
  await ui.show(first, second);
  first.draft = true;
  await ui.reread(first);
  await expect(page).toHaveTitle("(1) Needs you · Merge Ready");

  await ui.button("Desktop notifications").click();
  await expect(ui.button("Desktop notifications")).toHaveAttribute("aria-pressed", "true");
  second.draft = true;
  await ui.reread(first, second);
  await expect(page).toHaveTitle("(2) Needs you · Merge Ready");
  first.draft = false;
  await ui.reread(first, second);
  const told = ["acme/app#2 needs you", "acme/app#1 is ready"];
  await expect.poll(() => page.evaluate("shown")).toEqual(told);

  // A fault moves every row out of its group and back, which is no news of any of them.
  ui.world.github.revoke();
  await ui.reread(first, second);
  await expect(ui.group("Notices")).toContainText("Not signed in");
  ui.world.machine.signIn();
  await ui.reread(first, second);
  await expect(ui.row(first, "Ready")).toBeVisible();
  expect(await page.evaluate("shown")).toEqual([...told, "Not signed in to github.com"]);
});

test("after a restart watches are stale, never ready, until one button resumes them", async ({ ui, page }) => {
  const pulls = [ui.pull("One"), ui.pull("Two")];
  await ui.show(...pulls);
  await ui.quit();
  await expect(ui.group("Notices")).toContainText(/Connection lost.*\/merge-ready watch-ui/);
  await expect(page).toHaveTitle("Disconnected · Merge Ready");
  await expect(page.getByRole("main")).toHaveCSS("filter", "grayscale(1)");
  await ui.expectAccessible();

  const { url } = ui.running;
  await ui.relaunch({ launcher: undefined, model: undefined });
  expect(new URL(ui.running.url).hash).not.toBe(new URL(url).hash);
  for (const pull of pulls) await expect(ui.row(pull, "Stale").getByLabel("Not current. Not read yet")).toBeVisible();
  await expect(ui.group("Notices")).toContainText(/Watching without repairs.*\/login/);
  await ui.expectAccessible();
  await ui.button("Resume all").click();
  for (const pull of pulls) await expect(ui.row(pull, "Ready")).toBeVisible();
});

test("what could not be loaded during a lost connection appears when it is back", async ({ ui, context }) => {
  const pull = ui.pull("In a tunnel");
  await ui.show(pull);
  ui.write(pull, [reply("Still here.")]);
  await context.setOffline(true);
  const failed = ui.page.waitForEvent("requestfailed", (request) => request.url().includes("watch.transcript"));
  await ui.open(pull, "Transcript");
  await failed;
  await context.setOffline(false);
  await expect(ui.log).toHaveText("Still here.");
  await ui.tab("Overview");
  await expect(ui.group("Checks")).toBeVisible();
  await expect(ui.details.getByRole("alert")).toHaveCount(0);
});

test("a hanging GitHub and a failing notifyCommand each have a banner for as long as they last", async ({ ui }) => {
  const { github, machine } = ui.world;
  const pull = ui.pull("Was fine");
  await ui.show(pull);
  machine.configure({ notifyCommand: "exit 1" });
  const draft = ui.pull("Draft", { draft: true });
  await ui.show(draft);
  await expect(ui.group("Notices")).toContainText(/Problem.*notifyCommand failed/);
  const mend = github.fault(() => "hang");
  await ui.reread(pull);
  machine.configure({});
  await expect(ui.group("Notices")).toContainText("github.com is not answering", { timeout: 25_000 });
  await expect(ui.row(pull).getByLabel(/^Not current/)).toBeVisible();
  mend();
  await expect(ui.group("Notices")).toBeEmpty();
  await expect(ui.row(pull, "Ready").getByLabel(/^Read /)).toBeVisible();
});

test("a lost login and a rate limit say what to do, and an old reading looks old", async ({ ui, page }) => {
  const { github, machine } = ui.world;
  const pull = ui.pull("Was fine");
  const old = ui.row(pull).getByLabel(/^Not current/);
  await ui.show(pull);
  await expect(old).toBeHidden();
  github.revoke();
  await ui.reread(pull);
  await expect(ui.group("Notices")).toContainText(/Not signed in.*gh auth login/);
  await expect(old).toBeVisible();
  await expect(ui.group("Ready")).toBeHidden();

  machine.signIn();
  await ui.reread(pull);
  await expect(ui.row(pull, "Ready")).toBeVisible();
  await page.clock.setFixedTime(Date.now() + 600_000);
  await expect(old).toHaveText(/^(9|10)m$/);

  github.exhaust(3_000_000);
  await ui.reread(pull);
  await expect(ui.group("Notices")).toContainText(/Rate limited until \d+:\d\d.*\((39|40)m\).*goes on by itself/);
});
