import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import fc from "fast-check";
import { describe, expect, it, onTestFinished } from "vitest";
import { carryCheckoutOver, checkoutOf, rememberCheckout, settingsFor } from "../core/git/checkouts.ts";
import { loadSettings, readProjectSettings, Settings } from "../core/settings.ts";

const REPO = { host: "github.com", owner: "acme", repo: "app" };
const file = (settings: unknown, key = "pi-merge-ready") => JSON.stringify({ theme: "dark", [key]: settings }, null, 2);

function scratch(files: Record<string, string | Buffer> = {}) {
  const dir = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "settings-")));
  onTestFinished(() => fs.rmSync(dir, { recursive: true }));
  const write = (path: string, text: string | Buffer) => {
    fs.mkdirSync(dirname(join(dir, path)), { recursive: true });
    fs.writeFileSync(join(dir, path), text);
  };
  for (const [path, text] of Object.entries(files)) write(path, text);
  return { dir, write };
}

function load(global: string | Buffer, project: string | Buffer = "{}") {
  const { dir } = scratch({ "settings.json": global, ".pi/settings.json": project });
  return loadSettings(dir, [readProjectSettings(dir)]);
}

it.each([
  ["clean", file({ maxRepairs: 2 })],
  ["with the number in quotes", file({ maxRepairs: "2" })],
  ["with a byte order mark and CRLF", `\ufeff${file({ maxRepairs: 2 }).replaceAll("\n", "\r\n")}\r\n`],
])("reads a file saved %s", (_name, text) => {
  expect(load(text)).toEqual({ settings: Settings.parse({ maxRepairs: 2 }), problems: [] });
});

