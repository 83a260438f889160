import { run } from "../../exec.ts";
import { wordList } from "../suspect.ts";
import { type Attempt, type Place, uncheckable } from "./attempt.ts";

const operands = (args: string[]) =>
  args.filter(
    (arg, index) => !arg.startsWith("-") && !/^(-[omsX]|--push-option|--message)$/.test(args[index - 1] ?? ""),
  );

/** The other branches that a git call brings into the current one. */
function branchesBrought([name = "", ...rest]: string[], defaults: string[]): string[] {
  const isOther = (ref: string) => !/^(HEAD|@|ORIG_HEAD)/.test(ref) && !defaults.includes(ref.replace(/^[^/]+\//, ""));
  const refs = operands(rest).slice(name === "pull" ? 1 : 0);
  return /^(merge|rebase|reset|pull)$/.test(name) ? refs.filter(isOther) : [];
}

/** All that the push's remote may stand for once the command has run. Undefined if that cannot be told yet. */
async function possibleRemotes(globals: string[], calls: string[][], place: Place): Promise<string[] | undefined> {
  const listing = await run("git", [...globals, "remote", "-v"], place);
  // A folder that is no repository yet is known only if the command itself makes it one.
  if (!listing.ok && !calls.some(([name]) => name === "init" || name === "clone")) return undefined;
  const given = calls.map(operands).flatMap(([name, ...rest]) => {
    if (name === "push") return rest.slice(0, 1);
    return name === "clone" || name === "remote" || (name === "config" && /url/i.test(rest.join())) ? rest : [];
  });
  // "$tmp/origin.git" is a folder, but "$URL" and "https://$HOST/a/b" could be anything.
  if (given.some((word) => /[$`]/.test(word) && !/^\$\{?\w+\}?\/|^\$\(mktemp/.test(word))) return undefined;
  return [...listing.stdout.split(/\s+/), ...given].filter((word) => word.includes(":"));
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
  const defaults = [...wordList("default_branches"), ...heads.split("\n").filter(Boolean)];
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

  const refuse = async (reason: string) => [
    uncheckable(reason, await possibleRemotes(globals, [...earlier, ["push", ...args]], place)),
  ];
  const brought = earlier.flatMap((words) => branchesBrought(words, defaults));
  const tips = await Promise.all(brought.map((ref) => git("rev-parse", "--quiet", "--verify", `${ref}^{commit}`)));
  const fetches = earlier.some((words) => words[0] === "fetch" || (words[0] === "pull" && operands(words).length > 2));
  if (brought.length && (isAll || fetches || tips.includes("")))
    return refuse("it merges a branch and pushes to the default branch in one go. Run the push by itself");
  if (isAll || !(switched || refspecs.length || brought.length)) return [{ kind: "push", globals, args }];
  const usual = await git("for-each-ref", "--format=%(push:remotename)", `refs/heads/${current}`);
  const [remote = usual || "origin"] = operands(args);
  if (/[$`]/.test([remote, ...moves.map(({ source }) => source)].join()))
    return refuse("its push to the default branch is worked out at run time");

  // A dry run fails on a remote, tag or branch that the command has yet to make, so it gets what they will stand for.
  const added = earlier.map(operands).find((words) => words.slice(0, 3).join(" ") === `remote add ${remote}`);
  const forced = moves.map(async ({ source, target }) => {
    const names = switched && source === current ? [operands(switched)[2], source, `${remote}/${source}`] : [source];
    const oids = await Promise.all(names.map((name) => name && git("rev-parse", "--quiet", "--verify", name)));
    return `+${oids.find(Boolean) ?? "HEAD"}:refs/heads/${target}`;
  });
  const merged = moves.flatMap(({ target }) => tips.map((tip) => [`+${tip}:refs/heads/${target}`]));
  return [await Promise.all(forced), ...merged].map((each) => ({
    kind: "push",
    globals,
    args: [added?.[3] ?? remote, ...each],
  }));
}
