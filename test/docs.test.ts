import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, expect, it } from "vitest";
import { COMMANDS } from "../cli/usage.ts";
import { ITEM_STATES } from "../core/readiness/status.ts";
import { Settings } from "../core/settings.ts";
import { NEEDS } from "../core/watch/phase.ts";
import { registerTools } from "../extension/tools.ts";
import { STATUS, SUBCOMMANDS } from "../extension/usage.ts";
import { ROOT, startWorld } from "./support/index.ts";

const read = (path: string) => readFileSync(join(ROOT, path), "utf8");
const PAGES = [
  "README.md",
  "CHANGELOG.md",
  ...readdirSync(join(ROOT, "docs")).flatMap((name) => (name.endsWith(".md") ? `docs/${name}` : [])),
];
const SLASH = [STATUS, ...SUBCOMMANDS.values()];
const flagsIn = (text: string) => [...new Set(text.match(/--[a-z][a-z-]*/g))].sort();
const rowsOf = (path: string) =>
  [...read(path).matchAll(/^\| `(\w+)` +\|(.*?)\|/gm)].map(([, name, cell]) => [name, cell.trim()]);
const examplesIn = (text: string) =>
  [...text.matchAll(/```json\n(.*?)```/gs)].flatMap(([, json]) => JSON.parse(json)["pi-merge-ready"] ?? []);

const world = await startWorld();
afterAll(() => world.stop());

it("documents each setting with its real default", () => {
  const defaults = Settings.parse({});
  const real = Object.keys(Settings.shape).map((key) => [key, defaults[key]]);
  // A long default is the example in the setting's own section.
  const inSection = (key: string) => examplesIn(read("docs/settings.md").split(`\n## ${key}\n`)[1])[0][key];
  const documented = rowsOf("docs/settings.md").map(([key, cell]) => [
    key,
    cell === "none" ? undefined : cell.startsWith("[see below]") ? inSection(key) : JSON.parse(cell.slice(1, -1)),
  ]);
  expect(documented).toEqual(real);
});

it("gives only valid settings as examples", () => {
  const examples = PAGES.flatMap((page) => examplesIn(read(page)));
  expect(examples.length).toBeGreaterThan(1);
  for (const example of examples) Settings.strict().parse(example);
});

it("documents the open items in their order, with their states", () => {
  expect(rowsOf("docs/verdict.md").filter(([name]) => !/^(state|ready|blocked|pending|unknown)$/.test(name))).toEqual(
    Object.entries(ITEM_STATES),
  );
});

it('says what to do for each "needs you" reason, and names Allow only where it is offered', () => {
  const rows = [...read("docs/needs-you.md").matchAll(/^\| `(\w+)` +\|.*\|(.*)\|$/gm)];
  expect(rows.map(([, reason]) => reason).sort()).toEqual(Object.keys(NEEDS).sort());
  for (const [, reason, advice] of rows) {
    const { remedy } = NEEDS[reason];
    expect(advice.trim(), reason).not.toBe("");
    expect(advice.includes("Allow"), reason).toBe(remedy === "change" || remedy === "release");
    if (remedy === "restart") expect(advice, reason).toContain("Restart");
  }
});

it("documents each tool with its parameters", () => {
  const tools: string[][] = [];
  const pi = {
    registerTool: ({ name, parameters }) =>
      tools.push([
        name,
        Object.keys(parameters.properties)
          .slice(1)
          .map((key) => `\`${key}\``)
          .join(", "),
      ]),
  };
  registerTools(pi as never, undefined as never);
  expect(
    rowsOf("docs/commands.md")
      .filter(([name]) => name.startsWith("merge_ready_"))
      .sort(),
  ).toEqual(tools.sort());
});

it("shows each command's usage, and no flag that the command lacks", () => {
  for (const { usage, words } of SLASH) {
    expect(read("docs/commands.md")).toContain(`${usage}\n`);
    expect(flagsIn(words.join(" "))).toEqual(flagsIn(usage));
  }
  for (const { usage } of Object.values(COMMANDS)) expect(read("docs/cli.md")).toContain(`${usage}\n`);

  const uses = PAGES.flatMap((page) => [
    ...read(page).matchAll(/(?:^|[`\s])(\/?)merge-ready(?: ([a-z-]+))?([^`\n&]*)/gm),
  ]);
  expect(uses.length).toBeGreaterThan(20);
  for (const [line, slash, word = "", rest] of uses) {
    const usage = (slash ? (SUBCOMMANDS.get(word) ?? STATUS) : COMMANDS[word])?.usage ?? "";
    expect([...flagsIn(usage), "--help", "--version"], line).toEqual(
      expect.arrayContaining(flagsIn(`${word} ${rest}`)),
    );
  }
});

it("has commands that accept each documented flag", async () => {
  const pi = await world.machine.pi();
  const cli = async (...args: string[]) =>
    (await world.machine.run("node", [join(ROOT, "bin/merge-ready.mjs"), ...args])).stderr;
  // The parser names the first flag that it does not know, and nothing is run.
  const withFlags = (usage: string) =>
    [...usage.matchAll(/(--[a-z-]+)( [\w]+)?/g)]
      .flatMap(([, flag, value]) => (value ? [flag, "1"] : flag))
      .concat("--last");
  for (const { usage } of SLASH) {
    const command = /^\/merge-ready(?: [a-z-]+)?/.exec(usage)?.[0] + (usage.includes("[add") ? " add" : "");
    expect(await pi.type(`${command} ${withFlags(usage).join(" ")}`)).toContain("Unknown option '--last'");
  }
  for (const [name, { usage }] of Object.entries(COMMANDS).filter(([, { usage }]) => usage.includes("--"))) {
    expect(await cli(name, ...(usage.includes("[add") ? ["add"] : []), ...withFlags(usage))).toContain(
      "Unknown option '--last'",
    );
  }
});

it.each(PAGES)("has no broken link in %s", (page) => {
  for (const [, path, anchor] of read(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)) {
    const target = path ? join(dirname(page), path) : page;
    expect(existsSync(join(ROOT, target)), target).toBe(true);
    if (!anchor) continue;
    const headings = [...read(target).matchAll(/^#+ (.*)/gm)].map(([, text]) =>
      text
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
    expect(headings).toContain(anchor);
  }
});

it("lists every page in the README", () => {
  for (const page of PAGES.slice(1)) expect(read("README.md").split("## Manual")[1]).toContain(`](${page})`);
});

it("has a changelog entry for this version, in the form that Pi shows", () => {
  expect(read("CHANGELOG.md")).toContain(`\n## [${JSON.parse(read("package.json")).version}] - `);
});
