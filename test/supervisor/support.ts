import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { findSupervisor, type Running } from "../../core/launch/client.ts";
import { launchSupervisor } from "../../core/launch/start.ts";
import type { Row } from "../../server/view.ts";
import { type Machine, type Pull, ROOT, until } from "../support/index.ts";
import { idOf, launchOf, launchOn, pathsOf } from "../support/launch.ts";

export { idOf, launchOf, pathsOf };

export class Ui {
  readonly running: Running;

  constructor(running: Running | undefined) {
    if (!running) throw new Error("No supervisor is running");
    this.running = running;
  }

  static async launch(machine: Machine): Promise<Ui> {
    return new Ui(await launchOn(machine));
  }

  /** For a test with no repair, which then need not wait for Pi to start. */
  static async launchWithoutPi(machine: Machine, { isFast = false } = {}): Promise<Ui> {
    const NODE_OPTIONS = isFast ? `--require ${JSON.stringify(join(ROOT, "test/support/fast-clock.cjs"))}` : undefined;
    return new Ui(await launchSupervisor({ agentDir: machine.agentDir, env: { ...machine.env, NODE_OPTIONS } }));
  }

  static of(machine: Machine): Ui {
    return new Ui(findSupervisor(machine.agentDir));
  }

  get api() {
    return this.running.api;
  }

  get token(): string {
    return new URL(this.running.url).hash.replace("#token=", "");
  }

  add(...pulls: Pull[]) {
    return this.api.watches.add.mutate({ urls: pulls.map(({ url }) => url) });
  }

  async header() {
    return (await this.api.watches.list.query()).header;
  }

  async row(pull: Pull) {
    return (await this.api.watches.list.query()).rows.find(({ id }) => id === idOf(pull));
  }

  /** Waits for the PR's row to be in a group, or to pass a test. */
  async sees(pull: Pull, wanted: Row["group"] | ((row: Row) => unknown)): Promise<Row> {
    const accepts = typeof wanted === "string" ? (row: Row) => row.group === wanted : wanted;
    let row: Row | undefined;
    const look = async () => {
      row = await this.row(pull);
      return row && accepts(row) && row;
    };
    return (await until(look, () => `${wanted}; the row is ${JSON.stringify(row)}`)) as Row;
  }

  refresh(...pulls: Pull[]) {
    return this.api.watches.refresh.mutate({ ids: pulls.map(idOf) });
  }
}

/** The command lines of the living processes that mention `text`. */
export function processesWith(text: string): string[] {
  const lines = execFileSync("ps", ["-Aww", "-o", "stat=,args="], { encoding: "utf8" }).split("\n");
  return lines.filter((line) => line.includes(text) && !line.trimStart().startsWith("Z"));
}

/** A copy of the package's `parts` at `to`, under another version. */
export function copyPackage(to: string, version: string, parts: string[]): string {
  mkdirSync(to, { recursive: true });
  for (const part of parts) cpSync(join(ROOT, part), join(to, part), { recursive: true });
  const manifest = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  writeFileSync(join(to, "package.json"), JSON.stringify({ ...manifest, version }));
  symlinkSync(join(ROOT, "node_modules"), join(to, "node_modules"));
  return to;
}

/** Launches from a process of its own, with the package at `root`. Gives how it went, or the error. */
export async function launchApart(machine: Machine, root = ROOT, launch: object = launchOf(machine)) {
  const script = `import { createJiti } from "jiti";
    const { launchSupervisor } = await createJiti(process.cwd() + "/").import("./core/launch/start.ts");
    const said = [];
    const launch = { ...JSON.parse(process.argv[1]), progress: (text) => said.push(text) };
    const { how, pid, url, message } = await launchSupervisor(launch).catch((error) => error);
    console.log(JSON.stringify({ how, pid, url, message, said }));`;
  const args = ["--input-type=module", "-e", script, JSON.stringify(launch)];
  const { stdout, stderr } = await machine.run(process.execPath, args, { cwd: root });
  if (!stdout) throw new Error(stderr);
  return JSON.parse(stdout);
}
