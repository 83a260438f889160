// A repository whose CI takes time and fails with logs like Vitest's, and the people who work in it.
import { createHash } from "node:crypto";
import { aggregateJob, type GitHub, type Job, type Pull, type Repo, type Rules } from "../../test/support/index.ts";

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const CI_MS = 5 * MINUTE;

/** A file with `BUG` fails its test. One with `QUEUE_BUG` fails a test that only the merge queue runs. */
export const BUG = "// off by one\n";
export const QUEUE_BUG = "// wrong port\n";

/** A number in [0, 1) for each key. It does not depend on what else was drawn, so two policies meet the same luck. */
export type Draw = (...key: unknown[]) => number;

export function drawFrom(seed: number): Draw {
  return (...key) =>
    createHash("sha1")
      .update(`${seed} ${key.join(" ")}`)
      .digest()
      .readUInt32BE() /
    2 ** 32;
}

export interface ProjectOptions {
  rules: Rules;
  /** The share of runs in which one test fails by chance, on the base too. */
  flakes?: number;
  /** Only `all-green` is required, and it needs `unit` and `lint`. */
  aggregate?: boolean;
  deleteBranchOnMerge?: boolean;
}

function assertionFailure(path: string): string[] {
  return [
    ` FAIL  ${path.replace(".ts", ".test.ts")} > gives the total`,
    "AssertionError: expected 41 to be 42 // Object.is equality",
    ` ❯ total ${path}:2:10`,
    "",
  ];
}

function networkFailure(chance: number): string[] {
  return [
    " FAIL  src/sync.test.ts > fetches the manifest",
    `Error: connect ETIMEDOUT 10.1.0.${Math.floor(chance * 250)}:${30_000 + Math.floor(chance * 9999)}`,
    " ❯ TCPConnectWrap.afterConnect node:net:1607:16",
    "",
  ];
}

function testOutput(failures: string[][], chance: number): string {
  const passed = Array.from(
    { length: 30 },
    (_, n) => ` ✓ src/lib/unit-${n}.test.ts (4 tests) ${Math.ceil(chance * 90) + n}ms`,
  );
  const failed = failures.length ? `${failures.length} failed | ` : "";
  return [
    " RUN  v3.2.4 /home/runner/work/app/app",
    ...passed,
    ...(failures.length ? [`⎯⎯⎯⎯⎯⎯⎯ Failed Tests ${failures.length} ⎯⎯⎯⎯⎯⎯⎯`, ...failures.flat()] : []),
    ` Test Files  ${failed}30 passed (${30 + failures.length})`,
    `   Duration  ${(280 + chance * 10).toFixed(2)}s`,
  ].join("\n");
}

export class Project {
  readonly repo: Repo;
  readonly #draw: Draw;
  readonly #flakes: number;
  readonly #runs = new Map<string, number>();

  constructor(github: GitHub, name: string, draw: Draw, options: ProjectOptions) {
    const { rules, flakes = 0, aggregate, deleteBranchOnMerge } = options;
    const on = ["pull_request", "push", "merge_group"];
    const script: Job["script"] = (context) => this.#test(context);
    const test: Job = { name: aggregate ? "unit" : "test", run: "npx vitest run", duration: CI_MS, on, script };
    const lint: Job = { name: "lint", run: "npx eslint .", duration: MINUTE, on, script: () => undefined };
    this.repo = github.repo(name, {
      jobs: aggregate ? [test, lint, aggregateJob("all-green", ["unit", "lint"], { on })] : [test],
      rules: [{ checks: [aggregate ? "all-green" : "test"], ...rules }],
      mergeMethods: ["SQUASH"],
      deleteBranchOnMerge,
    });
    this.#draw = (...key) => draw(name, ...key);
    this.#flakes = flakes;
  }

  /** A pull request that adds one source file. */
  open(extra = ""): Pull {
    const number = this.repo.pulls.length + 1;
    return this.repo.open({ files: { [`src/feature-${number}.ts`]: `export const feature = ${number};\n${extra}` } });
  }

  /** A teammate pushes to the base every 30 minutes. */
  keepMoving(): void {
    const move = () => {
      this.repo.push("main", { "CHANGES.md": `Last changed at ${Date.now()}\n` });
      setTimeout(move, 30 * MINUTE);
    };
    setTimeout(move, this.#draw("first move") * 30 * MINUTE);
  }

  #test({ read, check }: Parameters<NonNullable<Job["script"]>>[0]): ReturnType<NonNullable<Job["script"]>> {
    const { commit, event } = check.suite;
    const owner = this.repo.pulls.find((pull) => pull.headOid === commit.oid || pull.group === commit)?.number;
    const line = `${event} ${owner}`;
    const run = (this.#runs.get(line) ?? 0) + 1;
    this.#runs.set(line, run);

    const isBroken = (text = "") => text.includes(BUG) || (event === "merge_group" && text.includes(QUEUE_BUG));
    const { memory } = this.repo.github;
    const paths = Object.keys({ ...memory.files(check.suite.base), ...memory.files(commit.oid) });
    const failures = paths.filter((path) => isBroken(read(path))).map(assertionFailure);
    const noise = this.#draw("noise", line, run);
    if (this.#draw("flake", line, run) < this.#flakes) failures.push(networkFailure(noise));
    return { state: failures.length ? "FAILURE" : "SUCCESS", output: testOutput(failures, noise) };
  }
}
