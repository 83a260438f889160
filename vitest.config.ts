import { defineConfig } from "vitest/config";

// These replace modules, and so need a process of their own. The other files share theirs, and GitHub's parsed schema.
const MOCKING = ["test/checks/diagnose.test.ts", "test/repair/guards.test.ts", "test/status/faults.test.ts"];

export default defineConfig({
  test: {
    projects: [
      { extends: true, test: { name: "all", include: ["test/**/*.test.ts"], exclude: MOCKING, isolate: false } },
      { extends: true, test: { name: "mocking", include: MOCKING } },
    ],
    // Most files start real Pi, git and gh processes, which are slow on a busy machine.
    testTimeout: 180_000,
    hookTimeout: 180_000,
    // A file spends much of its time waiting for those processes.
    maxWorkers: 3,
    retry: Number(process.env.TEST_RETRIES ?? 0),
  },
});
