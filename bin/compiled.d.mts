/** Where the build is, ending in a slash. */
export const folder: string;
export function stampOf(sources: string[]): number | undefined;
/** The compiled entry, unless there is no build or a source has changed since. */
export function compiledPath(name: "cli" | "extension" | "server"): string | undefined;
export function requireCompiled<Module>(name: "cli" | "extension"): Module | undefined;
