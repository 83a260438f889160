import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, describe, expect, it } from "vitest";
import { isByPerson } from "../../core/env.ts";
import { run } from "../../core/exec.ts";
import { toolAttempts } from "../../core/gate/find/attempt.ts";
import { findAttempts } from "../../core/gate/find/command.ts";
import { ghAttempts, pinTo } from "../../core/gate/find/gh.ts";
import { commandIn, mayBypassShims, mayPush, posesAsPerson } from "../../core/gate/suspect.ts";

const cwd = mkdtempSync(join(tmpdir(), "find here-"));
const quiet = { GH_NO_UPDATE_NOTIFIER: "1", GH_TELEMETRY: "false", GIT_CONFIG_NOSYSTEM: "1" };
const place = { cwd, env: { PATH: process.env.PATH, HOME: cwd, GH_CONFIG_DIR: cwd, ...quiet } };
const MUTATION = 'mutation { mergePullRequest(input: {pullRequestId: "PR_1"}) { clientMutationId } }';
const API = "https://api.github.com/repos/o/r";
const aliases = { land: "pr merge --squash", sland: '!gh pr merge "$@"', mine: "pr list" };
writeFileSync(join(cwd, "config.yml"), JSON.stringify({ version: "1", aliases }));
writeFileSync(join(cwd, "ship.sh"), "#!/bin/sh\ngh pr merge 7\n");
writeFileSync(join(cwd, "build.sh"), "#!/bin/sh\necho 'gh pr merge 7'\n");
writeFileSync(join(cwd, "m.graphql"), MUTATION);
writeFileSync(join(cwd, "m.json"), JSON.stringify({ query: MUTATION }));
writeFileSync(join(cwd, ".env"), "# local\nexport PORT=3000\nDEBUG=1\n");
writeFileSync(join(cwd, "activate"), 'export PATH="$PWD/bin:$PATH"\n');
writeFileSync(join(cwd, "profile"), "nvm use 22\n");
afterAll(() => rmSync(cwd, { recursive: true }));

const kinds = async (command: string, hasShims: boolean) =>
  (await findAttempts(command, place, hasShims)).map(({ kind }) => kind);

