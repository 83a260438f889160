// Compiles the CLI, the extension and the supervisor into dist/code, with their dependencies, so that each starts
// without a TypeScript loader and from a few files. bin/compiled.mjs runs them only while their sources are unchanged.
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { type OutputOptions, type Plugin, rolldown } from "rolldown";
import { folder, stampOf } from "../bin/compiled.mjs";
import { packageRoot } from "../core/paths.ts";

const PACKAGE = /^(.*\/)?node_modules\/(@[^/]+\/)?[^/]+/;

/** A module that looks for files beside itself still finds them. */
const keepPlaces: Plugin = {
  name: "keep-places",
  transform(code, id) {
    if (PACKAGE.test(relative(packageRoot, id)) || !code.includes("import.meta.url")) return undefined;
    return code.replaceAll("import.meta.url", `new URL(${JSON.stringify(relative(folder, id))}, import.meta.url).href`);
  },
};

const FROM_PI = 'globalThis[Symbol.for("pi-merge-ready.fromPi")]';
const PI_MODULES: Record<string, string> = { "@mariozechner/pi-coding-agent": "agent", typebox: "typebox" };

/** Pi's own modules are left out. extension/merge-ready.ts hands them over. */
const takeFromPi: Plugin = {
  name: "take-from-pi",
  transform: (code) => code.replace(/\bimport(?=\("@mariozechner\/[\w-]+"\)\))/g, `${FROM_PI}.import`),
  resolveId(name) {
    if (Object.hasOwn(PI_MODULES, name)) return `\0pi:${PI_MODULES[name]}`;
    if (name.startsWith("@mariozechner/"))
      throw new Error(`Hand ${name} over in extension/merge-ready.ts, or import it lazily.`);
  },
  load: (id) => (id.startsWith("\0pi:") ? `module.exports = ${FROM_PI}.${id.slice(4)};` : undefined),
};

const UNUSED_UNDICI = /^\.\/lib\/(mock|cache|interceptor|web\/(websocket|eventsource|cache|cookies))\//;

const trimPackages: Plugin = {
  name: "trim-packages",
  resolveId(name, importer, { kind }) {
    // Loading the parts that only undici's index imports would take as long as loading the rest.
    if (importer?.endsWith("/undici/index.js") && UNUSED_UNDICI.test(name)) return "\0unused";
    // Nor is HTTP/2 ever switched on.
    if (importer?.includes("/undici/") && name === "node:http2") return "\0unused";
    if (name !== "open") return undefined;
    // It runs a script from its own folder, so it stays there. It is an ES module, which Node 20 cannot require.
    if (kind !== "dynamic-import") throw new Error(`${importer} must import "open" lazily.`);
    return { id: name, external: true };
  },
  load: (id) => (id === "\0unused" ? "module.exports = new Proxy({}, { get: () => class {} });" : undefined),
};

// Names are kept, for stack traces.
const MINIFY = { compress: true, mangle: false, codegen: { removeWhitespace: true } };

async function bundle(name: string, input: string, output: OutputOptions) {
  const build = await rolldown({
    input: { [name]: input },
    cwd: packageRoot,
    platform: "node",
    plugins: [keepPlaces, takeFromPi, trimPackages],
    checks: { ineffectiveDynamicImport: false, pluginTimings: false },
    onLog: (level, log, handle) => handle(log.code === "UNRESOLVED_IMPORT" ? "error" : level, log),
  });
  // Names hold a hash of the contents, so that a Pi that reloads never gets an earlier build from Node's cache.
  const pattern = `[name]-[hash].${output.format === "cjs" ? "cjs" : "mjs"}`;
  const files = await build.generate({
    entryFileNames: pattern,
    chunkFileNames: pattern,
    comments: false,
    minify: MINIFY,
    ...output,
  });
  const chunks = files.output.filter((file) => file.type === "chunk");
  const modules = (await build.watchFiles).map((id) => relative(packageRoot, id));
  const sources = ["package.json", ...modules.filter((path) => path.endsWith(".ts") && !PACKAGE.test(path)).sort()];
  return { name, chunks, modules, entry: { file: files.output[0].fileName, sources, stamp: stampOf(sources) } };
}

function licencesOf(modules: string[]): string {
  const packages = new Set(modules.flatMap((id) => PACKAGE.exec(id)?.[0] ?? []));
  return [...packages]
    .sort()
    .map((path) => {
      const file = readdirSync(join(packageRoot, path)).find((name) => /^licen[cs]e/i.test(name));
      const text = file ? readFileSync(join(packageRoot, path, file), "utf8") : "See its package.json.";
      return `## ${path.split("node_modules/").at(-1)}\n\n${text}`;
    })
    .join("\n\n");
}

// Node loads CommonJS faster, and Pi's loader leaves it alone.
const COMMONJS = { format: "cjs", exports: "named", strict: true } as const;
const builds = await Promise.all([
  bundle("cli", "cli/main.ts", COMMONJS),
  bundle("extension", "extension/register.ts", COMMONJS),
  // One file, so that a supervisor that outlives its build has nothing left to load.
  bundle("server", "server/main.ts", { format: "esm", codeSplitting: false }),
]);

const files = new Map(builds.flatMap(({ chunks }) => chunks.map(({ fileName, code }) => [fileName, code])));
files.set("LICENSES.md", licencesOf(builds.flatMap(({ modules }) => modules)));
// Last, so that it never names a file that is not there yet.
files.set("manifest.json", JSON.stringify(Object.fromEntries(builds.map(({ name, entry }) => [name, entry]))));
mkdirSync(folder, { recursive: true });
for (const [name, text] of files) {
  writeFileSync(join(folder, `${process.pid}.new`), text);
  renameSync(join(folder, `${process.pid}.new`), join(folder, name));
}
for (const name of readdirSync(folder))
  if (!files.has(name) && !name.endsWith(".new")) rmSync(join(folder, name), { force: true });
console.log("Compiled the CLI, the extension and the supervisor into dist/code.");
