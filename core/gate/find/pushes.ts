import { run } from "../../exec.ts";
import { type Attempt, type Place, unseen } from "./attempt.ts";

const USUAL_DEFAULTS = ["main", "master", "trunk", "develop"];

const operands = (args: string[]) => args.filter((arg) => !arg.startsWith("-"));

/**
 * What to check for a push that no shim will see, before its command runs. `earlier` are the git calls in front of
 * it, which have not happened yet.
 */
export async function pushAttempts(
  globals: string[],
  args: string[],
  earlier: string[][],
  place: Place,
): Promise<Attempt[]> {
  const git = async (...words: string[]) => (await run("git", [...globals, ...words], place)).stdout.trim();
  const heads = await git("for-each-ref", "--format=%(symref:lstrip=3)", "refs/remotes/*/HEAD");
  const defaults = [...USUAL_DEFAULTS, ...heads.split("\n").filter(Boolean)];
  const switched = earlier.findLast(
    ([name, ...rest]) => /^(checkout|switch)$/.test(name ?? "") && !rest.includes("--"),
  );
  const current = (switched && operands(switched)[1]) ?? (await git("branch", "--show-current"));
  const refspecs = operands(args).slice(1);
  const targets = (refspecs.length ? refspecs : ["HEAD"])
    .map((refspec) => refspec.replace(/^.*[:+]/, "").replace(/^refs\/heads\//, ""))
    .map((name) => (name === "HEAD" || name === "@" ? current : name));
  const isAll = args.some((arg) => /^--(all|mirror|branches)$/.test(arg));
  if (!isAll && !targets.some((target) => defaults.includes(target))) return [];

  const isOtherBranch = (name: string) =>
    !/^(HEAD|@|ORIG_HEAD)/.test(name) && !defaults.includes(name.replace(/^[^/]+\//, ""));
  const brings = ([name = "", ...rest]: string[]) =>
    /^(merge|rebase|reset|pull)$/.test(name) &&
    operands(rest)
      .slice(name === "pull" ? 1 : 0)
      .some(isOtherBranch);
  if (earlier.some(brings))
    return [unseen("it merges a branch and pushes to the default branch in one go. Run the push by itself")];
  if (!switched) return [{ kind: "push", globals, args }];
  const [remote = "origin"] = operands(args);
  const sources = (refspecs.length ? refspecs : ["HEAD"]).map((refspec) => refspec.replace(/^\+?HEAD\b/, current));
  return [{ kind: "push", globals, args: [remote, ...sources] }];
}
