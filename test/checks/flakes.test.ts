import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { isKnownFlake, listFlakes, rememberFlake } from "../../core/checks/flakes.ts";
import { digest, printing } from "./rig.ts";

const repo = { host: "github.com", owner: "acme", repo: "app" };
const COST = { reruns: 1, turns: 1, dollars: 0.25 };
const SOCKET = "FAIL socket.test.js > reconnects\nError: Test timed out in 5000ms.";
const UPLOAD = "FAIL upload.test.js > resumes\nError: read ECONNRESET 127.0.0.1:40112";
const DAY = 24 * 60 * 60_000;
let dir: string;

function failed(output: string, name = "test") {
  const { errors, tests } = digest(printing(output).log);
  return { name, errors, tests };
}

beforeEach(() => {
  dir = mkdtempSync(join(tmpdir(), "flakes-"));
  vi.useFakeTimers({ toFake: ["Date"] });
});
afterEach(() => {
  vi.useRealTimers();
  rmSync(dir, { recursive: true });
});

test.each([
  [true, "the same errors", SOCKET],
  [true, "another port", UPLOAD.replace("40112", "51877")],
  [true, "two flakes at once", `${UPLOAD}\n${SOCKET}\nTests: 2 failed, 31 passed, 33 total`],
  [false, "another test with the same message", SOCKET.replace("reconnects", "closes")],
  [false, "the same test with another message", "FAIL socket.test.js > reconnects\nTypeError: x is null"],
  [false, "one flake's test with the other's message", `${UPLOAD.split("\n")[0]}\n${SOCKET.split("\n")[1]}`],
  [false, "a flake beside a new failure", `${SOCKET}\nFAIL sum.test.js > adds`],
  [false, "unknown errors", "Tests failed"],
])("known is %s for %s, in whatever job", (expected, _, output) => {
  for (const flake of [SOCKET, UPLOAD, "Tests failed"]) rememberFlake(dir, repo, failed(flake), COST);
  expect(isKnownFlake(dir, repo, failed(output, "test (windows)"))).toBe(expected);
});

test("two that first failed together are known apart", () => {
  rememberFlake(dir, repo, failed(`${SOCKET}\n${UPLOAD}`), COST);
  expect(isKnownFlake(dir, repo, failed(UPLOAD))).toBe(true);
});

test("a flake is known in its own repository, for a week after it was last seen", () => {
  rememberFlake(dir, repo, failed(SOCKET), COST);
  expect(isKnownFlake(dir, { ...repo, repo: "other" }, failed(SOCKET))).toBe(false);
  vi.advanceTimersByTime(6 * DAY);
  rememberFlake(dir, repo, failed(SOCKET), COST);
  vi.advanceTimersByTime(6 * DAY);
  expect(isKnownFlake(dir, repo, failed(SOCKET))).toBe(true);
  vi.advanceTimersByTime(DAY);
  expect([isKnownFlake(dir, repo, failed(SOCKET)), listFlakes(dir)]).toEqual([false, []]);
});

test("the list adds up what each has cost, and counts a shared cost once", () => {
  expect(listFlakes(dir)).toEqual([]);
  for (const output of [SOCKET, SOCKET, UPLOAD, `${SOCKET}\n${UPLOAD}`]) rememberFlake(dir, repo, failed(output), COST);
  const flakes = listFlakes(dir);
  expect(flakes).toMatchObject([
    { repository: "acme/app", job: "test", tests: ["socket.test.js > reconnects"], times: 3 },
    { tests: ["upload.test.js > resumes"], error: expect.stringContaining("ECONNRESET"), times: 2 },
  ]);
  expect(flakes.reduce((sum, { dollars }) => sum + dollars, 0)).toBe(1);
});

test("a damaged file knows no flake, and is written anew", () => {
  rememberFlake(dir, repo, failed(SOCKET), COST);
  const folder = join(dir, "merge-ready", "flakes");
  for (const name of readdirSync(folder)) writeFileSync(join(folder, name), "[{");
  expect(isKnownFlake(dir, repo, failed(SOCKET))).toBe(false);
  rememberFlake(dir, repo, failed(UPLOAD), COST);
  expect(listFlakes(dir)).toHaveLength(1);
});
