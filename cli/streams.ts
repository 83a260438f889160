import { mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

function descriptorOf(path: string): number | undefined {
  if (path === "-" || path === "/dev/stdin") return 0;
  return Number(/\/(?:dev|proc\/self)\/fd\/(\d{1,3})$/.exec(path)?.[1]) || undefined;
}

/** The caller's open files, for the real program: the standard three, and those that `<(...)` made. */
export class Streams {
  readonly stdio: (number | "ignore")[];
  readonly #read = new Map<number, Buffer>();

  constructor(args: string[]) {
    const named = [0, 1, 2, ...args.flatMap((arg) => descriptorOf(arg) ?? [])];
    this.stdio = Array.from({ length: Math.max(...named) + 1 }, (_, fd) => (named.includes(fd) ? fd : "ignore"));
  }

  /** A pipe can be read only once, so the real program gets a copy of one that is read here. */
  read(path: string): string {
    const fd = descriptorOf(path);
    const data = this.#read.get(fd ?? -1) ?? readFileSync(fd ?? path);
    if (fd !== undefined && !this.#read.has(fd)) {
      this.#read.set(fd, data);
      const folder = mkdtempSync(join(tmpdir(), "merge-ready-"));
      writeFileSync(join(folder, "input"), data);
      this.stdio[fd] = openSync(join(folder, "input"), "r");
      rmSync(folder, { recursive: true });
    }
    return String(data);
  }
}
