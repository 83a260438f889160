import { appendFileSync } from "node:fs";
import { chromium, type Page } from "@playwright/test";
import { stopSupervisor } from "../core/launch/stop.ts";
import { watchPaths } from "../core/paths.ts";
import config from "../playwright.config.ts";
import { until, type World } from "../test/support/index.ts";
import { idOf, launchOn } from "../test/support/launch.ts";
import { useTarball } from "./installed.ts";
import { check, head, median, ms, ratio, row, target, timed, typical } from "./measure.ts";

const report = (name: string, time: number, limit: number) => row(name, ms(time), target(`${limit} ms`, time < limit));

async function inBrowser(use: (tab: Page) => Promise<void>): Promise<void> {
  const browser = await chromium.launch(config.use?.launchOptions);
  await use(await browser.newPage({ viewport: config.use?.viewport })).finally(() => browser.close());
}

/** The time of the first frame in which the last match of `selector` holds `text` and is in the window. */
async function whenShown(tab: Page, selector: string, text: string): Promise<number> {
  const isShown = ([selector, text]: string[]) => {
    const last = [...document.querySelectorAll(selector)].at(-1);
    return last?.textContent?.includes(text) && last.getBoundingClientRect().top < innerHeight && Date.now();
  };
  return (await (await tab.waitForFunction(isShown, [selector, text])).jsonValue()) as number;
}

export async function launch({ github, machine }: World): Promise<void> {
  useTarball(machine);
  const pi = await machine.pi();
  await pi.type(`/merge-ready watch-ui add ${github.repo().open({ title: "A known PR" }).url}`);
  await until(() => github.requests.length);
  await inBrowser(async (tab) => {
    const toPage = async (env = {}) => {
      await tab.goto("about:blank");
      await stopSupervisor(machine.agentDir);
      const fresh = await machine.pi({ env });
      const before = Date.now();
      await tab.goto(/http:\S+/.exec(await fresh.type("/merge-ready watch-ui"))?.[0] as string, {
        waitUntil: "commit",
      });
      const time = (await whenShown(tab, "li", "#1")) - before;
      await fresh.stop();
      return time;
    };
    head("`/merge-ready watch-ui`", "Time", "Target");
    const later = await typical(toPage);
    report("Launch, to the list on screen", later, 1500);
    report(
      "Reuse",
      await typical(() => timed(async () => check(await pi.type("/merge-ready watch-ui"), /http:/))),
      100,
    );
    const first = await typical(() => toPage({ JITI_REBUILD_FS_CACHE: "1", NODE_DISABLE_COMPILE_CACHE: "1" }), 3);
    report("The first launch after an install", first, 1500);
    row("The same, against a later launch", ratio(first / later), target("1.3×", first / later <= 1.3));
  });
}

function writeTranscript(path: string, megabytes: number): void {
  const step = (id: number) => [
    {
      role: "assistant",
      content: [{ type: "text", text: `Step ${id} has **Markdown** and \`code\`.\n\n- one\n- two` }],
    },
    { role: "assistant", content: [{ type: "toolCall", id: `${id}`, name: "bash", arguments: { command: "make" } }] },
    { role: "toolResult", toolCallId: `${id}`, toolName: "bash", content: "a line of output....\n".repeat(200) },
  ];
  const messages = Array.from({ length: 220 * megabytes }, (_, id) => step(id)).flat();
  messages.push({ role: "assistant", content: [{ type: "text", text: "The end." }] });
  appendFileSync(path, messages.map((message) => `${JSON.stringify({ type: "message", message })}\n`).join(""));
}

function scrollFrames(tab: Page): Promise<number[]> {
  return tab.locator("[data-list]").evaluate(async (list) => {
    const stamps: number[] = [];
    while (list.scrollTop + list.clientHeight < list.scrollHeight - 1) {
      list.scrollTop += 40;
      stamps.push(await new Promise(requestAnimationFrame));
    }
    list.scrollTop = 0;
    return stamps.slice(1).map((stamp, index) => stamp - stamps[index]);
  });
}

export async function page({ github, machine }: World): Promise<void> {
  // With no delay, the moment that GitHub is asked is the moment that the change is read.
  github.delay = { connection: 0, request: 0 };
  const repo = github.repo();
  const pulls = Array.from({ length: 300 }, () => repo.open());
  const { api, url } = await launchOn(machine);
  await api.watches.add.mutate({ urls: pulls.map((pull) => pull.url) });
  await until(async () => (await api.watches.list.query()).rows.every(({ readAt }) => readAt));
  await inBrowser(async (tab) => {
    head("The page, with 300 rows", "Time", "Target");
    await tab.goto(url);
    await whenShown(tab, "[aria-label='Ready'] h2", "300");
    const frames = (await scrollFrames(tab)).sort((a, b) => a - b);
    report("A frame while scrolling, median", median(frames), 20);
    report("The same, 95th percentile", frames[Math.floor(frames.length * 0.95)], 34);

    let drafts = 0;
    const change = async () => {
      const pull = Object.assign(pulls[drafts++], { draft: true });
      const [shown, from] = [whenShown(tab, "[aria-label='Needs you'] h2", `${drafts}`), github.requests.length];
      await api.watches.refresh.mutate({ ids: [idOf(pull)] });
      return (await shown) - github.requests[from].at;
    };
    report("From a change being read to its being on screen", await typical(change), 200);

    for (const megabytes of [2, 20]) {
      const id = idOf(pulls[megabytes]);
      writeTranscript(watchPaths(machine.agentDir, id).session, megabytes);
      const open = async () => {
        await tab.goto("about:blank");
        await tab.goto(url.replace("#", `?watch=${id}#`));
        await tab.getByRole("region", { name: "Open items" }).waitFor();
        const before = Date.now();
        await tab.keyboard.press("3");
        return (await whenShown(tab, "[role=log] [data-index]", "The end.")) - before;
      };
      report(`Opening a ${megabytes} MB transcript at its end`, await typical(open), 500);
    }
  });
}
