import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { rmSync, watchFile } from "node:fs";
import pLimit from "p-limit";
import { killGroup, withoutShims } from "../core/exec.ts";
import { parseJson, readText, writePrivate } from "../core/files.ts";
import { supervisorPaths } from "../core/launch/address.ts";
import type { Env } from "../core/paths.ts";
import { globalSettingsPath, loadSettings } from "../core/settings.ts";
import { messageOf, oneLine } from "../core/text.ts";
import { isPaused, type Phase } from "../core/watch/phase.ts";
import { log } from "./log.ts";
import type { Row } from "./view.ts";

const COMMAND_MS = 30_000;
const JSON_STRING = /"(?:[^"\\\n]|\\.)*"/g;

/** What `notifyCommand` reads on stdin. */
export interface Notice {
  event: "ready" | "needs_you" | "paused" | "merged" | "stopped";
  /** One line that says it all. */
  message: string;
  text: string;
  /** These four are absent for "stopped", which is about the supervisor. */
  url?: string;
  repository?: string;
  number?: number;
  title?: string;
  /** ISO 8601. */
  at: string;
}

export function noticeOf(phase: Phase, { url, repository, number, title = "" }: Row): Notice | undefined {
  const event = isPaused(phase) ? "paused" : phase.kind === "done" ? "merged" : phase.kind;
  if (event === "working" || event === "waiting") return undefined;
  const [name, text] = [`${repository}#${number}`, oneLine(phase.text, 1000)];
  const message = {
    ready: `${name} is ready: ${title}`,
    needs_you: `${name} needs you: ${text}`,
    merged: `${name} merged: ${title}`,
    paused: text,
  }[event];
  return { event, message, text, url, repository, number, title, at: new Date().toISOString() };
}

/** Gives why the command failed, if it did. It gets its own process group, so that a whole pipeline can be ended. */
function runCommand(command: string, input: string, env: Env): Promise<string | undefined> {
  return new Promise((resolve) => {
    const child = spawn("/bin/sh", ["-c", command], {
      env: withoutShims(env) as NodeJS.ProcessEnv,
      stdio: ["pipe", "ignore", "pipe"],
      detached: true,
    });
    const kill = () => killGroup(child);
    const finish = (cause?: string) => {
      clearTimeout(timer);
      process.off("exit", kill);
      child.stderr.destroy();
      resolve(cause);
    };
    const timer = setTimeout(() => {
      kill();
      // A command that succeeded may have left a job in the background.
      finish(child.exitCode === 0 ? undefined : `It took over ${COMMAND_MS / 1000} s.`);
    }, COMMAND_MS);
    process.on("exit", kill);
    let said = "";
    child.stderr.on("data", (data) => {
      said = `${said}${data}`.slice(0, 1000);
    });
    child.on("error", (error) => finish(messageOf(error)));
    child.on("close", (code) => finish(code === 0 ? undefined : oneLine(said, 300) || "It gave no reason."));
    child.stdin.on("error", () => {}).end(input);
  });
}

const hashOf = (text: string) => createHash("sha256").update(text.trim()).digest("hex");

/** Runs the user's `notifyCommand`, one notice at a time and in order. */
export class Notifier {
  /** Set from a failed run until one works, or the command is changed. */
  problem?: string;
  readonly #agentDir: string;
  readonly #inOrder = pLimit(1);
  #command?: string;

  constructor(agentDir: string) {
    this.#agentDir = agentDir;
    this.#reload();
    // The command must be known before the file breaks, since that is one of the things to tell of.
    watchFile(globalSettingsPath(agentDir), { persistent: false, interval: 1000 }, () => this.#reload());
  }

  send(notice: Notice, env: Env): Promise<void> {
    log(notice.message);
    return this.#inOrder(async () => {
      this.#reload();
      const cause = this.#command && (await runCommand(this.#command, `${JSON.stringify(notice)}\n`, env));
      this.problem = cause && `notifyCommand failed, so you were not told "${oneLine(notice.message, 100)}". ${cause}`;
      if (this.problem) log(this.problem);
    });
  }

  /** Resolves when every notice so far has been sent. */
  drain(): Promise<void> {
    return this.#inOrder(() => {});
  }

  /**
   * While the settings are broken, the last good command stays. It may hold a webhook's secret, so only its hash is
   * stored: by that, a supervisor that starts meanwhile finds it among the strings of the broken file.
   */
  #reload(): void {
    const { settings, unreadable } = loadSettings(this.#agentDir);
    const path = supervisorPaths(this.#agentDir).notify;
    try {
      if (settings.notifyCommand || !unreadable) {
        if (settings.notifyCommand !== this.#command) this.problem = undefined;
        this.#command = settings.notifyCommand;
        if (!this.#command) rmSync(path, { force: true });
        else if (readText(path) !== hashOf(this.#command)) writePrivate(path, hashOf(this.#command));
      } else {
        const strings = readText(globalSettingsPath(this.#agentDir))?.match(JSON_STRING) ?? [];
        const lastGood = readText(path);
        this.#command ??= strings.map((text) => String(parseJson(text))).find((text) => hashOf(text) === lastGood);
      }
    } catch (error) {
      log(`The last good notifyCommand cannot be kept track of: ${messageOf(error)}`);
    }
  }
}
