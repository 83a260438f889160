import { type Attempt, unseen } from "./attempt.ts";

const LANDS = "mergePullRequest|enablePullRequestAutoMerge|enqueuePullRequest|mergeBranch";
const FIELD = new RegExp(`\\b(${LANDS}|updateRef|resolveReviewThread)\\s*\\(([^)]*)\\)`, "g");
const STRING_OR_COMMENT = /"""[\s\S]*?"""|"(?:[^"\\\n]|\\.)*"|#.*/g;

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
    const unknown = unseen(`the target of ${field} cannot be told from the request`);
    if (field === "resolveReviewThread") return { kind: "resolve" };
    if (field === "mergeBranch" || field === "updateRef") {
      const [node, head] = (field === "updateRef" ? ["refId", "oid"] : ["repositoryId", "head"]).map(argument);
      return node && head ? { kind: "branch", repo: { host, node }, base: argument("base"), head } : unknown;
    }
    const id = argument("pullRequestId");
    return id ? { kind: "node", host, id, auto: field === "enablePullRequestAutoMerge" } : unknown;
  });
}