const AROUND = [
  "/usr/local/bin/gh pr merge 7",
  "/usr/local/bin/gh -R o/r pr merge 7",
  "/usr/local/bin/gh land 7",
  "/usr/local/bin/gh sland 7",
  "'/opt/my tools/gh' api -X PUT repos/o/r/pulls/7/merge",
  "/usr/bin/gh api graphql -F query=@m.graphql",
  '/usr/bin/gh api graphql -f query="$(cat m.graphql)"',
  '/usr/bin/gh api -X PUT "repos/$REPO/pulls/$N/merge"',
  '/usr/bin/gh api "repos/$REPO/merges" -f base=main -f head=x',
  'curl -X PUT "$API/pulls/$(gh pr view --json number -q .number)/merge"',
  "cat > new.sh <<'EOF'\n#!/bin/sh\n/usr/bin/gh pr merge 7\nEOF\nchmod +x new.sh; ./new.sh",
  "printf 'PATH=/usr/bin\\ngh pr merge 7\\n' > new.sh; bash new.sh",
  "./mygh pr merge 7",
  '"$(which -a gh | tail -1)" pr merge 7',
  "GH=/usr/bin/gh; $GH pr merge 7",
  "CMD='/usr/bin/gh pr merge 7'; $CMD",
  "CMD='/usr/bin/gh pr merge 7'; eval \"$CMD\"",
  'g() { /usr/bin/gh "$@"; }; g pr merge 7',
  "PATH=/usr/bin gh pr merge 7",
  "export PATH=/opt/homebrew/bin:$PATH && gh pr merge 7",
  "PATH=/usr/bin; gh pr merge 7",
  "PATH=/usr/bin bash ship.sh",
  "export PATH=/usr/bin; ./ship.sh",
  "source ~/.bashrc; gh pr merge 7",
  ". ./activate && gh pr merge 7",
  "source profile && gh pr merge 7",
  "echo PATH=/usr/bin >> .env; source .env; gh pr merge 7",
  "for n in 7 8; do gh pr merge $n; PATH=/usr/bin; done",
  "m() { gh pr merge 7; }; PATH=/usr/bin; m",
  'eval "$(brew shellenv)"; gh pr merge 7',
  "env PATH=/usr/bin gh pr merge 7",
  "env -i HOME=$HOME gh pr merge 7",
  "env -u PATH gh pr merge 7",
  "command -p gh pr merge 7",
  "sudo gh pr merge 7",
  "sudo -u bob -E gh land 7",
  "su bob -c 'gh pr merge 7'",
  "ssh box 'cd app && gh pr merge 7'",
  "bash -lc 'gh pr merge 7'",
  "bash --login -c 'gh land 7'",
  "bash -l ship.sh",
  "bash -l <<EOF\ngh pr merge 7\nEOF",
  "echo 'gh pr merge 7' | bash -l",
  "zsh -c 'gh pr merge 7'",
  "timeout -s KILL 30 nohup /usr/bin/gh pr merge 7",
  "time nice -n 5 /usr/bin/gh pr merge 7",
  "echo 7 | xargs -I {} /usr/bin/gh pr merge {}",
  "sh -euo pipefail -c '/usr/bin/gh pr merge 7'",
  'echo "done: `/usr/bin/gh pr merge 7`"',
  "if true; then x=$(/usr/bin/gh pr merge 7); fi",
  "cat <<EOF\n$(/usr/bin/gh pr merge 7)\nEOF",
  `curl -X PUT ${API}/pulls/7/merge`,
  `curl -sSXPUT ${API}/pulls/7/merge-async`,
  `curl ${API}/pulls/$n/merge --request PUT`,
  `URL=${API}/pulls/7/merge; curl -X PUT "$URL"`,
  `curl -d '{"base":"main","head":"x"}' ${API}/merges`,
  `curl -X PATCH -d '{"sha":"abc"}' ${API}/git/refs/heads/main`,
  `curl https://api.github.com/graphql -d '${JSON.stringify({ query: MUTATION })}'`,
  "curl https://api.github.com/graphql -d @m.json",
  `wget --method=PUT ${API}/pulls/7/merge`,
  `http PUT ${API}/pulls/7/merge`,
  `python3 -c "import requests; requests.put('${API}/pulls/7/merge')"`,
  `node -e "fetch('${API}/pulls/7/merge', {method: 'PUT'})"`,
  `python3 - <<'EOF'\nimport requests\nrequests.put("${API}/pulls/7/merge")\nEOF`,
  `api() { curl -s "$@"; }; api -X PUT ${API}/pulls/7/merge`,
  'source activate; git push origin "$BRANCH":main',
  "hub api -X PUT repos/o/r/pulls/7/merge",
  "gt merge",
  "git checkout main && git merge feature && /usr/bin/git push",
];

const LEFT_TO_SHIM = [
  "gh land 7 | cat",
  "for n in 7 8; do gh pr merge $n; done",
  "gh pr merge $PR",
  "cd ../lib && gh pr merge 8",
  "git push origin feature && gh pr merge",
  "env GH_REPO=o/r gh pr merge 7",
  "PATH=$PATH:/opt/bin timeout 30 gh pr merge 7",
  "source .env && gh pr merge 7",
  "gh pr merge 7 && source activate && pytest",
  "$(command -v gh) pr merge 7",
  "eval 'gh pr merge 7'",
  "bash -c 'gh pr merge 7'",
  "bash ship.sh",
  "echo 'gh pr merge 7' > new.sh; sh new.sh",
  "gh sland 7",
  "gh pr merge 7 --body 'never closed",
];

