#!/usr/bin/env node
import module from "node:module";
import { requireCompiled } from "./compiled.mjs";

// Node 20 cannot strip types, and later versions refuse to under node_modules.
function importSources() {
  // require is used since import would first scan the whole bundle for its exports.
  const { createJiti } = module.createRequire(import.meta.url)("jiti");
  return createJiti(import.meta.url, { interopDefault: false }).import("../cli/main.ts");
}

module.enableCompileCache?.();
try {
  const { main } = requireCompiled("cli") ?? (await importSources());
  process.exitCode = await main(process.argv.slice(2));
} catch (error) {
  console.error(`merge-ready cannot load: ${error.message}\nRun \`npm install\` in its folder, or install it again.`);
  // Claude Code lets a command run after any exit code but 2.
  process.exitCode = { hook: 2, gate: 1, shim: 1 }[process.argv[2]] ?? 4;
}
// With nothing left to do or to write, this spares Node from taking its heap apart. It comes last, since it would turn
// a command that never gave its answer into exit code 0.
process.once("beforeExit", () => process.exit());
