import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeEach, describe, expect, it } from "vitest";
import { GitHub as Client } from "../../core/github/client.ts";
import { parsePrUrl } from "../../core/pr.ts";
import { readCurrent } from "../../core/status/current.ts";
import { readStatus } from "../../core/status/read.ts";
import { GHE_COM, GHES, type Pull, type Repo, startWorld } from "../support/index.ts";
import { times, verdict } from "./wire.ts";

const world = await startWorld({ hosts: ["github.com", GHES, GHE_COM] });
const { github, machine } = world;
const clientWith = (env = {}) => new Client({ env: { ...machine.env, ...env }, fetch: github.fetch });
beforeEach(() => world.reset());
afterAll(() => world.stop());

async function checkout(script: string) {
  const dir = mkdtempSync(join(machine.home, "checkout-"));
  await machine.sh(dir, `git init -qb fix && git commit -q --allow-empty -m start\n${script}`);
  return dir;
}
const remote = (name: string, repo: Repo) => `git remote add ${name} ${repo.url}.git\n`;
const tracks = (name: string, ref = "refs/heads/fix") =>
  `git config branch.fix.remote ${name}; git config branch.fix.merge ${ref}\n`;
const from = (headRepo: Repo, base: Repo, branch = "fix") =>
  base.open({ headRepo, branch, author: headRepo === base ? "me" : headRepo.owner });

