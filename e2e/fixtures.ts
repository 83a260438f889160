import { appendFileSync } from "node:fs";
import AxeBuilder from "@axe-core/playwright";
import { test as base, expect, type Locator, type Page } from "@playwright/test";
import type { Launch, Launched } from "../core/launch/start.ts";
import { stopSupervisor } from "../core/launch/stop.ts";
import type { List } from "../server/view.ts";
import { type Pull, startWorld, type World } from "../test/support/index.ts";
import { idOf, launchOn, pathsOf } from "../test/support/launch.ts";

export { expect, idOf };

/** A supervisor in a world of its own, and the page that shows it. */
export class Ui {
  readonly world: World;
  readonly page: Page;
  running!: Launched;

  constructor(world: World, page: Page) {
    this.world = world;
    this.page = page;
  }

  async launch(options?: Partial<Launch>): Promise<void> {
    this.running = await launchOn(this.world.machine, options);
  }

  /** Starts it again and opens its new address in another tab, as a launch does. */
  async relaunch(options?: Partial<Launch>): Promise<void> {
    await this.launch(options);
    const tab = await this.page.context().newPage();
    await tab.goto(this.running.url);
    await expect(this.button("Add PRs", tab)).toBeEnabled();
    await tab.close();
    await this.page.keyboard.press("Shift");
  }

  async quit(): Promise<void> {
    await stopSupervisor(this.world.machine.agentDir);
  }

  /** A pull request with no git behind it, whose one required check is in `state`. */
  pull(title: string, { state = "SUCCESS", repo = "acme/app", draft = false } = {}): Pull {
    const { github } = this.world;
    const home = github.find("github.com", repo) ?? github.repo(repo, { rules: [{ checks: ["test"] }] });
    const pull = home.open({ title, draft });
    pull.check("test", state);
    return pull;
  }

  /** Watches these, and opens the page once each has been read. */
  async show(...pulls: Pull[]): Promise<void> {
    const { watches } = this.running.api;
    await watches.add.mutate({ urls: pulls.map((pull) => pull.url), options: {} });
    await expect.poll(async () => (await watches.list.query()).rows.every((row) => row.readAt)).toBe(true);
    await this.page.goto(this.running.url);
    await expect(this.button("Add PRs")).toBeEnabled();
  }

  /** Has the supervisor read these now, rather than when they are next due. */
  async reread(...pulls: Pull[]): Promise<void> {
    await this.running.api.watches.refresh.mutate({ ids: pulls.map(idOf) });
  }

  list(): Promise<List> {
    return this.running.api.watches.list.query();
  }

  /** Fills with the page's calls of a procedure. */
  sent(procedure: string): string[] {
    const urls: string[] = [];
    this.page.on("request", (request) => request.url().includes(`/${procedure}`) && urls.push(request.url()));
    return urls;
  }

  group(name: string, page = this.page): Locator {
    return page.getByRole("region", { name, exact: true });
  }

  row(pull: Pull, group?: string, page = this.page): Locator {
    return (group ? this.group(group, page) : page).locator(`a[id="row-${idOf(pull)}"]`);
  }

  get rows(): Locator {
    return this.page.locator("a[id^=row-]");
  }

  get details(): Locator {
    return this.page.getByRole("complementary", { name: "Details" });
  }

  get dialog(): Locator {
    return this.page.getByRole("dialog");
  }

  get log(): Locator {
    return this.page.getByRole("log");
  }

  button(name: string | RegExp, within: Page | Locator = this.page): Locator {
    return within.getByRole("button", { name, exact: true });
  }

  async open(pull: Pull, tab = "Overview"): Promise<void> {
    await this.row(pull).click();
    await this.tab(tab);
  }

  tab(name: string): Promise<void> {
    return this.page.getByRole("tab", { name }).click();
  }

  /** Presses a button of the details, and the same word in the dialog that follows. */
  async confirm(name: string): Promise<void> {
    await this.button(name, this.details).click();
    await this.button(name, this.dialog).click();
  }

  /** Appends messages to the watch's session file, as Pi does. */
  write(pull: Pull, messages: object[]): void {
    const { session } = pathsOf(this.world.machine, pull);
    const lines = messages.map((message) => `${JSON.stringify({ type: "message", message })}\n`);
    appendFileSync(session, lines.join(""));
  }

  clipboard(): Promise<string> {
    return this.page.evaluate(() => navigator.clipboard.readText());
  }

  /** No axe violation in either colour scheme, and nothing wider than the window. */
  async expectAccessible(): Promise<void> {
    for (const colorScheme of ["dark", "light"] as const) {
      await this.page.emulateMedia({ colorScheme });
      const { violations } = await new AxeBuilder({ page: this.page }).setLegacyMode().analyze();
      const found = violations.flatMap(({ id, nodes }) =>
        nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`),
      );
      expect(found, colorScheme).toEqual([]);
    }
    expect(await this.page.evaluate(() => document.documentElement.scrollWidth - innerWidth)).toBe(0);
  }
}

export const reply = (text: string) => ({ role: "assistant", content: [{ type: "text", text }] });

/** Every test also fails on a script error, a breach of the page's policy, or a request that leaves the supervisor. */
export const test = base.extend<{ ui: Ui }>({
  ui: async ({ page, context }, use) => {
    const troubles: string[] = [];
    context.on("weberror", (error) => troubles.push(String(error.error().stack)));
    context.on("console", (line) => /Content Security Policy/.test(line.text()) && troubles.push(line.text()));
    context.on("request", (request) => new URL(request.url()).hostname === "127.0.0.1" || troubles.push(request.url()));
    const ui = new Ui(await startWorld(), page);
    try {
      await ui.launch();
      await use(ui);
    } finally {
      await ui.quit();
      await ui.world.stop();
    }
    expect(troubles).toEqual([]);
  },
});
