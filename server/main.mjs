import { pathToFileURL } from "node:url";
import { compiledPath } from "../bin/compiled.mjs";

const compiled = compiledPath("server");
// Node 20 cannot strip types, and later versions refuse to under node_modules.
if (compiled) await import(pathToFileURL(compiled));
else await (await import("jiti")).createJiti(import.meta.url).import("./main.ts");
