import { type ChildProcess, spawn } from "node:child_process";
import type { Env } from "../core/paths.ts";
import { loadSettings } from "../core/settings.ts";
import { oneLine } from "../core/text.ts";
import { log } from "./log.ts";

// Both hold off sleep while their command runs. `cat` ends with its input, and so with this process, even after kill -9.
const [PROGRAM, ARGS] =
  process.platform === "darwin"
    ? ["caffeinate", ["-i", "cat"]]
    : ["systemd-inhibit", ["--what=idle:sleep", "--who=merge-ready", "--why=A repair or a check is running", "cat"]];

/** Keeps the machine from idling into sleep while there is work. A closed lid still stops it. */
export class KeepAwake {
  readonly #agentDir: string;
  readonly #env: Env;
  /** Stays set if it fails, so that it is tried once for each busy spell. */
  #child?: ChildProcess;

  constructor(agentDir: string, env: Env = process.env) {
    this.#agentDir = agentDir;
    this.#env = env;
  }

  set(isBusy: boolean): void {
    if (isBusy && loadSettings(this.#agentDir).settings.keepAwake) this.#child ??= this.#start();
    else {
      this.#child?.stdin?.end();
      this.#child = undefined;
    }
  }

  #start(): ChildProcess {
    const child = spawn(PROGRAM, ARGS, { env: this.#env as NodeJS.ProcessEnv, stdio: ["pipe", "ignore", "pipe"] });
    const report = (cause: unknown) => log(`${PROGRAM} cannot keep the machine awake: ${oneLine(String(cause))}`);
    child.on("error", report).stderr.once("data", report);
    child.stdin.on("error", () => {});
    return child;
  }
}
