import { ensureUi } from "../core/launch/ui.ts";
import { agentDirOf } from "../core/paths.ts";

/** Builds once, so that no test pays for it. In a checkout the build goes to dist/ui. */
export default async function build(): Promise<void> {
  await ensureUi(agentDirOf(process.env), process.env, console.log);
}
