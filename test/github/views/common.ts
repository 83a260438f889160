import { Refusal } from "../actions.ts";
import type { GitHub } from "../index.ts";
import { Repo } from "../repo.ts";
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
  const [__typename, prefix] = login === name ? ["User", "U"] : ["Bot", "BOT"];
  return { __typename, id: `${prefix}_${login}`, login, url: `https://github.com/${login}` };
}

export function association(repo: Repo, login: string): string {
  if (login === repo.owner) return "OWNER";
  return repo.permissions[login] ? "COLLABORATOR" : "NONE";
}

export const canSee = (repo: Repo, { host, login }: Viewer) => repo.host === host && repo.permission(login) !== null;

export function lookUp(id: string, viewer: Viewer) {
  const node = viewer.github.nodes.get(id);
  const repo = node instanceof Repo ? node : node && ("pull" in node ? node.pull : node).repo;
  if (node && repo && canSee(repo, viewer)) return node;
  throw new Refusal(404, `Could not resolve to a node with the global id of '${id}'`);
}