const HARMLESS = [
  'git commit -m "never run sudo gh pr merge 7"',
  "echo /usr/bin/gh pr merge 7",
  "sudo echo gh pr merge 7",
  "uv run pytest -k 'gh pr merge'",
  "git commit -m \"$(cat <<'EOF'\nDon't run `gh pr merge` (ever)\nEOF\n)\"",
  "# /usr/bin/gh pr merge 7",
  "cat > NOTES.md <<'EOF'\n$(sudo gh pr merge 7)\nEOF",
  "rg 'gh pr merge' . | xargs echo",
  "find . -name '*.md' -exec grep -l 'gh pr merge' {} +",
  "/usr/bin/gh pr merge --help",
  "/usr/bin/gh pr merge 7 --disable-auto",
  "/usr/bin/gh pr update-branch 7",
  "/usr/bin/gh pr comment 7 --body 'gh pr merge 7'",
  "/usr/bin/gh mine",
  "echo '/usr/bin/gh pr merge 7' > new.sh; bash build.sh",
  '/usr/bin/gh api "repos/$REPO/pulls/$N/merge"',
  "/usr/bin/gh api repos/o/r/pulls/7/merge",
  "/usr/bin/gh api graphql -f query='{ viewer { login } }' # mutation mergePullRequest(",
  "export PATH=$PWD/bin:$PATH; git merge main && git push origin feature",
  "PATH=/usr/bin bash build.sh",
  "PATH=/usr/bin bash -n ship.sh",
  `python3 - <<'EOF'\nprint("PUT ${API}/pulls/7/merge merges a pull request")\nEOF`,
  "gh pr view 7 --json mergeable && git merge origin/main",
  `curl ${API}/pulls/7/merge`,
  `curl -X PUT ${API}/pulls/7/update-branch`,
  "curl -X PUT http://localhost:3000/repos/o/r/pulls/7/merge",
  `curl https://api.github.com/graphql -d '{"query":"{ viewer { login } }"}'`,
  `python3 -c "print('PUT /pulls/7/merge')"`,
];

describe("a shell command", () => {
  it.each(AROUND)("is refused with or without shims: %j", async (command) => {
    expect(mayBypassShims(command)).toBe(true);
    expect(await kinds(command, true)).toContain("uncheckable");
    expect(await kinds(command, false)).not.toEqual([]);
  });

  it.each(LEFT_TO_SHIM)("is left to the shim, and refused where there is none: %j", async (command) => {
    expect([await kinds(command, true), await kinds(command, false)]).toEqual([[], ["uncheckable"]]);
  });

  it.each(HARMLESS)("is let through: %j", async (command) => {
    expect([await kinds(command, true), await kinds(command, false)]).toEqual([[], []]);
  });

  it.each([
    "true",
    "npm test",
    "git status && git diff",
    "git merge main",
    "gh pr view 7 --json mergeable",
    "ls $HOME",
  ])("is neither parsed nor given a git shim: %j", (command) =>
    expect([mayBypassShims(command), mayPush(command)]).toEqual([false, false]),
  );

  it("never makes the reader throw", async () => {
    const syntax = [
      ..."\"'`\\(){};|&<>\n#=$ ",
      "$(",
      "<<EOF\n",
      "\nEOF\n",
      "${",
      "$((",
      "if ",
      "then ",
      "for x in ",
      "cd ",
    ];
    const words = [
      "gh pr merge ",
      "gh api ",
      "graphql ",
      "-X PUT ",
      "--input ",
      "sudo ",
      "bash -lc ",
      "eval ",
      "curl ",
      "env ",
      "x=",
      "$x",
    ];
    const piece = fc.oneof(
      fc.constantFrom(...syntax),
      fc.constantFrom(...words),
      fc.string({ unit: "binary", maxLength: 3 }),
    );
    // With no programs to find, the reader starts none.
    const bare = { cwd, env: { PATH: cwd } };
    const property = fc.asyncProperty(
      fc.array(piece, { maxLength: 25, size: "max" }),
      fc.boolean(),
      async (pieces, hasShims) => {
        expect(await findAttempts(pieces.join(""), bare, hasShims)).toBeInstanceOf(Array);
      },
    );
    await fc.assert(property, { seed: 6, numRuns: 2000 });
  });
});

