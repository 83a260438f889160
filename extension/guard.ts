import type { ExtensionAPI, ExtensionContext, TurnEndEvent } from "@mariozechner/pi-coding-agent";
import { agentDirOf } from "../core/paths.ts";
import type { Guards } from "../core/repair/agent.ts";
import { mask, secretsIn, storedKeys } from "../core/secrets.ts";
import { shellWord } from "../core/text.ts";
import { lazy } from "./lazy.ts";

// The extension's entry imports this file, so it may import no dependency.

const CARRIER = "MERGE_READY_SHELL_VALUE_";
const loadPiAi = lazy(() => import("@mariozechner/pi-ai"));

/** The key that this Pi sends for its model, wherever it comes from, and all its stored logins. */
export async function keysOf({ model, modelRegistry }: ExtensionContext): Promise<string[]> {
  const auth = model && (await modelRegistry.getApiKeyAndHeaders(model));
  if (!auth?.ok) return storedKeys(agentDirOf(process.env));
  const headers = Object.entries(auth.headers ?? {}).map(([name, value]) => [
    name.replaceAll("-", "_"),
    value?.replace(/^Bearer /, ""),
  ]);
  return [...secretsIn({ ...Object.fromEntries(headers), KEY: auth.apiKey }), ...storedKeys(agentDirOf(process.env))];
}

function maskStrings<T>(value: T, secrets: string[]): T {
  if (typeof value === "string") return mask(value, secrets) as T;
  if (Array.isArray(value)) return value.map((item) => maskStrings(item, secrets)) as T;
  if (!value || typeof value !== "object" || "toJSON" in value) return value;
  return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, maskStrings(item, secrets)])) as T;
}

/** A command's text is in its shell's arguments, which any user can list. A secret goes by the environment instead. */
function exportsOf({ env, secrets }: Guards): string {
  const statements = Object.entries(env).map(([name, value = ""], index) => {
    if (mask(value, secrets) === value) return `export ${name}=${shellWord(value)}; `;
    process.env[CARRIER + index] = value;
    return `export ${name}="$${CARRIER}${index}"; `;
  });
  return statements.join("");
}

/** Applies a repair's guards to this Pi's tools, whenever `current` gives some. */
export class RepairGuard {
  #lastReply?: Extract<TurnEndEvent["message"], { role: "assistant" }>;

  constructor(pi: ExtensionAPI, current: () => Guards | undefined) {
    // New Pi can compact between these two events, and old Pi can deliver the first one late.
    pi.on("turn_end", () => current()?.edits?.afterTools());
    pi.on("context", () => current()?.edits?.afterTools());
    // Pi blocks a tool whose handler throws, so none runs while the user's edits cannot be copied.
    pi.on("tool_call", async ({ toolName, input }) => {
      const guards = current();
      await guards?.edits?.beforeTool();
      if (!guards || toolName !== "bash" || !("command" in input)) return;
      input.command = `${guards.prelude}${exportsOf(guards)}${input.command}`;
    });
    pi.on("tool_result", (event) => {
      const guards = current();
      if (!guards) return undefined;
      // Only new Pi has `structuredContent`. An OAuth token can have been refreshed since the turn began.
      const { content, details, structuredContent } = event as typeof event & { structuredContent?: unknown };
      return maskStrings({ content, details, structuredContent }, [
        ...guards.secrets,
        ...storedKeys(agentDirOf(process.env)),
      ]);
    });
    pi.on("agent_start", () => {
      this.#lastReply = undefined;
    });
    pi.on("message_end", ({ message }) => {
      if (message.role === "assistant") this.#lastReply = message;
    });
  }

  async overflowed(): Promise<boolean> {
    const reply = this.#lastReply;
    return reply !== undefined && (await loadPiAi()).isContextOverflow(reply);
  }

  /** Takes the turn's secrets out of this Pi's environment. */
  release(): void {
    for (const name of Object.keys(process.env)) if (name.startsWith(CARRIER)) delete process.env[name];
  }
}
