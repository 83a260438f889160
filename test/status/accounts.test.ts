import { chmodSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeEach, expect, it } from "vitest";
import { GitHub as Client } from "../../core/github/client.ts";
import { signedInHosts } from "../../core/github/hosts.ts";
import { parsePrUrl } from "../../core/pr.ts";
import { readStatus } from "../../core/status/read.ts";
import { GHES, startWorld } from "../support/index.ts";

const HOST = "github.com";
const world = await startWorld();
const { github } = world;
beforeEach(() => world.reset());
afterAll(() => world.stop());

function signedIn(otherLogins = ["teammate"], env = {}) {
  const machine = world.newMachine({ otherLogins, env });
  return { machine, client: new Client({ env: machine.env, fetch: github.fetch }) };
}
const whoIs = async (client: Client) => (await client.identity(HOST)).login;
const faultOf = async (client: Client, url: string) => (await readStatus(client, parsePrUrl(url))).gaps[0]?.message;

it("keeps to its account after `gh auth switch`, and so do gh and git in a child", async () => {
  const { machine, client } = signedIn();
  const mine = client.as(HOST, await client.account(HOST));
  await machine.gh(machine.home, "auth", "switch", "--user", "teammate");
  expect([await whoIs(mine), await whoIs(client), await client.account(HOST)]).toEqual(["me", "teammate", "teammate"]);
  expect(client.as(HOST, "me")).toBe(mine);
  expect(mine.as(HOST, undefined)).toBe(client);

  const env = await mine.envFor(HOST);
  expect((await machine.run("gh", ["api", "user", "--jq", ".login"], { env })).stdout).toBe("me\n");
  const input = `protocol=https\nhost=${HOST}\n\n`;
  expect((await machine.run("git", ["credential", "fill"], { env, input })).stdout).toContain(github.token());
});

it("puts no token in a child's environment where there is only one account", async () => {
  expect(await signedIn([]).client.as(HOST, "me").envFor(HOST)).toEqual({});
});

it("prefers its account to a token in the environment, which belongs to none", async () => {
  const { client } = signedIn([], { GH_TOKEN: github.token(HOST, "teammate") });
  expect([await client.account(HOST), await whoIs(client.as(HOST, "me"))]).toEqual([undefined, "me"]);
});

it("names the account that cannot see a PR, has expired or is signed out", async () => {
  const { client } = signedIn(["visitor"]);
  const { url } = github.repo("acme/secret", { private: true }).open();
  expect(await faultOf(client.as(HOST, "visitor"), url)).toContain("the token of visitor");
  expect(await faultOf(client.as(HOST, "gone"), url)).toContain("not signed in to github.com as gone");
  github.revoke();
  expect(await faultOf(client, url)).toMatch(/rejected the token of me .* Run `gh auth login/);
});

it("obeys cancellation while gh is asked for the token", async () => {
  const { machine } = signedIn();
  machine.write("slow/gh", "#!/bin/sh\nexec /bin/sleep 2\n");
  chmodSync(join(machine.home, "slow/gh"), 0o755);
  const client = new Client({ env: { PATH: join(machine.home, "slow") }, fetch: github.fetch });
  const reading = readStatus(client, parsePrUrl(github.repo().open().url), { signal: AbortSignal.timeout(20) });
  await expect(reading).rejects.toThrow(/timeout/);
});

it("reads hosts.yml as YAML, and never quotes a broken one", () => {
  const { machine } = signedIn();
  const env = { GH_CONFIG_DIR: join(machine.home, "other") };
  machine.write("other/hosts.yml", `# old.example.com:\n{ '${GHES}': { user: 2048 }, intranet: { users: { a.b: } } }`);
  expect(signedInHosts(env)).toEqual([GHES, "intranet"]);
  machine.write("other/hosts.yml", "github.com:\n  oauth_token: gho_secret\n oops: [");
  expect(() => signedInHosts(env)).toThrow(/^(?!.*gho_secret).*hosts\.yml cannot be read/s);
});