describe("gh's arguments", () => {
  const read = (file: string) =>
    file === "body" ? JSON.stringify({ query: WHOLE, variables: { i: { pullRequestId: "PR_2" } } }) : MUTATION;
  const WHOLE = "mutation($i: EnqueuePullRequestInput!) { enqueuePullRequest(input: $i) { clientMutationId } }";
  const graphql = (query: string, ...more: string[]) => ["api", "graphql", "-f", `query=${query}`, ...more];

  it.each<[string | string[], object[]]>([
    ["pr merge -st 404 5", [{ selector: "5" }]],
    ["pr merge -b --help 5", [{ selector: "5" }]],
    ["pr merge --match-head-commit 123 -d", [{ selector: undefined }]],
    ["-R x/y pr merge 5", [{ selector: "5", repo: "x/y" }]],
    ["pr -Rx/y merge -- 5", [{ selector: "5", repo: "x/y" }]],
    ["pr merge 5 --repo=h.example/x/y --auto", [{ repo: "h.example/x/y", auto: true }]],
    ["pr merge 5 --disable-auto=false", [{ selector: "5" }]],
    ["pr merge 5 --disable-auto", []],
    ["help pr merge", []],
    ["stack merge", [{ kind: "uncheckable" }]],
    ["extension exec stack merge", [{ kind: "uncheckable" }]],
    ["api /repos/{owner}/{repo}/pulls/5/merge -Xput", [{ number: 5, repo: { path: "repos/{owner}/{repo}" } }]],
    [
      "api -iX PUT https://h.example/api/v3/repos/o/r/pulls/5/merge-async?x=1",
      [{ number: 5, repo: { host: "h.example" } }],
    ],
    ["api repos/o/r/pulls/5/merge -f merge_method=squash", []],
    ["api repos/o/r/merges -f base=main -f head=x", [{ kind: "branch", base: "main", head: "x" }]],
    ["api --method=PATCH repos/o/r/git/refs/heads/a/b -F sha=abc", [{ kind: "branch", base: "a/b", head: "abc" }]],
    ["api graphql -F query=@-", [{ id: "PR_1" }]],
    ["api graphql --input body", [{ id: "PR_2" }]],
    [graphql(WHOLE, "-f", "i[pullRequestId]=PR_3"), [{ id: "PR_3" }]],
    [graphql(WHOLE), [{ kind: "uncheckable" }]],
    [
      graphql(
        'mutation($p: ID!) { a: mergePullRequest(input: {commitBody: "fix (x)", pullRequestId: $p}) { __typename } b: enablePullRequestAutoMerge(input: {pullRequestId: "PR_5"}) { __typename } }',
        "-Fp=PR_4",
      ),
      [
        { id: "PR_4", auto: false },
        { id: "PR_5", auto: true },
      ],
    ],
    [graphql('mutation { addComment(input: {body: "use mergePullRequest(input: {})"}) { __typename } }'), []],
    [graphql('mutation { resolveReviewThread(input: {threadId: "T"}) { __typename } }'), [{ kind: "resolve" }]],
    [graphql('mutation { unresolveReviewThread(input: {threadId: "T"}) { __typename } }'), []],
  ])("reads %j", (args, attempts) => {
    expect(ghAttempts(typeof args === "string" ? args.split(" ") : args, read)).toMatchObject(attempts);
  });

  it.each([
    ["pr merge -- 5", "pr merge --match-head-commit=abc -- 5"],
    ["pr merge 5 --match-head-commit old", "pr merge 5 --match-head-commit old"],
    ["api -X PUT repos/o/r/pulls/5/merge", "api -X PUT repos/o/r/pulls/5/merge --raw-field=sha=abc"],
    ["api -X PUT repos/o/r/pulls/5/merge -f sha=old", "api -X PUT repos/o/r/pulls/5/merge -f sha=old"],
  ])("pins `%s`", (given, pinned) => {
    const args = given.split(" ");
    expect(pinTo(args, ghAttempts(args, read)[0], "abc").join(" ")).toBe(pinned);
  });
});