it.each([
  [file({ mergeGate: "false" }), /"pi-merge-ready.mergeGate" cannot be used.*boolean/],
  [file({ notifyComand: "x" }), /spelled notifyCommand/],
  [file({ colour: 1 }), /colour".*the settings are.*maxRepairs/],
  [file({ autoCompactRepair: false }, "merge-ready"), /"merge-ready" is not read.*"pi-merge-ready"/],
  [file({ proxyOrigin: "http://box.example" }), /exact origin/],
  [file({ proxyOrigin: "https://*.example" }), /exact origin/],
  [file({ proxyOrigin: "https://box.example/page" }), /exact origin/],
  [file({ proxyOrigin: "https://box.example:99999" }), /proxyOrigin/],
])("names the file and the fault, and carries on where no limit is at stake: %s", (text, message) => {
  expect(load(text)).toEqual({ settings: Settings.parse({}), problems: [expect.stringMatching(message)] });
  expect(load(text).problems[0]).toContain("settings.json");
});

it.each([
  [file({ maxRepairs: -1 }), /maxRepairs/],
  [file({ maxRepairs: null }), /maxRepairs/],
  [file({ maxDailyCost: "$5" }), /maxDailyCost/],
  [file({ trustedBots: "none" }), /trustedBots/],
  [file({ holdMarkers: "frozen" }), /holdMarkers/],
  [file({ repairDespite: ["ci_failing"] }), /repairDespite.*draft/],
  [file({ maxRepair: 1 }), /maxRepair".*spelled maxRepairs/],
  [file({ max_daily_cost: 1 }), /spelled maxDailyCost/],
  [file({ dailyBudget: 1 }), /dailyBudget/],
  [file({ maxRepairs: 0 }, "pi-merge-redy"), /"pi-merge-redy" is not read/],
  [file({ maxRepairs: 0 }, "piMergeReady"), /is not read/],
  [file(0, "pi-merge-ready.maxRepairs"), /is not read/],
  [file(0, "maxRepairs"), /is not read/],
  [file([]), /must be an object/],
  ["[]", /must hold an object/],
  ["", /is empty/],
  ['{ "pi-merge-ready": { "maxRepairs": 0 }, "pi-merge-ready": {} }', /twice/],
  ['{\n"pi-merge-ready": { "maxRepairs": 2, } }', /not valid JSON at line 2/],
  ['{ // none\n"pi-merge-ready": {} }', /not valid JSON at line 1/],
  [Buffer.from(`\ufeff${file({ maxRepairs: 2 })}`, "utf16le"), /UTF-8/],
])("allows nothing while a limit may be lost, globally or in a project: %s", (text, message) => {
  expect(load(text).unreadable).toMatch(message);
  for (const { settings, problems, unreadable } of [load(text), load("{}", text)]) {
    expect(unreadable).toMatch(/settings\.json/);
    expect([problems, settings.maxRepairs, settings.trustedBots]).toEqual([
      [`${unreadable} Nothing is repaired, updated or merged until that is fixed.`],
      0,
      [],
    ]);
  }
});

it("quotes nothing from a broken file", () => {
  expect(load('{ "pi-merge-ready": { "notifyCommand": hunter2 } }').unreadable).not.toContain("hunter2");
});

it("lifts no limit for any one slip of the keyboard", () => {
  const text = file({ trustedBots: [], maxRepairs: 0 });
  const { dir, write } = scratch();
  const slip = fc.tuple(fc.nat(text.length), fc.constantFrom("", ...'ax_,"/ {}'), fc.nat(1));
  fc.assert(
    fc.property(slip, ([at, typed, removed]) => {
      write("settings.json", text.slice(0, at) + typed + text.slice(at + removed));
      expect(loadSettings(dir).settings).toMatchObject({ maxRepairs: 0, trustedBots: [] });
    }),
    { seed: 1, numRuns: 400 },
  );
});

it("lets a project tune repairs, but not loosen the gate or trust", () => {
  const project = file({ maxRepairs: 1, setupCommand: 7, mergeGate: false, notifyCommand: "x" });
  const { settings, problems } = load(file({ maxRepairs: 9, setupCommand: "make" }), project);
  expect(settings).toEqual(Settings.parse({ maxRepairs: 1, setupCommand: "make" }));
  expect(problems.filter((problem) => problem.includes("global settings"))).toHaveLength(2);
  expect(load("{}", file({ trustedBots: ["anyone"] }))).toMatchObject({
    settings: { trustedBots: [] },
    unreadable: expect.stringContaining("global settings"),
  });
});

describe("a project's settings", () => {
  const OWN = { maxRepairs: 0, setupCommand: "make" };

  function checkouts() {
    const { dir, write } = scratch({ "a/.pi/settings.json": file(OWN), "a/docs/x": "", "b/x": "" });
    const git = (name: string, ...args: string[]) => execFileSync("git", ["-C", join(dir, name), ...args]);
    for (const name of ["a", "b"]) git(name, "init", "-qb", "main");
    const startPi = (root: string, folder = root) =>
      rememberCheckout(dir, REPO, { path: join(dir, root), project: join(dir, folder) });
    const move = (from: string, to: string) => fs.renameSync(join(dir, from), join(dir, to));
    return { dir, write, git, startPi, move, settings: () => settingsFor(dir, REPO).settings };
  }

  it.each<[string, (it: ReturnType<typeof checkouts>) => unknown]>([
    ["starting Pi in a subfolder", ({ startPi }) => startPi("a", "a/docs")],
    ["a second checkout without them", ({ startPi }) => startPi("b")],
    ["moving the checkout", ({ move }) => move("a", "c")],
    ["moving it, and starting Pi in a subfolder", ({ move, startPi }) => [move("a", "c"), startPi("c", "c/docs")]],
    ["a move that a read sees half of", ({ move, settings }) => [move("a/.git", "git"), settings(), move("a", "c")]],
    ["a branch without them", ({ git, move }) => [git("a", "switch", "-qc", "old"), move("a/.pi", "gone")]],
  ])("survive %s", (_name, change) => {
    const rig = checkouts();
    rig.startPi("a");
    change(rig);
    expect(rig.settings()).toMatchObject(OWN);
  });

  it("are kept as last read, with a message, until a checkout has others", () => {
    const { dir, write, startPi, move, settings } = checkouts();
    startPi("a");
    write("a/.pi/settings.json", file({ maxRepairs: 1 }));
    expect(settings().maxRepairs).toBe(1);
    move("a", "c");
    expect(settingsFor(dir, REPO)).toMatchObject({
      settings: { maxRepairs: 1 },
      problems: [expect.stringContaining("last copy")],
    });
    write("b/.pi/settings.json", file({}));
    startPi("b");
    expect(settingsFor(dir, REPO)).toEqual({ settings: Settings.parse({}), problems: [] });
  });

  it("go when the user deletes them, or takes back Pi's trust", () => {
    const { dir, startPi, move, settings } = checkouts();
    startPi("a");
    rememberCheckout(dir, REPO, { path: join(dir, "a"), distrusted: join(dir, "a") });
    expect([settings(), checkoutOf(dir, REPO)?.project]).toEqual([Settings.parse({}), undefined]);
    startPi("a");
    move("a/.pi", "gone");
    expect(settings()).toEqual(Settings.parse({}));
  });

  it("only tighten limits from a folder above the one that Pi trusted", () => {
    const { dir, write, startPi, settings } = checkouts();
    startPi("a", "a/docs");
    expect(settings()).toEqual(Settings.parse({ maxRepairs: 0 }));
    expect(checkoutOf(dir, REPO)?.project).toBe(join(dir, "a/docs"));
    write("a/.pi/settings.json", file({ maxRepairs: 50, holdMarkers: [], ignoreChecks: ["lint"] }));
    expect(settings()).toEqual(Settings.parse({}));
  });

  it("are found by a record of version 0.1, and after the repository is renamed", () => {
    const { dir, write } = checkouts();
    const record = { path: join(dir, "a"), project: join(dir, "a") };
    write("merge-ready/checkouts/github.com~acme~app.json", JSON.stringify(record));
    const renamed = { ...REPO, repo: "renamed" };
    carryCheckoutOver(dir, REPO, renamed);
    expect(settingsFor(dir, renamed).settings).toMatchObject(OWN);
    expect(checkoutOf(dir, REPO)).toEqual(record);
  });
});
