import module from "node:module";
import { setFlagsFromString } from "node:v8";
import { config } from "zod";
import { GitHub } from "../core/github/client.ts";
import type { Env } from "../core/paths.ts";

/** A client for a process that sends a request or two, where compiling for speed costs more than it saves. */
export function briefClient(env: Env): GitHub {
  config({ jitless: true });
  if (!process.versions.bun) {
    // V8 rejects cached code that was saved under other flags. Node 20 has no such cache.
    (module as { flushCompileCache?(): void }).flushCompileCache?.();
    // Node would spend 50 ms optimizing undici's WebAssembly parser, and wait for that at exit.
    setFlagsFromString("--no-wasm-dynamic-tiering --no-wasm-tier-up");
    // What is left to compile is then compiled before the reply comes, rather than after it.
    setFlagsFromString("--no-lazy");
  }
  return new GitHub({ env });
}
