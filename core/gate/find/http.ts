import { mentionsMutation } from "./graphql.ts";

const LOOPBACK = /\/\/(localhost|127\.0\.0\.1|\[::1\])[:/]/;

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
