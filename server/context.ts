import type { Supervisor } from "./supervisor.ts";

export interface Context {
  supervisor: Supervisor;
  /** Opens the page once, as `/open/TICKET`. */
  ticket(): string;
}

// Next bundles the routers apart from the process's own modules, so this object is all that the two share.
const KEY: unique symbol = Symbol.for("pi-merge-ready.supervisor");
const shared = globalThis as { [KEY]?: Context };

export function provide(context: Context): void {
  shared[KEY] = context;
}

/** The supervisor's entry has checked the token, Host and Origin before Next sees a request. */
export function createContext(): Context {
  const context = shared[KEY];
  if (!context) throw new Error("This app runs inside the supervisor. Start it with `/merge-ready watch-ui`.");
  return context;
}
