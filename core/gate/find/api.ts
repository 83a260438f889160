// Finds merges in requests to GitHub's API: a GraphQL document, an HTTP client's arguments, or a program's text.
import { wordList } from "../suspect.ts";
import { type Attempt, uncheckable } from "./attempt.ts";

const LANDS = wordList("merging_mutations").join("|");
const FIELD = new RegExp(`\\b(${LANDS}|${wordList("other_mutations").join("|")})\\s*\\(([^)]*)\\)`, "g");
const STRING_OR_COMMENT = /"""[\s\S]*?"""|"(?:[^"\\\n]|\\.)*"|#.*/g;
const LOOPBACK = /\/\/(localhost|127\.0\.0\.1|\[::1\])[:/]/;

/** For text that may hold a mutation, among other things. */
export function mentionsMutation(text: string): boolean {
  return /\bmutation\b/.test(text) && new RegExp(`\\b(${LANDS})\\s*\\(`).test(text);
}

/** `variables` are flat, as gh's fields name them: `id`, or `input[pullRequestId]`. */
export function graphqlAttempts(query: string, variables: Map<string, string>, host?: string): Attempt[] {
  // A comment's body may quote a mutation, so strings are set aside first.
  const strings: string[] = [];
  const code = query.replace(STRING_OR_COMMENT, (text) =>
    text.startsWith("#") ? "" : `"${strings.push(text.replace(/^"+|"+$/g, "")) - 1}"`,
  );
  if (!/\bmutation\b/.test(code)) return [];
  return [...code.matchAll(FIELD)].map(([, field, args = ""]): Attempt => {
    const argument = (name: string) => {
      const [, index, variable] = new RegExp(`\\b${name}\\s*:\\s*(?:"(\\d+)"|\\$(\\w+))`).exec(args) ?? [];
      const whole = /\binput\s*:\s*\$(\w+)/.exec(args)?.[1];
      return index ? strings[Number(index)] : variables.get(variable ?? `${whole}[${name}]`);
    };
    const unknown = uncheckable(`the target of ${field} cannot be told from the request`);
    if (field === "resolveReviewThread") return { kind: "resolve" };
    if (field === "mergeBranch" || field === "updateRef") {
      const [node, head] = (field === "updateRef" ? ["refId", "oid"] : ["repositoryId", "head"]).map(argument);
      return node && head ? { kind: "branch", repo: { host, node }, base: argument("base"), head } : unknown;
    }
    const id = argument("pullRequestId");
    return id ? { kind: "node", host, id, auto: field === "enablePullRequestAutoMerge" } : unknown;
  });
}

/** Whether the arguments of curl, wget or their like look like a merge. `text` is all that the body could come from. */
export function isHttpMerge(args: string[], text: () => string): boolean {
  const uses = (method: string) =>
    args.some((arg) => new RegExp(`^(-\\w*X|--request=|--method=)?${method}$`, "i").test(arg));
  const urls = args.map((arg) => arg.replace(/\$\([^)]*\)|`[^`]*`/g, "$_").replace(/\?.*/, ""));
  const reaches = (path: RegExp) => urls.some((url) => !/\s/.test(url) && !LOOPBACK.test(url) && path.test(url));
  return (
    (uses("PUT") && reaches(/\/pulls\/[^/]+\/merge(-async)?\/?$/)) ||
    reaches(/(\brepos\/.+|^\$\S+)\/merges\/?$/) ||
    (uses("PATCH") && reaches(/\/git\/refs\/heads\/(main|master)$/)) ||
    (reaches(/\/graphql\/?$/) && mentionsMutation(text()))
  );
}

/** The same for a program that the command spells out in another language. */
export function isInlineMerge(code: string): boolean {
  const isRest = /\/pulls\/[^/\s]+\/merge\b/.test(code) && /\bput\b/i.test(code);
  return (
    /api\.github\.com/.test(code) &&
    /(fetch|urlopen|\.(put|post|request))\(|::Put\b/.test(code) &&
    (isRest || mentionsMutation(code))
  );
}
