import { defineConfig } from "@playwright/test";
import { findProgram } from "./core/env.ts";

const onPath = ["chromium", "chromium-browser", "google-chrome"].map((name) => findProgram(name, process.env));

export default defineConfig({
  testDir: "e2e",
  globalSetup: "./e2e/build.ts",
  // Each test starts a supervisor, and many start Pi, which is slow on a busy machine.
  timeout: 180_000,
  expect: { timeout: 60_000 },
  workers: 2,
  // The demo plays at a person's pace, so it starts first, and the other tests run meanwhile.
  projects: [{ testMatch: "start.spec.ts" }, { testIgnore: "start.spec.ts" }],
  retries: Number(process.env.TEST_RETRIES ?? 0),
  fullyParallel: true,
  forbidOnly: Boolean(process.env.CI),
  reporter: "list",
  use: {
    viewport: { width: 1440, height: 900 },
    actionTimeout: 60_000,
    screenshot: "only-on-failure",
    permissions: ["clipboard-read", "clipboard-write"],
    launchOptions: {
      // With neither, Playwright uses its own.
      executablePath: process.env.CHROMIUM || onPath.find(Boolean),
      args: [
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
      ],
    },
  },
});
