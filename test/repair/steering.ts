import type { ExtensionAPI } from "@mariozechner/pi-coding-agent";
import { watchPaths } from "../../core/paths.ts";
import { Settings } from "../../core/settings.ts";
import { App } from "../../extension/app.ts";
import { Bar } from "../../extension/bar.ts";
import { sessionRepairer } from "../../extension/turn.ts";

/** An extension that runs one repair in its Pi's own session as `teammate`, steers it, and says what came of that. */
export default function steering(pi: ExtensionAPI): void {
  let handlers = 0;
  const on = (...args: Parameters<ExtensionAPI["on"]>) => {
    handlers++;
    return pi.on(...args);
  };
  const app = new App({ ...pi, on } as ExtensionAPI, new Bar());
  let onToolCall: (() => void) | undefined;
  pi.on("tool_call", () => onToolCall?.());
  pi.registerCommand("steered-repair", {
    async handler(url, ctx) {
      const { signal } = new AbortController();
      const { facts, status } = await app.read(url, ctx);
      if (!facts) throw new Error(status.summary);
      const github = app.github.as(facts.ref.host, "teammate");
      const paths = watchPaths(app.agentDir, "steered");
      const turn = await sessionRepairer(app, ctx, { github, paths }).prepare(
        {
          ...{ blocker: "ci_failing", facts, status, settings: Settings.parse({}), earlier: [] },
          ...{ instruction: () => undefined, onCost: () => true, progress() {}, report() {} },
        },
        signal,
      );
      if ("refused" in turn) throw new Error(turn.refused);
      let first: Promise<boolean> | undefined;
      onToolCall = () => {
        first ??= turn.steer("Use the mock");
      };
      const outcome = await turn.run(signal);
      const before = handlers;
      sessionRepairer(app, ctx, { github, paths });
      const words = "refused" in outcome ? outcome.refused : outcome.words;
      const heard = [await first, await turn.steer("Too late")];
      ctx.ui.notify(JSON.stringify({ words, heard, handlersOfNextWatch: handlers - before }));
    },
  });
}
