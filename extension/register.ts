import type { ExtensionAPI, ExtensionCommandContext } from "@mariozechner/pi-coding-agent";
import { packageRoot } from "../core/paths.ts";
import { messageOf } from "../core/text.ts";
import type { App } from "./app.ts";
import { Bar } from "./bar.ts";
import { registerChild } from "./child.ts";
import { registerFold } from "./fold.ts";
import { registerFooter } from "./footer.ts";
import { registerGate } from "./gate.ts";
import { lazy } from "./lazy.ts";
import { say } from "./say.ts";
import { registerTools } from "./tools.ts";
import { complete, help, STATUS, SUBCOMMANDS, wordsOf } from "./usage.ts";

// Nothing imported above may import a dependency: if one is missing, Pi itself exits at start.

const loadApp = lazy(() => import("./app.ts"));

const loadEarly = lazy(() => import("../core/github/early.ts"));

export default function register(pi: ExtensionAPI): void {
  const bar = new Bar();
  let loading: Promise<App> | undefined;
  const app = (words: string[] = []) => {
    loading ??= loadEarly()
      .then(({ startEarlyFor }) => startEarlyFor(words, process.env))
      .then(loadApp)
      .then(({ App }) => new App(pi, bar), explainLoad);
    return loading;
  };

  registerTools(pi, app);
  registerGate(pi, app);
  if (process.env.MERGE_READY_CHILD) {
    registerChild(pi);
    return;
  }

  bar.register(pi, app);
  registerFooter(pi, app);
  registerFold(pi);
  pi.registerCommand("merge-ready", {
    description: "Show whether the PR can merge; watch, repair or merge it",
    getArgumentCompletions: complete,
    handler: (text, ctx) => dispatch(wordsOf(text), ctx, app),
  });
  const stopWatch = (why: string) =>
    loading?.then(
      ({ watch }) => watch?.stop(why),
      () => {},
    );
  pi.registerShortcut("ctrl+shift+s", {
    description: "Stop the merge-ready watch",
    handler: () => stopWatch("Watch stopped"),
  });
  pi.on("session_shutdown", () => stopWatch("Watch stopped, as the session ended"));
}

function explainLoad(error: unknown): never {
  if (!/Cannot find (module|package)/.test(messageOf(error))) throw error;
  throw new Error(`pi-merge-ready lacks its dependencies. Run \`npm install\` in ${packageRoot}, then /reload.`);
}

async function dispatch(
  words: string[],
  ctx: ExtensionCommandContext,
  app: (words?: string[]) => Promise<App>,
): Promise<void> {
  const named = SUBCOMMANDS.get(words[0] ?? "");
  try {
    if (words[0] === "help" || words.includes("--help") || words.includes("-h")) return say(ctx, help());
    const loaded = await app(words);
    await (await (named ?? STATUS).load()).run(named ? words.slice(1) : words, ctx, loaded);
  } catch (error) {
    say(ctx, messageOf(error), "error");
  }
}
