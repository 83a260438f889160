// Usage: find-secret.mjs GIT HASHES REVISION...
// Fails if the commits that the revisions select add a secret, in a file, a file's name or a message. The secrets are
// known only by the hashes that core/git/pushes.ts wrote. One that is already in their published parents is allowed.
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";

const [git, file, ...revisions] = process.argv.slice(2);
const { salt, hashes } = JSON.parse(readFileSync(file, "utf8"));
const list = (...flags) =>
  execFileSync(git, ["rev-list", "--ignore-missing", ...flags, ...revisions], { encoding: "utf8", maxBuffer: 1 << 30 });

/** Slides a window over `bytes`. Its sum is cheap to keep, and rules out nearly every place before a hash is needed. */
function find(bytes, { length, sum, hash }) {
  let total = 0;
  for (let end = 1; end <= bytes.length; end++) {
    total += bytes[end - 1] - (end > length ? bytes[end - 1 - length] : 0);
    if (total !== sum || end < length) continue;
    const window = bytes.subarray(end - length, end);
    if (createHash("sha256").update(salt).update(window).digest("hex") === hash) return window.toString();
  }
  return undefined;
}

const objects = list("--objects", "--no-object-names", "--missing=allow-any");
const contents = spawn(git, ["cat-file", "--batch"], { stdio: ["pipe", "pipe", "inherit"] });
const closed = once(contents, "close");
contents.stdin.end(objects);
const longest = Math.max(...hashes.map(({ length }) => length));
const found = new Set();
let bytes = Buffer.alloc(0);
for await (const chunk of contents.stdout) {
  bytes = Buffer.concat([bytes.subarray(-longest), chunk]);
  for (const secret of hashes.flatMap((each) => find(bytes, each) ?? [])) found.add(secret);
}
const [failure] = await closed;
if (failure !== 0) process.exit(1);

const published = list("--boundary").match(/(?<=^-)\w+/gm) ?? [];
const holds = (commit, input) => spawnSync(git, ["grep", "-q", "-F", "-f", "-", commit], { input }).status === 0;
if ([...found].some((secret) => !published.some((commit) => holds(commit, secret)))) process.exit(3);
