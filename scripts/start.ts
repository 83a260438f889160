// `npm start` and `npm run demo`.

import { portableEnv } from "../core/env.ts";
import { run } from "../core/exec.ts";
import { signedInHosts } from "../core/github/hosts.ts";
import { readToken } from "../core/github/login.ts";
import { openPage } from "../core/launch/client.ts";
import { findPi } from "../core/launch/handover.ts";
import { launchSupervisor } from "../core/launch/start.ts";
import { agentDirOf } from "../core/paths.ts";
import { messageOf } from "../core/text.ts";

const env = portableEnv(process.env, process.cwd());

/** Why there is no GitHub login, with the remedy. */
async function missingLogin(): Promise<string | undefined> {
  const tries = await Promise.allSettled(signedInHosts(env).map((host) => readToken(host, env)));
  const causes = tries.flatMap((one) => (one.status === "rejected" ? messageOf(one.reason) : []));
  return causes.length === tries.length ? causes[0] : undefined;
}

async function watchRealPrs(): Promise<void> {
  const { text, ...pi } = await findPi(env);
  const running = await launchSupervisor({
    agentDir: agentDirOf(env),
    env,
    command: "npm start",
    progress: console.log,
    ...pi,
  });
  console.log(`\nThe watch UI is at ${running.url}\n`);
  console.log(pi.model ? text : `${text} Then run \`npm start\` again.`);
  console.log("It keeps running in the background. Stop it with `node bin/merge-ready.mjs ui stop`.");
  await openPage(running, env);
}

async function main(args: string[]): Promise<void> {
  const unknown = args.find((arg) => arg !== "--demo");
  if (unknown) throw new Error(`Unknown argument "${unknown}". Run \`npm start\` or \`npm run demo\`.`);
  if ((await run("git", ["--version"])).missing)
    throw new Error("git is not installed. Get it from https://git-scm.com.");
  if (!args.includes("--demo")) {
    const cause = await missingLogin();
    if (!cause) return watchRealPrs();
    console.log(`${cause}\nAfter that, \`npm start\` works on your own PRs. Until then, here is the demo.\n`);
  }
  const { runDemo } = await import("../test/demo/index.ts");
  await runDemo();
}

await main(process.argv.slice(2)).catch((error) => {
  console.error(messageOf(error));
  process.exitCode = 1;
});
