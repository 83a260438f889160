import { defineConfig } from "@playwright/test";
import tests from "../playwright.config.ts";

export default defineConfig(tests, {
  testDir: ".",
  testMatch: "speed.bench.ts",
  globalSetup: "./build.ts",
  workers: 1,
  timeout: 600_000,
  // The supervisor paces its first readings of hundreds of PRs.
  expect: { timeout: 300_000 },
});
