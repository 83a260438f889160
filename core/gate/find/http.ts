import { mentionsMutation } from "./graphql.ts";

const LOOPBACK = /\/\/(localhost|127\.0\.0\.1|\[::1\])[:/]/;

/** Whether the arguments of curl, wget or their like look like a merge. `text` is all that the body could come from. */
export function isHttpMerge(args: string[], text: () => string): boolean {
  const uses = (method: string) =>
    args.some((arg) => new RegExp(`^(-\\w*X|--request=|--method=)?${method}$`, "i").test(arg));
  const reaches = (path: RegExp) =>
    args.some((arg) => !/\s/.test(arg) && !LOOPBACK.test(arg) && path.test(arg.replace(/\?.*/, "")));
  const posts = uses("POST") || args.some((arg) => /^(-[a-zA-Z]*d|--(data|json|post-))/.test(arg));
  return (
    (uses("PUT") && reaches(/\/pulls\/[^/]+\/merge(-async)?\/?$/)) ||
    (posts && reaches(/(\/repos\/.+|^\$\S+)\/merges\/?$/)) ||
    (uses("PATCH") && reaches(/\/git\/refs\/heads\/(main|master)$/)) ||
    (reaches(/\/graphql\/?$/) && mentionsMutation(text()))
  );
}

/** The same for a one-liner in another language. */
export function isInlineMerge(code: string): boolean {
  const isRest = /\/pulls\/[^/\s]+\/merge\b/.test(code) && /\bput\b/i.test(code);
  return (
    /api\.github\.com/.test(code) &&
    /fetch\(|request|urlopen|http[sx]?\./i.test(code) &&
    (isRest || mentionsMutation(code))
  );
}
