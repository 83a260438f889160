import { pageFrom } from "./transcript.ts";
import type { Header, List, Row, Update } from "./view.ts";

const GATHER_MS = 20;
const TAIL_MS = 100;
// The header also shows what other processes change: settings, and repairs made in Pi.
const HEADER_MS = 5000;

export interface Source {
  list(): List;
  header(): Header;
  /** Undefined once the watch is off the list. */
  row(id: string): Row | undefined;
}

interface Tab {
  /** Only ids are kept, so a tab that reads slowly holds no backlog. */
  changed: Set<string>;
  isDue: boolean;
  wake?: () => void;
}

/** Tells each open tab what has changed. */
export class Feed {
  readonly #source: Source;
  readonly #tabs = new Set<Tab>();
  readonly #onSettled: () => void;
  #timer?: NodeJS.Timeout;

  /** `onSettled` is called once for each burst of changes. */
  constructor(source: Source, onSettled: () => void) {
    this.#source = source;
    this.#onSettled = onSettled;
  }

  /** Without an id, only the header may have changed. */
  touch(id?: string): void {
    if (id) for (const tab of this.#tabs) tab.changed.add(id);
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      for (const tab of this.#tabs) Object.assign(tab, { isDue: true }).wake?.();
      this.#onSettled();
    }, GATHER_MS);
  }

  async *updates(tail?: { id: string; path: string; from: number }, signal?: AbortSignal): AsyncGenerator<Update> {
    const tab: Tab = { changed: new Set(), isDue: false };
    const ticks = [setInterval(() => Object.assign(tab, { isDue: true }).wake?.(), HEADER_MS)];
    if (tail) ticks.push(setInterval(() => tab.wake?.(), TAIL_MS));
    signal?.addEventListener("abort", () => tab.wake?.());
    this.#tabs.add(tab);
    try {
      const list = this.#source.list();
      let [header, from] = [list.header, tail?.from ?? 0];
      yield { type: "list", ...list };
      while (!signal?.aborted) {
        const delta = tab.isDue ? this.#delta(tab, header) : undefined;
        header = delta?.header ?? header;
        if (delta) yield delta;
        const page = tail && pageFrom(tail.path, from);
        if (page && page.end !== from) {
          from = page.end;
          yield { type: "transcript", id: tail.id, ...page };
        } else if (!tab.isDue) await new Promise<void>((wake) => Object.assign(tab, { wake }));
      }
    } finally {
      this.#tabs.delete(tab);
      for (const tick of ticks) clearInterval(tick);
    }
  }

  #delta(tab: Tab, sent: Header): (Update & { type: "delta" }) | undefined {
    const changed = [...tab.changed].map((id) => ({ id, row: this.#source.row(id) }));
    tab.changed.clear();
    tab.isDue = false;
    const now = this.#source.header();
    const header = JSON.stringify(now) === JSON.stringify(sent) ? undefined : now;
    if (!header && !changed.length) return undefined;
    const removed = changed.filter(({ row }) => !row).map(({ id }) => id);
    return { type: "delta", header, rows: changed.flatMap(({ row }) => row ?? []), removed };
  }
}
