import type { Api } from "./api.ts";

export interface Context {
  api: Api;
}

const KEY: unique symbol = Symbol.for("pi-merge-ready.supervisor");
const shared = globalThis as { [KEY]?: Api };

export function provide(api: Api): void {
  shared[KEY] = api;
}

/** The supervisor's entry has checked the token, Host and Origin before Next sees a request. */
export function createContext(): Context {
  const api = shared[KEY];
  if (!api) throw new Error("This app runs inside the supervisor. Start it with `/merge-ready watch-ui`.");
  return { api };
}
