import { expect, reply, test } from "./fixtures.ts";

const replies = (from: number, to: number) =>
  Array.from({ length: to - from + 1 }, (_, at) => reply(`Step ${from + at}.`));

test("it opens at its end, follows until the user scrolls up, and reaches back", async ({ ui, page }) => {
  const pull = ui.pull("Long story");
  const step = (number: number) => ui.log.getByText(`Step ${number}.`);
  await ui.show(pull);
  ui.write(pull, replies(1, 200));
  await ui.open(pull, "Transcript");
  await expect(step(200)).toBeInViewport();
  ui.write(pull, replies(201, 230));
  await expect(step(230)).toBeInViewport();

  await ui.log.hover();
  await page.mouse.wheel(0, -100_000);
  await expect(step(51)).toBeInViewport();
  const height = () => ui.log.evaluate((log) => log.scrollHeight);
  const before = await height();
  ui.write(pull, replies(231, 300));
  await expect.poll(height).toBeGreaterThan(before + 1500);
  await expect(step(51)).toBeInViewport();

  await ui.button("Show earlier").click();
  await expect(ui.button("Show earlier")).toBeHidden();
  await expect(step(51)).toBeInViewport();
  await page.mouse.wheel(0, -100_000);
  await expect(step(1)).toBeInViewport();
  await ui.button("Jump to latest").click();
  await expect(step(300)).toBeInViewport();
  ui.write(pull, replies(301, 301));
  await expect(step(301)).toBeInViewport();

  ui.write(pull, [{ role: "toolResult", toolName: "bash", content: "output\n".repeat(200) }]);
  await ui.button(/^bash/).click();
  await expect(ui.button("Jump to latest")).toBeVisible();
  await expect(ui.button(/^bash/)).toBeInViewport();
  await page.keyboard.press("3");
  await expect(ui.log).toBeFocused();
});

test("it resumes after a reconnect with no gap and no repeat", async ({ ui }) => {
  const pull = ui.pull("Interrupted");
  await ui.show(pull);
  ui.write(pull, replies(1, 2));
  await ui.open(pull, "Transcript");
  ui.write(pull, replies(3, 3));
  await expect(ui.log).toContainText("Step 3.");
  await ui.quit();
  await expect(ui.group("Notices")).toContainText("Connection lost");
  ui.write(pull, replies(4, 5));
  await ui.launch();
  ui.write(pull, replies(6, 6));
  await expect(ui.log).toHaveText("Step 1.Step 2.Step 3.Step 4.Step 5.Step 6.");
});

test("hostile titles, comments, replies and output stay text", async ({ ui, page }) => {
  const html = "<img src=x onerror=alert(1)><script>alert(2)</script>";
  const markdown = `Look: ${html} [click](javascript:alert(3)) ![pixel](https://tracker.example/p.png)`;
  const pull = ui.pull(html);
  pull.check(html, "FAILURE", { url: "javascript:alert(4)" });
  pull.thread(markdown);
  await ui.show(pull);
  ui.write(pull, [
    reply(`${">".repeat(7000)} deep`),
    reply(markdown),
    { role: "toolResult", toolName: "bash", content: `output ${html}` },
  ]);
  const expectInert = async () => {
    await expect(
      page.locator("main :is(img, script, iframe), main a:not([href^='https://'], [href^='/'])"),
    ).toHaveCount(0);
  };
  await expect(ui.row(pull)).toContainText(html);
  await ui.open(pull);
  await expect(ui.details.getByRole("article")).toContainText(`${html} click [image: pixel]`);
  await expect(ui.group("Checks")).toContainText(html);
  await expectInert();
  await ui.tab("Transcript");
  await ui.button(/^bash/).click();
  await expect(ui.log).toContainText(`output ${html}`);
  await expect(ui.log).toContainText(`${html} click [image: pixel]`);
  await expectInert();

  const policy = (await page.request.get(page.url())).headers()["content-security-policy"];
  expect(policy).toMatch(/^default-src 'none'; script-src 'self'( 'sha256-[\w+/=]+')+;/);
});