/** Each gives the git commands that set the checkout up, and the PR to find or the verdict without one. */
const CASES: Record<string, (base: Repo, mine: Repo) => [string, Pull | string]> = {
  "a plain clone": (base) => [remote("origin", base) + tracks("origin"), from(base, base)],
  "a branch with no upstream": (base) => [remote("origin", base), from(base, base)],
  "a fork clone": (base, mine) => [
    remote("origin", mine) + remote("upstream", base) + tracks("origin"),
    from(mine, base),
  ],
  "a fork clone with no remote for the base": (base, mine) => [remote("origin", mine), from(mine, base)],
  "a triangular push": (base, mine) => [
    `${remote("origin", base) + remote("fork", mine) + tracks("origin", "refs/heads/main")}git config remote.pushDefault fork`,
    from(mine, base),
  ],
  "a push URL of its own": (base, mine) => [
    `${remote("origin", base) + tracks("origin")}git remote set-url --push origin ${mine.url}`,
    from(mine, base),
  ],
  "a push refspec": (base) => [
    `${remote("origin", base) + tracks("origin", "refs/heads/main")}git config remote.origin.push 'refs/heads/*:refs/heads/me/*'; git update-ref refs/remotes/origin/me/fix HEAD`,
    from(base, base, "me/fix"),
  ],
  "my fork's PR, not a colleague's of the same name": (base, mine) => [
    remote("origin", base) + remote("fork", mine) + tracks("origin", "refs/heads/main"),
    [from(base, base), from(mine, base)][1],
  ],
  "a remote branch with another name": (base) => [
    remote("origin", base) + tracks("origin", "refs/heads/other"),
    from(base, base, "other"),
  ],
  "a child's PR before its upstream's": (base) => [
    remote("origin", base) + tracks("origin", "refs/heads/parent"),
    [from(base, base, "parent"), from(base, base)][1],
  ],
  "gh pr checkout of a pull ref": (base) => [
    remote("origin", base) + tracks("origin", "refs/pull/1/head"),
    from(base.fork("visitor"), base, "theirs"),
  ],
  "gh pr checkout of a fork's branch": (base) => {
    const fork = base.fork("visitor");
    return [remote("origin", base) + tracks(`${fork.url}.git`), from(fork, base)];
  },
  "gh repo set-default between two open PRs": (base, mine) => [
    `${remote("origin", mine) + remote("upstream", base) + tracks("origin")}git config remote.origin.gh-resolved base`,
    [from(mine, base), from(mine, mine)][1],
  ],
  "an SSH remote": (base) => [`git remote add origin git@github.com:${base.fullName}.git`, from(base, base)],
  "SSH over port 443, in another case": (base) => [
    `git remote add origin ssh://git@ssh.github.com:443/${base.fullName.toUpperCase()}`,
    from(base, base),
  ],
  "an SSH host alias": (base) => [
    `printf 'Host work\\n HostName github.com\\n' > "$HOME/.ssh/config"; git remote add origin work:${base.fullName}.git`,
    from(base, base),
  ],
  "an insteadOf shorthand": (base) => [
    `git config url.https://github.com/.insteadOf gh:; git remote add origin gh:${base.fullName}`,
    from(base, base),
  ],
  "a leftover remote for a deleted fork": (base) => [
    `${remote("origin", base)}git remote add old https://github.com/gone/gone`,
    from(base, base),
  ],
  "a reused name with a new PR": (base) => [
    remote("origin", base),
    [from(base, base).end("MERGED"), from(base, base)][1] as Pull,
  ],
  "a name that 40 newer strangers use": (base, mine) => [
    remote("origin", mine) + remote("upstream", base),
    [from(mine, base), times(40, (i) => from(base.fork(`visitor-${i}`), base))][0] as Pull,
  ],
  "a reused name with no new PR": (base) => [
    [from(base, base).end("MERGED"), remote("origin", base)][1] as string,
    "unknown no_pull_request",
  ],
  "a stranger's branch of the same name": (base) => [
    [from(base.fork("visitor"), base), remote("origin", base)][1] as string,
    "unknown no_pull_request",
  ],
  "a colleague's branch, where mine is in my fork": (base, mine) => [
    [from(base, base), remote("origin", base) + remote("fork", mine) + tracks("fork")][1] as string,
    "unknown no_pull_request",
  ],
  "a release PR from the branch that mine began on": (base) => [
    [
      base.push("release"),
      base.open({ branch: "main", base: "release" }),
      remote("origin", base) + tracks("origin", "refs/heads/main"),
    ][2] as string,
    "unknown no_pull_request",
  ],
  "two open PRs": (base) => [
    [
      from(base, base),
      base.push("release"),
      base.open({ branch: "fix", base: "release" }),
      remote("origin", base),
    ][3] as string,
    "unknown status_ambiguous",
  ],
  "an invisible repository": () => ["git remote add origin https://github.com/acme/secret", "unknown status_ambiguous"],
  "a fork whose parent is refused": (base, mine) => [
    [
      from(base, base),
      github.failField("Repository.parent", { type: "FORBIDDEN" }),
      remote("origin", mine),
    ][2] as string,
    "unknown status_ambiguous",
  ],
  "a detached HEAD": (base) => [`${remote("origin", base)}git checkout -q --detach`, "unknown status_ambiguous"],
};

