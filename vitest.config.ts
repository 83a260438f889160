import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    // Most files start real Pi, git and gh processes, which are slow on a busy machine.
    testTimeout: 180_000,
    hookTimeout: 180_000,
    // A file spends much of its time waiting for those processes.
    maxWorkers: 4,
    retry: Number(process.env.TEST_RETRIES ?? 0),
  },
});
