import { spawnSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { ROOT } from "./support/pi-line.ts";

// A limit on file size makes write(2) take part of its data with no error, as a nearly full disk does.
it.each([
  ["files", "writePrivate", "kept"],
  ["jsonl", "appendLine", '\n"kept"'],
])("%s: %s throws after a short write, and leaves what was there", (module, name, kept) => {
  const dir = mkdtempSync(join(tmpdir(), "files-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const script = `const { ${name}: write } = require("jiti").createJiti(process.cwd() + "/", { fsCache: false })("./core/${module}.ts");
    write(process.argv[1], "kept");
    write(process.argv[1], "x".repeat(20000));`;
  const command = ["-c", 'ulimit -f 8; exec "$@"', "sh", process.execPath, "--input-type=commonjs", "-e", script];
  const { stderr } = spawnSync("sh", [...command, join(dir, "record")], { cwd: ROOT, encoding: "utf8" });
  expect(stderr).toContain("EFBIG");
  expect([readdirSync(dir), readFileSync(join(dir, "record"), "utf8")]).toEqual([["record"], kept]);
});
