import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { loadSettings, Settings } from "../core/settings.ts";

const file = (settings: unknown) => JSON.stringify({ theme: "dark", "pi-merge-ready": settings }, null, 2);

function load(global: string | Buffer, project = "{}") {
  const dir = mkdtempSync(join(tmpdir(), "settings-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  mkdirSync(join(dir, ".pi"));
  writeFileSync(join(dir, "settings.json"), global);
  writeFileSync(join(dir, ".pi/settings.json"), project);
  return loadSettings(dir, dir);
}

it.each([
  ["clean", file({ maxRepairs: 2 })],
  ["with the number in quotes", file({ maxRepairs: "2" })],
  ["with a byte order mark and CRLF", `\ufeff${file({ maxRepairs: 2 }).replaceAll("\n", "\r\n")}\r\n`],
])("reads a file saved %s", (_name, text) => {
  expect(load(text)).toEqual({ settings: Settings.parse({ maxRepairs: 2 }), problems: [] });
});

it.each([
  [file({ mergeGate: "false" }), /"pi-merge-ready.mergeGate" is ignored.*boolean/],
  [file({ maxRepairs: -1 }), /maxRepairs/],
  [file({ repairDespite: ["ci_failing"] }), /repairDespite.*draft/],
  [file({ maxRepair: 1 }), /maxRepair".*the settings are.*maxRepairs/],
  [file([]), /must be an object/],
  ['{ "pi-merge-ready": { "maxRepairs": 2, } }', /cannot be read/],
  [Buffer.from(`\ufeff${file({ maxRepairs: 2 })}`, "utf16le"), /cannot be read/],
])("names the file and the fault, and keeps the default: %s", (text, message) => {
  const { settings, problems } = load(text);
  expect(settings).toEqual(Settings.parse({}));
  expect(problems).toEqual([expect.stringMatching(message)]);
  expect(problems[0]).toContain("settings.json");
});

it("lets a project tune repairs, but not loosen the gate or trust", () => {
  const project = file({
    maxRepairs: 1,
    setupCommand: 7,
    mergeGate: false,
    trustedBots: ["anyone"],
    notifyCommand: "x",
  });
  const { settings, problems } = load(file({ maxRepairs: 9, setupCommand: "make" }), project);
  expect(settings).toEqual(Settings.parse({ maxRepairs: 1, setupCommand: "make" }));
  expect(problems.filter((problem) => problem.includes("global settings"))).toHaveLength(3);
});
