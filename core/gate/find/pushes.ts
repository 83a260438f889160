import { run } from "../../exec.ts";
import { type Attempt, type Place, unseen } from "./attempt.ts";

const USUAL_DEFAULTS = ["main", "master", "trunk", "develop"];

const operands = (args: string[]) =>
  args.filter((arg, index) => !arg.startsWith("-") && !/^(-o|--push-option)$/.test(args[index - 1] ?? ""));

function bringsBranch([name = "", ...rest]: string[], defaults: string[]): boolean {
  const isOther = (ref: string) => !/^(HEAD|@|ORIG_HEAD)/.test(ref) && !defaults.includes(ref.replace(/^[^/]+\//, ""));
  const refs = operands(rest).slice(name === "pull" ? 1 : 0);
  return /^(merge|rebase|reset|pull)$/.test(name) && refs.some(isOther);
}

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
  const moves = (refspecs.length ? refspecs : ["HEAD"])
    .map((refspec) => refspec.replace(/^\+/, "").split(":"))
    .map((sides) => sides.map((name) => (name === "HEAD" || name === "@" ? current || name : name)))
    .map(([source = "", target = source]) => ({ source, target: target.replace(/^refs\/heads\//, "") }))
    .filter(({ source, target }) => source && defaults.includes(target));
  const isAll = args.some((arg) => /^--(all|mirror|branches)$/.test(arg));
  if (!isAll && !moves.length) return [];

  if (earlier.some((words) => bringsBranch(words, defaults)))
    return [unseen("it merges a branch and pushes to the default branch in one go. Run the push by itself")];
  if (isAll || !(switched || refspecs.length)) return [{ kind: "push", globals, args }];
  const [remote = "origin"] = operands(args);
  if (/[$`]/.test([remote, ...moves.map(({ source }) => source)].join()))
    return [unseen("its push to the default branch is worked out at run time")];

  // A dry run fails on a remote, tag or branch that the command has yet to make, so it gets what they will stand for.
  const added = earlier.map(operands).find((words) => words.slice(0, 3).join(" ") === `remote add ${remote}`);
  const forced = moves.map(async ({ source, target }) => {
    const names = switched && source === current ? [operands(switched)[2], source, `${remote}/${source}`] : [source];
    const oids = await Promise.all(names.map((name) => name && git("rev-parse", "--quiet", "--verify", name)));
    return `+${oids.find(Boolean) ?? "HEAD"}:refs/heads/${target}`;
  });
  return [{ kind: "push", globals, args: [added?.[3] ?? remote, ...(await Promise.all(forced))] }];
}