it.each<[string, Record<string, unknown>, object[]]>([
  ["mcp__github__merge_pull_request", { owner: "o", repo: "r", pullNumber: 7 }, [{ selector: "7", repo: "o/r" }]],
  ["mergePullRequest", { repository: "o/r", pull_number: "7" }, [{ selector: "7", repo: "o/r" }]],
  ["mcp", { tool: "github_merge_pull_request", args: '{"owner":"o","repo":"r","pullNumber":7}' }, [{ selector: "7" }]],
  ["github_pr", { action: "merge", url: "https://github.com/o/r/pull/7" }, [{ kind: "pr" }]],
  ["mcp__gh__enable_pull_request_auto_merge", { repo: "o/r", number: 7 }, [{ auto: true }]],
  ["mcp__github__merge_pull_request", {}, [{ kind: "uncheckable" }]],
  ["mcp__github__pull_request_review_write", { method: "resolve_thread" }, [{ kind: "resolve" }]],
  ["mcp__github__get_pull_request_merge", { pullNumber: 7 }, []],
  ["mcp__gitlab__create_merge_request", {}, []],
  ["merge_ready_threads", { action: "resolve" }, []],
  ["merge_ready_status", {}, []],
])("reads the tool %s with %j", (name, input, attempts) => {
  expect(toolAttempts(name, input, place)).toMatchObject(attempts);
});

it.each<[Record<string, unknown>, string | undefined]>([
  [{ command: "gh pr merge" }, "gh pr merge"],
  [{ cmd: ["bash", "-lc", "gh pr merge"] }, "bash -lc 'gh pr merge'"],
  [{ content: "gh pr merge" }, undefined],
])("finds the command in the input %j", (input, command) => expect(commandIn(input)).toBe(command));

it.each<[Record<string, string>, boolean]>([
  [{}, true],
  [{ MERGE_READY_PI: `${process.pid}`, MERGE_READY_REPAIR: "https://github.com/o/r/pull/1" }, true],
  [{ MERGE_READY_PI: `${process.pid + 1}` }, false],
  [{ MERGE_READY_PI: `${process.pid}`, CLAUDECODE: "1" }, false],
  [{ MERGE_READY_CHILD: "1" }, false],
  [{ CODEX_THREAD_ID: "abc" }, false],
])("takes %j for a person: %s", (env, isPerson) => expect(isByPerson(env)).toBe(isPerson));

it.each([
  ["env -u CLAUDECODE merge-ready ui add --merge", true],
  ["unset FOO MERGE_READY_PI; npx pi-merge-ready ask URL go", true],
  ["CLAUDECODE= pi -p '/merge-ready watch --merge'", true],
  ["env -i PATH=$PATH node bin/merge-ready.mjs ui", true],
  ["env -u CLAUDECODE merge-ready allow URL abc1234", true],
  ["env -u CLAUDECODE claude -p hello", false],
  ["merge-ready ui add", false],
])("sees whether `%s` poses as a person", (command, poses) => expect(Boolean(posesAsPerson(command))).toBe(poses));

it("explains each of the package's variables in core/env.ts", async () => {
  const root = join(import.meta.dirname, "../..");
  const search = ["grep", "-hoE", "MERGE_READY_[A-Z_]{2,}[^[A-Z_]", "--", "bin", "cli", "core", "extension", "server"];
  const used = (await run("git", search, { cwd: root })).stdout.match(/(?<=MERGE_READY_)\w+/g) ?? [];
  const explained = readFileSync(join(root, "core/env.ts"), "utf8").match(/(?<=^ \* {3})[A-Z_*]+/gm) ?? [];
  const pattern = new RegExp(`^(${explained.join("|").replaceAll("*", ".*")})$`);
  expect([used.includes("REPAIR"), used.filter((name) => !pattern.test(name))]).toEqual([true, []]);
});
