import { spawn } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import type { GitHub } from "../github/index.ts";
import type { Proxy as GitHubProxy } from "../github/proxy.ts";
import { MODELS, type Model, PROVIDER } from "../model/index.ts";
import { Pi, type PiOptions } from "./pi.ts";
import { piCommand, ROOT } from "./pi-line.ts";
import { standIns } from "./stand-ins.ts";

export type Env = Record<string, string | undefined>;
export type RunOptions = { cwd?: string; env?: Env; input?: string };
export type Result = { code: number | null; stdout: string; stderr: string };

export type MachineOptions = {
  /** The hosts that gh is signed in to. */
  hosts?: string[];
  login?: string;
  /** Further accounts that gh knows, for `gh auth switch`. */
  otherLogins?: string[];
  /** The packages installed in Pi. This one by default. */
  packages?: string[];
  /** The `pi-merge-ready` key of Pi's global settings. */
  settings?: object;
  /** Other global settings of Pi. */
  piSettings?: object;
  env?: Env;
};

const GITCONFIG = `[user]
  name = me
  email = me@example.com
[init]
  defaultBranch = main
[maintenance]
  auto = false
`;

/** A user's computer: a scratch home, and an environment that reaches only the simulator and the model. */
export class Machine {
  // The space keeps every test honest about quoting.
  readonly home = realpathSync(mkdtempSync(join(tmpdir(), "my home-")));
  readonly agentDir = join(this.home, ".pi/agent");
  readonly bin = join(this.home, "bin");
  readonly env: Record<string, string>;
  private readonly github: GitHub;
  private readonly login: string;
  private readonly otherLogins: string[];
  private readonly pis: Pi[] = [];

  constructor(github: GitHub, proxy: GitHubProxy, model: Model, options: MachineOptions = {}) {
    this.github = github;
    this.login = options.login ?? "me";
    this.otherLogins = options.otherLogins ?? [];
    const inherited = (process.env.PATH ?? "").split(delimiter);
    const path = inherited.filter((dir) => !dir.endsWith(join("node_modules", ".bin"))).join(delimiter);
    const env = {
      HOME: this.home,
      PATH: this.bin + delimiter + path,
      TMPDIR: tmpdir(),
      BROWSER: "open",
      PI_CODING_AGENT_DIR: this.agentDir,
      PI_OFFLINE: "1",
      PI_SKIP_VERSION_CHECK: "1",
      PI_TELEMETRY: "0",
      NEXT_TELEMETRY_DISABLED: "1",
      GH_CONFIG_DIR: join(this.home, ".config/gh"),
      GH_NO_UPDATE_NOTIFIER: "1",
      GH_TELEMETRY: "false",
      GIT_CONFIG_NOSYSTEM: "1",
      ...proxy.env,
      ...options.env,
    };
    this.env = Object.fromEntries(Object.entries(env).filter(([, value]) => value !== undefined));
    for (const [name, script] of Object.entries(standIns(github.root, path))) this.write(`bin/${name}`, script);
    const [node, cli] = piCommand();
    symlinkSync(node, join(this.bin, "node"));
    symlinkSync(cli, join(this.bin, "pi"));
    this.write(".gitconfig", GITCONFIG);
    this.write(".ssh/config", "");
    const socket = process.platform === "darwin" ? { http_unix_socket: proxy.socketPath } : {};
    this.write(".config/gh/config.yml", { version: "1", ...socket });
    this.signIn(options.hosts);
    this.write(".pi/agent/models.json", { providers: { [PROVIDER]: model.provider } });
    this.write(".pi/agent/settings.json", {
      defaultProvider: PROVIDER,
      defaultModel: MODELS[0],
      defaultThinkingLevel: "low",
      packages: options.packages ?? [ROOT],
      "pi-merge-ready": options.settings,
      ...options.piSettings,
    });
  }

  /** Gives gh the current token of each host. An empty list signs it out. */
  signIn(hosts = ["github.com"]): void {
    const entries = hosts.map((host) => {
      const token = (login: string) => ({ oauth_token: this.github.token(host, login) });
      const users = Object.fromEntries([this.login, ...this.otherLogins].map((login) => [login, token(login)]));
      return [host, { user: this.login, git_protocol: "https", ...token(this.login), users }];
    });
    this.write(".config/gh/hosts.yml", Object.fromEntries(entries));
  }

  /** Replaces the `pi-merge-ready` key of Pi's global settings. */
  configure(settings: object): void {
    const file = ".pi/agent/settings.json";
    this.write(file, { ...JSON.parse(this.read(file)), "pi-merge-ready": settings });
  }

  /** Writes text or JSON at a path that is absolute or under the home. Text that starts with `#!` is executable. */
  write(path: string, content: string | object): string {
    const file = resolve(this.home, path);
    const data = typeof content === "string" ? content : JSON.stringify(content, null, 2);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, data, { mode: data.startsWith("#!") ? 0o755 : 0o644 });
    return file;
  }

  /** A missing file reads as empty. */
  read(path: string): string {
    const file = resolve(this.home, path);
    return existsSync(file) ? readFileSync(file, "utf8") : "";
  }

  /** Asynchronous of necessity: the simulator answers from this process. */
  async run(command: string, args: string[], { cwd = this.home, env, input }: RunOptions = {}): Promise<Result> {
    const child = spawn(command, args, { cwd, env: { ...this.env, ...env } as NodeJS.ProcessEnv, detached: true });
    const closed = new Promise<number | null>((done, fail) => child.on("close", done).on("error", fail));
    child.stdin.on("error", () => {}).end(input);
    const [code, stdout, stderr] = await Promise.all([closed, text(child.stdout), text(child.stderr)]);
    return { code, stdout, stderr };
  }

  /** `git`, `gh` and `sh` give trimmed output, and throw on failure. */
  git(cwd: string, ...args: string[]): Promise<string> {
    return this.output("git", args, cwd);
  }

  gh(cwd: string, ...args: string[]): Promise<string> {
    return this.output("gh", args, cwd);
  }

  sh(cwd: string, script: string): Promise<string> {
    return this.output("sh", ["-ec", script], cwd);
  }

  /** Starts Pi in RPC mode. It ends with the machine at the latest. */
  async pi(options: PiOptions = {}): Promise<Pi> {
    const pi = new Pi({ cwd: this.home, ...options, env: { ...this.env, ...options.env } });
    this.pis.push(pi);
    await pi.request({ type: "get_state" });
    return pi;
  }

  /** Runs `pi -p`. */
  print(prompt: string, { args = [], ...options }: PiOptions = {}): Promise<Result> {
    const [node, cli] = piCommand();
    return this.run(node, [cli, ...args, "-p", prompt], options);
  }

  async stop(): Promise<void> {
    await Promise.all(this.pis.map((pi) => pi.stop()));
    await rm(this.home, { recursive: true, force: true, maxRetries: 5 });
  }

  private async output(command: string, args: string[], cwd: string): Promise<string> {
    const { code, stdout, stderr } = await this.run(command, args, { cwd });
    if (code !== 0) throw new Error(`${command} ${args.join(" ")} exited with ${code}: ${stderr}${stdout}`);
    return stdout.trim();
  }
}
