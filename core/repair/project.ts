import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import * as z from "zod";
import { parseJson, readText } from "../files.ts";
import { type Env, expandHome } from "../paths.ts";

const text = z.string().optional().catch(undefined);
const PiSettings = z.object({ shellCommandPrefix: text, shellPath: text, skills: z.array(z.string()).catch([]) });

/** What gives a child the skills and the shell that Pi has in `project`, the user's trusted checkout. */
export function projectSetup(project: string | undefined, env: Env): { flags: string[]; env: Env } {
  if (!project) return { flags: [], env: {} };
  const folder = join(project, ".pi");
  const settings = PiSettings.safeParse(parseJson(readText(join(folder, "settings.json")) ?? "")).data;
  const { shellCommandPrefix, shellPath, skills = [] } = settings ?? {};
  const paths = ["skills", "../.agents/skills", ...skills].map((path) => resolve(folder, expandHome(path, env)));
  return {
    flags: paths.filter((path) => existsSync(path)).flatMap((path) => ["--skill", path]),
    env: {
      MERGE_READY_SHELL_PREFIX: shellCommandPrefix,
      MERGE_READY_SHELL_PATH: shellPath && expandHome(shellPath, env),
    },
  };
}
