import { parseFlags } from "../../core/args.ts";
import { run as exec } from "../../core/exec.ts";
import { GitHub } from "../../core/github/client.ts";
import { agentDirOf } from "../../core/paths.ts";
import { findLauncher } from "../../core/repair/launcher.ts";
import { loadSettings } from "../../core/settings.ts";
import { messageOf, oneLine } from "../../core/text.ts";
import { paint } from "../paint.ts";

type Finding = [level: keyof typeof MARKS, subject: string, text: string];

const MARKS = { ok: ["green", "✓"], warning: ["yellow", "!"], failure: ["red", "✗"] } as const;
// The oldest git with all that a repair uses, and the oldest gh with `auth token` and `--match-head-commit`.
const PROGRAMS = [
  { name: "git", oldest: "2.31", source: "https://git-scm.com" },
  { name: "gh", oldest: "2.17", source: "https://cli.github.com" },
];
const SCOPES = {
  repo: ["failure", "private repositories, pushes and merges fail"],
  workflow: ["warning", "a repair cannot push a change to a workflow file"],
  "read:org": ["warning", "reviewing teams go unnamed"],
} as const;

async function checkProgram({ name, oldest, source }: (typeof PROGRAMS)[number]): Promise<Finding[]> {
  const { ok, missing, stdout, stderr } = await exec(name, ["--version"]);
  if (missing) return [["failure", name, `not on PATH. Install it from ${source}.`]];
  if (!ok) return [["failure", name, `does not run (${oneLine(stderr)}). Install it again from ${source}.`]];
  const version = /\d+(\.\d+)+/.exec(stdout)?.[0];
  const isOld = version && version.localeCompare(oldest, "en", { numeric: true }) < 0;
  return [
    isOld
      ? ["failure", name, `${version} is older than ${oldest}. Update it from ${source}.`]
      : ["ok", name, version ?? oneLine(stdout)],
  ];
}

async function hostsOf(): Promise<string[]> {
  if (process.env.GH_HOST) return [process.env.GH_HOST];
  const { stdout, stderr } = await exec("gh", ["auth", "status"], { env: { ...process.env, CLICOLOR_FORCE: "0" } });
  return `${stdout}\n${stderr}`.match(/^[\w-]+(\.[\w-]+)+(:\d+)?$/gm) ?? ["github.com"];
}

async function checkLogin(github: GitHub, host: string): Promise<Finding[]> {
  const { login, scopes } = await github.identity(host);
  const signedIn: Finding = ["ok", "login", `${login} on ${host}`];
  if (!scopes) {
    const fix = `If checks cannot be read with it, run \`gh auth login -h ${host}\`.`;
    return [signedIn, ["warning", "scopes", `this kind of token does not list any. ${fix}`]];
  }
  const has = (scope: string) =>
    scopes.includes(scope) || (scope === "read:org" && scopes.some((it) => it.endsWith(":org")));
  const lacking = Object.entries(SCOPES)
    .filter(([scope]) => !has(scope))
    .map(
      ([scope, [level, effect]]): Finding => [
        level,
        "scopes",
        `without ${scope}, ${effect}. Run \`gh auth refresh -h ${host} -s ${scope}\`.`,
      ],
    );
  return [signedIn, ...(lacking.length ? lacking : [["ok", "scopes", scopes.join(", ")] satisfies Finding])];
}

async function checkPi(): Promise<Finding[]> {
  const found = await findLauncher(process.env);
  if (!found)
    return [
      ["failure", "pi", "not on PATH, and repairs need it. Run `npm install -g @earendil-works/pi-coding-agent`."],
    ];
  const { launcher, model } = found;
  return [
    ["ok", "pi", launcher.command.join(" ")],
    launcher.extension
      ? [
          "warning",
          "package",
          "not installed in Pi, so Pi has no merge gate. Run `pi install` with this package's folder or git URL.",
        ]
      : ["ok", "package", "installed in Pi"],
    model
      ? ["ok", "model", `${model.provider}/${model.id}`]
      : ["failure", "model", "Pi has none that it can use. Start pi, run /login, and choose one with /model."],
  ];
}

function checkSettings(): Finding[] {
  const { settings, problems } = loadSettings(agentDirOf(process.env));
  const warnings = [
    ...problems,
    ...(settings.mergeGate ? [] : ['the merge gate is off. Remove "mergeGate": false to turn it on.']),
  ];
  return warnings.map((text) => ["warning", "settings", text]);
}

export async function run(args: string[], usage: string): Promise<number> {
  const [stray] = parseFlags(args, {}, usage).positionals;
  if (stray !== undefined) throw new Error(`Unexpected "${oneLine(stray, 60)}".\n${usage}`);
  const github = new GitHub();
  const failed =
    (subject: string) =>
    (error: unknown): Finding[] => [["failure", subject, messageOf(error)]];
  const logins = async () =>
    (await Promise.all((await hostsOf()).map((host) => checkLogin(github, host).catch(failed("login"))))).flat();
  const findings = (
    await Promise.all([...PROGRAMS.map(checkProgram), logins(), checkPi().catch(failed("pi")), checkSettings()])
  ).flat();
  for (const [level, subject, text] of findings)
    console.log(`${paint(MARKS[level][0], MARKS[level][1])} ${subject}: ${text}`);
  return Number(findings.some(([level]) => level === "failure"));
}
