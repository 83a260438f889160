// Playwright keeps every page that it knows of visible and focused, so a tab that can be hidden is driven without it.

import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import type { Readable, Writable } from "node:stream";
import { chromium, test } from "@playwright/test";
import config from "../playwright.config.ts";
import { until } from "../test/support/index.ts";

interface PlainTab {
  evaluate: (expression: string) => Promise<unknown>;
  /** Opens another tab in front of it. */
  hide: () => Promise<unknown>;
  show: () => Promise<unknown>;
}

export async function withPlainTab(url: string, use: (tab: PlainTab) => Promise<void>): Promise<void> {
  const { executablePath = chromium.executablePath(), args = [] } = config.use?.launchOptions ?? {};
  const profile = `--user-data-dir=${test.info().outputPath("profile")}`;
  const flags = [...args, profile, "--headless", "--no-sandbox", "--remote-debugging-pipe", "--window-size=1440,900"];
  const browser = spawn(executablePath, [...flags, "about:blank"], {
    stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"],
  });
  const ended = once(browser, "exit");
  const answers = new EventEmitter();
  let [unread, lastId] = ["", 0];
  (browser.stdio[4] as Readable).setEncoding("utf8").on("data", (chunk) => {
    const messages = (unread + chunk).split("\0");
    unread = messages.pop() ?? "";
    for (const message of messages.map((text) => JSON.parse(text))) answers.emit(String(message.id), message);
  });
  const send = async (method: string, params: object, sessionId?: string) => {
    (browser.stdio[3] as Writable).write(`${JSON.stringify({ id: ++lastId, method, params, sessionId })}\0`);
    const [{ result, error }] = await once(answers, String(lastId));
    if (error) throw new Error(`${method}: ${error.message}`);
    return result;
  };
  try {
    const { targetId } = await send("Target.createTarget", { url });
    const { sessionId } = await send("Target.attachToTarget", { targetId, flatten: true });
    const evaluate = async (expression: string) =>
      (await send("Runtime.evaluate", { expression }, sessionId)).result.value;
    // A new tab has no document to evaluate in until its navigation has begun.
    await until(() => evaluate('location.protocol === "http:"').catch(() => false), "the tab's document");
    await use({
      evaluate,
      hide: () => send("Target.createTarget", { url: "about:blank" }),
      show: () => send("Target.activateTarget", { targetId }),
    });
  } finally {
    browser.kill();
    await ended;
  }
}
