import { run } from "../exec.ts";
import type { Env } from "../paths.ts";
import { mask, secretsIn } from "../secrets.ts";

/** Throws if `text`, which a repair is about to send to GitHub, holds a secret that the PR did not already hold. */
export async function refuseSecrets(text: string, { cwd, env }: { cwd: string; env: Env }): Promise<void> {
  const host = URL.parse(env.MERGE_READY_REPAIR ?? "")?.host ?? "github.com";
  const token = await run("gh", ["auth", "token", `--hostname=${host}`], { env });
  const secrets = secretsIn({ ...env, LOGIN_TOKEN: token.stdout });
  for (const secret of secrets.filter((it) => mask(text, [it]) !== text)) {
    const search = ["grep", "-qIF", "-f", "-", env.MERGE_READY_PUSH_START ?? "HEAD", "--", ":/"];
    if ((await run("git", search, { cwd, env, input: secret })).ok) continue;
    throw new Error(
      "Refused: this text holds a secret, such as a token or a key. Name the variable and leave its value out. Nothing was posted.",
    );
  }
}
