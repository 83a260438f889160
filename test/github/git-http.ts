import { spawn } from "node:child_process";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { type Bare, serverEnv } from "./git.ts";
import type { Repo } from "./repo.ts";
import { type Call, type Json, json } from "./wire.ts";

const UPDATE_HOOK = `#!/bin/sh
for branch in $RESTRICTED_BRANCHES; do
  [ "$1" = "refs/heads/$branch" ] && echo "error: GH013: Repository rule violations found for $1." >&2 && exit 1
done
[ -z "$ONLY_BRANCHES" ] && exit 0
for branch in $ONLY_BRANCHES; do [ "$1" = "refs/heads/$branch" ] && exit 0; done
echo "permission denied" >&2
exit 1
`;

const text = (body: string, status: number, headers = {}) => new Response(body, { status, headers });

/** Git's smart HTTP and Git LFS. */
export async function serveGit(call: Call): Promise<Response> {
  const { github, log, host, path, url } = call;
  const [, fullName = "", rest = ""] = /^\/([^/]+\/[^/]+?)(?:\.git)?(\/.*)$/.exec(path) ?? [];
  const repo = github.find(host, fullName);
  const service = url.searchParams.get("service") ?? rest.slice(1);
  const batch = rest === "/info/lfs/objects/batch" ? JSON.parse(call.body.toString()) : undefined;
  const writes = service === "git-receive-pack" || batch?.operation === "upload" || log.method === "PUT";
  // The stand-in for ssh writes to the folder directly, and then sends this request.
  if (rest === "/info/refs" && log.headers["x-pushed-over-ssh"]) repo?.sync("me");
  if (!log.login && (writes || log.token || !repo || repo.private)) {
    return text("Invalid username or token.\n", 401, { "www-authenticate": 'Basic realm="GitHub"' });
  }
  if (!repo?.bare || !repo.permission(log.login)) return text("Repository not found.\n", 404);
  const only = repo.canWrite(log.login) ? undefined : repo.lentBranches(log.login);
  if (writes && (repo.archived || only?.length === 0)) {
    return text(`Permission to ${repo.fullName}.git denied to ${log.login}.\n`, 403);
  }
  if (batch) return lfsBatch(call, repo, batch);
  if (rest.startsWith("/info/lfs/")) return lfsObject(call, repo, rest);
  const restricted = [...repo.branches.keys()].filter((branch) => repo.isRestricted(branch, log.login));
  const limits = { ONLY_BRANCHES: only?.join(" "), RESTRICTED_BRANCHES: restricted.join(" ") };
  const response = await backend(call, repo.bare, rest, limits);
  if (writes && log.method === "POST") repo.sync(log.login as string);
  return response;
}

async function backend({ log, url, body }: Call, bare: Bare, rest: string, limits: object): Promise<Response> {
  const hook = join(bare.dir, "hooks", "update");
  if (!existsSync(hook)) {
    mkdirSync(join(bare.dir, "hooks"), { recursive: true });
    writeFileSync(hook, UPDATE_HOOK, { mode: 0o755 });
  }
  const env = {
    ...serverEnv,
    GIT_PROJECT_ROOT: bare.dir,
    GIT_HTTP_EXPORT_ALL: "1",
    GIT_PROTOCOL: log.headers["git-protocol"],
    PATH_INFO: rest,
    QUERY_STRING: url.search.slice(1),
    REQUEST_METHOD: log.method,
    REMOTE_USER: log.login,
    CONTENT_TYPE: log.headers["content-type"],
    CONTENT_LENGTH: String(body.length),
    HTTP_CONTENT_ENCODING: log.headers["content-encoding"],
    ...limits,
  };
  const child = spawn("git", ["http-backend"], { env, stdio: ["pipe", "pipe", "ignore"] });
  // The backend may refuse a request without reading it.
  child.stdin.on("error", () => {}).end(body);
  const output = await buffer(child.stdout);
  const end = output.indexOf("\r\n\r\n");
  const lines = output.subarray(0, end).toString().split("\r\n");
  const { Status = "200", ...headers } = Object.fromEntries(lines.map((line) => line.split(": ")));
  return new Response(new Uint8Array(output.subarray(end + 4)), { status: Number.parseInt(Status, 10), headers });
}

function lfsBatch({ log }: Call, repo: Repo, { operation, objects }: Json): Response {
  const header = log.login ? { Authorization: log.headers.authorization } : {};
  const answers = objects.map(({ oid, size }: Json) => {
    const stored = repo.lfs.has(oid);
    if (operation === "upload" && stored) return { oid, size };
    if (operation === "download" && !stored) return { oid, size, error: { code: 404, message: "No such object" } };
    return { oid, size, actions: { [operation]: { href: `${repo.url}.git/info/lfs/objects/${oid}`, header } } };
  });
  return json({ transfer: "basic", objects: answers }, 200, { "content-type": "application/vnd.git-lfs+json" });
}

function lfsObject({ log, body }: Call, repo: Repo, rest: string): Response {
  const oid = /objects\/(\w{64})$/.exec(rest)?.[1] ?? "";
  if (oid && log.method === "PUT") repo.lfs.set(oid, body);
  const object = repo.lfs.get(oid);
  if (!object) return json({ message: "Not Found" }, 404);
  return new Response(log.method === "PUT" ? null : new Uint8Array(object));
}
