import * as agent from "@mariozechner/pi-coding-agent";
import * as typebox from "typebox";
import { requireCompiled } from "../bin/compiled.mjs";

type Extension = typeof import("./register.ts");

/** What Pi loads, and lists by this file's name: the compiled extension if it is current, and else its sources. */
export default async function mergeReady(pi: agent.ExtensionAPI): Promise<void> {
  // Only Pi's loader can find Pi's modules, so the compiled code gets them from here. See scripts/compile.ts.
  const fromPi = { agent, typebox, import: (name: string) => import(name) };
  Object.assign(globalThis, { [Symbol.for("pi-merge-ready.fromPi")]: fromPi });
  const extension = requireCompiled<Extension>("extension") ?? (await import("./register.ts"));
  return extension.default(pi);
}
