import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { ROOT, until } from "../test/support/index.ts";
import { expect, test } from "./fixtures.ts";

const START = join(ROOT, "scripts/start.mjs");
const addressIn = (output: string) => /http:\S+/.exec(output)?.[0] ?? "";

test("npm start watches real PRs, with the user's model or with none", async ({ ui, page }) => {
  const { machine } = ui.world;
  const models = machine.read(".pi/agent/models.json");
  await ui.quit();
  machine.write(".pi/agent/models.json", { providers: {} });
  const first = await machine.run(process.execPath, [START]);
  expect(first).toMatchObject({ code: 0, stdout: expect.stringContaining("no model to repair with") });
  await page.goto(addressIn(first.stdout));
  await expect(ui.group("Notices")).toContainText("Watching without repairs");
  await expect(page.getByRole("banner")).not.toContainText("Simulated");

  machine.write(".pi/agent/models.json", models);
  const second = await machine.run(process.execPath, [START]);
  expect(second.stdout).toContain("Repairs use your Pi with scripted/small");
  await expect(ui.group("Notices")).toBeEmpty();
  await ui.quit();
  await expect(ui.group("Notices")).toContainText(/Connection lost.*run npm start/);
});

test("with no login it runs the demo, which repairs two PRs and leaves nothing behind", async ({ ui, page }) => {
  const { machine } = ui.world;
  await ui.quit();
  machine.signIn([]);
  const scratch = join(machine.home, "t");
  mkdirSync(scratch);
  const demo = spawn(process.execPath, [START], { env: { ...machine.env, TMPDIR: scratch } });
  const ended = once(demo, "exit");
  let output = "";
  for (const stream of [demo.stdout, demo.stderr])
    stream.on("data", (chunk) => {
      output += chunk;
    });
  try {
    await page.goto(
      await until(
        () => addressIn(output),
        () => output,
      ),
    );
    expect(output).toMatch(/gh auth login.*SIMULATED/s);
    await expect(page.getByRole("banner")).toContainText("Simulated");
    for (const title of ["Apply discount codes before tax", "Time out slow API requests", "Name the queue"]) {
      await expect(ui.group("Ready")).toContainText(title, { timeout: 150_000 });
    }
    await expect(page.getByRole("heading", { level: 2 })).toHaveText([
      /^Needs you 5/,
      /^Waiting/,
      /^Ready/,
      /^Stopped/,
      /^Done/,
    ]);
    await ui.expectAccessible();
    await ui.button("What happened").click();
    await expect(ui.group("Waiting for you")).toContainText("Will you add it");
    await expect(ui.group("Flaky tests")).toContainText("test_drains_in_order");
    await ui.expectAccessible();
    await ui.button("Close", ui.dialog).click();
  } finally {
    demo.kill("SIGINT");
    await ended;
  }
  expect(demo.exitCode).toBe(0);
  expect(readdirSync(scratch).filter((name) => /^(my home|github)-/.test(name))).toEqual([]);
  await expect(ui.group("Notices")).toContainText(/Connection lost.*npm run demo/);
});
