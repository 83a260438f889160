import { expect, idOf, reply, test } from "./fixtures.ts";
import { withPlainTab } from "./plain-tab.ts";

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
  await page.setViewportSize({ width: 1440, height: 700 });
  await expect(step(230)).toBeInViewport();
  await expect(ui.button("Jump to latest")).toBeHidden();

  await ui.log.hover();
  await page.mouse.wheel(0, -100_000);
  await expect(step(51)).toBeInViewport();
  const height = () => ui.log.evaluate((log) => log.scrollHeight);
  const before = await height();
  ui.write(pull, replies(231, 300));
  await expect.poll(height).toBeGreaterThan(before + 1500);
  await expect(step(51)).toBeInViewport();

  await ui.tab("Overview");
  await expect(step(51)).toBeHidden();
  await ui.tab("Transcript");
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

test("it follows in a tab that was really hidden", async ({ ui }) => {
  const pull = ui.pull("Out of sight");
  await ui.show(pull);
  ui.write(pull, replies(1, 100));
  const url = ui.running.url.replace("#", `?watch=${idOf(pull)}&tab=transcript#`);
  await withPlainTab(url, async ({ evaluate, hide, show }) => {
    const height = () => evaluate('document.querySelector("[role=log]").scrollHeight');
    const lastInSight = () =>
      evaluate(`[...document.querySelectorAll("[data-index]")]
        .findLast((block) => block.getBoundingClientRect().bottom < innerHeight)?.textContent`);
    await expect.poll(lastInSight).toBe("Step 100.");
    await hide();
    await expect.poll(() => evaluate("document.visibilityState")).toBe("hidden");
    for (const last of [140, 180, 220]) {
      const before = await height();
      ui.write(pull, replies(last - 39, last));
      await expect.poll(height).not.toBe(before);
    }
    await show();
    await expect.poll(lastInSight).toBe("Step 220.");
    ui.write(pull, replies(221, 221));
    await expect.poll(lastInSight).toBe("Step 221.");
  });
});

test("an earlier page, or a burst in a tab without a stream, leaves the place alone", async ({ ui, page, context }) => {
  const pull = ui.pull("Busy");
  const call = {
    role: "assistant",
    content: [{ type: "toolCall", id: "c", name: "bash", arguments: { command: "make" } }],
  };
  await ui.show(pull);
  ui.write(pull, [...replies(1, 200), call, { role: "toolResult", toolCallId: "c" }, ...replies(201, 349)]);
  await ui.open(pull, "Transcript");
  const step = ui.log.getByText("Step 201.");
  await ui.log.hover();
  await page.mouse.wheel(0, -100_000);
  await expect(step).toBeInViewport();
  await ui.button("Show earlier").click();
  const height = () => ui.log.evaluate((log) => log.scrollHeight);
  await expect.poll(height).toBeGreaterThan(10_000);
  await expect(step).toBeInViewport();

  const second = await context.newPage();
  await Promise.all([page.waitForRequest(/watches\.list/), second.goto(ui.running.url)]);
  const before = await height();
  ui.write(pull, replies(350, 800));
  await expect.poll(height).toBeGreaterThan(before + 450 * 47);
  await expect(step).toBeInViewport();
});

test("it keeps every character, and each reply has a raw view", async ({ ui }) => {
  const pull = ui.pull("Odd text");
  const said = "**Cause:** pkg/__init__.py says 2*3*4\n\n[ERROR]: ECONNREFUSED";
  const words = Array(12).fill("configuration");
  const table = [words, words.map(() => "-"), words].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
  const write = { type: "toolCall", id: "w", name: "write", arguments: { path: "a.ts", content: 'a("b");\nc();' } };
  await ui.show(pull);
  ui.write(pull, [
    reply(said),
    reply(table),
    reply("שלום עולם!"),
    { role: "assistant", content: [write] },
    { role: "bashExecution", command: "make", output: "1%\r100%\n# **not bold**" },
  ]);
  await ui.open(pull, "Transcript");
  await expect(ui.log).toContainText(/Cause: pkg\/__init__.py says 2\*3\*4\s*\[ERROR\]: ECONNREFUSED/);
  await ui.button("Raw text").first().click();
  await expect(ui.log.locator("pre")).toHaveText(said);
  expect((await ui.log.getByRole("cell").first().boundingBox())?.height).toBeLessThan(40);
  const indent = await ui.log.getByText("שלום").evaluate((line) => {
    const range = document.createRange();
    range.selectNodeContents(line);
    return range.getBoundingClientRect().left - line.getBoundingClientRect().left;
  });
  expect(indent).toBeGreaterThan(300);
  await ui.button(/^write/).click();
  await ui.button(/^You ran/).click();
  expect((await ui.log.locator("pre").allInnerTexts()).slice(1)).toEqual([
    'path: a.ts\ncontent:\na("b");\nc();',
    "100%\n# **not bold**",
  ]);
  await ui.expectAccessible();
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
  await ui.relaunch();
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
