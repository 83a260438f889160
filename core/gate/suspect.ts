// The cheap first look at every command and tool call. Pi loads this file at start, so it imports nothing.

const MERGE = /\b(pr|stack|spr|gt)["']?\s+(-\S+\s+(\S+\s+)?)?["']?(merge|land)\b|\bghstack\b/;
const API = /\/merge(s|-async)?\b|\/git\/refs\b|\/graphql\b/;
const RUNS_GH = /\bgh\b|\bpush\b|\.(ba)?sh\b|\.\/|\bmerge\b/;
const WAY_AROUND =
  /\/(gh|git)["']?\s|\bPATH\+?=|\b(sudo|doas|su|ssh|zsh|fish|hub|unset|source|eval)\s|\b(env|command) +-|sh +(-\S+ +)*(-\w*[li]|--login)|(^|[;&|(\n]) *("?\$|`|\. )/;
const EVERYDAY_GIT =
  "add|blame|branch|checkout|cherry-pick|clone|commit|config|diff|fetch|grep|init|log|ls-files|merge|merge-base|mv|pull|rebase|remote|reset|restore|rev-list|rev-parse|rm|show|stash|status|switch|tag|worktree";
const PUSH = new RegExp(`\\bgit\\b(?! +(${EVERYDAY_GIT})\\s)(?! +(${EVERYDAY_GIT})$)|\\.(ba)?sh\\b`);
const MERGE_TOOL =
  /(^|_)(merge_(pull_request|pull|pr)|(pull_request|pulls?|pr)_merge|(enable|set)_(pull_request_|pr_)?auto_?merge|enqueue_(pull_request|pr))$/;
const NOT_OURS = /(^|_)(get|check|is|can|list|gitea|forgejo|gitlab|bitbucket|azure)_/;

/** Whether a command is worth parsing: it may merge in a way that the shims cannot see. */
export function mayGoAround(command: string): boolean {
  return MERGE.test(command) || API.test(command) || (RUNS_GH.test(command) && WAY_AROUND.test(command));
}

/** A narrower guess, for when the parser cannot load: it names a merge, and the shims will not see it. */
export function seemsToGoAround(command: string, hasShims: boolean): boolean {
  const isUnseen = !hasShims || WAY_AROUND.test(command) || /\b(curl|wget|gt|spr|ghstack)\s/.test(command);
  return isUnseen && (MERGE.test(command) || /\/merge(s|-async)?\b|\bmutation\b.*(merge|enqueue)/is.test(command));
}

export function mayPush(command: string): boolean {
  return PUSH.test(command);
}

export function isEverydayGit(subcommand: string): boolean {
  return EVERYDAY_GIT.split("|").includes(subcommand);
}

/** What a tool other than the shell does, by its name. An MCP proxy names the real tool in its input. */
export function toolEffect(toolName: string, input: Record<string, unknown>): "merge" | "auto" | "resolve" | undefined {
  const called = /^mcp$|call_tool$/.test(toolName) ? (input.tool ?? input.name) : toolName;
  const verb = input.method ?? input.action;
  const names = [called, ...(typeof verb === "string" ? [`${called}_${verb}`] : [])].map((name) =>
    String(name)
      .replace(/([a-z])([A-Z])/g, "$1_$2")
      .replace(/[\W_]+/g, "_")
      .toLowerCase(),
  );
  const [name] = names.filter((it) => !NOT_OURS.test(it) && MERGE_TOOL.test(it.replace(/_(write|monitor)_/, "_")));
  if (name) return /auto_?merge$/.test(name) ? "auto" : "merge";
  const resolves = /_resolve_(pull_request_|pr_)?review_thread$|review_write_resolve_thread$/;
  return names.some((it) => resolves.test(`_${it}`)) ? "resolve" : undefined;
}
