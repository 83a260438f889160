// Gets the programs that the tests and the benchmark drive, where the machine lacks them.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { root } from "./setup.mjs";

const prefix = join(root, ".tools", "programs");
const PACKAGES = {
  git: { conda: "git", brew: "git", apt: "git" },
  gh: { conda: "gh", brew: "gh", apt: "gh" },
  "git-lfs": { conda: "git-lfs", brew: "git-lfs", apt: "git-lfs" },
  "ssh-keygen": { conda: "openssh", brew: "openssh", apt: "openssh-client" },
  curl: { conda: "curl", brew: "curl", apt: "curl" },
};

const has = (program) => process.env.PATH.split(delimiter).some((folder) => existsSync(join(folder, program)));
export const run = (program, ...args) => spawnSync(program, args, { cwd: root, stdio: "inherit" }).status === 0;

function apt(names) {
  const asRoot = process.getuid() === 0 ? ["env"] : ["sudo"];
  const get = (...args) => run(...asRoot, "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", ...args);
  return get("update") && get("install", "-y", "--no-install-recommends", ...names);
}

// conda-forge comes first: it needs no root, and its builds are newer than Debian's.
function installPrograms(missing) {
  const named = (manager) => missing.map((program) => PACKAGES[program][manager]);
  if (has("micromamba")) {
    return run(
      "micromamba",
      existsSync(prefix) ? "install" : "create",
      "-qy",
      "-p",
      prefix,
      "-c",
      "conda-forge",
      ...named("conda"),
    );
  }
  if (has("brew")) return run("brew", "install", ...named("brew"));
  return has("apt-get") && apt(named("apt"));
}

function fail(what) {
  console.error(`Could not install ${what}. Install it with your package manager, then run this again.`);
  process.exit(1);
}

export function getPrograms() {
  process.env.PATH += delimiter + join(prefix, "bin");
  const missing = Object.keys(PACKAGES).filter((program) => !has(program));
  if (!missing.length) return;
  console.log(`Installing ${missing.join(", ")}…`);
  if (!installPrograms(missing)) fail(missing.join(", "));
}

/** Only its checker is used, on Linux. No unit is installed or started. */
export function getSystemdAnalyze() {
  if (process.platform !== "linux" || has("systemd-analyze")) return;
  console.log("Installing systemd-analyze…");
  if (!(has("apt-get") && apt(["systemd"]))) fail("systemd-analyze");
}

export function getBrowser() {
  if (process.env.CHROMIUM || has("chromium")) return;
  console.log("Getting Chromium…");
  // Elsewhere, Ubuntu included, `chromium` is not an ordinary package.
  const isDebian = has("apt-get") && spawnSync("grep", ["-qx", "ID=debian", "/etc/os-release"]).status === 0;
  if (!(isDebian && apt(["chromium"])) && !run("npx", "playwright", "install", "--with-deps", "chromium"))
    fail("Chromium");
}
