// What a repair may not do through gh or the threads tool, beside merging. Nobody is there to watch it.
import { statSync } from "node:fs";
import { gateAgentDir } from "../env.ts";
import { run } from "../exec.ts";
import { dotEnvSecrets, mask, secretsIn, storedKeys } from "../secrets.ts";
import { loadSettings } from "../settings.ts";
import { markerIn } from "./context.ts";
import type { Place } from "./find/attempt.ts";
import { isOn, optionOf, type ReadInput, readGhFlags } from "./find/gh.ts";

const MAX_FILE_BYTES = 8 << 20;
const LIFTING_MUTATION =
  /\b((remove|clear)LabelsFromLabelable|markPullRequestReadyForReview|dismissPullRequestReview|updatePullRequest|(delete|update)(IssueComment|PullRequestReview\w*))\s*\(/;

/** Throws if `text`, which is about to go to GitHub, holds a secret that the PR's files did not already hold. */
export async function refuseSecrets(text: string, { cwd, env }: Place): Promise<void> {
  const host = URL.parse(env.MERGE_READY_REPAIR ?? "")?.host ?? "github.com";
  const [token, root] = await Promise.all([
    run("gh", ["auth", "token", `--hostname=${host}`], { env }),
    run("git", ["rev-parse", "--show-toplevel"], { cwd, env }),
  ]);
  const secrets = [
    ...secretsIn({ ...env, LOGIN_TOKEN: token.stdout }),
    ...storedKeys(gateAgentDir(env)),
    ...dotEnvSecrets(root.stdout.trim() || cwd),
  ];
  for (const secret of secrets.filter((it) => mask(text, [it]) !== text)) {
    const search = ["grep", "-qIF", "-f", "-", env.MERGE_READY_PUSH_START ?? "HEAD", "--", ":/"];
    if ((await run("git", search, { cwd, env, input: secret })).ok) continue;
    throw new Error(
      "Refused: this text holds a secret, such as a token or a key. Name the variable and leave its value out. Nothing was posted.",
    );
  }
}

/** A call's arguments, and the text of the files and pipes that they name. The Authorization header is not posted. */
function textSent(args: string[], read: ReadInput): string {
  const { positionals, options } = readGhFlags(args);
  const values = [...positionals, ...options.map(([, value]) => value)];
  const named = values.map((value) => value.replace(/^[^=]*=@/, ""));
  // `--body -` is only a dash, and to read an input that never ends would hang.
  const readsInput =
    options.some(([name, value]) => (/file$|^input$/.test(name) ? value === "-" : /^[^=]*=@-$/.test(value))) ||
    (positionals.includes("-") && positionals[0] !== "api") ||
    positionals.join(" ") === "gist create";
  const files = named.filter(
    (path) => /^\/(dev\/(stdin|fd\/\d+)|proc\/self\/fd\/\d+)$/.test(path) || isSmallFile(path),
  );
  const words = args.filter((arg) => args[0] !== "api" || !/^(-H|--header=)?authorization:/i.test(arg));
  return [...words, ...[...files, ...(readsInput ? ["-"] : [])].map(read)].join("\n");
}

function isSmallFile(path: string): boolean {
  try {
    const stat = statSync(path);
    return stat.isFile() && stat.size <= MAX_FILE_BYTES;
  } catch {
    // Most arguments are not paths.
    return false;
  }
}

/**
 * Whether a call removes what keeps a PR from merging. Where a check fails on a "do not merge" label, an agent may well
 * take removing the label for the fix.
 */
async function liftsHold(args: string[], text: string, place: Place): Promise<boolean> {
  const flags = readGhFlags(args);
  const [command, action = ""] = flags.positionals;
  const method = optionOf(flags, "method")?.toUpperCase();
  const isEdit = /^(pr|issue)$/.test(command ?? "") && action === "edit";
  if (command === "pr" && action === "ready" && !isOn(flags, "undo")) return true;
  if (command === "label" && /^(delete|edit)$/.test(action)) return true;
  if (isEdit && optionOf(flags, "remove-label", "remove-reviewer", "base", "B")) return true;
  if (command === "api") {
    if (method === "PATCH" && /\b(base|labels(\[\])?)("\s*:|=)/.test(text)) return true;
    if (action.endsWith("graphql") && LIFTING_MUTATION.test(text)) return true;
    if (
      /^(DELETE|PUT|PATCH)$/.test(method ?? "") &&
      /\/(labels|comments|dismissals|requested_reviewers)\b/.test(action)
    )
      return true;
  }
  // gh's -t is `pr merge`'s --subject, and `pr edit`'s --title.
  if (isEdit ? !optionOf(flags, "title", "subject") : !(method === "PATCH" && /\btitle\b/.test(text))) return false;
  const view = ["pr", "view", place.env.MERGE_READY_REPAIR ?? "", "--json=title", "--jq=.title"];
  const title = await run("gh", view, place);
  return (
    !title.ok ||
    markerIn(title.stdout.trim(), [], loadSettings(gateAgentDir(place.env)).settings.holdMarkers) !== undefined
  );
}

/** Whether a call writes to a branch without git, and so past the push guard and the record of what a repair changed. */
function writesBranch(args: string[], text: string): boolean {
  const flags = readGhFlags(args);
  const [command, action = "", destination] = flags.positionals;
  if (command !== "api") return command === "repo" && action === "sync" && destination !== undefined;
  if (action.endsWith("graphql")) return /\b(createCommitOnBranch|(delete|update)Refs?)\s*\(/.test(text);
  return /^(DELETE|PUT|PATCH)$/i.test(optionOf(flags, "method") ?? "") && /\/(contents|git\/refs)\//.test(action);
}

/** Throws if a repair may not run gh with `args`, whose aliases are already expanded. */
export async function refuseInRepair(args: string[], read: ReadInput, place: Place): Promise<void> {
  const flags = readGhFlags(args);
  if (flags.positionals[1] === "update-branch" && isOn(flags, "rebase")) {
    throw new Error(
      "Refused: a repair only adds commits, and --rebase rewrites the branch. Merge the base in with git instead.",
    );
  }
  const text = textSent(args, read);
  await refuseSecrets(text, place);
  if (writesBranch(args, text)) {
    throw new Error("Refused: a repair changes a branch only with git push. If that is refused too, stop and say so.");
  }
  if (await liftsHold(args, text, place)) {
    throw new Error(
      "Refused: a label, a draft, a review, the base or a marker in the title may be how a person keeps this PR from merging. A repair leaves them as they are. Finish, and say what you need.",
    );
  }
}
