import coerce from "semver/functions/coerce.js";
import lt from "semver/functions/lt.js";
import { parseFlags } from "../../core/args.ts";
import { run as exec } from "../../core/exec.ts";
import { GitHub } from "../../core/github/client.ts";
import { readToken } from "../../core/github/login.ts";
import { liveAddress } from "../../core/launch/address.ts";
import { Service, serviceEnv } from "../../core/launch/service.ts";
import { agentDirOf } from "../../core/paths.ts";
import { parsePrUrl } from "../../core/pr.ts";
import { findLauncher } from "../../core/repair/launcher.ts";
import { loadSettings } from "../../core/settings.ts";
import { messageOf, oneLine } from "../../core/text.ts";
import { checkReads, type Finding } from "../reads.ts";
import { prArgument } from "../target.ts";
import { paint } from "../usage.ts";

const MARKS = { ok: ["green", "✓"], warning: ["yellow", "!"], failure: ["red", "✗"] } as const;
// The oldest git with all that a repair uses, and the oldest gh with `auth token` and `--match-head-commit`.
const PROGRAMS = [
  { name: "git", oldest: "2.34.0", source: "https://git-scm.com" },
  { name: "gh", oldest: "2.17.0", source: "https://cli.github.com" },
];
const SCOPES = {
  repo: ["failure", "private repositories, pushes and merges fail"],
  workflow: ["warning", "a repair or a branch update fails when it brings a change to a workflow file"],
  "read:org": ["warning", "reviewing teams go unnamed"],
} as const;

async function checkProgram({ name, oldest, source }: (typeof PROGRAMS)[number]): Promise<Finding[]> {
  const { ok, missing, stdout, stderr } = await exec(name, ["--version"]);
  if (missing) return [["failure", name, `not on PATH. Install it from ${source}.`]];
  if (!ok) return [["failure", name, `does not run (${oneLine(stderr)}). Install it again from ${source}.`]];
  const version = coerce(stdout)?.version;
  const isOld = version && lt(version, oldest);
  return [
    isOld
      ? ["failure", name, `${version} is older than ${oldest}. Update it from ${source}.`]
      : ["ok", name, version ?? oneLine(stdout)],
  ];
}

/** The hosts that gh is signed in to, and whether it keeps a token in the desktop's keyring. */
async function readLogins(): Promise<{ hosts: string[]; usesKeyring: boolean }> {
  const { stdout, stderr } = await exec("gh", ["auth", "status"], { env: { ...process.env, CLICOLOR_FORCE: "0" } });
  const text = `${stdout}\n${stderr}`;
  const listed = text.match(/^[\w-]+(\.[\w-]+)+(:\d+)?$/gm) ?? ["github.com"];
  return { hosts: process.env.GH_HOST ? [process.env.GH_HOST] : listed, usesKeyring: text.includes("(keyring)") };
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
  const { settings, problems, unreadable } = loadSettings(agentDirOf(process.env));
  const gate = settings.mergeGate ? [] : ['the merge gate is off. Remove "mergeGate": false to turn it on.'];
  return [...problems, ...gate].map((text) => [
    unreadable && text.startsWith(unreadable) ? "failure" : "warning",
    "settings",
    text,
  ]);
}

/** What works in this shell and would not in a service, which gets none of the shell's secrets. */
async function checkService(hosts: string[], usesKeyring: boolean, hasModel: boolean): Promise<Finding[]> {
  const service = new Service(process.env);
  const { HOME, XDG_RUNTIME_DIR, DBUS_SESSION_BUS_ADDRESS } = process.env;
  const env = { HOME, XDG_RUNTIME_DIR, DBUS_SESSION_BUS_ADDRESS, ...serviceEnv(process.env) };
  const lacksLogin = (host: string) =>
    readToken(host, env).then(
      () => undefined,
      () =>
        `It has no login for ${host}, since it is not given GH_TOKEN. Unset that, and run \`gh auth login -h ${host}\`.`,
    );
  const lacksModel = async () =>
    hasModel &&
    !(await findLauncher(env))?.model &&
    "It has no model, since it is not given this shell's API keys. Start pi, and store one with /login.";
  const lacks = await Promise.all([...hosts.map(lacksLogin), lacksModel()]);
  const risks = [
    service.isInstalled &&
      !liveAddress(agentDirOf(process.env))?.isService &&
      `It is not running. \`${service.manager.logs}\` says why, and \`merge-ready service install\` starts it again.`,
    await service.lingerProblem(),
    usesKeyring &&
      process.platform === "linux" &&
      "gh keeps its token in a keyring, which is locked until you log in. Run `gh auth login --insecure-storage`.",
  ];
  const subject = service.isInstalled ? "service" : "service, if you install one";
  const as = (level: Finding[0], texts: (string | false | undefined)[]) =>
    texts.flatMap((text): Finding[] => (text ? [[level, subject, text]] : []));
  const findings = [...as(service.isInstalled ? "failure" : "warning", lacks), ...as("warning", risks)];
  return findings.length || !hosts.length || !hasModel
    ? findings
    : as("ok", ["it can sign in to GitHub and the model"]);
}

export async function run(args: string[], usage: string): Promise<number> {
  const url = await prArgument(undefined, parseFlags(args, {}, usage).positionals, usage);
  const ref = url && parsePrUrl(url);
  const github = new GitHub();
  const failed =
    (subject: string) =>
    (error: unknown): Finding[] => [["failure", subject, messageOf(error)]];
  const [programs, { hosts, usesKeyring }, pi] = await Promise.all([
    Promise.all(PROGRAMS.map(checkProgram)),
    readLogins(),
    checkPi().catch(failed("pi")),
  ]);
  const logins = await Promise.all(hosts.map((host) => checkLogin(github, host).catch(failed("login"))));
  const works = (findings: Finding[] = [], name = "login") =>
    findings.some(([level, subject]) => level === "ok" && subject === name);
  const signedIn = hosts.filter((_, index) => works(logins[index]));
  const service = await checkService(signedIn, usesKeyring, works(pi, "model")).catch(failed("service"));
  const reads = ref ? await checkReads(github, ref, loadSettings(agentDirOf(process.env)).settings) : [];
  const findings = [...programs, ...logins, pi, checkSettings(), service, reads].flat();
  for (const [level, subject, text] of findings)
    console.log(`${paint(MARKS[level][0], MARKS[level][1])} ${subject}: ${text}`);
  return Number(findings.some(([level]) => level === "failure"));
}
