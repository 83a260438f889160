import { afterAll, afterEach, beforeEach, expect, it, vi } from "vitest";
import { checkReads } from "../../cli/reads.ts";
import { GitHub as Client } from "../../core/github/client.ts";
import { parsePrUrl } from "../../core/pr.ts";
import { loadSettings } from "../../core/settings.ts";
import { actionsLog, ROOT, startWorld } from "../support/index.ts";

const world = await startWorld();
const { github, machine } = world;
const pull = github.repo("acme/app", { rules: [{ checks: ["test"] }] }).open();
pull.check("test", "FAILURE", { log: actionsLog("npm test", "FAIL a.test.ts") });
pull.head.status("ci/other", "PENDING");
beforeEach(() => world.reset());
afterEach(() => void vi.restoreAllMocks());
afterAll(() => world.stop());

async function problems(url = pull.url) {
  const client = new Client({ env: machine.env, fetch: github.fetch });
  const findings = await checkReads(client, parsePrUrl(url), loadSettings(machine.agentDir).settings);
  return findings.filter(([level]) => level !== "ok").map((finding) => finding.join(": "));
}

it("makes every kind of read from the command line, and changes nothing", async () => {
  const { stdout } = await machine.run("node", [`${ROOT}/bin/merge-ready.mjs`, "doctor", pull.url]);
  const reads = stdout
    .slice(stdout.indexOf("status:") - 2)
    .trimEnd()
    .split("\n");
  expect(reads.filter((line) => /^✗|not tried/.test(line))).toEqual([]);
  expect(reads).toHaveLength(14);
  expect(stdout).toMatch(/gh pr view: agrees.*polling: agrees.*a job's log: read.*failing checks: 1 failure/s);
  expect(github.actions).toEqual([]);
  expect(github.requests.filter(({ query }) => query?.startsWith("mutation"))).toEqual([]);
});

it("reports the read that fails, with its remedy, and goes on", async () => {
  github.fault(({ path }) => path.includes("/annotations") && { status: 403, body: { message: "No access" } });
  expect(await problems()).toEqual([
    expect.stringMatching(/^failure: a job's steps.*403.*token of me.*gh auth status/),
  ]);
});

it("reports where gh disagrees", async () => {
  const edit = (json) => Object.assign(json.data.repository.pullRequest, { isDraft: true });
  github.fault(({ query }) => query?.includes("PullRequestByNumber") && { edit });
  expect(await problems()).toEqual([
    expect.stringMatching(/gh pr view: .*isDraft is false here and true in gh.*--record/),
  ]);
});

it("reports a slow read", async () => {
  const now = performance.now.bind(performance);
  let late = 0;
  vi.spyOn(performance, "now").mockImplementation(() => now() + late);
  github.fault(({ query }) => {
    if (query?.includes("squashMergeAllowed")) late += 6000;
  });
  expect(await problems()).toContainEqual(expect.stringMatching(/^warning: merge settings: .*slow.*HTTPS_PROXY/));
});

it("stops at a PR that does not exist", async () => {
  expect(await problems(`${pull.repo.url}/pull/9`)).toEqual([
    "failure: status: No pull request found. Check the address.",
  ]);
});
