// Prints the page's timings: npx playwright test -c e2e/speed.config.ts
import { execFileSync } from "node:child_process";
import type { Page } from "@playwright/test";
import { expect, idOf, reply, test } from "./fixtures.ts";

const RUNS = 5;

function report(what: string, times: number[]): void {
  const sorted = times.map(Math.round).sort((a, b) => a - b);
  const at = (share: number) => sorted[Math.floor((sorted.length - 1) * share)];
  console.log(`${what}: median ${at(0.5)} ms, 95th percentile ${at(0.95)} ms, worst ${at(1)} ms, of ${times.length}`);
}

/** The time of the first frame in which the last match of `selector` holds `text` and is in the window. */
function whenShown(page: Page, selector: string, text: string): Promise<number> {
  return page.evaluate(
    async ([selector = "", text = ""]) => {
      for (;;) {
        await new Promise(requestAnimationFrame);
        const last = [...document.querySelectorAll(selector)].at(-1);
        if (last?.textContent?.includes(text) && last.getBoundingClientRect().top < innerHeight) return Date.now();
      }
    },
    [selector, text],
  );
}

test("launch", async ({ ui, page }) => {
  await ui.show(ui.pull("Known"));
  const times: number[] = [];
  for (let run = 0; run < RUNS; run++) {
    await page.goto("about:blank");
    await ui.quit();
    const start = Date.now();
    await ui.launch();
    await page.goto(ui.running.url, { waitUntil: "commit" });
    times.push((await whenShown(page, "li", "Known")) - start);
  }
  report("Launch to a list on screen", times);
});

test("a 20 MB transcript", async ({ ui, page }) => {
  const pull = ui.pull("Long story");
  await ui.show(pull);
  const step = (id: number) => [
    reply(`Step ${id} has **Markdown** and \`code\`.\n\n- one\n- two`),
    { role: "assistant", content: [{ type: "toolCall", id: `${id}`, name: "bash", arguments: { command: "make" } }] },
    { role: "toolResult", toolCallId: `${id}`, toolName: "bash", content: "a line of output....\n".repeat(200) },
  ];
  ui.write(pull, [...Array.from({ length: 4400 }, (_, id) => step(id)).flat(), reply("The end.")]);
  expect((await ui.running.api.watch.transcript.query({ id: idOf(pull) })).end).toBeGreaterThan(20e6);
  const times: number[] = [];
  for (let run = 0; run < RUNS; run++) {
    await page.goto(ui.running.url.replace("#", `?watch=${idOf(pull)}&run=${run}#`));
    await ui.group("Open items").waitFor();
    const start = Date.now();
    await page.keyboard.press("3");
    times.push((await whenShown(page, "[role=log] [data-index]", "The end.")) - start);
  }
  report("Opening a 20 MB transcript at its end", times);
});

test("300 rows", async ({ ui, page }) => {
  const pulls = Array.from({ length: 300 }, (_, at) => ui.pull(`Change ${at}`, { repo: `acme/app-${at % 10}` }));
  for (const count of [100, 300]) {
    await ui.show(...pulls.slice(0, count));
    await expect(ui.rows).toHaveCount(count);
    const rss = execFileSync("ps", ["-o", "rss=", "-p", `${ui.running.pid}`], { encoding: "utf8" });
    console.log(`The supervisor with ${count} watches and a tab: ${Math.round(Number(rss) / 1024)} MB`);
  }
  const frames = await page.locator("[data-list]").evaluate(async (list) => {
    const stamps: number[] = [];
    while (list.scrollTop + list.clientHeight < list.scrollHeight - 1) {
      list.scrollTop += 40;
      stamps.push(await new Promise(requestAnimationFrame));
    }
    list.scrollTop = 0;
    return stamps.slice(1).map((stamp, at) => stamp - (stamps[at] ?? 0));
  });
  report("A frame while scrolling 300 rows", frames);

  const times: number[] = [];
  for (const [run, pull] of pulls.slice(0, RUNS).entries()) {
    const shown = whenShown(page, "[aria-label='Needs you'] h2", `${run + 1}`);
    let asked = 0;
    const stopListening = ui.world.github.fault(() => {
      asked ||= Date.now();
      return false;
    });
    pull.draft = true;
    await ui.reread(pull);
    times.push((await shown) - asked);
    stopListening();
  }
  report("From GitHub's being asked to the change on screen, among 300 rows", times);
});
