import type { GitHub } from "../index.ts";
import type { Repo } from "../repo.ts";
import type { Json } from "../wire.ts";

/** A GraphQL object: each field is a value or a function of its arguments, and a connection is an array. */
export type View = {
  [field: string]: ((args: Json) => unknown) | object | string | number | boolean | null | undefined;
};
export type Viewer = { github: GitHub; host: string; login: string };

export const time = (ms: number | undefined) => (ms === undefined ? null : new Date(ms).toISOString());
export const lazy = <T>(items: T[], view: (item: T) => View) => items.map((item) => () => view(item));

/** GraphQL leaves the `[bot]` suffix off an app's login. `ghost` is a deleted account. */
export function actor(name: string): View | null {
  if (name === "ghost") return null;
  const login = name.replace(/\[bot\]$/, "");
  return { __typename: login === name ? "User" : "Bot", id: `U_${login}`, login, url: `https://github.com/${login}` };
}

export function association(repo: Repo, login: string): string {
  if (login === repo.owner) return "OWNER";
  return repo.permissions[login] ? "COLLABORATOR" : "NONE";
}
