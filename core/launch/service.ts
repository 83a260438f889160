// `merge-ready serve` as a systemd user unit or a launchd agent.
import { realpathSync, rmSync } from "node:fs";
import { homedir, userInfo } from "node:os";
import { delimiter, dirname, isAbsolute, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { findProgram, portableEnv } from "../env.ts";
import { type RunResult, run } from "../exec.ts";
import { ifPresent, readText, writePrivate } from "../files.ts";
import { agentDirOf, type Env, packageRoot } from "../paths.ts";
import { oneLine, shellWord } from "../text.ts";
import { supervisorPaths } from "./address.ts";

const UNIT = "merge-ready.service";
const LABEL = "pi-merge-ready";
const RESTART_SECONDS = 10;
const STOP_SECONDS = 30;
// Where to find things, how to reach the network, and the user's opt-outs. None of these holds a secret.
const KEPT =
  /^(LANG|XDG_CONFIG_HOME|GH_(CONFIG_DIR|HOST|TELEMETRY|NO_UPDATE_NOTIFIER)|PI_(OFFLINE|TELEMETRY|SKIP_VERSION_CHECK)|DO_NOT_TRACK|NODE_EXTRA_CA_CERTS|SSL_CERT_(FILE|DIR)|GIT_SSL_CAINFO|(HTTPS?|NO)_PROXY|(https?|no)_proxy)$/;

interface Manager {
  name: string;
  file: string;
  /** A command that shows the service's log. */
  logs: string;
  render(command: string[], env: Record<string, string>): string;
  /** Fails where the manager is missing or out of reach. */
  probe(): Promise<RunResult>;
  /** Starts the service now and at each boot or login, in place of one that is running. */
  start(): Promise<void>;
  stop(): Promise<void>;
  /** Tells the manager that the file is gone. */
  forget?(): Promise<void>;
}

/** The variables that the service is given. Its manager adds HOME and little else. */
export function serviceEnv(env: Env): Record<string, string> {
  const portable = portableEnv(env, process.cwd());
  const folders = (portable.PATH ?? "").split(delimiter).filter(isAbsolute);
  // A version manager's link for one shell is gone after a reboot, and the folder behind it is not.
  const real = folders.flatMap((folder) => ifPresent(() => realpathSync(folder)) ?? []);
  const hasPassword = (name: string, value: string) => /_proxy$/i.test(name) && value.includes("@");
  return {
    PATH: [...new Set([...folders, ...real])].join(delimiter),
    PI_CODING_AGENT_DIR: agentDirOf(env),
    ...Object.fromEntries(
      Object.entries(portable).filter(([name, value]) => KEPT.test(name) && !hasPassword(name, value)),
    ),
  };
}

/** Homebrew's `bin/node` outlasts an upgrade, and the versioned file that it links to does not. */
function stableNode(env: Env): string {
  const linked = findProgram("node", env);
  const isStable =
    linked && realpathSync(linked) === process.execPath && realpathSync(dirname(linked)) === dirname(linked);
  return isStable ? linked : process.execPath;
}

function caller(program: string, first: string[], env: Env) {
  const attempt = (...args: string[]) => run(program, [...first, ...args], { env, timeoutMs: 2000 * STOP_SECONDS });
  const insist = async (...args: string[]) => {
    const { ok, stderr } = await attempt(...args);
    if (!ok)
      throw new Error(`\`${[program, ...first, ...args].map(shellWord).join(" ")}\` failed: ${oneLine(stderr, 400)}`);
  };
  return { attempt, insist };
}

function systemd(env: Env, home: string): Manager {
  const { attempt, insist } = caller("systemctl", ["--user"], env);
  // systemd reads JSON's escapes. It expands `%` in every value, and `$` in a command's arguments.
  const quote = (text: string) => JSON.stringify(text).replaceAll("%", "%%");
  const argument = (text: string) => quote(text).replaceAll("$", () => "$$");
  return {
    name: "systemd",
    file: join(env.XDG_CONFIG_HOME || join(home, ".config"), "systemd", "user", UNIT),
    logs: `journalctl --user -u ${UNIT}`,
    render: ([program = "", ...args], variables) => `[Unit]
Description=Watch and repair pull requests (pi-merge-ready)

[Service]
ExecStart=${quote(program)} ${args.map(argument).join(" ")}
${Object.entries(variables)
  .map(([name, value]) => `Environment=${quote(`${name}=${value}`)}`)
  .join("\n")}
Restart=on-failure
RestartSec=${RESTART_SECONDS}
TimeoutStopSec=${STOP_SECONDS}
# The supervisor ends its own repairs, and keeps their work.
KillMode=mixed
# A PR's tests that run out of memory must not stop the other watches.
OOMPolicy=continue

[Install]
WantedBy=default.target
`,
    probe: () => attempt("show", "--property=Version"),
    async start() {
      await insist("daemon-reload");
      await insist("enable", UNIT);
      await insist("restart", UNIT);
    },
    stop: () => insist("disable", "--now", UNIT),
    forget: () => insist("daemon-reload"),
  };
}

function launchd(env: Env, home: string): Manager {
  const { attempt, insist } = caller("launchctl", [], env);
  const domain = `gui/${userInfo().uid}`;
  const file = join(home, "Library", "LaunchAgents", `${LABEL}.plist`);
  const log = join(home, "Library", "Logs", `${LABEL}.log`);
  const string = (text: string) => `<string>${text.replace(/[&<>]/g, (mark) => `&#${mark.charCodeAt(0)};`)}</string>`;
  // It fails where the agent is not loaded, which is as good.
  const stop = () => attempt("bootout", `${domain}/${LABEL}`);
  return {
    name: "launchd",
    file,
    logs: `tail -f ${shellWord(log)}`,
    render: (command, variables) => `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key>${string(LABEL)}
  <key>ProgramArguments</key>
  <array>${command.map(string).join("")}</array>
  <key>EnvironmentVariables</key>
  <dict>
${Object.entries(variables)
  .map(([name, value]) => `    <key>${name}</key>${string(value)}`)
  .join("\n")}
  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ThrottleInterval</key><integer>${RESTART_SECONDS}</integer>
  <key>ExitTimeOut</key><integer>${STOP_SECONDS}</integer>
  <key>StandardErrorPath</key>${string(log)}
</dict>
</plist>
`,
    probe: () => attempt("print", domain),
    async start() {
      const wasLoaded = (await stop()).ok;
      await insist("enable", `${domain}/${LABEL}`);
      // bootout can return while the agent is still ending, and bootstrap fails until it has.
      for (let tries = 0; wasLoaded && tries < STOP_SECONDS; tries++) {
        if ((await attempt("bootstrap", domain, file)).ok) return;
        await sleep(1000);
      }
      await insist("bootstrap", domain, file);
    },
    stop: async () => void (await stop()),
  };
}

export class Service {
  readonly manager: Manager;
  readonly #env: Env;

  constructor(env: Env, platform: NodeJS.Platform = process.platform) {
    this.manager = (platform === "darwin" ? launchd : systemd)(env, env.HOME ?? homedir());
    this.#env = env;
  }

  get isInstalled(): boolean {
    return readText(this.manager.file) !== undefined;
  }

  async expectManager(): Promise<void> {
    const { ok, missing, stderr } = await this.manager.probe();
    if (ok) return;
    const { name } = this.manager;
    const cause = missing
      ? `This machine has no ${name}.`
      : `Your user's ${name} cannot be reached (${oneLine(stderr)}).`;
    const login = missing ? "Run" : "Log in as this user directly, not with su or sudo, or run";
    throw new Error(`${cause} ${login} \`merge-ready serve\` under tmux or another process manager.`);
  }

  async install(port?: number): Promise<void> {
    await this.expectManager();
    const variables = serviceEnv(this.#env);
    const command = [stableNode(variables), join(packageRoot, "bin", "merge-ready.mjs"), "serve"];
    writePrivate(
      this.manager.file,
      this.manager.render(port ? [...command, "--port", String(port)] : command, variables),
    );
    await this.manager.start();
  }

  /** The watches stay, and become stale. The page's token goes. */
  async uninstall(): Promise<void> {
    await this.expectManager();
    await this.manager.stop();
    for (const file of [this.manager.file, supervisorPaths(agentDirOf(this.#env)).service])
      rmSync(file, { force: true });
    await this.manager.forget?.();
  }

  /** Why the service would not run while the user is logged out, if systemd is the cause. */
  async lingerProblem(): Promise<string | undefined> {
    if (this.manager.name !== "systemd") return undefined;
    const { uid, username } = userInfo();
    const { missing, stdout } = await run("loginctl", ["show-user", String(uid), "--property=Linger"], {
      env: this.#env,
    });
    if (missing || /\byes\b/.test(stdout)) return undefined;
    return `Lingering is off, so a service stops when you log out and does not start at boot. Run \`loginctl enable-linger ${username}\`.`;
  }
}