describe("the current branch's PR", () => {
  it.each(Object.entries(CASES))("%s", async (_name, given) => {
    const base = github.repo();
    const [script, expected] = given(base, base.fork("me"));
    const { status } = await readCurrent(clientWith(), await checkout(script));
    expect(status.pr?.url ?? verdict(status)).toBe(typeof expected === "string" ? expected : expected.url);
    expect(status.target.mode).toBe("current_branch");
  });

  it("is found after a real `gh pr checkout`, and from a linked worktree's subfolder", async () => {
    const pull = await world.project({ fork: true, author: "visitor" });
    const dir = mkdtempSync(join(machine.home, "clone-"));
    await machine.sh(
      dir,
      `git clone -q ${pull.repo.url} main; cd main; git worktree add -q --detach ../linked; cd ../linked; gh pr checkout 1; mkdir sub`,
    );
    expect((await readCurrent(clientWith(), join(dir, "linked/sub"))).status.pr?.url).toBe(pull.url);
  });

  it.each([
    ["at its head", false],
    ["behind its head", true],
  ])("is the merged one for a checkout %s", async (_name, moved) => {
    const pull = await world.project();
    const cwd = await world.clone(pull);
    if (moved) pull.push({ "more.txt": "more" });
    pull.end("MERGED");
    expect((await readCurrent(clientWith(), cwd)).status.summary).toBe("PR is already merged");
  });

  it("takes one request once it is known, and still notices a new PR", async () => {
    const base = github.repo();
    const [first, cwd, client] = [from(base, base), await checkout(remote("origin", base)), clientWith()];
    await readCurrent(client, cwd);
    github.reset();
    first.draft = true;
    expect(verdict((await readCurrent(client, cwd)).status)).toBe("blocked draft");
    expect(github.requests).toHaveLength(1);
    first.end();
    const second = from(base, base);
    expect((await readCurrent(client, cwd)).status.pr?.url).toBe(second.url);
  });

  it.each([
    ["no repository", async () => machine.home, {}, /not in a git repository/],
    [
      "another forge",
      () => checkout("git remote add origin https://forge.example.com/acme/app"),
      {},
      /No remote is on github.com/,
    ],
    ["no git", async () => machine.home, { PATH: "/nonexistent" }, /git is not installed/],
  ])("says why there is none with %s, and asks nobody", async (_name, cwd, env, message) => {
    const reading = await readCurrent(clientWith(env), await cwd());
    expect(JSON.stringify(reading.status)).toMatch(message);
    expect(reading.branch).toBeUndefined();
    expect(github.requests).toEqual([]);
  });
});

describe("logins", () => {
  it.each([GHES, GHE_COM])("reads %s with that host's token", async (host) => {
    const base = github.repo(undefined, { host });
    const pull = from(base, base);
    const { status } = await readCurrent(clientWith(), await checkout(remote("origin", base)));
    expect([status.pr?.url, status.state]).toEqual([pull.url, "ready"]);
    expect(new Set(github.requests.map(({ token }) => token))).toEqual(new Set([github.token(host)]));
  });

  it("knows a status by Actions on a host where that app has another id", async () => {
    const pull = github.repo(undefined, { host: GHES, rules: [{ checks: [{ context: "test", app: 7 }] }] }).open();
    pull.head.status("test", "FAILURE");
    github.fault(() => ({
      edit: ({ data }) =>
        Object.assign(data.p0.pullRequest.commits.nodes[0].commit.statusCheckRollup.contexts.nodes[0], {
          creator: { login: "github-actions" },
          isRequired: true,
        }),
    }));
    expect(verdict((await readStatus(clientWith(), parsePrUrl(pull.url))).status)).toBe("blocked ci_failing");
  });

  it.each(["github.com.example", "other.ghe.com"])("gives no environment token to %s", async (host) => {
    const client = clientWith({ GH_TOKEN: "secret", GH_ENTERPRISE_TOKEN: "secret" });
    const { status } = await readStatus(client, parsePrUrl(`https://${host}/acme/app/pull/1`));
    expect(JSON.stringify(status)).toContain(`gh auth login -h ${host}`);
    expect(github.requests).toEqual([]);
  });

  it("reads the token again after a 401", async () => {
    const [ref, client] = [parsePrUrl(github.repo().open().url), clientWith()];
    await readStatus(client, ref);
    github.revoke();
    machine.signIn();
    expect((await readStatus(client, ref)).status.state).toBe("ready");
  });

  it("takes up a new login after a refusal", async () => {
    const [ref, client] = [parsePrUrl(github.repo().open().url), clientWith({ GH_TOKEN: github.token() })];
    github.failField("Query.repository", { type: "FORBIDDEN" });
    await readStatus(client, ref);
    client.env.GH_TOKEN = "gho_another";
    await readStatus(client, ref);
    expect(github.requests.at(-1)?.token).toBe("gho_another");
  });

  it("says how to get gh", async () => {
    const { status } = await readStatus(clientWith({ PATH: "/nonexistent" }), parsePrUrl(github.repo().open().url));
    expect(JSON.stringify(status)).toMatch(/gh is not installed.*cli\.github\.com/);
  });
});
