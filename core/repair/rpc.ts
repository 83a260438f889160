import { type ChildProcess, spawn } from "node:child_process";
import { EventEmitter } from "node:events";
import type { Writable } from "node:stream";
import type { AgentSessionEvent, RpcCommand, RpcResponse } from "@mariozechner/pi-coding-agent";
import { parseJson } from "../files.ts";
import type { Env } from "../paths.ts";
import { oneLine } from "../text.ts";

const GRACE_MS = 2000;

/** Pi 0.73, whose types these are, lacks `agent_settled` and does not export the type of a UI request. */
export type RpcEvent =
  | AgentSessionEvent
  | RpcResponse
  | { type: "agent_settled" }
  | { type: "extension_ui_request"; id: string; method: string; message?: string };

type DataOf<Command extends RpcCommand> =
  Extract<RpcResponse, { command: Command["type"]; success: true }> extends { data: infer Data } ? Data : undefined;

/** Pi answered a command with an error. */
export class RpcError extends Error {}

/** A Pi in `--mode rpc`. */
export class Rpc extends EventEmitter<{ event: [RpcEvent] }> {
  /** Aborted, with the reason, once Pi is gone. */
  readonly gone: AbortSignal;
  readonly pid?: number;
  readonly #child: ChildProcess;
  readonly #exited: Promise<void>;
  #stderr = "";
  #lastId = 0;

  /** `secret` is offered on file descriptor 3, which keeps it out of argv, the environment and the disk. */
  constructor([program = "", ...args]: string[], { cwd, env, secret }: { cwd: string; env: Env; secret?: string }) {
    super();
    const stdio = Array<"pipe">(secret ? 4 : 3).fill("pipe");
    // With no terminal of its own, nothing under it can prompt, and the user's Ctrl-C does not reach it.
    const child = spawn(program, args, { cwd, env: env as NodeJS.ProcessEnv, stdio, detached: true });
    const gone = new AbortController();
    this.#child = child;
    this.pid = child.pid;
    this.gone = gone.signal;
    this.#exited = new Promise<string>((resolve) => {
      child.on("error", (error) => resolve(`could not start (${error.message})`));
      child.on("exit", (code, signal) => {
        // The end of its stderr may still be in the pipe, which something that it started can hold open.
        const done = () => resolve(signal ? `was killed by ${signal}` : `exited with code ${code}`);
        child.on("close", done);
        setTimeout(done, 200);
      });
    }).then((how) => gone.abort(new Error(`Pi ${how}${this.#stderr && `: ${oneLine(this.#stderr, 600)}`}`)));

    let partial = "";
    // Not readline, which also splits on separators that JSON strings may hold.
    child.stdout?.setEncoding("utf8").on("data", (chunk: string) => {
      const lines = chunk.split("\n");
      lines[0] = partial + lines[0];
      partial = lines.pop() ?? "";
      for (const line of lines) this.#receive(line);
    });
    child.stderr?.setEncoding("utf8").on("data", (chunk: string) => {
      this.#stderr = (this.#stderr + chunk).slice(-600);
    });
    child.stdin?.on("error", () => {});
    (child.stdio[3] as Writable | undefined)?.on("error", () => {}).end(secret);
  }

  /** The next event that `wanted` accepts. Rejects when Pi goes, or with the signal's reason. */
  next(wanted: (event: RpcEvent) => boolean, signal: AbortSignal): Promise<RpcEvent> {
    const either = AbortSignal.any([signal, this.gone]);
    return new Promise((resolve, reject) => {
      either.throwIfAborted();
      const settle = (finish: () => void) => {
        this.off("event", look);
        either.removeEventListener("abort", fail);
        finish();
      };
      const look = (event: RpcEvent) => wanted(event) && settle(() => resolve(event));
      const fail = () => settle(() => reject(either.reason));
      this.on("event", look);
      either.addEventListener("abort", fail);
    });
  }

  async request<Command extends RpcCommand>(command: Command, signal: AbortSignal): Promise<DataOf<Command>> {
    signal.throwIfAborted();
    const id = String(++this.#lastId);
    this.#send({ id, ...command });
    const response = (await this.next((event) => event.type === "response" && event.id === id, signal)) as RpcResponse;
    if (!response.success) throw new RpcError(response.error);
    return (response as { data?: unknown }).data as DataOf<Command>;
  }

  async stop(): Promise<void> {
    this.#child.stdin?.end();
    this.#child.kill("SIGTERM");
    const timer = setTimeout(() => this.#child.kill("SIGKILL"), GRACE_MS);
    await this.#exited;
    clearTimeout(timer);
  }

  #send(command: object): void {
    this.#child.stdin?.write(`${JSON.stringify(command)}\n`);
  }

  #receive(line: string): void {
    // Each of these repeats the whole message so far.
    if (line.startsWith('{"type":"message_update"')) return;
    const event = parseJson(line) as RpcEvent | undefined;
    // Another extension may print a line of its own.
    if (!event?.type) return;
    // Nobody is there to answer another extension's dialog, and it would wait for ever.
    if (event.type === "extension_ui_request" && /^(select|confirm|input|editor)$/.test(event.method)) {
      this.#send({ type: "extension_ui_response", id: event.id, cancelled: true });
    }
    this.emit("event", event);
  }
}
