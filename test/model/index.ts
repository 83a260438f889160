import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import type { Json } from "../github/wire.ts";
import { builtIn, type ModelRequest, type Script, type ToolCall, turn } from "./script.ts";

export const PROVIDER = "scripted";
export const MODELS = ["small", "large"] as const;
export const API_KEY = "scripted-model-key";

/** The text of a message's content, in OpenAI's shape or Pi's. */
export function textOf(content: Json): string {
  return Array.isArray(content) ? content.map((part) => part.text ?? "").join("") : (content ?? "");
}

async function read(incoming: IncomingMessage): Promise<ModelRequest> {
  const body: Json = await json(incoming);
  const messages: ModelRequest["messages"] = body.messages.map((it: Json) => ({
    role: it.role,
    text: textOf(it.content),
  }));
  const start = messages.findLastIndex((message) => message.role === "user");
  const texts = (list: typeof messages, ...roles: string[]) =>
    list.filter((message) => roles.includes(message.role)).map((message) => message.text);
  return {
    at: Date.now(),
    model: body.model,
    effort: body.reasoning_effort,
    apiKey: incoming.headers.authorization?.replace("Bearer ", ""),
    system: texts(messages, "system", "developer").join("\n"),
    prompt: messages[start]?.text ?? "",
    step: texts(messages.slice(start), "assistant").length,
    results: texts(messages.slice(start), "tool"),
    tools: (body.tools ?? []).map((tool: Json) => tool.function.name),
    messages,
  };
}

function stream(response: ServerResponse, id: string, model: string, text = "", calls: ToolCall[] = []): void {
  const send = (fields: object) =>
    response.write(`data: ${JSON.stringify({ id, object: "chat.completion.chunk", model, ...fields })}\n\n`);
  const delta = (delta: object, finish_reason: string | null = null) =>
    send({ choices: [{ index: 0, delta, finish_reason }] });
  response.writeHead(200, { "content-type": "text/event-stream" });
  delta({ role: "assistant" });
  for (const content of text.match(/.{1,200}/gsu) ?? []) delta({ content });
  calls.forEach(({ name, args }, index) => {
    const call = { name, arguments: JSON.stringify(args) };
    delta({ tool_calls: [{ index, id: `call_${id}_${index}`, type: "function", function: call }] });
  });
  delta({}, calls.length > 0 ? "tool_calls" : "stop");
  send({ choices: [], usage: { prompt_tokens: 1000, completion_tokens: 100, total_tokens: 1100 } });
  response.end("data: [DONE]\n\n");
}

/** An OpenAI-compatible server on loopback, whose replies come from `script`. */
export class Model {
  script: Script = turn();
  /** Awaited before a compaction is answered. */
  onCompaction?: () => Promise<unknown>;
  readonly requests: ModelRequest[] = [];
  private replies = 0;
  private readonly server = createServer((incoming, response) => {
    this.answer(incoming, response).catch((error) => {
      console.error("Scripted model:", error);
      response.writeHead(400).end(JSON.stringify({ error: { message: String(error) } }));
    });
  });

  static async start(): Promise<Model> {
    const model = new Model();
    await once(model.server.listen(0, "127.0.0.1"), "listening");
    return model;
  }

  /** The first request of each turn that reached the script. A retry counts again. */
  get turns(): ModelRequest[] {
    return this.requests.filter((request) => request.step === 0 && !builtIn(request));
  }

  get compactions(): ModelRequest[] {
    return this.requests.filter((request) => request.tools.length === 0);
  }

  /** This provider's entry in Pi's models.json. */
  get provider() {
    const cost = { input: 3, output: 15, cacheRead: 0, cacheWrite: 0 };
    return {
      baseUrl: `http://127.0.0.1:${(this.server.address() as AddressInfo).port}/v1`,
      api: "openai-completions",
      apiKey: API_KEY,
      compat: { supportsReasoningEffort: true },
      models: MODELS.map((id) => ({ id, reasoning: true, contextWindow: 200_000, maxTokens: 8000, cost })),
    };
  }

  reset(): void {
    this.script = turn();
    this.onCompaction = undefined;
    this.requests.length = 0;
  }

  async stop(): Promise<void> {
    this.server.close().closeAllConnections();
    await once(this.server, "close");
  }

  private async answer(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const request = await read(incoming);
    this.requests.push(request);
    if (!request.tools.length) await this.onCompaction?.();
    const reply = await (builtIn(request) ?? this.script)(request);
    if (reply === "hang") return;
    if ("status" in reply) {
      const usual = { 401: "Incorrect API key provided", 429: "Rate limit reached" }[reply.status];
      response.writeHead(reply.status, { "content-type": "application/json", ...reply.headers });
      response.end(JSON.stringify({ error: { message: reply.message ?? usual ?? "Service unavailable" } }));
      return;
    }
    if (reply.delay) await sleep(reply.delay, undefined, { ref: false });
    stream(response, `${++this.replies}`, request.model, reply.text, reply.calls);
  }
}
