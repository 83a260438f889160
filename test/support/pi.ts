import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { stripVTControlCharacters } from "node:util";
import type { Json } from "../github/wire.ts";
import { textOf } from "../model/index.ts";
import { callPrompt } from "../model/script.ts";
import { PI_LINE, piCommand } from "./pi-line.ts";
import { until } from "./until.ts";

export type PiOptions = { cwd?: string; args?: string[]; env?: Record<string, string | undefined> };
export type ToolResult = { text: string; details: Json; isError: boolean };

const UI = "extension_ui_request";

function uiText(event: Json): string {
  return stripVTControlCharacters(event.message ?? event.statusText ?? event.widgetLines?.join("\n") ?? "");
}

/** Real Pi in RPC mode. */
export class Pi {
  readonly child: ChildProcessWithoutNullStreams;
  /** Everything that Pi has sent. */
  readonly events: Json[] = [];
  readonly exited: Promise<number | null>;
  stderr = "";
  /** Where waits start looking in `events`. Typing moves it to the end. */
  since = 0;
  /** How long a wait lasts, in milliseconds. */
  patience = 120_000;
  private running = true;
  private lastId = 0;
  private readonly waiting = new Set<() => void>();

  constructor({ cwd, args = [], env }: PiOptions) {
    const [node, cli] = piCommand();
    this.child = spawn(node, [cli, "--mode", "rpc", ...args], { cwd, env: env as NodeJS.ProcessEnv });
    let partial = "";
    // Not readline, which also splits on the separators that JSON strings may hold.
    this.child.stdout.setEncoding("utf8").on("data", (chunk) => {
      const lines = (partial + chunk).split("\n");
      partial = lines.pop() ?? "";
      for (const line of lines) if (line) this.events.push({ ...JSON.parse(line), receivedAt: performance.now() });
      for (const wake of this.waiting) wake();
    });
    this.child.stderr.setEncoding("utf8").on("data", (chunk) => {
      this.stderr += chunk;
    });
    this.child.stdin.on("error", () => {});
    this.exited = new Promise((resolve) => {
      this.child.on("exit", (code) => {
        this.running = false;
        resolve(code);
      });
    });
  }

  /** The text of every notification so far. */
  get notices(): string[] {
    return this.ui("notify").map(uiText);
  }

  /** What the status bar shows now. */
  get status(): string {
    const latest = new Map(this.ui("setStatus").map((event) => [event.statusKey, uiText(event)]));
    return [...latest.values()].filter(Boolean).join(" ");
  }

  /** Sends an RPC command, and gives its response's data. */
  async request(command: Json): Promise<Json> {
    const id = `request-${++this.lastId}`;
    const from = this.events.length;
    this.child.stdin.write(`${JSON.stringify({ id, ...command })}\n`);
    const response = await this.event((event) => event.type === "response" && event.id === id, from);
    if (!response.success) throw new Error(`Pi refused ${command.type}: ${response.error}`);
    return response.data;
  }

  /** Submits text or a slash command, and gives what was notified before its handler returned. */
  async type(message: string): Promise<string> {
    const from = this.events.length;
    this.since = from;
    await this.request({ type: "prompt", message });
    return this.ui("notify", from).map(uiText).join("\n");
  }

  /** Runs a whole turn, and gives the results of its tool calls. */
  async prompt(message: string): Promise<ToolResult[]> {
    const from = this.events.length;
    await this.type(message);
    await this.event(PI_LINE === "new" ? "agent_settled" : "agent_end", from);
    await until(async () => !(await this.request({ type: "get_state" })).isStreaming, "Pi to be idle");
    return this.events
      .slice(from)
      .filter((event) => event.type === "tool_execution_end")
      .map(({ result, isError }) => ({ text: textOf(result.content), details: result.details, isError }));
  }

  /** Has the model call one tool. */
  async tool(name: string, args: object = {}): Promise<ToolResult> {
    const result = (await this.prompt(callPrompt(name, args))).at(-1);
    if (!result) throw new Error(`The model did not call ${name}. ${this.describe()}`);
    return result;
  }

  bash(command: string): Promise<ToolResult> {
    return this.tool("bash", { command });
  }

  /** Waits for an event of that type, or one that `match` accepts. */
  event(match: string | ((event: Json) => unknown), from = this.since, timeout = this.patience): Promise<Json> {
    const accepts = typeof match === "string" ? (event: Json) => event.type === match : match;
    return new Promise((resolve, reject) => {
      const finish = (settle: () => void) => {
        clearTimeout(timer);
        this.waiting.delete(look);
        this.child.off("close", exit);
        settle();
      };
      const fail = (why: string) => finish(() => reject(new Error(`${why} waiting for ${match}. ${this.describe()}`)));
      const exit = () => fail("Pi exited while");
      const look = () => {
        const event = this.events.slice(from).find(accepts);
        if (event) finish(() => resolve(event));
        else if (!this.running && this.child.stdout.readableEnded) exit();
      };
      const timer = setTimeout(() => fail("Timed out"), timeout);
      this.waiting.add(look);
      this.child.on("close", exit);
      look();
    });
  }

  /** Waits for matching text in a notification, the status bar or a widget, and gives it. */
  async shown(pattern: string | RegExp, method?: "notify" | "setStatus" | "setWidget"): Promise<string> {
    const has = (text: string) => (typeof pattern === "string" ? text.includes(pattern) : pattern.test(text));
    const match = (event: Json) => event.type === UI && (method ?? event.method) === event.method && has(uiText(event));
    return uiText(await this.event(Object.assign(match, { toString: () => String(pattern) })));
  }

  async stop(): Promise<void> {
    if (!this.running) return;
    this.child.stdin.end();
    this.child.kill("SIGTERM");
    const timer = setTimeout(() => this.child.kill("SIGKILL"), 10_000);
    await this.exited;
    clearTimeout(timer);
  }

  private ui(method: string, from = 0): Json[] {
    return this.events.slice(from).filter((event) => event.type === UI && event.method === method);
  }

  private describe(): string {
    const errors = this.events.filter((event) => event.type === "extension_error");
    return JSON.stringify(
      { status: this.status, notices: this.notices.slice(-5), errors, stderr: this.stderr },
      null,
      2,
    );
  }
}
